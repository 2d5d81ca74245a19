"""What a product's own format costs: Sentinel-1's calibration with its noise tables, and a Zarr cube."""

import os
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import tifffile
import zarr

from benchmarks.inputs import GRD_COLS, dates, grd_scene
from benchmarks.timing import Comparison, denoise

ROWS, SEAMS = 2048, (0, 8890, 17701, GRD_COLS)
CUBE_SIDE, CUBE_DATES = 4096, 4


def _element(name: str, *children: str, **fields: object) -> str:
    texts = (f"<{key}>{' '.join(map(str, np.ravel(value)))}</{key}>" for key, value in fields.items())
    return f"<{name}>{''.join([*texts, *children])}</{name}>"


def grd_product(scratch: Path) -> Path:
    """A strip of an IW scene. Its tables are made up, as dense as ESA's, and step at the two seams."""
    safe, name = scratch / "product.SAFE", "s1a-iw-grd-vv-20240101t000000-001"
    if not (raster := safe / f"measurement/{name}.tiff").exists():
        lines, pixels = (
            range(0, ROWS + 668, 668),
            np.union1d(range(0, GRD_COLS, 40), [*SEAMS, *np.subtract(SEAMS[1:], 1)]),
        )
        swath, pixels = np.digitize(pixels[:-1], SEAMS), pixels[:-1]
        floor = 1600 / swath * (1 + 0.3 * np.cos(pixels / 1400))
        noise = [_element("noiseRangeVector", line=line, pixel=pixels, noiseRangeLut=floor) for line in lines]
        for left, right in pairwise(SEAMS):
            along = np.arange(0, ROWS + 10, 10)
            block = {"firstAzimuthLine": 0, "lastAzimuthLine": ROWS - 1}
            block |= {"firstRangeSample": left, "lastRangeSample": right - 1}
            noise.append(
                _element("noiseAzimuthVector", line=along, noiseAzimuthLut=1.1 + 0.1 * np.cos(along / 300), **block)
            )
        factors = (
            _element("calibrationVector", line=line, pixel=pixels, sigmaNought=660 - pixels / 250) for line in lines
        )
        for folder in "measurement", "annotation/calibration":
            (safe / folder).mkdir(parents=True, exist_ok=True)
        (safe / f"annotation/calibration/noise-{name}.xml").write_text(_element("noise", *noise))
        (safe / f"annotation/calibration/calibration-{name}.xml").write_text(_element("calibration", *factors))
        (safe / "manifest.safe").write_text('<a><software name="Sentinel-1 IPF" version="003.40"/></a>')
        os.link(grd_scene(scratch, ROWS), raster)
    return safe


def cube_of(folder: Path) -> Path:
    """The folder's dates in one store, compressed as Zarr does by default."""
    if not (path := folder.with_suffix(".zarr")).exists():
        values = np.stack([tifffile.imread(date) for date in sorted(folder.glob("*.tif"))])
        store = zarr.create_group(draft := folder.with_suffix(".part"), overwrite=True)
        store.create_array("vv", data=values, chunks=(1, 1024, 1024), dimension_names=("time", "y", "x"))
        draft.rename(path)
    return path


def comparisons(scratch: Path) -> Iterable[Comparison]:
    product, folder = grd_product(scratch), dates(scratch, CUBE_SIDE, CUBE_DATES)
    calibrated, plain = denoise(product, scratch, "--calibrate", "sigma0"), denoise(product, scratch)
    yield Comparison("GRD with --calibrate", calibrated, "without", plain, ROWS * GRD_COLS / 1e6, 1 / 1.15)
    cube, tiffs = denoise(cube_of(folder), scratch), denoise(folder, scratch)
    yield Comparison("Zarr cube", cube, "its dates as TIFFs", tiffs, CUBE_DATES * CUBE_SIDE**2 / 1e6, 0.7)
