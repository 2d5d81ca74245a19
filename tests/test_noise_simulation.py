"""Simulated noise against its law, and scenes and noise against the way they are cut into tiles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

from gambid_cli import InputError, UsageError, synthesize
from gambid_cli.core.window import Window
from gambid_cli.simulate import LEVELS, SCENES
from gambid_cli.simulate.scenes import render, scene
from gambid_cli.simulate.simulation import Simulation, add_noise, noisy_window, speckle

FLAT = np.full((400, 400), 20.0)


def correlation(image, rows=0, cols=0):
    height, width = image.shape
    return np.corrcoef(image[rows:, cols:].ravel(), image[: height - rows, : width - cols].ravel())[0, 1]


@pytest.mark.parametrize(
    ("simulation", "law"),
    [
        (Simulation(), stats.expon(scale=20)),
        (Simulation(looks=4.4), stats.gamma(4.4, scale=20 / 4.4)),
        (Simulation(looks=1, correlation=0.35), stats.expon(scale=20)),
        (Simulation(looks=4.4, correlation=0.6), stats.gamma(4.4, scale=20 / 4.4)),
        (Simulation(looks=40, correlation=0.3), stats.gamma(40, scale=0.5)),
        (Simulation(sigma=30), stats.norm(20, 30)),
        (Simulation(sigma=3, correlation=0.5), stats.norm(20, 3)),
        (Simulation("rayleigh"), stats.rayleigh(scale=20)),
        (Simulation("rician", sigma=16), stats.rice(20 / 16, scale=16)),
        (Simulation("ultrasound", sigma=2), stats.norm(20, 2 * 20**0.5)),
    ],
)
def test_noise_has_its_distribution_and_moments(simulation, law):
    noisy = add_noise(FLAT, simulation, seed=1).astype(float)
    assert stats.kstest(noisy[::3, ::3].ravel(), law.cdf).pvalue > 0.001
    assert noisy.mean() == pytest.approx(law.mean(), abs=0.02 * law.std())
    assert noisy.var() == pytest.approx(law.var(), rel=0.03)


def test_photon_counts_are_poisson_times_the_gain():
    counts = add_noise(FLAT, Simulation(gain=8)) / 8
    assert_array_equal(counts, counts.round())
    assert_allclose(
        np.bincount(counts.astype(int).ravel())[:8] / counts.size, stats.poisson(2.5).pmf(range(8)), atol=0.003
    )


@pytest.mark.parametrize(
    ("simulation", "variance", "third"),
    [(Simulation(gain=4, sigma=5), 4 * 20 + 25, 16 * 20), (Simulation(looks=4, sigma=5), 100 + 25, 2 * 20**3 / 16)],
)
def test_mixtures_add_their_cumulants(simulation, variance, third):
    noisy = add_noise(FLAT, simulation).astype(float)
    assert noisy.mean() == pytest.approx(20, rel=0.005)
    assert noisy.var() == pytest.approx(variance, rel=0.02)
    assert stats.moment(noisy.ravel(), 3) == pytest.approx(third, rel=0.08)


@pytest.mark.parametrize("looks", [1, 4.4, 30])
def test_speckle_is_correlated_as_asked_on_each_axis(looks):
    field = speckle((400, 400), looks, (0.7, 0.25))
    found = [correlation(field, *lag) for lag in [(1, 0), (0, 1), (1, 1), (2, 0), (0, 5)]]
    assert_allclose(found, [0.7, 0.25, 0.7 * 0.25, 0.7**4, 0], atol=0.02)


@pytest.mark.parametrize(
    ("level", "looks", "sigma"),
    list(zip(LEVELS, [16, 8, 4, 2, 4, 4, 4, 4], [0, 0, 0, 0, 0.01, 0.05, 0.1, 0.2], strict=True)),
)
def test_thesis_levels_blur_the_speckle_and_then_add_gaussian_noise(level, looks, sigma):
    noisy = synthesize(FLAT * 5, level=level)
    blurred = 0.411 * 100**2 / looks
    assert noisy.var() == pytest.approx(blurred + (255 * sigma) ** 2, rel=0.02)
    assert correlation(noisy, 1) == pytest.approx(0.26 * blurred / noisy.var(), abs=0.01)


def test_psf_agrees_with_scipy():
    clean = scene("structure", (70, 90))
    assert_allclose(synthesize(clean, sigma=1e-6, psf=1.3), ndimage.gaussian_filter(clean, 1.3), rtol=1e-4)


def test_amplitudes_take_their_noise_as_intensities():
    assert_allclose(synthesize(FLAT, looks=2, unit="amplitude") ** 2, synthesize(FLAT**2, looks=2), rtol=1e-5)


SIMULATIONS = [
    Simulation.of_level("N7"),
    Simulation(looks=2.2, correlation=(0.6, 0.3)),
    Simulation(gain=3, sigma=2, psf=1),
    Simulation("rician", sigma=9, correlation=0.3),
]
windows = st.builds(Window, st.integers(0, 100), st.integers(0, 100), st.integers(1, 100), st.integers(1, 110))


@pytest.mark.parametrize("simulation", SIMULATIONS)
@given(window=windows)
def test_any_window_of_noise_is_that_of_the_whole(simulation, window):
    clean = scene("structure", (200, 210))
    noisy = noisy_window(lambda part: clean[part.slices], clean.shape, window, simulation, 5)
    assert_array_equal(noisy, add_noise(clean, simulation, 5)[window.slices])


@pytest.mark.parametrize("name", SCENES)
def test_any_window_of_a_scene_is_that_of_the_whole(name):
    whole = scene(name, (300, 270), seed=2)
    assert whole.min() > 0
    assert whole.std() > 0.2 * whole.mean()
    for window in Window(0, 0, 1, 1), Window(37, 129, 201, 141), Window(255, 3, 45, 77):
        assert_array_equal(render(name, whole.shape, window, seed=2), whole[window.slices])


def test_sar_scene_has_land_water_and_point_targets():
    decibels = 10 * np.log10(scene("sar"))
    assert np.median(decibels) == pytest.approx(-9, abs=1.5)
    assert 0.05 < np.isclose(decibels, -22).mean() < 0.3
    assert 10 < (decibels > 7.9).sum() < 60


@pytest.mark.parametrize("simulation", SIMULATIONS)
def test_nodata_stays_put_and_darkens_nothing(simulation):
    clean = FLAT * 5
    clean[:, ::4] = np.nan
    noisy = add_noise(clean, simulation)
    assert_array_equal(np.isnan(noisy), np.isnan(clean))
    assert np.nanmean(noisy) == pytest.approx(100, rel=0.015)


def test_seeds_and_images_of_a_stack_get_independent_noise():
    first, second = synthesize(np.stack([FLAT, FLAT]))
    images = [first, second, synthesize(FLAT), synthesize(FLAT, seed=1), add_noise(FLAT, Simulation(), (0, 0, 0))]
    assert_allclose(np.corrcoef([image.ravel() for image in images]), np.eye(5), atol=0.01)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"level": "N9"}, "N1 to N8"),
        ({"level": "N1", "looks": 3}, "--level"),
        ({"looks": -1}, "above 0"),
        ({"noise": "rician"}, "--sigma"),
        ({"noise": "gamma", "sigma": 1}, "has no sigma"),
        ({"gain": 1, "correlation": 0.3}, "independent"),
        ({"sigma": 1, "unit": "db"}, "cannot hold"),
        ({"correlation": 1}, "correlation"),
        ({"psf": 100}, "psf"),
        ({"size": 9}, "size"),
    ],
)
def test_senseless_settings_are_refused(keywords, words):
    with pytest.raises(UsageError, match=words):
        synthesize(FLAT, **keywords)


def test_negative_values_take_only_gaussian_noise():
    assert synthesize(-FLAT, sigma=1).mean() == pytest.approx(-20, abs=0.02)
    with pytest.raises(InputError, match="--unit db"):
        synthesize(-FLAT, looks=4)
