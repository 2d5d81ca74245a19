"""Zeros that mean "nothing was measured here" in a file that does not say so."""

import numpy as np

_BLOCK = 8
_LINE = 32
"""Speckle never gives so long a run of zeros, so a run stands for a whole line and keeps the rule local."""
_JOINED = 32
FILL_REACH = _LINE + _JOINED
"""Pixels further away than this cannot change whether a pixel is fill."""


def find_fill(zeros: np.ndarray) -> np.ndarray:
    """Of the `zeros`, those in a solid block or line, and those joined to one nearby."""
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


def may_hold_fill(zeros: np.ndarray) -> bool:
    """False only if no surroundings could make any of a window's `zeros` fill, because each stands alone."""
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
