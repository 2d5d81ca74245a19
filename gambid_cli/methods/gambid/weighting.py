"""The first stage: the mean of the sampled neighbours, each weighted by how likely it is to share the pixel's value.

Weights are found for cells of 2x2 pixels. They vary slowly, being sums over patches, and cost a quarter as much.
"""

from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels, singles
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import (
    LANES,
    Vector,
    aligned_zeros,
    evens,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    weave_high,
    weave_low,
)
from gambid_cli.core.window import Window
from gambid_cli.methods.gambid.distances import squared_differences, wishart_distances
from gambid_cli.methods.planes import edges

_STRIP = 9 * LANES  # Cells filtered side by side: their history for every sample must stay in a core's own cache.
_BATCH = 10  # Samples that go through each step together, so that no step waits for the stores of the last.


class Weighting(NamedTuple):
    """With D a patch's mean squared difference, a sample weighs prior x falloff(max(D x steepness - allowance, 0))."""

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
    return singles(*covered / covered.sum())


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
def _pooled(a: Vector, b: Vector, c: Vector, cautious: bool | None) -> Vector:
    return a + b + c if cautious is None else minimum(a, minimum(b, c))


@inlined
def _add_samples(
    values: Pixels,
    at: int,
    pitch: int,
    shifts: np.ndarray,
    weights: Pixels,
    cell: int,
    sums: Pixels,
    channel: int,
    cautious: bool | None,
) -> None:
    """Add a batch of samples to the sums of 16 cells. Each sample's weight is pooled from three cells' side by side."""
    total, squares, best = load(sums, channel, 0, cell), load(sums, channel, 1, cell), load(sums, channel, 2, cell)
    upper_left, upper_right = load(sums, channel, 3, cell), load(sums, channel, 4, cell)
    lower_left, lower_right = load(sums, channel, 5, cell), load(sums, channel, 6, cell)
    for sample in range(len(shifts)):
        weight = _pooled(
            load(weights, sample, cell), load(weights, sample, cell + 1), load(weights, sample, cell + 2), cautious
        )
        total, squares, best = total + weight, squares + weight * weight, maximum(best, weight)
        left, right, source = weave_low(weight, weight), weave_high(weight, weight), at + shifts[sample]
        upper_left += left * load(values, source)
        upper_right += right * load(values, source + LANES)
        lower_left += left * load(values, source + pitch)
        lower_right += right * load(values, source + pitch + LANES)
    for slot, vector in enumerate((total, squares, best, upper_left, upper_right, lower_left, lower_right)):
        store(sums, channel, slot, cell, vector)


@inlined
def _write_means(
    values: Pixels, own: int, sums: Pixels, rule: Weighting, row: int, left: int, cell: int, out: Pixels, spread: Pixels
) -> None:
    own_weight = load(sums, 0, 2, cell) * rule.own_share + rule.least_own_weight
    share = 1.0 / (load(sums, 0, 0, cell) + own_weight)
    left_over = sqrt(load(sums, 0, 1, cell) + own_weight * own_weight) * share
    for quarter in range(4):
        line, half = row + quarter // 2, quarter % 2
        col = left + 2 * cell + half * LANES
        store(spread, line, col, _pixels(left_over, half))
        for channel in range(len(out)):
            value = load(sums, channel, 3 + quarter, cell) + _pixels(own_weight, half) * load(
                values, own, channel, line, col
            )
            store(out, channel, line, col, value * _pixels(share, half))


@inlined
def _pixels(cells: Vector, half: int) -> Vector:
    return weave_high(cells, cells) if half else weave_low(cells, cells)


def weighted_mean(
    guides: Pixels,
    values: Pixels,
    own: int,
    precision: Pixels,
    rule: Weighting,
    taps: tuple,
    box: Window,
    out: Pixels,
    spread: Pixels,
    wishart: bool = False,
    cautious: bool = False,
) -> None:
    """Estimate image `own` of values (image, channel, row, column), by the distances between the guides' patches.

    `precision` multiplies the distances: 1 over the share of the noise's variance that each pixel still has.
    `spread` gets the root of the sum of squared weights: the share of the noise's deviation that is left.
    A cell takes the mean of the weights of the 3x3 cells around it or, if `cautious`, the least.
    """
    # The lengths of tuples are known to the compiler, which unrolls the loops over them, and so is None.
    channels = tuple(range(0, guides[0].size, guides[0, 0].size))
    _weighted_mean(
        guides, values, own, precision, rule, taps, channels, box, out, spread, wishart or None, cautious or None
    )


