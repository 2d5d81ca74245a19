"""Each estimate against the parameters that made the noise."""

import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose
from scipy import ndimage
from skimage import data

import gambid_cli
from gambid_cli import UsageError, estimate_noise, synthesize
from gambid_cli.core.image import Trust, UnitClaim
from gambid_cli.noise.measure import measure
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import LAWS, NoiseOptions
from gambid_cli.noise.sampling import sample_windows, take_sample
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle

SHAPE = (256, 256)


def estimate(image, options=None):
    """Of the values as they are."""
    return measure(
        np.float32(image)[None], [UnitClaim("intensity", "", Trust.CERTAIN)], options or NoiseOptions()
    ).noise


def unit_from_values(image):
    unit = measure(np.float32(image).reshape(-1, *image.shape[-2:]), [], NoiseOptions()).unit
    return None if unit == "unknown" else unit


@cache
def photograph(name="camera"):
    image = getattr(data, name)().astype(float)
    return np.maximum((image if image.ndim == 2 else image.mean(2))[20:276, 100:356], 1)


def shore(water_width=128):
    level = np.full(SHAPE, 10**-0.8)
    level[:, 100 : 100 + water_width] = 10**-2.2
    return level


@pytest.mark.parametrize("name", ["camera", "astronaut", "coins"])
@pytest.mark.parametrize(
    ("looks", "correlation"), [(1, 0), (4, 0), (1, 0.35), (4, 0.55), (4.4, (0.7, 0.6)), (10, (0.4, 0.1))]
)
def test_speckle_on_a_photograph_is_pure_gamma(name, looks, correlation):
    noise = estimate(photograph(name) ** 2 * speckle(SHAPE, looks, correlation))
    assert noise.law == "gamma"
    assert noise.looks == pytest.approx(looks, rel=0.15)
    assert_allclose(noise.correlation, np.broadcast_to(correlation, 2), atol=0.06)


@pytest.mark.parametrize(("looks", "correlation"), [(0.5, 0), (2, 0.3), (4.4, 0.7), (4, 0.85), (100, 0)])
def test_flat_speckle_is_measured_closely(looks, correlation):
    noise = estimate(speckle((512, 512), looks, correlation))
    # At one level, speckle of very many looks cannot be told from photon counts, and filters treat the two alike.
    assert noise.law == "gamma" or looks == 100
    assert 1 / noise.variance.at(1.0) == pytest.approx(looks, rel=0.04)
    assert_allclose(noise.correlation, correlation, atol=0.025)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("law", "parameters"),
    [
        ("gaussian", {"sigma": 20}),
        ("poisson", {"gain": 4}),
        ("poisson", {"gain": 300}),
        ("poisson-gaussian", {"gain": 3, "sigma": 10}),
        ("gamma-gaussian", {"looks": 8, "sigma": 15}),
    ],
)
def test_each_law_is_told_apart_and_measured(law, parameters, named):
    noise = estimate_noise(synthesize(photograph(), **parameters), noise=law if named else "auto")
    assert noise.law == law
    assert {name: getattr(noise, name) for name in parameters} == pytest.approx(parameters, rel=0.12)
    assert max(noise.correlation) < 0.06


@pytest.mark.parametrize(
    ("law", "sigma", "correlation"),
    [("rician", 12, 0), ("rician", 30, 0), ("ultrasound", 2, 0.6), ("rayleigh", None, 0.4)],
)
def test_magnitude_laws_are_measured(law, sigma, correlation):
    noise = estimate_noise(synthesize(photograph(), noise=law, sigma=sigma, correlation=correlation), noise=law)
    assert (noise.law, noise.sigma) == (law, sigma and pytest.approx(sigma, rel=0.08))
    assert_allclose(noise.correlation, correlation, atol=0.05)


@pytest.mark.parametrize(("law", "sigma"), [("rayleigh", None), ("rician", 25)])
def test_averaging_working_values_removes_the_bias(law, sigma):
    noisy, noise = synthesize(np.full(SHAPE, 30), noise=law, sigma=sigma), Noise(law, sigma=sigma)
    working = noise.to_working(noisy)
    assert noisy.mean() > 36
    assert noise.from_working(working.mean(keepdims=True)) == pytest.approx(30, rel=0.015)
    assert working.var() == pytest.approx(noise.variance.at(working.mean()), rel=0.04)


