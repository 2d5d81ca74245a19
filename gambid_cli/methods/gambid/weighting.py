"""The first stage: the mean of the sampled neighbours, each weighted by how likely it is to share the pixel's value.

Weights are found for cells of 2x2 pixels. They vary slowly, being sums over patches, and cost a quarter as much.
"""

from typing import NamedTuple

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.jit import inlined, kernel
from gambid_cli.methods.planes import Box
from gambid_cli.simd import LANES, Vector, evens, load, maximum, odds, splat, sqrt, store, weave_high, weave_low

_STRIP = 9 * LANES  # Cells filtered side by side: their history for every sample must stay in a core's own cache.


class Weighting(NamedTuple):
    """With D the patch's mean squared difference, a sample weighs prior x falloff(max(D x steepness - allowance, 0))."""

    offsets: np.ndarray
    """(sample, 3): which image each sample comes from, and how far down and across."""
    priors: Pixels
    steepness: Pixels
    allowance: float
    own_share: float
    """The pixel itself weighs this many times its best sample, plus `least_own_weight`."""
    least_own_weight: float


def patch_taps(patch: int) -> tuple[np.float32, ...]:
    """How much of each cell a patch of this width covers, centred on a cell, as shares that sum to 1."""
    reach = (patch + 1) // 4
    covered = np.clip(patch / 4 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
    return tuple(np.float32(covered / covered.sum()))


def reach_of(taps: tuple, window: int) -> int:
    """How far from a cell its estimate reads."""
    return 2 * (len(taps) // 2 + 1) + window // 2


@inlined
def falloff(x: Vector) -> Vector:
    """Close to exp(-x), but exactly 0 from 8 on and for NaN, so that not even a target 60 dB up leaks."""
    root = maximum(1.0 - x * (1 / 8), 0.0)
    root *= root
    root *= root
    return root * root


@inlined
def _cell_distances(guides: Pixels, own: int, other: int, row: int, col: int, down: int, across: int) -> Vector:
    """The squared differences of 16 cells, summed over their pixels and channels."""
    left, right = splat(0.0), splat(0.0)
    for channel in range(guides.shape[1]):
        for line in (row, row + 1):
            gap = load(guides, own, channel, line, col) - load(guides, other, channel, line + down, col + across)
            left += gap * gap
            gap = load(guides, own, channel, line, col + LANES) - load(
                guides, other, channel, line + down, col + across + LANES
            )
            right += gap * gap
    return evens(left, right) + odds(left, right)


@kernel
def weighted_mean(
    guides: Pixels,
    values: Pixels,
    own: int,
    precision: Pixels,
    weighting: Weighting,
    taps: tuple,
    box: Box,
    out: Pixels,
    spread: Pixels,
) -> None:
    """Estimate image `own` of values (image, channel, row, column), by distances between the guides' patches.

    `precision` multiplies the distances: 1 over the share of the noise's variance that each pixel still has.
    `spread` gets the root of the sum of squared weights: the share of the noise's deviation that is left.
    """
    offsets, count, channels = weighting.offsets, len(taps), values.shape[1]
    lag = count // 2 + 1  # In cells: half a patch, and one more since a weight also serves the cells around it.
    past_distances = np.zeros((len(offsets), count, _STRIP), np.float32)
    past_weights = np.zeros((len(offsets), 3, _STRIP), np.float32)
    column_sums = np.zeros((2, _STRIP + 2 * LANES), np.float32)
    totals = np.zeros((3, _STRIP), np.float32)
    sums = np.zeros((channels, 2, 2 * _STRIP), np.float32)
    precisions = np.zeros(_STRIP, np.float32)
    turned_taps = np.zeros(count, np.float32)

    for left in range(box.left & ~1, box.right, 2 * (_STRIP - 2 * lag)):
        cells = min(_STRIP - 2 * lag, (box.right - left + 1) // 2)
        for step, newest in enumerate(range((box.top & ~1) - 2 * lag, box.bottom + 2 * lag, 2)):
            row = newest - 2 * lag
            for slot in range(count):
                turned_taps[slot] = taps[(slot + count - 1 - step % count) % count]
            for cell in range(0, cells + 2, LANES):
                at = left + 2 * cell - 2
                store(precisions, cell, evens(load(precision, row + 2, at), load(precision, row + 2, at + LANES)))
            totals[:] = 0
            sums[:] = 0

            for sample in range(len(offsets)):
                other, down, across = offsets[sample, 0], offsets[sample, 1], offsets[sample, 2]
                for cell in range(0, cells + 2 * lag, LANES):
                    latest = _cell_distances(guides, own, other, newest, left + 2 * (cell - lag), down, across)
                    store(past_distances, sample, step % count, cell, latest)
                    distance = load(past_distances, sample, 0, cell) * turned_taps[0]
                    for slot in range(1, count):
                        distance += load(past_distances, sample, slot, cell) * turned_taps[slot]
                    store(column_sums, 0, cell, distance)
                if step < count - 1:
                    continue

                steepness, prior = weighting.steepness[sample] / (4 * guides.shape[1]), weighting.priors[sample] / 9
                for cell in range(0, cells + 2, LANES):
                    distance = load(column_sums, 0, cell) * taps[0]
                    for tap in range(1, count):
                        distance += load(column_sums, 0, cell + tap) * taps[tap]
                    excess = maximum(0.0, distance * load(precisions, cell) * steepness - weighting.allowance)
                    store(past_weights, sample, step % 3, cell, falloff(excess) * prior)
                    weight = load(past_weights, sample, 0, cell) + load(past_weights, sample, 1, cell)
                    store(column_sums, 1, cell, weight + load(past_weights, sample, 2, cell))
                if step < 2 * lag:
                    continue

                for cell in range(0, cells, LANES):
                    weight = (
                        load(column_sums, 1, cell) + load(column_sums, 1, cell + 1) + load(column_sums, 1, cell + 2)
                    )
                    store(totals, 0, cell, load(totals, 0, cell) + weight)
                    store(totals, 1, cell, load(totals, 1, cell) + weight * weight)
                    store(totals, 2, cell, maximum(load(totals, 2, cell), weight))
                    low, high, at = weave_low(weight, weight), weave_high(weight, weight), 2 * cell
                    for channel in range(channels):
                        for line in (0, 1):
                            value = load(values, other, channel, row + line + down, left + at + across)
                            store(sums, channel, line, at, load(sums, channel, line, at) + low * value)
                            value = load(values, other, channel, row + line + down, left + at + across + LANES)
                            store(sums, channel, line, at + LANES, load(sums, channel, line, at + LANES) + high * value)

            if step >= 2 * lag:
                for cell in range(0, cells, LANES):
                    own_weight = load(totals, 2, cell) * weighting.own_share + weighting.least_own_weight
                    share = 1.0 / (load(totals, 0, cell) + own_weight)
                    left_over = sqrt(load(totals, 1, cell) + own_weight * own_weight) * share
                    for half in range(2):
                        at = 2 * cell + half * LANES
                        for line in range(2):
                            store(spread, row + line, left + at, _pixels(left_over, half))
                            for channel in range(channels):
                                value = load(values, own, channel, row + line, left + at)
                                value = load(sums, channel, line, at) + _pixels(own_weight, half) * value
                                store(out, channel, row + line, left + at, value * _pixels(share, half))


@inlined
def _pixels(cells: Vector, half: int) -> Vector:
    return weave_high(cells, cells) if half else weave_low(cells, cells)
