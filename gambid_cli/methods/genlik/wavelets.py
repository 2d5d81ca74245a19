"""An undecimated quadratic-spline wavelet transform of the last two axes.

Filters are applied only where they fit, so arrays shrink about their centres, and nothing depends on a tile's edges.
"""

import numpy as np

from gambid_cli.core.arrays import Pixels

_LOW, _HIGH = range(2)
_ANALYSIS = np.array([[1, 3, 3, 1], [0, -4, 4, 0]]) / 8
_SYNTHESIS = np.array([[0, 4, 12, 12, 4, 0], [1, 7, 22, -22, -7, -1]]) / 32

ORIENTATIONS = ((_LOW, _HIGH), (_HIGH, _LOW), (_HIGH, _HIGH))
"""The filters of each detail band, down and across."""


def split(image: Pixels, level: int) -> tuple[Pixels, list[Pixels]]:
    """The next approximation and its three detail bands, each 3 x 2^level pixels smaller. The finest level is 0."""
    halves = [_filtered(image, taps, level, -2) for taps in _ANALYSIS]
    approximation, *details = (
        _filtered(halves[down], _ANALYSIS[across], level, -1) for down, across in ((_LOW, _LOW), *ORIENTATIONS)
    )
    return approximation, details


def merge(approximation: Pixels, details: list[Pixels], level: int) -> Pixels:
    """The inverse of `split`, 5 x 2^level pixels smaller than the approximation."""
    bands = (approximation, *(centred(detail, approximation.shape) for detail in details))
    low, high = (
        _filtered(bands[first], _SYNTHESIS[_LOW], level, -1) + _filtered(bands[first + 1], _SYNTHESIS[_HIGH], level, -1)
        for first in (0, 2)
    )
    return _filtered(low, _SYNTHESIS[_LOW], level, -2) + _filtered(high, _SYNTHESIS[_HIGH], level, -2)


def noise_deviations(autocovariance: np.ndarray, levels: int) -> np.ndarray:
    """Of each (level, orientation), from its response to an impulse."""
    approximation, reach = np.pad(np.ones((1, 1), np.float32), 3 * 2**levels), len(autocovariance) // 2
    deviations = np.empty((levels, len(ORIENTATIONS)))
    for level in range(levels):
        approximation, details = split(approximation, level)
        for orientation, response in enumerate(details):
            power = abs(np.fft.fft2(response, [len(response) + 2 * reach] * 2)) ** 2
            overlap = np.roll(np.fft.ifft2(power).real, (reach, reach), (0, 1))[: 2 * reach + 1, : 2 * reach + 1]
            deviations[level, orientation] = np.sqrt(np.sum(overlap * autocovariance))
    return deviations


def centred(image: Pixels, shape: tuple[int, ...]) -> Pixels:
    top, left = ((have - want) // 2 for have, want in zip(image.shape[-2:], shape[-2:], strict=True))
    return image[..., top : top + shape[-2], left : left + shape[-1]]


def _filtered(image: Pixels, taps: np.ndarray, level: int, axis: int) -> Pixels:
    lines = image.swapaxes(axis, -1)
    length = lines.shape[-1] - ((len(taps) - 1) << level)
    first, *rest = (
        np.float32(tap) * lines[..., k << level : (k << level) + length] for k, tap in enumerate(taps) if tap
    )
    for term in rest:
        first += term
    return first.swapaxes(axis, -1)
