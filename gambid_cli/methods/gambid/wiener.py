"""One pass of the refinement: a Wiener filter on sliding blocks of cosine coefficients.

The 16 lanes of a vector are 16 blocks side by side. Each image row is transformed once, as it enters a ring of
`size` rows, and back once, as it leaves; only the transforms down the columns are done for every block.
"""

from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import (
    LANES,
    Vector,
    aligned_zeros,
    evens,
    exp,
    load,
    log,
    maximum,
    minimum,
    odds,
    splat,
    store,
    weave_high,
    weave_low,
)
from gambid_cli.core.window import Window
from gambid_cli.methods.gambid.cosines import add_inverse, forward, inverse
from gambid_cli.methods.planes import edges

_STRIP = 384  # Pixels filtered side by side: the rings must stay in a core's own cache.
_LINE = _STRIP + 8 * LANES
MOST_DETAIL, MOST_TRUST = 2.0, 1.7
"""The fitted rules are straight lines, which would amplify without bound where the noise is not as it was told."""


class Pass(NamedTuple):
    """The constants of a pass. Three estimates meet in it: the noisy values, the latest pilot and the first."""

    size: int
    stride: int
    """1, 4 or 8."""
    table: Pixels
    """(coefficient, column), with the columns named below."""
    own_mix: tuple[float, ...]
    near_mix: tuple[float, ...]
    """Of the three estimates: their mixtures give a coefficient's own energy, and that of its neighbours."""
    sharpening: float
    boost: tuple[float, ...]
    """How the signal's log energy grows with a block's log spread (of the noise left in the first pilot) and detail."""
    mean_share: float
    """How much of a block's mean comes from the noisy values."""
    least_residue: float
    taper: Pixels


# Columns of the table. The last three take three each: a constant, and slopes with a block's log spread and detail.
PRECISION, VARIANCE, OWN, NEAR, TRUST, KEEP_LATEST, KEEP_FIRST, COLUMNS = 0, 1, 2, 3, 4, 7, 10, 13


