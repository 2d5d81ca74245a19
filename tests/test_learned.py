"""What only the learned method promises. It shares the contract and radiometry tests with the others."""

import subprocess
import sys

import numpy as np
import pytest
from gambid_cli.methods.learned.inputs import network_inputs
from gambid_cli.methods.learned.runtime import WEIGHTS
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter

from gambid_cli.errors import InputError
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
    ours, peer = (psnr(np.sqrt(filtered(name, noisy, noise))) for name in ("learned", "bm3d"))
    assert ours > peer + 0.5


@pytest.mark.parametrize("noise", [Variance(constant=25.0**2), Variance(gain=10.0), Variance(0.1, 0, 15.0**2)])
def test_the_same_weights_beat_bm3d_under_other_laws(noise):
    noisy = with_noise(GREYS, noise)
    assert psnr(filtered("learned", noisy, noise)) > psnr(filtered("bm3d", noisy, noise))


def test_it_tells_the_correlation_of_rows_from_that_of_columns():
    noisy = GREYS**2 * speckle(GREYS.shape, 2, (0.1, 0.7))
    right, swapped = (
        psnr(np.sqrt(filtered("learned", noisy, Variance(0.5, correlation=pair)))) for pair in ((0.1, 0.7), (0.7, 0.1))
    )
    assert right > swapped + 1


@pytest.mark.parametrize(("looks", "correlation"), [(1, (0, 0)), (1, (0.35, 0.35)), (4, (0.55, 0.55)), (4, (0.2, 0.8))])
def test_pure_speckle_shows_no_more_structure_than_under_gambid(looks, correlation):
    noisy, noise = speckle((640, 640), looks, correlation), Variance(1 / looks, correlation=correlation)
    ours, engine = (np.log(filtered(name, noisy, noise)) for name in ("learned", "gambid"))
    assert ours.std() < engine.std()
    assert np.quantile(abs(ours), 0.999) < np.quantile(abs(engine), 0.999)


@given(st.integers(-60, 60), st.sampled_from([Variance(1.0), Variance(0.2, 0, 400.0), Variance(0, 8.0, 25.0)]))
def test_scale_changes_no_bit(exponent, noise):
    noisy, scale = with_noise(fields((16, 24)), noise), 2.0**exponent
    scaled = Variance(noise.speckle, noise.gain * scale, noise.constant * scale**2)
    assert_array_equal(filtered("learned", noisy * scale, scaled), filtered("learned", noisy, noise) * scale)


def test_the_halo_covers_all_that_the_network_sees():
    noise = Variance(1.0, correlation=(0.6, 0.6))
    noisy = with_holes(scene("sar", (203, 277)) * speckle((203, 277), 1, 0.6))
    tile_filter = METHODS["learned"].prepare(band_of(noisy, noise), {})
    assert_allclose(run_tiles(tile_filter, noisy, (96, 80)), run_tiles(tile_filter, noisy), rtol=1e-6)


def test_zeros_from_rounded_amplitudes_leave_no_pits():
    exact = 4 * speckle((128, 128), 1)
    rounded = np.rint(np.sqrt(exact)) ** 2
    assert (rounded == 0).mean() > 0.05
    result, unharmed = (filtered("learned", noisy, Variance(1.0)) for noisy in (rounded, exact))
    assert result.min() > 0.5 * rounded.mean() and result.std() < 1.25 * unharmed.std()


def test_contrast_far_beyond_the_trained_range_comes_through():
    clean = fields((64, 64)) * 1000
    assert abs(filtered("learned", with_noise(clean, Variance(constant=1.0)), Variance(constant=1.0)) - clean).max() < 6


@pytest.mark.parametrize(
    ("noise", "message"),
    [(Variance(1 / 0.3), "0.5 looks or more, not 0.3"), (Variance(1.0, correlation=(0.2, 0.95)), "not 0.2,0.95")],
)
def test_noise_outside_the_trained_range_is_refused(noise, message):
    with pytest.raises(InputError, match=f"{message}; use --method gambid"):
        filtered("learned", fields((16, 16)), noise)


@pytest.mark.parametrize(
    ("noise", "curvature"),
    [(Variance(1.0), np.pi / 6**0.5), (Variance(gain=1.0), 0.5 / 100.375**0.5), (Variance(constant=9.0), 0)],
)
def test_the_law_is_described_by_its_curvature(noise, curvature):
    law = network_inputs(np.full((16, 24), 100, np.float32), noise, Stabiliser(noise, 50.0))["law"]
    assert_allclose(law[0], np.full((2, 3), curvature), rtol=1e-4)


def test_the_local_level_is_the_mean_of_3x3_cells():
    noise = Variance(constant=1.0)
    inputs = network_inputs(GREYS, noise, Stabiliser(noise, 1.0))
    cells = GREYS.reshape(24, 8, 24, 8).mean((1, 3))
    assert_allclose(inputs["level"][0], uniform_filter(cells, 3, mode="nearest"), rtol=1e-5)


def test_it_runs_without_pytorch():
    script = (
        "import sys, gambid_cli; sys.modules['torch'] = sys.modules['onnx'] = None;"
        "import numpy; noisy = gambid_cli.synthesize(numpy.ones((64, 64)), looks=1);"
        "assert gambid_cli.denoise(noisy, method='learned').std() < noisy.std() / 4"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
