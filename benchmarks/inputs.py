"""Inputs in the shapes that users bring, cut from the simulated scene. Each is made once."""

from pathlib import Path

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.windows import Window

from benchmarks.timing import SIDE, speckled_scene

CHIP, CHIPS = 256, 1000
GRD_ROWS, GRD_COLS = 16685, 25788


def chips(scratch: Path) -> Path:
    folder = scratch / "chips"
    if len(list(folder.glob("*.tif"))) < CHIPS:
        folder.mkdir(exist_ok=True)
        with rasterio.open(speckled_scene(scratch, SIDE)) as scene:
            for index in range(CHIPS):
                row, col = divmod(index, SIDE // CHIP)
                window = Window(col * CHIP, row * CHIP, CHIP, CHIP)
                profile = scene.meta | {"width": CHIP, "height": CHIP, "transform": scene.window_transform(window)}
                with rasterio.open(folder / f"{index:04}.tif", "w", **profile) as chip:
                    chip.write(scene.read(window=window))
    return folder


def grd_scene(scratch: Path, rows: int = GRD_ROWS) -> Path:
    """Laid out as a Sentinel-1 GRD: amplitudes in strips of one row, control points, and a slanting border of zeros."""
    path, draft = scratch / f"s1a-iw-grd-vv-{rows}.tiff", scratch / "grd.part"
    if not path.exists():
        points = [GroundControlPoint(r, c, 4 + c / 1e4, 52 - r / 1e4) for r in (0, rows) for c in (0, GRD_COLS)]
        profile = {"height": rows, "width": GRD_COLS, "count": 1, "dtype": "uint16", "blockysize": 1}
        with (
            rasterio.Env(GDAL_CACHEMAX=32),
            rasterio.open(speckled_scene(scratch, SIDE)) as scene,
            rasterio.open(draft, "w", driver="GTiff", gcps=points, crs="EPSG:4326", **profile) as grd,
        ):
            for row in range(0, rows, 256):
                height = min(256, rows - row)
                power = scene.read(1, window=Window(0, row % SIDE, SIDE, height))
                counts = np.tile(np.clip(500 * np.sqrt(power), 1, 65535).astype(np.uint16), 4)[:, :GRD_COLS]
                counts[:, : 100 + row // 80] = counts[:, row // 80 - 400 :] = 0
                grd.write(counts, 1, window=Window(0, row, GRD_COLS, height))
        draft.rename(path)
    return path


def slanting_burst(scratch: Path) -> Path:
    """A geocoded strip across its bounding box: 60% is NaN, and so are scattered pixels of shadow."""
    path, draft = scratch / "burst.tif", scratch / "burst.part"
    if not path.exists():
        rng = np.random.default_rng(0)
        with (
            rasterio.Env(GDAL_CACHEMAX=32),
            rasterio.open(speckled_scene(scratch, SIDE)) as scene,
            rasterio.open(draft, "w", **scene.profile | {"nodata": np.nan}) as burst,
        ):
            for top in range(0, SIDE, 256):
                window = Window(0, top, SIDE, 256)
                pixels, (rows, cols) = scene.read(1, window=window), np.ogrid[top : top + 256, :SIDE]
                pixels[(abs(rows - 0.3 * SIDE - 0.4 * cols) > 0.2 * SIDE) | (rng.random(pixels.shape) < 0.001)] = np.nan
                burst.write(pixels, 1, window=window)
        draft.rename(path)
    return path


def dates(scratch: Path, side: int, count: int) -> Path:
    """One ground under fresh speckle each date."""
    from gambid_cli.formats.options import WriteOptions
    from gambid_cli.formats.sink import write_raster
    from gambid_cli.simulate.scenes import scene

    folder = scratch / f"dates_{side}_{count}"
    if len(list(folder.glob("*.tif"))) < count:
        ground, rng = scene("sar", side), np.random.default_rng(0)
        for date in range(count):
            noisy = ground * rng.standard_gamma(4, ground.shape, np.float32) / 4
            write_raster(folder / f"{date:03}.tif", noisy, options=WriteOptions(creation=(("COMPRESS", "NONE"),)))
    return folder