@kernel
def _weighted_mean(
    guides: Pixels,
    values: Pixels,
    own: int,
    precision: Pixels,
    rule: Weighting,
    taps: tuple,
    channels: tuple,
    box: Window,
    out: Pixels,
    spread: Pixels,
    wishart: bool | None,
    cautious: bool | None,
) -> None:
    samples, count, pitch = len(rule.offsets), len(taps), guides.shape[3]
    lag = count // 2 + 1  # In cells: half a patch, and one more since a weight also serves the cells around it.
    flat_guides, flat_values, plane = guides.reshape(-1), values.reshape(-1), guides.shape[2] * pitch
    shifts = np.empty(samples, np.intp)
    for sample in range(samples):
        image, down, across = rule.offsets[sample, 0], rule.offsets[sample, 1], rule.offsets[sample, 2]
        shifts[sample] = image * len(channels) * plane + down * pitch + across
    # Each sample's last few rows of distances, then of weights, in rings.
    past = aligned_zeros(samples * (count + 2) * _STRIP).reshape(samples, _STRIP // LANES, count + 2, LANES)
    column_sums = aligned_zeros((_BATCH + 1) * _STRIP).reshape(-1, _STRIP)
    weights = aligned_zeros((_BATCH + 1) * _STRIP).reshape(-1, _STRIP)
    sums = aligned_zeros(len(channels) * 7 * _STRIP).reshape(-1, 7, _STRIP)
    precisions = aligned_zeros(_STRIP)

    top, start_col, bottom, right = edges(box)
    for left in range(start_col & ~1, right, 2 * (_STRIP - 2 * lag)):
        cells = min(_STRIP - 2 * lag, (right - left + 1) // 2)
        for step, newest in enumerate(range((top & ~1) - 2 * lag, bottom + 2 * lag, 2)):
            row, turn = newest - 2 * lag, step % count
            # Rows of weights are added by age, not by slot, so that rounding cannot depend on where a tile starts.
            older, newer = count + step % 2, count + 1 - step % 2
            for cell in range(0, cells + 2, LANES):
                at = left + 2 * cell - 2
                store(precisions, cell, evens(load(precision, row + 2, at), load(precision, row + 2, at + LANES)))
                for channel in range(len(channels)):
                    for slot in range(7):
                        store(sums, channel, slot, cell, splat(0.0))

            for start in range(0, samples, _BATCH):
                batch = range(start, min(start + _BATCH, samples))
                for sample in batch:
                    for part in range((cells + 2 * lag + LANES - 1) // LANES):
                        here = newest * pitch + left + 2 * (part * LANES - lag)
                        there = here + shifts[sample]
                        here += own * len(channels) * plane
                        if wishart is None:
                            latest = squared_differences(flat_guides, here, there, pitch, channels)
                        else:
                            latest = wishart_distances(flat_guides, here, there, pitch, channels)
                        distance = latest * taps[0]
                        for age in range(1, count):
                            slot = turn - age if turn >= age else turn - age + count
                            distance += load(past, sample, part, slot, 0) * taps[age]
                        store(past, sample, part, turn, 0, latest)
                        store(column_sums, sample - start, part * LANES, distance)
                if step < count - 1:
                    continue
                for sample in batch:
                    steepness, prior = (
                        rule.steepness[sample] / (4 * len(channels)),
                        rule.priors[sample] / (9 if cautious is None else 1),
                    )
                    for part in range((cells + 2 + LANES - 1) // LANES):
                        cell = part * LANES
                        distance = load(column_sums, sample - start, cell) * taps[0]
                        for tap in range(1, count):
                            distance += load(column_sums, sample - start, cell + tap) * taps[tap]
                        weight = (
                            falloff(maximum(0.0, distance * load(precisions, cell) * steepness - rule.allowance))
                            * prior
                        )
                        pooled = _pooled(
                            weight, load(past, sample, part, older, 0), load(past, sample, part, newer, 0), cautious
                        )
                        store(past, sample, part, older, 0, weight)
                        store(weights, sample - start, cell, pooled)
                if step >= 2 * lag:
                    for channel in range(len(channels)):
                        for cell in range(0, cells, LANES):
                            at = channels[channel] + row * pitch + left + 2 * cell
                            _add_samples(
                                flat_values,
                                at,
                                pitch,
                                shifts[start : start + _BATCH],
                                weights,
                                cell,
                                sums,
                                channel,
                                cautious,
                            )

            if step >= 2 * lag:
                for cell in range(0, cells, LANES):
                    _write_means(values, own, sums, rule, row, left, cell, out, spread)
