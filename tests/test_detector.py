"""Saturation, stuck pixels, and ImageJ's display tables."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from gambid_cli import denoise
from gambid_cli.pipeline.detector import hold_under

PHOTONS = {"noise": "poisson", "gain": 1, "correlation": 0}


def test_results_stay_under_a_saturated_ceiling():
    rng = np.random.default_rng(0)
    walls = 300 + 9000 * (abs(ndimage.gaussian_filter(rng.normal(size=(96, 96)), 3)) < 0.012)
    noisy = np.minimum(rng.poisson(ndimage.gaussian_filter(walls, 0.8) / 40) * 40, 4095)
    assert denoise(noisy, noise="poisson", gain=40, correlation=0).max() == 4095


def test_a_real_saturated_image_stays_within_12_bits(real_data):
    assert denoise(tifffile.imread(real_data / "medical" / "saturated_12bit.tif")).max() <= 4095


def test_a_ceiling_that_the_sample_missed_holds_beside_the_pixels_that_show_it():
    padded = np.full((60, 60), 100, np.float32)
    padded[15, 15] = 4095
    held = hold_under(900, np.full((40, 40), 5000, np.float32), padded, 10)
    assert (held[5, 5], held[5, 13], held[5, 14]) == (4095, 4095, 900)


@pytest.mark.parametrize("tile", [None, 16])
def test_hot_pixels_replaces_stuck_pixels_and_keeps_spots_of_light(tile):
    spot = np.zeros((64, 64))
    spot[40, 40] = 6000
    noisy = np.random.default_rng(0).poisson(200 + ndimage.gaussian_filter(spot, 0.7)).astype(np.uint16)
    stuck = (0, 15, 16, 63), (0, 16, 50, 20)
    noisy[stuck] = 60000, 600, 0, 4095
    kept, replaced = (denoise(noisy, hot_pixels=flag, tile=tile, **PHOTONS) for flag in (False, True))
    assert kept[0, 0] > 50000
    assert replaced[stuck] == pytest.approx(200, abs=15)
    assert replaced[40, 40] == pytest.approx(kept[40, 40], rel=0.01)


def test_hot_pixels_leaves_plain_noise_alone():
    for level in (0.2, 3, 500):
        noisy = np.random.default_rng(1).poisson(level, (256, 256))
        results = [denoise(noisy, method="boxcar", hot_pixels=flag, **PHOTONS) for flag in (False, True)]
        assert np.array_equal(*results)


def test_hot_pixels_is_recorded(gambid, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).poisson(50, (64, 64)).astype(np.uint16))
    gambid("denoise", tmp_path / "a.tif", "-o", tmp_path / "b.tif", "--method", "boxcar", "--hot-pixels")
    assert "hot-pixels: true" in gambid("denoise", "--show-config", tmp_path / "b.tif").output


RAMP = np.arange(256)
TABLES = {
    "rainbow": 127.5 + 127.5 * np.sin(RAMP / 40 + np.arange(3)[:, None] * 2),
    "inverted": np.tile(255 - RAMP, (3, 1)),
    "sixteen colours": np.random.default_rng(0).integers(256, size=(3, 16)).repeat(16, 1),
}


def _imagej(path, table, dtype="uint8", pages=()):
    values = np.random.default_rng(0).poisson(60, (*pages, 64, 64)).astype(dtype)
    tifffile.imwrite(path, values, imagej=True, colormap=table.astype(np.uint16) * 256)
    return values


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("dtype", "pages", "flags"), [("u1", (), ()), ("u2", (2,), ()), ("u1", (), ("--dtype", "uint8"))]
)
def test_an_imagej_file_is_filtered_by_its_values_and_keeps_its_table(gambid, tmp_path, name, dtype, pages, flags):
    values = _imagej(tmp_path / "a.tif", TABLES[name], dtype, pages)
    result = gambid("denoise", tmp_path / "a.tif", "-o", tmp_path / "b.tif", "--method", "boxcar", "--gain", 1, *flags)
    assert result.exit_code == 0, result.output
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert np.array_equal(tiff.pages.first.colormap, TABLES[name].astype(np.uint16) * 256)
        assert tiff.asarray().mean() == pytest.approx(60, abs=1) and tiff.asarray().std() < values.std() / 3


@pytest.mark.parametrize("classes", [2, 5, 256])
def test_an_imagej_palette_of_classes_is_refused(gambid, tmp_path, classes):
    _imagej(tmp_path / "a.tif", np.random.default_rng(0).integers(256, size=(3, 256)) * (classes > RAMP))
    assert "indices into a palette" in gambid("denoise", tmp_path / "a.tif", "-o", tmp_path / "b.tif").output
