"""The engine's network: what it gains, what it must not invent, and what must not change its result."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter

import gambid_cli
from gambid_cli.methods.network.hint import Hint, local_level
from gambid_cli.methods.network.layers import WEIGHTS
from gambid_cli.methods.table import METHODS
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import Stabiliser
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle
from tests.filtering import band_of, fields, filtered, run_tiles, with_holes, with_noise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

GREYS = scene("dead-leaves", 192, seed=1)


def psnr(amplitudes):
    return 10 * np.log10(255**2 / np.mean((amplitudes - GREYS) ** 2))


def test_the_weights_fit_in_3_mb():
    assert WEIGHTS.stat().st_size <= 3_000_000


@pytest.mark.parametrize(("looks", "correlation"), [(1, (0, 0)), (4, (0.55, 0.55)), (2, (0.1, 0.8)), (30, (0, 0))])
def test_it_beats_bm3d_on_speckle(looks, correlation):
    noise = Variance(1 / looks, correlation=correlation)
    noisy = GREYS**2 * speckle(GREYS.shape, looks, correlation)
    ours, peer = (psnr(np.sqrt(filtered(name, noisy, noise))) for name in ("gambid", "bm3d"))
    assert ours > peer + 0.5


@pytest.mark.parametrize("noise", [Variance(constant=25.0**2), Variance(gain=10.0), Variance(0.1, 0, 15.0**2)])
def test_the_same_weights_beat_bm3d_under_other_laws(noise):
    noisy = with_noise(GREYS, noise)
    assert psnr(filtered("gambid", noisy, noise)) > psnr(filtered("bm3d", noisy, noise))


def test_it_tells_the_correlation_of_rows_from_that_of_columns():
    noisy = GREYS**2 * speckle(GREYS.shape, 2, (0.1, 0.7))
    right, swapped = (
        psnr(np.sqrt(filtered("gambid", noisy, Variance(0.5, correlation=pair)))) for pair in ((0.1, 0.7), (0.7, 0.1))
    )
    assert right > swapped + 1


@pytest.mark.parametrize(("looks", "correlation"), [(1, (0, 0)), (1, (0.35, 0.35)), (4, (0.55, 0.55)), (4, (0.2, 0.8))])
def test_pure_speckle_shows_no_more_structure_than_under_wiener_filters(looks, correlation):
    noisy, noise = speckle((640, 640), looks, correlation), Variance(1 / looks, correlation=correlation)
    ours, engine = (np.log(filtered("gambid", noisy, noise, refine=last)) for last in ("network", "wiener"))
    assert ours.std() < engine.std()
    assert np.quantile(abs(ours), 0.999) < np.quantile(abs(engine), 0.999)


@given(st.integers(-60, 60), st.sampled_from([Variance(1.0), Variance(0.2, 0, 400.0), Variance(0, 8.0, 25.0)]))
def test_scale_changes_no_bit(exponent, noise):
    noisy, scale = with_noise(fields((16, 24)), noise), 2.0**exponent
    scaled = Variance(noise.speckle, noise.gain * scale, noise.constant * scale**2)
    assert_array_equal(filtered("gambid", noisy * scale, scaled), filtered("gambid", noisy, noise) * scale)


@pytest.mark.parametrize(("method", "strength"), [("gambid", 1), ("learned", 1), ("gambid", 2)])
def test_the_halo_covers_all_that_the_network_sees(method, strength):
    noise = Variance(1.0, correlation=(0.6, 0.6))
    noisy = with_holes(scene("sar", (403, 477)) * speckle((403, 477), 1, 0.6))
    tile_filter = METHODS[method].prepare(band_of(noisy, noise), {"strength": strength})
    assert_array_equal(run_tiles(tile_filter, noisy, (176, 208)), run_tiles(tile_filter, noisy))


@pytest.mark.parametrize(
    "options",
    [{"window": 5}, {"window": 3, "patch": 3, "strength": 2}, {"stack": True}, {"joint": True}, {"volume": True}],
    ids=str,
)
def test_the_size_of_tiles_changes_no_bit(options):
    noisy = with_holes(scene("sar", (291, 77))) * np.stack([speckle((291, 77), 2, seed=seed) for seed in range(3)])
    whole, tiled = (gambid_cli.denoise(noisy, looks=2, tile=tile, **options) for tile in (512, 144))
    assert_array_equal(tiled, whole)


def test_zeros_from_rounded_amplitudes_leave_no_pits():
    exact = 4 * speckle((128, 128), 1)
    rounded = np.rint(np.sqrt(exact)) ** 2
    assert (rounded == 0).mean() > 0.05
    result, unharmed = (filtered("gambid", noisy, Variance(1.0)) for noisy in (rounded, exact))
    assert result.min() > 0.5 * rounded.mean() and result.std() < 1.25 * unharmed.std()


def test_contrast_far_beyond_the_trained_range_comes_through():
    clean = fields((64, 64)) * 1000
    assert abs(filtered("gambid", with_noise(clean, Variance(constant=1.0)), Variance(constant=1.0)) - clean).max() < 6


@pytest.mark.parametrize(("looks", "correlation"), [(0.3, (0, 0)), (1, (0.2, 0.97))])
def test_noise_outside_the_trained_range_is_still_removed(looks, correlation):
    noisy = speckle((192, 192), looks, correlation)
    assert filtered("gambid", noisy, Variance(1 / looks, correlation=correlation)).std() < 0.4 * noisy.std()


@pytest.mark.parametrize("error", [1 / 3, 3])
def test_an_uncertain_hint_is_corrected_and_a_given_one_is_obeyed(error):
    noisy = GREYS**2 * speckle(GREYS.shape, 4)
    hints = Variance(0.25), Variance(0.25 * error, uncertainty=0.5), Variance(0.25 * error)
    right, uncertain, given = (psnr(np.sqrt(filtered("gambid", noisy, hint))) for hint in hints)
    assert uncertain > right - 0.7
    assert given < uncertain or error > 1  # Noise that is not there cannot be removed, whoever claims it.


@pytest.mark.parametrize("error", [1 / 3, 3])
def test_flat_ground_stays_flat_under_a_wrong_hint(error):
    noisy, noise = speckle((384, 384), 4, 0.4), Variance(0.25, correlation=(0.4, 0.4))
    right, wrong = (filtered("gambid", noisy, hint) for hint in (noise, replace(noise.times(error), uncertainty=0.4)))
    assert wrong.std() < 1.5 * right.std()


def test_speckle_that_is_estimated_a_little_too_weak_is_still_removed():
    noisy, noise = speckle((384, 384), 4, 0.7), Variance(0.25, correlation=(0.7, 0.7))
    right, weak = (filtered("gambid", noisy, hint) for hint in (noise, replace(noise.times(0.6), uncertainty=0.15)))
    assert weak.std() < 1.25 * right.std()


@pytest.mark.parametrize("uncertainty", [0, 0.3])
def test_more_strength_removes_more(uncertainty):
    noisy, noise = GREYS**2 * speckle(GREYS.shape, 4), Variance(0.25, uncertainty=uncertainty)
    removed = [np.log(noisy / filtered("gambid", noisy, noise, strength=each)).std() for each in (0.3, 0.7, 1, 2, 5)]
    assert (np.diff(removed) > 0.002).all()


def test_flips_and_turns_lower_the_error():
    noisy, noise = GREYS**2 * speckle(GREYS.shape, 2, (0.1, 0.6)), Variance(0.5, correlation=(0.1, 0.6))
    once, turned = (psnr(np.sqrt(filtered(name, noisy, noise))) for name in ("gambid", "learned"))
    assert turned > once + 0.03


@pytest.mark.parametrize(
    ("noise", "curvature"),
    [(Variance(1.0), np.pi / 6**0.5), (Variance(gain=1.0), 0.5 / 100.375**0.5), (Variance(constant=9.0), 0)],
)
def test_the_law_is_described_by_its_curvature(noise, curvature):
    hint = Hint(band_of(np.full((8, 8), 50.0), noise))
    law = hint.law(Stabiliser(noise.in_units_of(50), 1.0).forward(np.full((2, 3), 2.0)))
    assert_allclose(law[0], np.full((2, 3), curvature), rtol=1e-4)


def test_the_local_level_is_the_mean_of_3x3_cells():
    cells = GREYS.reshape(24, 8, 24, 8).mean((1, 3))
    assert_allclose(local_level(GREYS), uniform_filter(cells, 3, mode="nearest"), rtol=1e-5)


def test_it_runs_without_pytorch():
    script = (
        "import sys, gambid_cli; sys.modules['torch'] = None;"
        "import numpy; noisy = gambid_cli.synthesize(numpy.ones((64, 64)), looks=1);"
        "assert gambid_cli.denoise(noisy, method='learned').std() < noisy.std() / 4"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_portable_multiplication_gives_the_same_sums():
    script = """
import numpy as np
from gambid_cli.core.simd import load, splat, store
from gambid_cli.methods.network.pairs import add_products, pairs_of, sums_as_floats
import numba
a, b = np.random.default_rng(0).integers(-2000, 2000, (2, 2, 16))
out = np.zeros(16, np.float32)
numba.njit(lambda a, b, out: store(out, 0, sums_as_floats(add_products(splat(0.0), load(a, 0), load(b, 0)))))(
    pairs_of(*a).copy(), pairs_of(*b).copy(), out
)
assert (out == (a * b).sum(0)).all()
"""
    for processor in ({}, {"NUMBA_CPU_NAME": "generic"}):
        subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | processor)
