"""Sentinel-1 products for tests: made-up tables, the real ones, and pixels that are simulated under either."""

import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from scipy.interpolate import interp1d

from gambid_cli.core.window import Window
from gambid_cli.formats.gdal.session import extent
from gambid_cli.simulate.simulation import speckle
from tests.raster_files import UTM, save

NAMES = {"vv": "s1a-iw-grd-vv-20240101t000000-001", "vh": "s1a-iw-grd-vh-20240101t000000-002"}
BOUNDS = "firstAzimuthLine", "lastAzimuthLine", "firstRangeSample", "lastRangeSample"
SHAPE, SEAM, FACTOR = (256, 640), 300, 600.0


def xml(name, *children, **fields):
    texts = (f"<{key}>{' '.join(map(str, np.ravel(value)))}</{key}>" for key, value in fields.items())
    return f"<{name}>{''.join([*texts, *children])}</{name}>"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_tables(safe, name, noise, version="003.40", annotation=None):
    flat = (xml("calibrationVector", line=line, pixel=[0, 9999], sigmaNought=[FACTOR] * 2) for line in (0, 9999))
    write(safe / f"annotation/calibration/calibration-{name}.xml", xml("calibration", *flat))
    write(safe / f"annotation/calibration/noise-{name}.xml", noise)
    write(
        safe / "manifest.safe",
        f'<a><software name="" version=""/><software name="Sentinel-1 IPF" version="{version}"/></a>',
    )
    if annotation:
        write(safe / f"annotation/{name}.xml", annotation)


def grd_noise(is_old=False, scale=1.0):
    """A table of two sub-swaths with a step of 2.5 dB between them, and the noise that it stands for."""
    rows, cols = SHAPE
    pixels, values = [0, SEAM - 1, SEAM, cols - 1], scale * np.array([1300, 1600, 900, 700])
    noise = np.interp(np.arange(cols), pixels, values) * np.ones((rows, 1))
    if is_old:
        return xml(
            "noise", *(xml("noiseVector", line=line, pixel=pixels, noiseLut=values) for line in (0, rows))
        ), noise
    vectors = [xml("noiseRangeVector", line=line, pixel=pixels, noiseRangeLut=values) for line in (0, rows)]
    for left, right, lines, factors in (0, SEAM, [0, 99, rows], [1.1, 1, 1.15]), (SEAM, cols, [0], [1.05]):
        bounds = dict(zip(BOUNDS, (0, rows - 1, left, right - 1), strict=True))
        vectors.append(xml("noiseAzimuthVector", **bounds, line=lines, noiseAzimuthLut=factors))
        noise[:, left:right] *= np.interp(np.arange(rows), lines, factors)[:, None]
    return xml("noise", *vectors), noise


def counts(power, seed=0, correlation=0.0):
    return np.sqrt(power * speckle(power.shape, 4.4, correlation, seed)).round().astype(np.uint16)


def save_measurement(safe, name, pixels, window=None, shape=None):
    """It spans 10 to 11 degrees east and 45 to 46 north. With a window, the rest of the raster takes no room."""
    rows, cols = shape or pixels.shape
    gcps = [GroundControlPoint(y * rows, x * cols, 10 + x, 46 - y) for y in (0, 0.5, 1) for x in (0, 0.5, 1)]
    dtype = "complex_int16" if pixels.dtype.kind == "c" else pixels.dtype
    layout = {"tiled": True, "sparse_ok": True} if window else {"blockysize": 1}
    (path := safe / f"measurement/{name}.tiff").parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", cols, rows, 1, "EPSG:4326", dtype=dtype, gcps=gcps, **layout) as dataset:
        dataset.write(pixels, 1, window=window and extent(window))
    return path


def make_grd(safe, sigma0, is_old=False, version="003.40", names=(NAMES["vh"],)):
    text, noise = grd_noise(is_old)
    for seed, name in enumerate(names):
        write_tables(safe, name, text, version)
        path = save_measurement(safe, name, counts(noise + sigma0 * FACTOR**2, seed))
    return path


def unpack(real_data, product, folder, name):
    """A real product's folder, and the name of the raster whose tables have `name` in theirs."""
    (archive,) = (real_data / "products").glob(f"{product}*.zip")
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder, [each for each in opened.namelist() if each.endswith((".xml", ".safe"))])
    (table,) = Path(folder).glob(f"*/annotation/calibration/noise-*{name}*.xml")
    return table.parents[2], table.stem.removeprefix("noise-")


def _numbers(element, name):
    return np.array(element.findtext(name).split(), float)


def _bilinear(vectors, values, window):
    cols = np.arange(window.col, window.right)
    lines = [float(each.findtext("line")) for each in vectors]
    table = [np.interp(cols, _numbers(each, "pixel"), _numbers(each, values)) for each in vectors]
    return interp1d(lines, table, axis=0)(np.arange(window.row, window.bottom))


def plain_reading(safe, name, window):
    """A GRD's noise and squared factor for sigma0, straight from the specification. Right where seams do not wander."""
    noise, factors = (
        ElementTree.parse(safe / f"annotation/calibration/{kind}-{name}.xml") for kind in ("noise", "calibration")
    )
    vectors = noise.findall(".//noiseRangeVector") or noise.findall(".//noiseVector")
    power, (rows, cols) = _bilinear(vectors, vectors[0][-1].tag, window), np.mgrid[window.slices]
    for block in noise.iter("noiseAzimuthVector"):
        top, bottom, left, right = (int(block.findtext(key)) for key in BOUNDS)
        inside = (top <= rows) & (rows <= bottom) & (left <= cols) & (cols <= right)
        power[inside] *= np.interp(rows[inside], _numbers(block, "line"), _numbers(block, "noiseAzimuthLut"))
    return power, _bilinear(factors.findall(".//calibrationVector"), "sigmaNought", window) ** 2


LAKE, CLEARING = Window(70, 200, 110, 220), Window(30, 40, 20, 24)


def make_flooded_product(folder):
    sigma0 = np.full(SHAPE, 10**-1.6)
    sigma0[LAKE.slices] = 10**-2.9
    make_grd(folder / "S1A_IW_GRDH.SAFE", sigma0, names=NAMES.values())
    shutil.make_archive(folder / "download/S1A_IW_GRDH", "zip", folder, "S1A_IW_GRDH.SAFE")


def save_forest_date(folder, day, is_cleared=False):
    """As OPERA names them. Each date is a column wider than the one before."""
    for seed, (name, level) in enumerate({"VV": 0.2, "VH": 0.05}.items()):
        power = level * speckle((96, 96 + day), 6, 0.3, 2 * day + seed)
        power[CLEARING.slices] /= 4 if is_cleared else 1
        stem = f"OPERA_L2_RTC-S1_T137-292320-IW2_20240{day + 1}01T015900Z_20250101T000000Z_S1A_30_v1.0_{name}"
        save(folder / f"forest/{stem}.tif", np.float32(power), nodata=np.nan, **UTM)
