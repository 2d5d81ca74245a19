import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from gambid_cli.methods.genlik.wavelets import centred, merge, noise_deviations, split
from gambid_cli.methods.homomorphic import Homomorphic
from gambid_cli.methods.table import METHODS
from gambid_cli.noise.laws import Variance
from tests.filtering import band_of, run_tiles, with_noise


@given(st.integers(0, 2), st.integers(1, 9), st.integers(1, 9))
def test_wavelets_give_the_image_back(level, rows, columns):
    image = np.random.default_rng(level).random((rows + 8 * 2**level, columns + 8 * 2**level), np.float32)
    assert_allclose(merge(*split(image, level), level), centred(image, (rows, columns)), atol=1e-6)


def test_band_deviations_are_those_of_simulated_noise():
    image = gaussian_filter(np.random.default_rng(0).standard_normal((600, 600)), (0, 1))
    image /= image.std()
    noise = Variance(constant=1.0, correlation=(0, np.exp(-1 / 4)))
    for level, expected in enumerate(noise_deviations(Homomorphic(band_of(image, noise)).autocovariance(), 3)):
        image, details = split(image, level)
        assert [detail.std() for detail in details] == pytest.approx(expected, rel=0.04)


def test_a_target_survives_though_the_sample_was_all_flat():
    noisy = with_noise(np.full((64, 64), 100.0), Variance(1 / 4))
    genlik = METHODS["genlik"].prepare(band_of(noisy.copy(), Variance(1 / 4)), {})
    noisy[30:34, 30:34] = 1e5
    assert run_tiles(genlik, noisy)[31:33, 31:33].min() > 5e4