@pytest.mark.parametrize("level", ["N1", "N4", "N6", "N8"])
def test_thesis_levels(level):
    clean = scene("structure")
    noisy = synthesize(clean, level=level)
    variance = estimate(noisy).variance
    for grey in 70, 120, 200:
        assert variance.at(grey) == pytest.approx(noisy[ndimage.binary_erosion(clean == grey)].var(), rel=0.2)


@pytest.mark.parametrize(("level", "looks"), [("N1", 16), ("N3", 4)])
def test_thesis_levels_with_no_flat_ground(level, looks):
    assert estimate(synthesize("texture", level=level)).looks == pytest.approx(looks / 0.411, rel=0.2)


def test_strong_speckle_beside_gaussian_noise():
    noise = estimate(synthesize(photograph(), looks=4, sigma=25))
    assert (noise.looks, noise.sigma) == pytest.approx((4, 25), rel=0.08)


def test_a_detectors_offset_is_found():
    noise = estimate(synthesize(photograph(), gain=4) + 100)
    assert (noise.law, noise.gain, noise.offset) == (
        "poisson-gaussian",
        pytest.approx(4, rel=0.08),
        pytest.approx(100, abs=4),
    )


@pytest.mark.parametrize("rate", [0.05, 3.66, 400])
def test_at_one_level_the_skewness_shows_the_photons(rate):
    noise = estimate_noise(synthesize(np.full(SHAPE, rate), noise="poisson"))
    assert noise.is_photon and noise.gain == pytest.approx(1, rel=0.25)
    assert noise.variance.at(rate) == pytest.approx(rate, rel=0.05)


def test_at_one_level_noise_without_skewness_is_gaussian():
    noise = estimate_noise(synthesize(np.zeros(SHAPE), noise="gaussian", sigma=1))
    assert (noise.law, noise.sigma) == ("gaussian", pytest.approx(1, rel=0.05))


@pytest.mark.parametrize("water_width", [128, 2])
def test_negatives_over_water_give_an_additive_term(water_width):
    noise = estimate_noise(synthesize(shore(water_width), looks=4, sigma=0.005))
    assert noise.law == "gamma-gaussian"
    assert noise.looks == pytest.approx(4, rel=0.05)
    assert noise.sigma == pytest.approx(0.005, rel=0.25)


def test_a_body_against_air_is_rician():
    rows, cols = np.indices(SHAPE) - 128
    body = (np.hypot(rows, cols) < 90) * scene("dead-leaves", 256) * 4
    noise = estimate_noise(synthesize(body, noise="rician", sigma=12))
    assert (noise.law, noise.sigma) == ("rician", pytest.approx(12, rel=0.03))


def test_anatomy_seen_through_many_coils_is_not_speckle():
    rng, (rows, cols) = np.random.default_rng(0), np.indices((96, 96)) - 48
    body = (np.hypot(rows, cols) < 36) * 16 * (1 + ndimage.gaussian_filter(rng.normal(size=(96, 96)), 0.8) * 0.8)
    image = np.sqrt(rng.noncentral_chisquare(16, body**2))
    assert not estimate_noise(image).is_speckle
    assert estimate_noise(image).variance.at(16.0) < 0.25 * image[body > 0].var()
    assert estimate_noise(image, noise="rician").sigma == pytest.approx(0.85, rel=0.25)


def test_calm_sea_beside_rough_land_is_still_speckle():
    land = np.where(np.arange(256) < 150, 10, scene("dead-leaves", 256) ** 2 / 50 + 30)
    assert unit_from_values(np.sqrt(land * speckle(SHAPE, 1, 0.35))) == "amplitude"
    assert estimate_noise(np.sqrt(land * speckle(SHAPE, 4.4, 0.6))).law == "gamma"


@pytest.mark.parametrize("sigma", [0.001, 0.002])
def test_correlated_speckle_beside_white_noise_is_still_speckle(sigma):
    assert estimate_noise(synthesize(shore(), looks=20, sigma=sigma, correlation=0.7).clip(0)).looks == pytest.approx(
        20, rel=0.2
    )


