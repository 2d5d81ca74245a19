"""Whole runs against one another: threads, compression, start-up, chips, nodata and a Sentinel-1 scene."""

import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.inputs import CHIP, CHIPS, GRD_COLS, GRD_ROWS, chips, grd_scene, slanting_burst
from benchmarks.timing import SIDE, UNCOMPRESSED, Comparison, command, denoise, speckled_scene


def comparisons(scratch: Path) -> Iterable[Comparison]:
    scene, megapixels = speckled_scene(scratch, SIDE), SIDE**2 / 1e6
    default, plain = denoise(scene, scratch), denoise(scene, scratch, *UNCOMPRESSED)
    one, two = (denoise(scene, scratch, *UNCOMPRESSED, "--threads", threads) for threads in (1, 2))
    small, imports = denoise(speckled_scene(scratch, 512), scratch), "import numba, rasterio"
    copy = command("gdal_translate", "-q", "-co", "TILED=YES", scene, scratch / "copy.tif")
    yield Comparison("two threads", two, "one thread", one, megapixels, 1.8)
    yield Comparison("compressed output", default, "uncompressed", plain, megapixels, 1 / 1.25)
    yield Comparison("uncompressed output", plain, "gdal_translate's copy", copy, megapixels, 0, "gdal_translate")
    yield Comparison("512x512", small, imports, command(sys.executable, "-c", imports), 512**2 / 1e6, 0.5)
    yield Comparison("60% nodata", denoise(slanting_burst(scratch), scratch), "none", default, megapixels, 1)
    for name, source, pixels, share in (
        (f"{CHIPS} chips of {CHIP}x{CHIP}", chips(scratch), CHIPS * CHIP**2, 0.5),
        (f"{GRD_COLS}x{GRD_ROWS} uint16", grd_scene(scratch), GRD_ROWS * GRD_COLS, 0.8),
    ):
        ours = denoise(source, scratch)
        yield Comparison(name, ours, f"{SIDE}x{SIDE}, by pixel", default, pixels / 1e6, share, scale=pixels / SIDE**2)
