"""The classical filters beside Orfeo ToolBox's, and BM3D beside the `bm3d` package, each with all cores."""

from collections.abc import Iterable
from pathlib import Path

import bm3d

import gambid_cli
from benchmarks.timing import LOOKS, Comparison, beside_orfeo

TARGETS = {"lee": 10, "kuan": 3, "frost": 3, "gamma-map": 3}
BM3D_SIZE = 512
SIGMA = 25.0


def comparisons(scratch: Path) -> Iterable[Comparison]:
    for method, target in TARGETS.items():
        flags = "--method", method, "--noise", "gamma", "--looks", LOOKS
        yield beside_orfeo(f"{method} 7x7", scratch, target, *flags, peer=method.replace("-", ""))
    noisy = gambid_cli.synthesize("dead-leaves", size=BM3D_SIZE, noise="gaussian", sigma=SIGMA)
    yield Comparison(
        "bm3d, on an array",
        lambda: gambid_cli.denoise(noisy, method="bm3d", noise="gaussian", sigma=SIGMA, correlation=0),
        "the bm3d package",
        lambda: bm3d.bm3d(noisy / 255, SIGMA / 255),
        megapixels=BM3D_SIZE**2 / 1e6,
        target=10,
    )
