"""BM3D, and MuLoG around it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from skimage.data import camera

from gambid_cli.core.cosines import cosine_basis
from gambid_cli.methods.bm3d import stages
from gambid_cli.methods.bm3d.collaboration import collaborate
from gambid_cli.methods.bm3d.grouping import PITCH, STEP, find_groups
from gambid_cli.methods.bm3d.transforms import spline_basis, transform_of
from gambid_cli.methods.homomorphic import Homomorphic
from gambid_cli.methods.mulog import most_likely
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.simulation import speckle
from tests.filtering import band_of, fields, filtered, with_noise
from tests.naive import bm3d as naive

UNIT_NOISE = Variance(constant=1.0)
AMPLITUDE = np.maximum(camera()[60:188, 180:308], 1.0)


def amplitude_psnr(intensity):
    return 10 * np.log10(255**2 / np.mean((np.sqrt(intensity) - AMPLITUDE) ** 2))


@pytest.mark.parametrize("window", [13, 31, 41])
def test_groups_are_the_nearest_blocks_with_the_reference_first(window):
    image = with_noise(fields((64, 96)) / 50, UNIT_NOISE)
    penalty = np.random.default_rng(0).uniform(0, 20, (window, window))
    groups = find_groups(image, (3, 4), penalty, 16)
    found = []
    for i, j in np.ndindex(3, 4):
        distances = naive.block_distances(image, STEP * i, STEP * j, window) + penalty
        distances[window // 2, window // 2] = 0
        chosen = distances[np.divmod(groups[i, j], PITCH)]
        assert len(set(groups[i, j])) == 16
        assert_allclose(chosen[:5], np.sort(distances, axis=None)[:5], rtol=1e-3)
        found.extend(chosen <= np.sort(distances, axis=None)[15] * 1.001)
    assert np.mean(found) > 0.98


@pytest.mark.parametrize(("basis", "has_pilot", "factor"), [(spline_basis(), False, 7.3), (cosine_basis(8), True, 0.5)])
def test_collaborative_filter_agrees_with_the_formula_under_correlated_noise(basis, has_pilot, factor):
    clean = np.float32(fields((28, 64)) / 50)
    noisy, pilot = with_noise(clean, UNIT_NOISE), clean if has_pilot else None
    autocovariance = Homomorphic(band_of(noisy, Variance(constant=1.0, correlation=(0.2, 0.5)))).autocovariance()
    groups = find_groups(noisy, (3, 2), np.zeros((13, 13)), 8)
    corners = [
        [(STEP * i + place // PITCH, STEP * j + place % PITCH) for place in groups[i, j].tolist()]
        for i, j in np.ndindex(3, 2)
    ]
    result = collaborate(noisy, pilot, groups, 13, transform_of(basis, autocovariance), factor)
    expected = naive.collaborate(noisy, pilot, corners, basis, autocovariance, factor)
    assert_allclose(result, expected[:26, :23], atol=1e-4)


def test_autocovariance_is_that_of_the_logarithm_of_real_speckle():
    logs = np.log(speckle((512, 512), 1, (0.3, 0.6)))
    expected = Homomorphic(band_of(np.exp(logs), Variance(1.0, correlation=(0.3, 0.6)))).autocovariance()
    for lag in [(0, 1), (1, 0), (1, 1), (0, 2)]:
        measured = np.corrcoef(logs.ravel(), np.roll(logs, lag, (0, 1)).ravel())[0, 1]
        assert expected[tuple(np.add(lag, len(expected) // 2))] == pytest.approx(measured, abs=0.02)


def test_strips_change_no_pixel(monkeypatch):
    noisy = with_noise(fields((20, 90)), Variance(1 / 4))
    whole = filtered("bm3d", noisy, Variance(1 / 4))
    monkeypatch.setattr(stages, "_STRIP", 40)
    assert_array_equal(filtered("bm3d", noisy, Variance(1 / 4)), whole)


def test_scattered_zeros_leave_no_pits():
    noisy = with_noise(np.full((64, 64), 100.0), Variance(1 / 4))
    noisy[::9, ::9] = 0
    assert filtered("bm3d", noisy, Variance(1 / 4)).min() > 50


def test_newton_steps_find_the_most_likely_level():
    observed, anchor = np.random.default_rng(0).normal(0, 2, (2, 3, 19)).astype(np.float32)

    def root(y, a):
        return brentq(lambda x: 1 - np.exp(y - x) + 1.8 * (x - a), -30, 30)

    assert_allclose(most_likely(observed, anchor, observed, 1.8), np.vectorize(root)(observed, anchor), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "looks", "correlation", "least"),
    [
        ("bm3d", 1, 0, 23.65),
        ("bm3d", 4, 0.55, 24.85),
        ("mulog", 1, 0, 24.45),
        ("mulog", 4, 0.55, 24.95),
        ("genlik", 1, 0, 22.45),
        ("genlik", 4, 0.55, 24.85),
    ],
)
def test_quality_on_a_speckled_photograph(name, looks, correlation, least):
    """Lee's filter scores 21.1 and 23.2 dB."""
    noisy = AMPLITUDE**2 * speckle(AMPLITUDE.shape, looks, correlation)
    assert amplitude_psnr(filtered(name, noisy, Variance(1 / looks, correlation=(correlation,) * 2))) > least
