import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gambid_cli.methods.holes import fill_holes


def test_a_border_is_mirrored_as_far_as_the_reach():
    tile = np.array([[np.nan] * 4 + [1, 2, 3, 4]], np.float32)
    expected = [[9, 3, 2, 1, 1, 2, 3, 4]]
    assert fill_holes(tile, 3, 9.0).tolist() == expected
    assert fill_holes(tile.T, 3, 9.0).T.tolist() == expected


@given(st.integers(0, 1000), st.floats(0.01, 0.99), st.integers(1, 4))
def test_stand_ins_depend_only_on_pixels_within_twice_the_reach(seed, share, reach):
    rng = np.random.default_rng(seed)
    tile = rng.random((40, 40), np.float32)
    tile[np.kron(rng.random((10, 10)) < share, np.ones((4, 4), bool)) | (rng.random(tile.shape) < 0.1)] = np.nan
    whole, part = fill_holes(tile, reach, -1.0), fill_holes(tile[5:33, 3:35], reach, -1.0)
    inner = (slice(2 * reach, -2 * reach),) * 2
    assert np.array_equal(whole[5:33, 3:35][inner], part[inner])
    assert np.isfinite(whole).all()
    assert np.array_equal(whole[~np.isnan(tile)], tile[~np.isnan(tile)])
