"""Values that mean "nothing was measured here", above all in an image that does not say so."""

import numpy as np

from gambid_cli.core.arrays import Pixels

_USUAL_NODATA = (-9999, -32768, -99999)
_FLOAT_LIMIT = 3e38
_BLOCK = 8
_LINE = 32
"""Speckle never gives so long a run of zeros, so a run stands for a whole line and keeps the rule local."""
_JOINED = 32
FILL_REACH = _LINE + _JOINED
"""Pixels further away than this cannot change whether a pixel is fill."""


def is_nodata(values: np.ndarray, nodata: float) -> np.ndarray:
    """Which floats hold a declared value. It is taken in their own type: -3.4e38 matches no float32 once widened."""
    with np.errstate(over="ignore"):
        value = values.dtype.type(nodata)
    if abs(value) >= _FLOAT_LIMIT:  # The type's limit, which tags often give to six digits only.
        return values <= -_FLOAT_LIMIT if value < 0 else values >= _FLOAT_LIMIT
    return values == value


def placeholders(pixels: Pixels, usual_values: bool) -> np.ndarray | None:
    """Which pixels are infinite or, with `usual_values`, hold what nodata often does. None if none does."""
    low, high = np.fmin.reduce(pixels, axis=None), np.fmax.reduce(pixels, axis=None)
    if not (low <= max(_USUAL_NODATA) or high >= _FLOAT_LIMIT):
        return None
    return (np.abs(pixels) >= _FLOAT_LIMIT) | np.isin(pixels, _USUAL_NODATA) if usual_values else np.isinf(pixels)


def find_fill(pixels: Pixels) -> np.ndarray:
    """The zeros in a solid block or line, and those joined to one nearby."""
    zeros = pixels == 0
    rows, cols = zeros.shape
    fill = _opening(zeros, _BLOCK, _BLOCK)
    if cols >= _BLOCK:
        fill |= _opening(zeros, 1, min(_LINE, cols))
    if rows >= _BLOCK:
        fill |= _opening(zeros, min(_LINE, rows), 1)
    count = np.count_nonzero(fill)
    for _ in range(_JOINED if count else 0):
        grown = fill.copy()
        grown[1:] |= fill[:-1]
        grown[:-1] |= fill[1:]
        grown[:, 1:] |= fill[:, :-1]
        grown[:, :-1] |= fill[:, 1:]
        fill = grown & zeros
        before, count = count, np.count_nonzero(fill)
        if count == before:
            break
    return fill


def may_hold_fill(pixels: Pixels) -> bool:
    """False only if no surroundings could make any of a window's zeros fill, because each stands alone."""
    zeros = pixels == 0
    if not zeros.any():
        return False
    edges = zeros[0], zeros[-1], zeros[:, 0], zeros[:, -1]
    return any(part.any() for part in (*edges, zeros[1:] & zeros[:-1], zeros[:, 1:] & zeros[:, :-1]))


def _opening(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """The union of the rectangles of that size that fit in the mask."""
    if height > mask.shape[0] or width > mask.shape[1]:
        return np.zeros_like(mask)
    corners = _sweep(_sweep(mask, height, np.logical_and).T, width, np.logical_and).T
    if not corners.any():
        return np.zeros_like(mask)
    corners = np.pad(corners, ((height - 1,) * 2, (width - 1,) * 2))
    return _sweep(_sweep(corners, height, np.logical_or).T, width, np.logical_or).T


def _sweep(mask: np.ndarray, length: int, combine: np.ufunc) -> np.ndarray:
    """Combine each run of `length` rows, by doubling."""
    done = 1
    while done < length:
        step = min(done, length - done)
        mask = combine(mask[:-step], mask[step:])
        done += step
    return mask
