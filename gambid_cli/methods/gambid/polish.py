"""The last step of the refinement: a small correction from where the earlier estimates disagree.

Sixteen 3x3 filters look at the disagreements and at the result's own slopes. Each response is scaled by a gain from
-1 to 1 that depends on the sizes of all sixteen, and spread back over 3x3 pixels. Flipping the signs of the inputs
flips that of the correction, so flat ground gets none.
"""

from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, absolute, aligned_zeros, load, log, maximum, minimum, splat, sqrt, store
from gambid_cli.core.window import Window
from gambid_cli.methods.planes import edges

FILTERS, REACH = 16, 2
SCALES = (1.0, 3.0, 6.0)
"""Bring the gaps from the noisy values, the first pilot and the latest to about one size."""
LARGEST_GAP, LARGEST_SLOPE = 8.0, 4.0
"""In deviations of the noise. They bound the correction beside any edge."""

_STRIP = 8 * LANES
_PITCH = _STRIP + LANES
# Lines of the scratch array. The gaps and the spread responses are kept for three rows of the image.
_GAPS, _SLOPES, _RESPONSES, _SIZES, _LOG_SPREAD, _ONES, _GAINS, _SPREAD, _LINES = 0, 9, 18, 34, 50, 51, 52, 68, 104


class Polish(NamedTuple):
    """Three matrices of (input, output)."""

    look: Pixels
    """From 3x3 values of each of the three gaps, then 3x3 slopes, to the responses."""
    weigh: Pixels
    """From the responses' sizes, the first stage's log spread and a constant, to the gains."""
    spread: Pixels
    """From the weighted responses to 3x3 pixels, padded to 12."""


@inlined
def _within(values: Vector, limit: float) -> Vector:
    return minimum(limit, maximum(-limit, values))


@inlined
def _plus(sums: tuple, values: tuple, weight: float) -> tuple:
    a, b, c, d = values
    return sums[0] + a * weight, sums[1] + b * weight, sums[2] + c * weight, sums[3] + d * weight


@kernel
def _multiply(lines: Pixels, places: np.ndarray, matrix: Pixels, first: int, width: int) -> None:
    """Mix the runs that start at `places` into lines from `first` on, four vectors of four lines at a time."""
    for col in range(0, width, 4 * LANES):
        for output in range(0, matrix.shape[1], 4):
            a = b = c = d = (splat(0.0), splat(0.0), splat(0.0), splat(0.0))
            for row in range(len(matrix)):
                at = places[row] + col
                x = load(lines, at), load(lines, at + LANES), load(lines, at + 2 * LANES), load(lines, at + 3 * LANES)
                a, b = _plus(a, x, matrix[row, output]), _plus(b, x, matrix[row, output + 1])
                c, d = _plus(c, x, matrix[row, output + 2]), _plus(d, x, matrix[row, output + 3])
            for line, sums in enumerate((a, b, c, d)):
                for part, vector in enumerate(sums):
                    store(lines, (first + output + line) * _PITCH + col + part * LANES, vector)


@kernel
def polish(
    estimates: tuple[Pixels, Pixels, Pixels],
    result: Pixels,
    spread: Pixels,
    precision: Pixels,
    rule: Polish,
    box: Window,
    out: Pixels,
) -> None:
    """`estimates` are the noisy values, the first pilot and the latest, all stabilised. It reads REACH further."""
    lines = aligned_zeros(_LINES * _PITCH)
    lines[_ONES * _PITCH : (_ONES + 1) * _PITCH] = 1
    looked_at = np.empty(36, np.intp)
    sizes, gains = np.arange(_SIZES, _GAINS) * _PITCH, np.arange(_GAINS, _SPREAD) * _PITCH

    top, start_col, bottom, right = edges(box)
    for left in range(start_col, right, _STRIP - 2):
        width = min(_STRIP, right - left + 2)  # The responses start one pixel to the left.
        for newest in range(top - REACH, bottom + REACH):
            for col in range(0, width + 2, LANES):
                here, scale = load(result, newest, left - 2 + col), sqrt(load(precision, newest, left - 2 + col))
                for number in range(3):
                    gap = (load(estimates[number], newest, left - 2 + col) - here) * scale * SCALES[number]
                    store(lines, (_GAPS + 3 * number + newest % 3) * _PITCH + col, _within(gap, LARGEST_GAP))
            row = newest - 1
            if row < top - 1:
                continue

            for tap in range(9):
                for number in range(3):
                    line = _GAPS + 3 * number + (row - 1 + tap // 3) % 3
                    looked_at[9 * number + tap] = line * _PITCH + tap % 3
                looked_at[27 + tap] = (_SLOPES + tap) * _PITCH
            for col in range(0, width, LANES):
                here, scale = load(result, row, left - 1 + col), sqrt(load(precision, row, left - 1 + col))
                for tap in range(9):
                    slope = (load(result, row - 1 + tap // 3, left - 2 + tap % 3 + col) - here) * scale
                    store(lines, (_SLOPES + tap) * _PITCH + col, _within(slope, LARGEST_SLOPE))
                store(lines, _LOG_SPREAD * _PITCH + col, log(load(spread, row, left - 1 + col)) + 1.5)
            _multiply(lines, looked_at, rule.look, _RESPONSES, width)
            for at in range(0, FILTERS * _PITCH, LANES):
                store(lines, _SIZES * _PITCH + at, absolute(load(lines, _RESPONSES * _PITCH + at)))
            _multiply(lines, sizes, rule.weigh, _GAINS, width)
            for at in range(0, FILTERS * _PITCH, LANES):
                gain, response = load(lines, _GAINS * _PITCH + at), load(lines, _RESPONSES * _PITCH + at)
                store(lines, _GAINS * _PITCH + at, response * gain / (absolute(gain) + 1.0))
            _multiply(lines, gains, rule.spread, _SPREAD + 12 * (row % 3), width)
            if row <= top:
                continue

            for col in range(0, width - 2, LANES):
                change = splat(0.0)
                for tap in range(9):
                    change += load(lines, (_SPREAD + 12 * ((row - 2 + tap // 3) % 3) + tap) * _PITCH + tap % 3 + col)
                at = left + col
                store(out, row - 1, at, load(result, row - 1, at) + change / sqrt(load(precision, row - 1, at)))
