"""What the speed comparisons share."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

GAMBID = (sys.executable, "-m", "gambid_cli")


@dataclass(frozen=True)
class Comparison:
    """Two ways to do one job. Each is run once to warm up, then timed in turn with the other."""

    name: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    megapixels: float
    target: float
    """How many times faster than the peer ours should be."""
    needs: str | None = None
    """A program that must be on the PATH, or the comparison is skipped."""


def command(*words: object) -> Callable[[], object]:
    """A whole process, start-up included."""
    return lambda: subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def speckled_scene(scratch: Path, size: int, looks: float = 4) -> Path:
    """A simulated SAR scene in uncompressed float32 intensity, made once for each size."""
    path = scratch / f"scene_{size}_{looks}.tif"
    if not path.exists():
        noise = ("--noise", "gamma", "--looks", looks, "--correlation", 0.3)
        command(*GAMBID, "synth", "--scene", "sar", "--size", size, *noise, "--co", "COMPRESS=NONE", "-o", path)()
    return path
