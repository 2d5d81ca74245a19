"""Files as users have them, with no flags: stored values, fill, offsets, uneven noise, and saying when it is unsure."""

import json

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from gambid_cli import denoise, estimate_noise, synthesize
from gambid_cli.noise.differences import corrected, deviation_ratio
from gambid_cli.noise.model import Noise
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle
from tests.filtering import fields
from tests.raster_files import load, save

SHAPE = (224, 224)
GROUND = np.float32(fields(SHAPE) / 1000)
POWER = GROUND * speckle(SHAPE, 5, 0.3)
WEDGE = np.add(*np.indices(SHAPE)) < 120


def error_db(result, where=np.s_[:], truth=GROUND):
    return 10 * np.log10(np.mean(np.log(result[where] / truth[where]) ** 2))


@pytest.mark.parametrize(
    ("value", "stored"),
    [(-2, POWER), (7e4, POWER), (1e30, POWER), (-500, 10 * np.log10(POWER)), (60_000, np.rint(900 * np.sqrt(POWER)))],
)
def test_solid_fill_far_from_the_data_is_nodata_whatever_its_value(value, stored):
    result = denoise(np.where(WEDGE, value, stored), method="boxcar")
    assert (result[WEDGE] == np.float32(value)).all()
    assert_array_equal(result[~WEDGE], denoise(np.where(WEDGE, np.nan, stored), method="boxcar")[~WEDGE])


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_such_fill_is_kept_and_declared_in_a_file(gambid, tmp_path, dtype):
    source = save(tmp_path / "a.tif", np.where(WEDGE, 60_000, 900 * np.sqrt(POWER)).astype(dtype))
    gambid("denoise", source, "-o", tmp_path / "b.tif", "--method", "boxcar")
    with rasterio.open(tmp_path / "b.tif") as result:
        assert result.nodata == 60_000
        assert_array_equal(result.read_masks(1) == 0, WEDGE)


@pytest.mark.parametrize("value", [-1, 1e20])
def test_fill_that_the_sample_misses_is_still_fill(value):
    image = speckle((1100, 1100), 4)
    image[:12] = value
    result = denoise(image, method="boxcar", tile=256)
    assert (result[:12] == np.float32(value)).all()
    assert result[12].mean() == pytest.approx(1, abs=0.05)


def test_a_saturated_area_and_a_floor_are_data():
    bright = np.minimum(POWER, 0.25)
    bright[WEDGE] = 0.25
    assert denoise(bright, method="boxcar")[WEDGE].min() < 0.24
    floored = np.maximum(10 * np.log10(POWER), -16)
    assert (10 ** (denoise(floored) / 10)).mean() == pytest.approx((10 ** (floored / 10)).mean(), rel=0.005)


@pytest.mark.parametrize("noise", [{"noise": "rician", "sigma": 12}, {"sigma": 12}, {"gain": 2}])
def test_a_zero_mask_stays_zero_under_any_law(noise):
    result = denoise(synthesize(scene("dead-leaves", SHAPE) + 60, **noise) * ~WEDGE)
    assert not result[WEDGE].any() and result[~WEDGE].min() > 10


def test_the_zeros_of_a_dark_frame_are_counts():
    counts = synthesize(np.where(WEDGE, 0.03, 2 * fields(SHAPE) / 100), gain=1)
    result = denoise(counts)[WEDGE]
    assert result.mean() == pytest.approx(counts[WEDGE].mean(), abs=0.01) and np.median(result) > 0.01


@pytest.mark.parametrize("offset", [-300, 40, 5000])
def test_a_cameras_offset_changes_nothing(offset):
    counts = np.rint(synthesize(scene("dead-leaves", SHAPE) / 4, gain=2, sigma=2))
    plain = denoise(counts)
    assert np.std(denoise(counts + offset) - offset - plain) < 0.01 * np.std(counts - plain)


@pytest.mark.parametrize("looks", [1, 25])
def test_each_side_of_a_mosaic_is_filtered_as_its_own_noise_needs(looks):
    other = GROUND * speckle(SHAPE, looks, 0.3, seed=1)
    mosaic, inside = np.concatenate([POWER[:150], other[150:]]), (np.s_[:140], np.s_[160:])
    assert "uneven" in estimate_noise(mosaic).describe()
    for whole, where in zip((POWER, other), inside, strict=True):
        assert error_db(denoise(mosaic), where) < error_db(denoise(whole), where) + 1.5