def test_coarse_grain_in_an_8_bit_picture_is_ultrasound():
    rng = np.random.default_rng(0)
    grain = sum(width**2 * ndimage.gaussian_filter(rng.normal(size=SHAPE), width) for width in (2, 4, 8))
    grain *= 12 / grain.std()
    noise = estimate(np.round(90 + grain))
    assert noise.law == "ultrasound"
    assert noise.variance.at(90) > 0.1 * grain.var()


def test_dense_clutter_is_not_counted_as_speckle():
    rng = np.random.default_rng(0)
    clutter = ndimage.gaussian_filter(1 + (rng.random(SHAPE) < 0.3) * rng.lognormal(0.5, 1, SHAPE), 0.45)
    assert estimate(clutter * speckle(SHAPE, 10, 0.25)).looks > 0.55 * 10
    assert (clutter * speckle(SHAPE, 10, 0.25)).std() / clutter.mean() > 2 * 10**-0.5


def spoil(image, where, value):
    image[where] = value
    return image


SCATTERED = np.random.default_rng(0).random(SHAPE)
DAMAGE = {
    "scatterers": lambda image: spoil(image, np.s_[::40, ::40], 1e6),
    "zero fill": lambda image: spoil(image, np.tri(256, dtype=bool), 0),
    "other fill": lambda image: spoil(image, np.tri(256, dtype=bool), -9999),
    "scattered nodata": lambda image: spoil(image, SCATTERED < 0.2, np.nan),
    "stray zeros": lambda image: spoil(image, SCATTERED < 0.002, 0),
    "a valid sliver": lambda image: spoil(image, np.s_[10:], np.nan),
    "saturation": lambda image: np.minimum(image * np.linspace(20, 300, 256), 255),
    "one row": lambda image: image.reshape(1, -1),
    "a tiny chip": lambda image: image[:40, :30],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_does_not_mislead(damage):
    noise = estimate_noise(DAMAGE[damage](speckle(SHAPE, 4)))
    assert (noise.law, noise.looks) == ("gamma", pytest.approx(4, rel=0.1))


@pytest.mark.parametrize(
    "image", [np.ones(SHAPE), np.full(SHAPE, np.nan), np.ones((1, 1)), np.tri(99), np.indices((64, 64)).sum(0)]
)
def test_images_without_noise_say_so(image):
    assert estimate_noise(image) == Noise("none")
    assert estimate_noise(image, looks=3) == Noise("gamma", looks=3)


@pytest.mark.parametrize("scale", [1e-9, 1e-25, 1e20])
@pytest.mark.parametrize("parameters", [{"looks": 4, "correlation": 0.5}, {"gain": 3, "sigma": 10}, {"sigma": 9}])
def test_scale_changes_nothing_else(parameters, scale):
    noisy = synthesize(photograph(), **parameters)
    plain, scaled = estimate_noise(noisy), estimate_noise(noisy * np.float32(scale))
    assert (scaled.law, scaled.correlation) == (plain.law, plain.correlation)
    for level in 20, 200:
        assert scaled.variance.at(level * scale) / scale**2 == pytest.approx(plain.variance.at(level), rel=1e-4)


def test_given_parameters_are_held_and_the_rest_estimated():
    noisy = synthesize(photograph(), looks=8, sigma=15)
    held = estimate_noise(noisy, looks=7.5, correlation=0.1)
    assert (held.looks, held.correlation, held.sigma) == (7.5, (0.1, 0.1), pytest.approx(15, rel=0.1))
    held = estimate_noise(noisy, sigma=14)
    assert (held.sigma, held.looks) == (14, pytest.approx(8, rel=0.1))


@pytest.mark.parametrize(
    "keywords", [{"looks": -2}, {"noise": "pink"}, {"noise": "poisson", "looks": 1}, {"unit": "watt"}]
)
def test_senseless_settings_are_refused(keywords):
    with pytest.raises(UsageError):
        estimate_noise(photograph(), **keywords)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("law", LAWS)
@given(
    image=arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=st.floats(width=32)),
    noisy=st.booleans(),
)
def test_any_image_gets_a_finite_answer(law, image, noisy):
    with np.errstate(all="ignore"):
        image = image * speckle(image.shape, 2) if noisy else image
    noise = estimate(image, NoiseOptions(law))
    assert np.isfinite([noise.variance.at(1.0), *noise.correlation]).all()
    assert unit_from_values(image) in ("intensity", "amplitude", "db", None)


