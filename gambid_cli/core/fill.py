"""Values that mean "nothing was measured here", above all in an image that does not say so."""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels

_USUAL_NODATA = (-9999, -32768, -99999)
_FLOAT_LIMIT = 3e38
_BLOCK = 8
_LINE = 32
"""Speckle never gives so long a run of one value, so a run stands for a whole line and keeps the rule local."""
_JOINED = 32
FILL_REACH = _LINE + _JOINED + 1
"""Pixels further away than this cannot change whether a pixel is fill."""
_GAP, _FAR_BELOW, _FAR_ABOVE = 1.0, 3.0, 1e4
"""In spans of the data: the gap that sets a solid value apart, and where one is fill even if the sample missed it."""


class Fill(NamedTuple):
    """What is undeclared fill in a layer."""

    has_zeros: bool = False
    """Whether solid zeros are."""
    values: tuple[float, ...] = ()
    """Values far outside the data that fill part of the sample. They are fill wherever they lie."""
    low: float = -math.inf
    high: float = math.inf
    """Solid areas beyond these are fill too."""

    def suspects(self, pixels: Pixels) -> np.ndarray | None:
        """The pixels that are fill if they lie in a solid area. None if there are plainly none."""
        low, high = np.fmin.reduce(pixels, axis=None), np.fmax.reduce(pixels, axis=None)
        found = pixels == 0 if self.has_zeros and low <= 0 <= high else None
        if low < self.low or high > self.high:
            beyond = (pixels < self.low) | (pixels > self.high)
            found = beyond if found is None else found | beyond
        return found


def find_far_fill(patches: Pixels) -> Fill:
    """From a sample: each end of its range that is a solid area, with nothing else near its value."""
    values, found = np.sort(patches.ravel()[:: max(patches.size // 16_384, 1) | 1]), list[float]()
    values = values[np.isfinite(values)].astype(np.float64)
    for end in (0, -1, 0, -1):
        others = values[values != values[end]] if values.size else values
        if not _LINE <= others.size < values.size - 1:
            continue
        value, span = values[end], others[int(0.99 * others.size)] - others[int(0.01 * others.size)]
        if value and span and (abs(value - others[end]) > _GAP * span or value < 0 <= others[0]):
            equal = patches == value
            if 2 * sum(np.count_nonzero(solid(patch)) for patch in equal) > np.count_nonzero(equal):
                values, found = others, [*found, float(value)]
    if not values.size or not (span := float(values[-1] - values[0])):
        return Fill(values=tuple(found))
    low = 0.0 if values[0] >= 0 else max(float(values[0]) - _FAR_BELOW * span, -_FLOAT_LIMIT)
    return Fill(False, tuple(found), low, min(float(values[-1]) + _FAR_ABOVE * span, _FLOAT_LIMIT))


def find_fill(pixels: Pixels, suspects: np.ndarray) -> np.ndarray:
    """The suspects that lie in a solid area of one value."""
    is_repeated = np.zeros_like(suspects)
    for before, after in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        same = pixels[before] == pixels[after]
        is_repeated[before] |= same
        is_repeated[after] |= same
    return solid(suspects & is_repeated)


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


def solid(marked: np.ndarray) -> np.ndarray:
    """The marked pixels in a solid block or line, and those joined to one nearby."""
    rows, cols = marked.shape
    fill = _opening(marked, _BLOCK, _BLOCK)
    if cols >= _BLOCK:
        fill |= _opening(marked, 1, min(_LINE, cols))
    if rows >= _BLOCK:
        fill |= _opening(marked, min(_LINE, rows), 1)
    count = np.count_nonzero(fill)
    for _ in range(_JOINED if count else 0):
        grown = fill.copy()
        grown[1:] |= fill[:-1]
        grown[:-1] |= fill[1:]
        grown[:, 1:] |= fill[:, :-1]
        grown[:, :-1] |= fill[:, 1:]
        fill = grown & marked
        before, count = count, np.count_nonzero(fill)
        if count == before:
            break
    return fill


def may_hold_fill(marked: np.ndarray) -> bool:
    """False only if no surroundings could make any of a window's marked pixels fill, because each stands alone."""
    if not marked.any():
        return False
    edges = marked[0], marked[-1], marked[:, 0], marked[:, -1]
    return any(part.any() for part in (*edges, marked[1:] & marked[:-1], marked[:, 1:] & marked[:, :-1]))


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
