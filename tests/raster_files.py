"""Small rasters for tests, and a pass through the raster layer with a filter of the test's choice."""

import shutil
from pathlib import Path

import numpy as np
import rasterio
import tifffile
from affine import Affine

from gambid_cli.core.window import cover
from gambid_cli.formats.options import ReadOptions, WriteOptions
from gambid_cli.formats.sink import create_like
from gambid_cli.formats.table import open_image
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.plan import make_plan
from gambid_cli.pipeline.settings import Settings

UTM = {"crs": "EPSG:32631", "transform": Affine(10, 0, 500000, 0, -10, 4000000)}


def speckled(shape=(96, 128), looks=4, level=0.1, seed=0):
    return (level * np.random.default_rng(seed).gamma(looks, 1 / looks, shape)).astype(np.float32)


def save(path, pixels, tags=None, driver="GTiff", **profile):
    """Keywords that rasterio takes only on an open dataset, such as `descriptions`, are set there."""
    bands = pixels.reshape(-1, *pixels.shape[-2:])
    later = {k: profile.pop(k) for k in ("descriptions", "scales", "offsets", "units", "colorinterp") if k in profile}
    mask, palette = profile.pop("mask", None), profile.pop("palette", None)
    profile = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype} | profile
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", driver=driver, **profile) as dataset:
        for name, value in later.items():
            setattr(dataset, name, value)
        if palette:
            dataset.write_colormap(1, palette)
        dataset.write(bands)
        dataset.update_tags(**tags or {})
        if mask is not None:
            dataset.write_mask(mask)
    return path


def load(path, masked=False):
    with rasterio.open(path) as dataset:
        pixels = dataset.read(masked=masked)
    return pixels[0] if len(pixels) == 1 else pixels


def inspected(path, noise=None, **read):
    with open_image(path, ReadOptions(**read)) as source:
        return Inspector(source, noise or NoiseOptions()).inspect()


def rewrite(path, target=None, change=lambda pixels: pixels, read=None, noise=None, tile=48, unit=None, **write):
    """Read to linear values, apply `change` to each tile, and write."""
    target = target or path.with_name(f"out{path.suffix}")
    with open_image(path, ReadOptions(**read or {})) as source:
        found = make_plan([source], Settings(noise=noise or NoiseOptions(), out_unit=unit)).layers[0]
        with create_like(source, target, found, WriteOptions(**write)) as sink:
            for layer in found:
                for window in () if layer.copied else cover(layer.shape, tile, tile):
                    sink.write(layer.layer, window, change(layer.read(source, window)))
    return target


def halve(pixels):
    return pixels / 2


COUNTS = np.sqrt(speckled(level=4e4)).astype(np.uint16)
LINES, PIXELS = [-5, 40, 130], [0, 40, 80, 127]
TABLE = np.random.default_rng(0).uniform(400, 700, (3, 4))
FLOOR = 500
MEASUREMENTS = [f"s1a-iw-grd-{polarisation}-20240101t000000-001.tiff" for polarisation in ("vh", "vv")]


def make_safe(folder, form):
    """A Sentinel-1 product in miniature, as a "folder" or a "zip"."""
    safe = folder / "S1A_IW_GRDH.SAFE"
    save(safe / "preview/quick-look.png", COUNTS, driver="PNG")
    (safe / "manifest.safe").touch()
    vectors = "".join(
        f'<calibrationVector><line>{line}</line><pixel count="4">{" ".join(map(str, PIXELS))}</pixel>'
        + "".join(
            f'<{key} count="4">{" ".join(f"{value:e}" for value in factor * row)}</{key}>'
            for key, factor in {"sigmaNought": 1, "betaNought": 0.7, "gamma": 0.9, "dn": 5}.items()
        )
        + "</calibrationVector>"
        for line, row in zip(LINES, TABLE, strict=True)
    )
    for name in MEASUREMENTS:
        save(safe / "measurement" / name, COUNTS, blockysize=1)
        table = safe / f"annotation/calibration/calibration-{Path(name).stem}.xml"
        table.parent.mkdir(parents=True, exist_ok=True)
        table.write_text(f"<calibration><calibrationVectorList>{vectors}</calibrationVectorList></calibration>")
        noise = f"<line>0</line><pixel>0 127</pixel><noiseLut>{FLOOR} {FLOOR}</noiseLut>"
        table.with_name(f"noise-{Path(name).stem}.xml").write_text(f"<noise><noiseVector>{noise}</noiseVector></noise>")
    if form == "folder":
        return str(safe)
    archive = shutil.make_archive(str(folder / "S1A_IW_GRDH"), "zip", folder, safe.name)
    shutil.rmtree(safe)
    return archive


def _snap_header(units):
    facts = "<Spectral_Band_Info><BAND_NAME>{}</BAND_NAME><PHYSICAL_UNIT>{}</PHYSICAL_UNIT></Spectral_Band_Info>"
    return f"<Dimap_Document>{''.join(facts.format(*pair) for pair in units.items())}</Dimap_Document>"


def snap_product(dim, bands):
    """`bands` maps each name to its pixels and its unit."""
    for name, (pixels, _) in bands.items():
        save(dim.with_suffix(".data") / f"{name}.img", pixels, driver="ENVI")
    dim.write_text(_snap_header({name: unit for name, (_, unit) in bands.items()}))
    return dim


def snap_geotiff(path, bands):
    """SNAP's export names its bands only in a tag of its own."""
    layout = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
    tag = 65000, "s", 0, _snap_header(dict.fromkeys(bands, "")), True
    tifffile.imwrite(path, np.array(list(bands.values())), extratags=[tag], **layout)
    return path