UNITS = {
    "intensity": lambda power: power,
    "amplitude": np.sqrt,
    "db": lambda power: 10 * np.log10(power) - 50,
    "uncalibrated db": lambda power: 10 * np.log10(power),
}


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("looks", "correlation"), [(1, 0), (1, 0.35), (4, 0), (4.4, 0.6)])
def test_the_unit_is_told_from_the_values(unit, looks, correlation):
    stored = UNITS[unit](photograph() ** 2 * speckle(SHAPE, looks, correlation))
    assert unit_from_values(stored) == unit.split()[-1]
    assert estimate_noise(stored).looks == pytest.approx(looks, rel=0.1)


@pytest.mark.parametrize("clean", [photograph(), np.full(SHAPE, 60)])
@pytest.mark.parametrize("parameters", [{"gain": 1}, {"gain": 9}, {"sigma": 4}, {"noise": "rician", "sigma": 9}])
def test_other_noise_has_no_unit(clean, parameters):
    assert unit_from_values(synthesize(clean, **parameters)) is None


def test_complex_images_are_one_look_intensity():
    rng = np.random.default_rng(0)
    assert estimate_noise(photograph() * (rng.normal(size=SHAPE) + 1j * rng.normal(size=SHAPE))).looks == 1


@given(rows=st.integers(1, 40_000), cols=st.integers(1, 40_000))
def test_the_sample_is_small_inside_the_scene_and_never_overlaps(rows, cols):
    windows = sample_windows((rows, cols))
    assert len({window[2:] for window in windows}) == 1
    assert sum(window.height * window.width for window in windows) <= 512**2
    for axis, length in enumerate((rows, cols)):
        starts, size = sorted({window[axis] for window in windows}), windows[0][2 + axis]
        assert (np.diff([-size, *starts, length]) >= size).all()


def test_a_large_striped_scene_is_sampled_in_few_rows():
    assert len({window.row for window in sample_windows((16685, 25788))}) == 8
    assert take_sample(np.zeros((2, 900, 900))).shape == (128, 64, 64)


def test_estimation_does_without_scipy():
    code = "import sys, gambid_cli.noise.measure; sys.exit('scipy.special' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("name", "unit", "looks"),
    [
        ("s1_1look_amp_lely.tif", "amplitude", (0.9, 1.1)),
        ("tsx_1look_amp_saintgervais.tif", "amplitude", (0.9, 1.25)),
        ("quicklook_fields_u8.png", "amplitude", (4, 5)),
        ("s1_rtc_db_vvvh_fields.tif", "db", (4, 7)),
        ("stack_opera_california/20211119_vv.tif", "intensity", (5.5, 11)),
    ],
)
def test_real_sar(real_data, name, unit, looks):
    with rasterio.open(real_data / "sar" / name) as source:
        image = source.read(1)
    assert unit_from_values(take_sample(image)) == unit
    noise = estimate_noise(image)
    assert noise.law == "gamma"
    assert looks[0] <= noise.looks <= looks[1]


def test_real_medical_images(real_data):
    confocal = estimate_noise(tifffile.imread(real_data / "medical/confocal_bpae_g_noisy.tif"))
    assert (confocal.law, confocal.offset) == ("poisson-gaussian", pytest.approx(3, abs=0.5))
    assert confocal.gain == pytest.approx(4.4, rel=0.25)
    head = tifffile.imread(real_data / "medical/mri_b0_10pages.tif")
    air = np.sqrt(np.mean(head[:, 5:20, 5:20].astype(float) ** 2) / 2)
    assert (estimate_noise(head).law, estimate_noise(head).sigma) == ("rician", pytest.approx(air, rel=0.1))


@pytest.mark.parametrize("level", ["N6", "N7", "N8"])
def test_white_noise_beside_speckle_does_not_dilute_its_correlation(level):
    noisy = gambid_cli.synthesize("structure", level=level)
    assert gambid_cli.estimate_noise(noisy).correlation == pytest.approx((0.26, 0.26), abs=0.04)
