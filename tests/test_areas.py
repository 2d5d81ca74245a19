"""`--bbox`."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.warp import transform

from gambid_cli.core.window import Window
from gambid_cli.errors import OutsideBox
from gambid_cli.formats.areas import window_of
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.options import Box
from gambid_cli.formats.table import open_image
from tests.batch_files import QUICK
from tests.raster_files import load, save, speckled
from tests.test_stacks import statuses

SHAPE = 200, 300
SLANTED = Affine(400, 150, 440000, 150, -400, 4000000)
BOX = "10.2,49.4,10.9,49.8"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_degrees(name, west=10, seed=0):
    return save(Path(name), speckled(seed=seed), crs="EPSG:4326", transform=Affine(0.01, 0, west, 0, -0.01, 50))


def lonlat(grid, rows, cols):
    return np.array(transform(grid.crs, "EPSG:4326", *grid.to_map(np.ravel(rows), np.ravel(cols))))


def with_gcps(grid):
    rows, cols = (each.ravel() for each in np.meshgrid(np.linspace(0, 200, 6), np.linspace(0, 300, 8)))
    return Grid(
        SHAPE,
        CRS.from_epsg(4326),
        gcps=tuple(map(GroundControlPoint, rows, cols, *lonlat(grid, rows, cols), strict=True)),
    )


@pytest.mark.parametrize("placed", [lambda grid: grid, with_gcps], ids=["map", "gcps"])
@pytest.mark.parametrize(
    ("crs", "affine", "box"),
    [
        ("EPSG:32631", SLANTED, (2.9, 35.8, 3.3, 36.0)),
        ("EPSG:32631", SLANTED, (3.5, 30, 60, 35.9)),
        ("EPSG:32631", SLANTED, (-180, -90, 180, 90)),
        ("EPSG:32631", SLANTED, (2.3, 36.25, 2.6, 36.3)),  # Within its bounds, but beside its slanted edge.
        ("EPSG:32631", SLANTED, (-177.5, -36.5, -176, -35)),
        ("EPSG:32660", Affine(400, 0, 650000, 0, -400, 6000000), (179.8, 53.6, 180.3, 53.9)),
        ("EPSG:32660", Affine(400, 0, 650000, 0, -400, 6000000), (-179.9, 53.6, -179.5, 53.9)),
        ("EPSG:3413", Affine(1000, 0, -100000, 0, -1000, 120000), (0, 89.2, 60, 89.7)),
        ("EPSG:4326", Affine(0.01, 0, 200, 0, -0.01, 10), (-159.5, 8.5, -158, 9)),
    ],
)
def test_the_window_just_holds_the_pixels_in_the_box(placed, crs, affine, box):
    grid, box = Grid(SHAPE, crs, affine), Box(*box)
    lon, lat = lonlat(grid, *np.indices(SHAPE) + 0.5).reshape(2, *SHAPE)
    rows, cols = np.nonzero(((lon - box.west) % 360 <= box.east - box.west) & (box.south < lat) & (lat < box.north))
    if not rows.size:
        with pytest.raises(OutsideBox):
            window_of(box, placed(grid), "a.tif")
        return
    found = window_of(box, placed(grid), "a.tif")
    spare = rows.min() - found.row, cols.min() - found.col, found.bottom - rows.max() - 1, found.right - cols.max() - 1
    assert min(spare) >= 0 and max(spare) <= 2


@pytest.mark.parametrize("name", ["sar/s1_grd_vv_gcps_decimated.tif", "formats/rpc_and_gcps.tif"])
def test_a_small_box_finds_its_pixel_in_a_real_scene(real_data, name):
    with open_image(real_data / name) as image:
        row, col = image.shape[0] // 3, image.shape[1] // 4
        lon, lat = image.grid.to_lonlat(row + 0.5, col + 0.5)
        assert window_of(Box(lon, lat, lon + 1e-7, lat + 1e-7), image.grid, name) == Window(row, col, 1, 1)


def test_a_box_is_a_crop_and_a_scene_that_misses_it_is_skipped(gambid):
    command = "denoise", in_degrees("a.tif"), in_degrees("b.tif", west=20), *QUICK, "-o", "out/", "--report", "-"
    result = gambid(*command, "--bbox", BOX)
    assert (result.exit_code, statuses(result)) == (0, ["done", "skipped"])
    assert "b.tif: skipped, it lies outside --bbox" in result.stderr and not Path("out/b.tif").exists()
    with rasterio.open("out/a.tif") as dataset:
        assert_allclose(dataset.bounds, [10.2, 49.4, 10.9, 49.8])
    gambid("denoise", "a.tif", *QUICK, "--crop", "20,20,40,70", "-o", "crop.tif")
    Path("saved.yaml").write_text(gambid("denoise", "--show-config", "out/a.tif").stdout)
    gambid("denoise", "a.tif", "-c", "saved.yaml", "-o", "again.tif")
    assert_array_equal([load("crop.tif"), load("again.tif")], [load("out/a.tif")] * 2)
    assert statuses(gambid(*command, "--bbox", BOX)) == ["skipped"] * 2
    assert f"holds --bbox {BOX}, and this run" in gambid(*command, "--bbox", "10,49,11,50").stderr


def test_a_date_that_misses_the_box_is_left_out_of_its_stack(gambid):
    dates = [in_degrees(f"{day}.tif", west, day) for day, west in enumerate([10, 11, 10.3])]
    result = gambid("denoise", *dates, "--stack", "--method", "quegan", "--bbox", BOX, "-o", "out/")
    assert "1.tif: skipped, it lies outside --bbox" in result.stderr and result.stderr.count("with 1 other") == 2
    assert (load("out/0.tif").shape, load("out/2.tif").shape) == ((40, 70), (40, 60))


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        ("a.tif --bbox 11,49,10,50", 2, "inside out"),
        ("a.tif --bbox 10,50,11,49", 2, "inside out"),
        ("a.tif --bbox 179,49,-179,50", 2, "add 360"),
        ("a.tif --bbox 500000,3990000,501000,4000000", 2, "in degrees"),
        (f"a.tif --bbox {BOX} --crop 0,0,8,8", 2, "keep one"),
        (f"plain.tif --bbox {BOX}", 1, "plain.tif: does not say where on Earth"),
    ],
)
def test_a_box_that_cannot_be_used_gets_one_line(gambid, flags, code, cause):
    in_degrees("a.tif"), save(Path("plain.tif"), speckled())
    result = gambid("denoise", *flags.split(), "-o", "out/")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == code and cause in line and not Path("out").exists()
