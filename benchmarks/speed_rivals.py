"""The classical filters beside Orfeo ToolBox's, and BM3D beside the `bm3d` package, each with all cores."""

from collections.abc import Iterable
from pathlib import Path

import bm3d

import gambid_cli
from benchmarks.timing import GAMBID, Comparison, command, speckled_scene

SCENE_SIZE = 8192
LOOKS = 4
WINDOW = 7
TARGETS = {"lee": 4, "kuan": 3, "frost": 3, "gamma-map": 3}
BM3D_SIZE = 512
SIGMA = 25.0


def comparisons(scratch: Path) -> Iterable[Comparison]:
    for method in TARGETS:
        yield _beside_orfeo(method, scratch)
    noisy = gambid_cli.synthesize("dead-leaves", size=BM3D_SIZE, noise="gaussian", sigma=SIGMA)
    yield Comparison(
        "bm3d, on an array",
        lambda: gambid_cli.denoise(noisy, method="bm3d", noise="gaussian", sigma=SIGMA, correlation=0),
        "the bm3d package",
        lambda: bm3d.bm3d(noisy / 255, SIGMA / 255),
        megapixels=BM3D_SIZE**2 / 1e6,
        target=10,
    )


def _beside_orfeo(method: str, scratch: Path) -> Comparison:
    """Both are told the looks, and write uncompressed float32."""
    scene, filter_name = speckled_scene(scratch, SCENE_SIZE, LOOKS), method.replace("-", "")
    ours = ["--method", method, "--window", WINDOW, "--noise", "gamma", "--looks", LOOKS, "--co", "COMPRESS=NONE"]
    theirs = ["-filter", filter_name, f"-filter.{filter_name}.rad", WINDOW // 2]
    if method != "frost":
        theirs += [f"-filter.{filter_name}.nblooks", LOOKS]
    return Comparison(
        f"{method} {WINDOW}x{WINDOW}",
        command(*GAMBID, "denoise", scene, "-o", scratch / "ours.tif", *ours, "--overwrite", "--quiet"),
        f"Orfeo {filter_name}",
        command("otbcli_Despeckle", "-in", scene, "-out", scratch / "orfeo.tif", *theirs),
        megapixels=SCENE_SIZE**2 / 1e6,
        target=TARGETS[method],
        needs="otbcli_Despeckle",
    )
