"""What the speed comparisons share."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

GAMBID = (sys.executable, "-m", "gambid_cli")
UNCOMPRESSED = ("--co", "COMPRESS=NONE")
SIDE, LOOKS = 8192, 4

_ENOUGH_SECONDS, _LONG_SECONDS, _MOST_ROUNDS = 4, 30, 15


@dataclass(frozen=True)
class Comparison:
    """Two ways to do one job, timed in turn."""

    name: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    megapixels: float
    target: float
    """How many times faster than the peer ours should be; 0 if there is no target."""
    needs: str | None = None
    """A program that must be on the PATH, or the comparison is skipped."""
    scale: float = 1
    """How many times the peer's pixels ours has. The peer's time is multiplied by it."""


def best_times(*runs: Callable[[], object]) -> list[float]:
    """Each one's least wall time over several rounds, which leaves out warming up. A long round is not repeated."""
    rounds = [[seconds_of(run) for run in runs]]
    while sum(rounds[0]) < _LONG_SECONDS and sum(map(sum, rounds[1:])) < _ENOUGH_SECONDS and len(rounds) < _MOST_ROUNDS:
        rounds.append([seconds_of(run) for run in runs])
    return [min(times) for times in zip(*rounds, strict=True)]


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def command(*words: object, **environment: str) -> Callable[[], float]:
    """A whole process, start-up included. Calling it gives the peak memory in MiB."""

    def run() -> float:
        silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        child = os.posix_spawnp(str(words[0]), list(map(str, words)), os.environ | environment, file_actions=silence)
        _, status, usage = os.wait4(child, 0)
        if status:
            raise RuntimeError(f"failed: {' '.join(map(str, words))}")
        return usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)

    return run


def denoise(source: object, scratch: Path, *flags: object, **environment: str) -> Callable[[], float]:
    words = "denoise", source, "-o", f"{scratch}/results/", "--overwrite", "--quiet"
    return command(*GAMBID, *words, *flags, **environment)


def orfeo(scene: Path, scratch: Path, name: str = "lee") -> Callable[[], float]:
    """Orfeo ToolBox's 7x7 filter, told the looks. It writes uncompressed float32."""
    flags = ["-filter", name, f"-filter.{name}.rad", 3, *[f"-filter.{name}.nblooks", LOOKS] * (name != "frost")]
    return command("otbcli_Despeckle", "-in", scene, "-out", scratch / "orfeo.tif", *flags)


def beside_orfeo(name: str, scratch: Path, target: float, *flags: object, peer: str = "lee") -> Comparison:
    scene = speckled_scene(scratch, SIDE)
    ours, theirs = denoise(scene, scratch, *UNCOMPRESSED, *flags), orfeo(scene, scratch, peer)
    return Comparison(name, ours, f"Orfeo {peer} 7x7", theirs, SIDE**2 / 1e6, target, "otbcli_Despeckle")


def speckled_scene(scratch: Path, size: int | str, seed: int = 0) -> Path:
    """A simulated SAR scene in uncompressed float32 intensity, made once."""
    path = scratch / f"scene_{size}_{seed}.tif"
    if not path.exists():
        noise = "--noise", "gamma", "--looks", LOOKS, "--correlation", 0.3, "--seed", seed
        command(*GAMBID, "synth", "--scene", "sar", "--size", size, *noise, *UNCOMPRESSED, "-q", "-o", path)()
    return path
