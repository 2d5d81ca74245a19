import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from gambid_cli.core import simd
from gambid_cli.core.jit import kernel
from gambid_cli.core.simd import LANES, load, store


def vectors(low, high):
    return arrays(np.float32, LANES, elements=st.floats(np.float32(low), np.float32(high), width=32))


@kernel
def _operations(a, b, out):
    x, y = load(a, 0), load(b, 0)
    store(out, 0, 0, 2 * x - y / 4 + 1.5)
    store(out, 1, 0, simd.where((x < y) & (x > 0), -x, simd.maximum(x, y)))
    store(out, 2, 0, simd.exp(x))
    store(out, 3, 0, simd.log(y))
    store(out, 4, 0, simd.sqrt(simd.absolute(x)))
    store(out, 5, 0, simd.weave_low(simd.evens(x, y), simd.odds(x, y)))
    store(out, 6, 0, simd.weave_high(simd.evens(x, y), simd.odds(x, y)))
    store(out, 7, 0, simd.splat(simd.total(y)))
    store(out, 8, 0, simd.where(simd.is_nan(simd.sqrt(x)), 1, 0))


@given(vectors(-70, 70), vectors(1e-30, 1e30))
def test_vector_operations_agree_with_numpy(a, b):
    out = np.empty((9, LANES), np.float32)
    _operations(a, b, out)
    assert_allclose(out[0], 2 * a - b / 4 + 1.5, rtol=1e-6, atol=1e-5)
    assert_array_equal(out[1], np.where((a < b) & (a > 0), -a, np.maximum(a, b)))
    assert_allclose(out[2], np.exp(a.astype(float)), rtol=1e-5)
    assert_allclose(out[3], np.log(b.astype(float)), rtol=1e-6, atol=1e-7)
    assert_array_equal(out[4:7], [np.sqrt(np.abs(a)), a, b])
    assert_allclose(out[7], b.sum(dtype=float), rtol=1e-6)
    assert_array_equal(out[8], a < 0)


@given(st.integers(1, 5), st.integers(1, 100))
def test_padded_rows_are_aligned_with_a_spare_vector(rows, columns):
    array = simd.padded_rows(rows, columns)
    assert len(array) == rows and array.shape[1] >= columns + LANES
    assert all(row.ctypes.data % 64 == 0 for row in array)
