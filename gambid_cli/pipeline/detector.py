"""What a detector does to an image beside adding noise: it saturates, and some of its pixels stick."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import Reader, interior, read_with_nan
from gambid_cli.core.window import Shape, Window
from gambid_cli.noise.model import Noise

_PILED_UP = 3
_CEILING_REACH = 8
_STUCK_REACH = 2
_STUCK_DEVIATIONS = 5.0
_LEAST_SPILL = 0.15
"""Light that came through a lens raises the four nearest pixels by at least this share of its peak."""
_OFFSETS = np.mgrid[-2:3, -2:3].reshape(2, -1)
_SIDES, _NEAR, _RING = abs(_OFFSETS).sum(0) == 1, abs(_OFFSETS).max(0) == 1, abs(_OFFSETS).max(0) == 2


def ceiling_of(sample: Pixels, noise: Noise) -> float | None:
    """The sample's brightest value. Speckle has no ceiling unless values pile up there, since its peaks hold power."""
    brightest = np.fmax.reduce(sample, axis=None)
    return None if noise.is_speckle and np.count_nonzero(sample == brightest) < _PILED_UP else float(brightest)


def hold_under(ceiling: float | None, result: Pixels, padded: Pixels, halo: int) -> Pixels:
    """A tile's result, no higher than the ceiling or, where the sample missed brighter pixels, than those nearby."""
    if ceiling is None or not np.fmax.reduce(result, axis=None) > ceiling:
        return result
    reach = min(halo, _CEILING_REACH)
    return np.minimum(result, _local_maximum(np.fmax(interior(padded, halo - reach), np.float32(ceiling)), reach))


def without_stuck_pixels(read: Reader, window: Window, shape: Shape, noise: Noise) -> Pixels:
    """A window in which each lone pixel far above or below all its neighbours has their median."""
    padded = read_with_nan(read, window.grown(_STUCK_REACH), shape)
    values, result = noise.to_working(padded), interior(padded, _STUCK_REACH).copy()
    own, variance = interior(values, _STUCK_REACH), noise.working_variance
    near = [interior(values, _STUCK_REACH, *offset) for offset in _OFFSETS.T[_NEAR].tolist()]
    for sign, nearest in (1, np.fmax.reduce(near)), (-1, np.fmin.reduce(near)):
        # Where no photon fell, a few still may.
        deviation = np.sqrt(np.maximum(variance.at(nearest.astype(np.float64)), 0) + variance.gain**2)
        rows, cols = np.nonzero(sign * (own - nearest) > _STUCK_DEVIATIONS * deviation)
        places = rows[:, None] + _STUCK_REACH + _OFFSETS[0], cols[:, None] + _STUCK_REACH + _OFFSETS[1]
        ground = _median(values[places][:, _RING])
        spill = (_median(values[places][:, _SIDES]) - ground) / (own[rows, cols] - ground)
        is_stuck = ~(spill > _LEAST_SPILL)
        result[rows[is_stuck], cols[is_stuck]] = _median(padded[places][is_stuck][:, _NEAR])
    return result


def _median(rows: Pixels) -> Pixels:
    """Of each row's valid values, or NaN."""
    ordered, counts = np.sort(rows), np.count_nonzero(~np.isnan(rows), axis=1)
    return np.take_along_axis(ordered, np.stack([(counts - 1) // 2, counts // 2], 1), 1).mean(1)


def _local_maximum(padded: Pixels, reach: int) -> Pixels:
    for _ in range(reach):
        padded = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
        padded = np.maximum(np.maximum(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    return padded
