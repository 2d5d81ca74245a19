"""Whole runs against one another: chips, a Sentinel-1 scene, threads, compression and start-up.

`python -m benchmarks.speed_batches SCRATCH` gives the peak memory and the cores kept busy.
"""

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.windows import Window

from benchmarks.timing import GAMBID, Comparison, command, speckled_scene

SIDE, CHIP, CHIPS = 8192, 256, 1000
GRD_ROWS, GRD_COLS = 16685, 25788
UNCOMPRESSED = ("--co", "COMPRESS=NONE")


def denoise(source: Path, scratch: Path, *flags: object) -> tuple[object, ...]:
    return *GAMBID, "denoise", source, "-o", f"{scratch}/batches/", "--overwrite", "--quiet", *flags


def comparisons(scratch: Path) -> Iterable[Comparison]:
    scene, megapixels = speckled_scene(scratch, SIDE), SIDE**2 / 1e6
    default, plain = command(*denoise(scene, scratch)), command(*denoise(scene, scratch, *UNCOMPRESSED))
    one, two = (command(*denoise(scene, scratch, *UNCOMPRESSED, "--threads", threads)) for threads in (1, 2))
    small = command(*denoise(speckled_scene(scratch, 512), scratch))
    imports = command(sys.executable, "-c", "import numba, rasterio")
    yield Comparison("two threads", two, "one thread", one, megapixels, 1.8)
    yield Comparison("compressed output", default, "uncompressed", plain, megapixels, 1 / 1.25)
    yield Comparison("start-up, 512x512", small, "import numba, rasterio", imports, 512**2 / 1e6, 0.5)

    # The two sides differ in pixels here, so a share of the pixel rate is scaled to a ratio of times.
    for name, source, pixels, share in (
        (f"{CHIPS} chips of {CHIP}x{CHIP}", chips(scratch), CHIPS * CHIP**2, 0.5),
        (f"{GRD_COLS}x{GRD_ROWS} uint16", grd_scene(scratch), GRD_ROWS * GRD_COLS, 0.8),
    ):
        ours = command(*denoise(source, scratch))
        yield Comparison(name, ours, f"{SIDE}x{SIDE}", default, pixels / 1e6, share * SIDE**2 / pixels)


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


def grd_scene(scratch: Path) -> Path:
    """Laid out as a Sentinel-1 GRD: amplitudes in strips of one row, control points, and a slanting border of zeros."""
    path, draft = scratch / "s1a-iw-grd-vv.tiff", scratch / "grd.part"
    if not path.exists():
        points = [GroundControlPoint(r, c, 4 + c / 1e4, 52 - r / 1e4) for r in (0, GRD_ROWS) for c in (0, GRD_COLS)]
        profile = {"height": GRD_ROWS, "width": GRD_COLS, "count": 1, "dtype": "uint16", "blockysize": 1}
        with (
            rasterio.open(speckled_scene(scratch, SIDE)) as scene,
            rasterio.open(draft, "w", driver="GTiff", gcps=points, crs="EPSG:4326", **profile) as grd,
        ):
            for row in range(0, GRD_ROWS, 512):
                height = min(512, GRD_ROWS - row)
                power = scene.read(1, window=Window(0, row % SIDE, SIDE, height))
                counts = np.tile(np.clip(500 * np.sqrt(power), 1, 65535).astype(np.uint16), 4)[:, :GRD_COLS]
                counts[:, : 100 + row // 64] = counts[:, row // 64 - 400 :] = 0
                grd.write(counts, 1, window=Window(0, row, GRD_COLS, height))
        draft.rename(path)
    return path


def main(scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    command(*denoise(speckled_scene(scratch, 512), scratch))()
    print("| Run | Mpx/s | Cores busy | Peak of the largest process, MiB |\n|---|---:|---:|---:|")
    for name, source, pixels, flags in (
        (f"{SIDE}x{SIDE}", speckled_scene(scratch, SIDE), SIDE**2, ()),
        (f"{CHIPS} chips", chips(scratch), CHIPS * CHIP**2, ()),
        ("Sentinel-1 size", grd_scene(scratch), GRD_ROWS * GRD_COLS, ()),
        ("Sentinel-1 size, --memory 512M", grd_scene(scratch), GRD_ROWS * GRD_COLS, ("--memory", "512M")),
    ):
        start = time.perf_counter()
        child = os.spawnv(os.P_NOWAIT, sys.executable, list(map(str, denoise(source, scratch, *flags))))
        _, status, usage = os.wait4(child, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"{name} failed")
        cores = (usage.ru_utime + usage.ru_stime) / seconds
        print(f"| {name} | {pixels / seconds / 1e6:.1f} | {cores:.2f} | {usage.ru_maxrss / 1024:.0f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
