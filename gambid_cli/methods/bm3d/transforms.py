"""The 2-D transforms of blocks, and the noise's covariance in them."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.simd import aligned_array
from gambid_cli.methods.bm3d.grouping import BLOCK, PITCH

KAISER = np.kaiser(BLOCK, 2).astype(np.float32)
ZERO_LAG = PITCH * PITCH // 2 + PITCH // 2


class Transform(NamedTuple):
    """A separable transform laid out for vectors. Coefficient 8 v + u has frequency u down and v across."""

    down: Pixels
    """(block row, lane): each row's weight in frequency u = lane % 8."""
    across: Pixels
    """(block column, coefficient)."""
    down_inverse: Pixels
    across_inverse: Pixels
    """Both inverses include the Kaiser window of the aggregation."""
    covariances: Pixels
    """(slot, coefficient): the noise's covariance between two blocks. Slot 0 is for blocks far apart."""
    slots: np.ndarray
    """The slot of two blocks, indexed by ZERO_LAG + the difference of their places."""


def spline_basis() -> np.ndarray:
    """The periodic bior1.5 wavelet: Haar's differences, of averages that a longer filter takes."""
    taps = np.array([3, -3, -22, 22, 128, 128, 22, -22, -3, 3])
    averages, details = np.eye(BLOCK), []
    while len(averages) > 1:
        details.append(averages[::2] - averages[1::2])
        averages = np.tensordot(taps, [np.roll(averages, 4 - k, axis=0)[::2] for k in range(len(taps))], 1)
    basis = np.vstack([averages, *details[::-1]])
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def transform_of(basis: np.ndarray, autocovariance: np.ndarray) -> Transform:
    """`autocovariance` is the noise's: square, with lag 0 at its centre, and 0 beyond its edges."""
    overlaps = np.array([np.correlate(row, row, "full") for row in basis])
    span = overlaps.shape[1]
    lagged = sliding_window_view(np.pad(autocovariance, span - 1), (span, span))
    covariances = np.einsum("yxij,ui,vj->yxvu", lagged, overlaps, overlaps, optimize=True).reshape(-1, BLOCK**2)
    lags = np.arange(len(lagged)) - len(lagged) // 2
    slots = np.zeros(PITCH * PITCH, np.uint16)
    slots[ZERO_LAG + np.add.outer(PITCH * lags, lags).ravel()] = 1 + np.arange(len(covariances))
    inverse = np.linalg.inv(basis) * KAISER[:, None]
    matrices = (
        np.tile(basis.T, 2),
        np.repeat(basis.T, BLOCK, axis=1),
        np.tile(inverse, 2),
        np.repeat(inverse, BLOCK, axis=1),
        np.vstack([np.zeros(BLOCK**2), covariances]),
    )
    return Transform._make([*map(_aligned_copy, matrices), slots])


def _aligned_copy(values: np.ndarray) -> Pixels:
    copy = aligned_array(*values.shape)
    copy[...] = values
    return copy