@pytest.mark.parametrize("stored", [lambda power: power, np.sqrt, lambda power: 10 * np.log10(power) - 12])
def test_a_dense_town_shows_its_looks_in_any_unit(stored):
    rng = np.random.default_rng(1)
    points = (rng.random(SHAPE) < 0.025) * 10 ** rng.uniform(1, 3.5, SHAPE)
    noise = estimate_noise(stored((1 + ndimage.gaussian_filter(points, 0.6)) * speckle(SHAPE, 3, 0.3)))
    assert 2 < noise.looks < 6 or (stored is np.sqrt and 8 < noise.looks < 24)  # Amplitude may be filtered as it is.


def test_given_looks_are_obeyed_and_add_no_other_term():
    points = np.random.default_rng(0).random(SHAPE) < 0.03
    town = (1 + ndimage.gaussian_filter(300.0 * points, 0.6)) * speckle(SHAPE, 4, 0.3)
    noise = estimate_noise(town, looks=9, unit="intensity")
    assert (noise.looks, noise.confidence, noise.variance.uncertainty) == (9, None, 0)
    assert noise.variance.at(np.median(town)) < 2 * np.median(town) ** 2 / 9


@pytest.mark.parametrize("name", ["db_mouse.tif", "amp_cells.tif", "power_cells.tif"])
def test_a_word_in_a_name_does_not_overrule_the_pixels(gambid, tmp_path, name):
    source = save(tmp_path / name, np.uint16(synthesize(scene("dead-leaves", SHAPE) / 4, gain=2) + 10))
    (band,) = json.loads(
        gambid("denoise", source, "-o", tmp_path / "b.tif", "--method", "lee", "--report", "-").stdout
    )["bands"]
    assert band["unit"] == "unknown" and band["noise"]["law"].startswith("poisson")


def test_one_bands_guess_of_a_unit_does_not_rule_many_that_show_none():
    bands = synthesize(np.array([fields(SHAPE) / 4] * 6), sigma=4)
    bands[2] = 10 * np.log10(POWER)
    assert_array_equal(denoise(bands, method="boxcar")[3], denoise(bands[3], method="boxcar"))


def test_confidence_is_high_on_plain_noise_and_low_on_texture_alone():
    texture = ndimage.gaussian_filter(scene("texture", SHAPE), 0.5)
    assert estimate_noise(POWER).confidence > 0.9 > 0.6 > estimate_noise(texture).confidence
    assert np.std(denoise(texture) - texture) < 0.15 * texture.std()


def test_a_file_that_is_only_copied_is_reported_under_quiet(gambid, tmp_path):
    sources = save(tmp_path / "flat.tif", np.ones((40, 40), "float32")), save(tmp_path / "noisy.tif", POWER)
    (line,) = gambid("denoise", *sources, "-o", f"{tmp_path}/out/", "--quiet", "--method", "lee").stderr.splitlines()
    assert "flat.tif" in line and "copied" in line
    assert_array_equal(load(tmp_path / "out/flat.tif"), 1)


def test_differences_between_dates_tell_texture_from_noise():
    texture = speckle(SHAPE, 6, seed=9)  # It looks like speckle, and is the same on every date.
    dates = np.array([texture * speckle(SHAPE, 20, seed=seed) for seed in range(4)])
    alone = Noise("gamma", looks=4.5, confidence=0.5)
    ratio = deviation_ratio(dates[:2, None], [alone, alone], 1.0)
    assert_allclose(corrected(alone, ratio).looks, 20, rtol=0.15)
    assert corrected(Noise("gamma", looks=4.5), ratio).looks == 4.5
    assert error_db(denoise(dates, stack=True)[0], truth=texture) < error_db(dates[0], truth=texture) - 2


def test_dates_with_different_looks_each_get_their_own_noise():
    dates = np.array([GROUND * speckle(SHAPE, looks, seed=seed) for seed, looks in enumerate((10, 10, 1, 10))])
    together, without = denoise(dates, stack=True), denoise(dates[[0, 1, 3]], stack=True)
    assert error_db(together[2]) < error_db(denoise(dates[2])) - 1
    assert error_db(together[0]) < error_db(without[0]) + 0.3
