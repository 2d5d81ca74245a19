"""`gambid-2010` against the thesis's formula, worked out pixel by pixel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.gambid.thesis import samples_at
from gambid_cli.noise.laws import Variance
from tests.filtering import fields, filtered, with_noise


@pytest.mark.parametrize("noise", [Variance(1 / 4), Variance(1 / 8, 0, 400.0), Variance(gain=10.0)])
def test_each_pixel_is_the_weighted_mean_of_its_samples(noise):
    noisy = with_noise(fields((53, 250)), noise)
    noisy[25, 120] = 1e8
    result = filtered("gambid-2010", noisy, noise)
    for row, col in [(0, 0), (52, 249), (47, 239), (48, 240), (25, 120), (26, 124), (10, 150), (40, 99)]:
        _, values, weights = samples_at(noisy, noise, row, col)
        assert_allclose(result[row, col], values @ weights / weights.sum(), rtol=1e-4)


@given(st.integers(2, 500), st.integers(1, 15), st.integers(0, 2**32), st.sampled_from([np.inf, 3.0]))
def test_offsets_are_distinct_opposite_pairs_within_the_window(samples, radius, seed, deviation):
    offsets = draw_offsets(samples, 2 * radius + 1, seed, deviation)
    assert len(set(map(tuple, offsets)) - {(0, 0)}) == len(offsets) == min(samples // 2 * 2, (2 * radius + 1) ** 2 - 1)
    assert np.array_equal(offsets, -offsets[::-1]) and abs(offsets).max() <= radius