@inlined
def _dealt(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple:
    """64 values in a row, as every fourth from the first, from the second, and so on."""
    left, right, odd_left, odd_right = evens(a, b), evens(c, d), odds(a, b), odds(c, d)
    return evens(left, right), evens(odd_left, odd_right), odds(left, right), odds(odd_left, odd_right)


@inlined
def _gathered(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple:
    """The reverse of `_dealt`."""
    left, right, odd_left, odd_right = weave_low(a, c), weave_high(a, c), weave_low(b, d), weave_high(b, d)
    return (
        weave_low(left, odd_left),
        weave_high(left, odd_left),
        weave_low(right, odd_right),
        weave_high(right, odd_right),
    )


@inlined
def _four(values: Pixels, at: int, step: int) -> tuple:
    return load(values, at), load(values, at + step), load(values, at + 2 * step), load(values, at + 3 * step)


@inlined
def _split(pixels: Pixels, left: int, stride: int, count: int, line: Pixels) -> None:
    """Deal a row's pixels into `stride` phases of `count` values, so that blocks lie in adjacent lanes."""
    pitch = _LINE // stride
    for at in range(0, count, LANES):
        col = left + at * stride
        if stride == 1:
            store(line, at, load(pixels, col))
            continue
        a, b, c, d = _four(pixels, col, LANES)
        if stride == 4:
            for phase, vector in enumerate(_dealt(a, b, c, d)):
                store(line, phase * pitch + at, vector)
            continue
        e, f, g, h = _four(pixels, col + 4 * LANES, LANES)
        first, second = _dealt(a, b, c, d), _dealt(e, f, g, h)
        for phase in range(4):
            store(line, phase * pitch + at, evens(first[phase], second[phase]))
            store(line, (phase + 4) * pitch + at, odds(first[phase], second[phase]))


@inlined
def _join(line: Pixels, stride: int, count: int, pixels: Pixels, left: int) -> None:
    """The reverse of `_split`."""
    pitch = _LINE // stride
    for at in range(0, count, LANES):
        col = left + at * stride
        if stride == 1:
            store(pixels, col, load(line, at))
            continue
        a, b, c, d = _four(line, at, pitch)
        if stride == 8:
            e, f, g, h = _four(line, 4 * pitch + at, pitch)
            later = _gathered(weave_high(a, e), weave_high(b, f), weave_high(c, g), weave_high(d, h))
            for part, vector in enumerate(later):
                store(pixels, col + (4 + part) * LANES, vector)
            a, b, c, d = weave_low(a, e), weave_low(b, f), weave_low(c, g), weave_low(d, h)
        for part, vector in enumerate(_gathered(a, b, c, d)):
            store(pixels, col + part * LANES, vector)


@inlined
def _shrink(spectra: Pixels, first: int, spread: Vector, precision: Vector, rule: Pass, energies: Pixels) -> Vector:
    """Replace the noisy spectra of 16 blocks with their estimates, and return the weight that each block deserves."""
    size, table = rule.size, rule.table
    latest = size * size * LANES
    # Each coefficient's energy in units of its noise, summed with the frequencies to its left and right.
    detail = splat(0.0)
    for down in range(size):
        before = here = splat(0.0)
        for across in range(size):
            k = down * size + across
            noisy, pilot, start = (
                load(spectra, k * LANES),
                load(spectra, latest + k * LANES),
                load(spectra, first + k * LANES),
            )
            mix = noisy * rule.near_mix[0] + pilot * rule.near_mix[1] + start * rule.near_mix[2]
            after = mix * mix * table[k, PRECISION]
            detail += after
            store(energies, down + 1, across * LANES, before + here + after)
            before, here = here, after
        store(energies, down + 1, size * LANES, before + here)

    detail = minimum(log(detail * precision * (1 / size**2) + 0.02) * 0.5 + 1.0, MOST_DETAIL)
    log_spread = log(spread) + 1.5
    boost = exp(log_spread * rule.boost[0] + detail * rule.boost[1]) * precision
    mean = load(spectra, latest) + (load(spectra, 0) - load(spectra, latest)) * rule.mean_share
    residue = splat(rule.least_residue)
    for down in range(size):
        for across in range(size):
            k, at = down * size + across, (across + 1) * LANES
            noisy, pilot, start = (
                load(spectra, k * LANES),
                load(spectra, latest + k * LANES),
                load(spectra, first + k * LANES),
            )
            mix = noisy * rule.own_mix[0] + pilot * rule.own_mix[1] + start * rule.own_mix[2]
            near = load(energies, down, at) + load(energies, down + 1, at) + load(energies, down + 2, at)
            signal = (mix * mix * table[k, OWN] + near * table[k, NEAR]) * boost
            shrinkage = 1.0 / ((signal * rule.sharpening + 1.0) * signal + 1.0)
            gain = 1.0 - shrinkage
            residue += gain * gain * table[k, VARIANCE]
            trust = log_spread * table[k, TRUST + 1] + table[k, TRUST] + detail * table[k, TRUST + 2]
            trust = maximum(minimum(trust, MOST_TRUST), 0.0)
            keep = log_spread * table[k, KEEP_LATEST + 1] + table[k, KEEP_LATEST] + detail * table[k, KEEP_LATEST + 2]
            prior = pilot * keep
            keep = log_spread * table[k, KEEP_FIRST + 1] + table[k, KEEP_FIRST] + detail * table[k, KEEP_FIRST + 2]
            store(spectra, k * LANES, gain * ((noisy - pilot) * trust + pilot) + shrinkage * (start * keep + prior))
    store(spectra, 0, mean)
    return 1.0 / residue


@kernel
def wiener_pass(
    noisy: Pixels,
    latest: Pixels,
    first: Pixels,
    inputs: int,
    spread: Pixels,
    precision: Pixels,
    rule: Pass,
    box: Window,
    out: Pixels,
) -> None:
    """Filter planes of stabilised values. With 2 `inputs`, the latest pilot is the first, which saves a transform.

    It reads size - stride beyond the box, once that is rounded out to multiples of the stride.
    """
    size, stride, taper = rule.size, rule.stride, rule.taper
    overlap, pitch, block = size // stride - 1, _LINE // stride, size * size * LANES
    most_blocks = _STRIP // stride
    rings = aligned_zeros(4 * (most_blocks // LANES) * block)  # As (16 blocks, input or sum, row, frequency across).
    spectra = aligned_zeros(3 * block)
    energies = aligned_zeros((size + 2) * (size + 1) * LANES).reshape(size + 2, -1)
    line, spreads, precisions = aligned_zeros(_LINE), aligned_zeros(_LINE), aligned_zeros(_LINE)
    weights = aligned_zeros(size * (most_blocks + LANES)).reshape(size, -1)
    pieces = aligned_zeros(size * (most_blocks + LANES))
    in_line, adjacent, by_row, in_ring, in_pieces = np.empty((5, size), np.intp)
    for i in range(size):
        in_line[i], adjacent[i], by_row[i] = i % stride * pitch + i // stride, i * LANES, i * size * LANES
        in_pieces[i] = i * (most_blocks + LANES)

    top, start_col, bottom, right = edges(box)
    top = top // stride * stride
    for left in range(start_col // stride * stride, right, (most_blocks - overlap) * stride):
        blocks = min(most_blocks, (right - left + stride - 1) // stride + overlap)
        groups, corner = (blocks + LANES - 1) // LANES, left - overlap * stride
        rings[:] = 0
        weights[:] = 0
        for step in range((bottom - top + stride - 1) // stride * stride + 2 * overlap * stride):
            row = top - overlap * stride + step
            for source in range(inputs):
                plane = noisy if source == 0 else latest if source == 1 else first
                _split(plane[row], corner, stride, blocks + overlap, line)
                for group in range(groups):
                    to = (4 * group + source) * block + step % size * size * LANES
                    forward(size, line, group * LANES, in_line, rings, to, adjacent)
            if step + 1 < size or (step + 1) % stride:
                continue

            oldest = (step + 1) % size
            for i in range(size):
                in_ring[i] = (oldest + i) % size * size * LANES
            _split(spread[row + 1 - size // 2], corner + size // 2, stride, blocks, spreads)
            _split(precision[row + 1 - size // 2], corner + size // 2, stride, blocks, precisions)
            for group in range(groups):
                for source in range(inputs):
                    for across in range(0, size * LANES, LANES):
                        start = (4 * group + source) * block + across
                        forward(size, rings, start, in_ring, spectra, source * block + across, by_row)
                at = group * LANES
                weight = _shrink(spectra, (inputs - 1) * block, load(spreads, at), load(precisions, at), rule, energies)
                for i in range(size):
                    add_inverse(
                        size,
                        spectra,
                        i * LANES,
                        by_row,
                        rings,
                        (4 * group + 3) * block + i * LANES,
                        in_ring,
                        weight,
                        taper,
                    )
                    slot = (oldest + i) & (size - 1)
                    store(weights, slot, at, load(weights, slot, at) + weight * taper[i])

            for done in range(stride):  # No later block covers these rows.
                slot, finished = oldest + done, row + 1 - size + done
                for group in range(groups):
                    start = (4 * group + 3) * block + slot * size * LANES
                    inverse(size, rings, start, adjacent, pieces, group * LANES, in_pieces)
                    for across in range(0, size * LANES, LANES):
                        store(rings, start + across, splat(0.0))
                if finished >= top:
                    for phase in range(stride):
                        for at in range(0, blocks - overlap, LANES):
                            value = weight = splat(0.0)
                            for back in range(overlap + 1):
                                x = phase + back * stride
                                value += load(pieces, in_pieces[x] + at + overlap - back) * taper[x]
                                weight += load(weights, slot, at + overlap - back) * taper[x]
                            store(line, phase * pitch + at, value / weight)
                    _join(line, stride, blocks - overlap, out[finished], left)
                for at in range(0, blocks, LANES):
                    store(weights, slot, at, splat(0.0))
