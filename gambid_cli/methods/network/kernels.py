"""The network's layers, on a few rows at a time. Feature maps are (row, column, channel).

Maps hold 16-bit integers, two channels to a lane, since the processor's cache limits the speed. The 3x3
convolutions are Winograd's F(4x4, 3x3), which needs a quarter of the multiplications (Lavin and Gray 2016).
A map keeps only its latest rows, so kernels are given a table that says where each row is.
"""

from collections.abc import Callable

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, aligned_zeros, broadcast, load, maximum, minimum, splat, store
from gambid_cli.methods.network.pairs import (
    HAS_MANY_REGISTERS,
    LARGEST,
    add_products,
    paired,
    part_of,
    sums_as_floats,
)

NEAR, FAR = 0.625, 1.5
"""Winograd's points are 0, these two with either sign, and infinity. The usual 1 and 2 would magnify rounding more."""
PATCH = 4
BATCH = 18
"""Patches that are multiplied together: enough to repay reading the weights, and few enough to stay in the cache."""
_AT_ONCE = 6  # Their sums fill 12 of AVX2's 16 registers.


@inlined
def into_winograd(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector, f: Vector) -> tuple:
    even_near, odd_near = e - c * FAR**2, d - b * FAR**2
    even_far, odd_far = e - c * NEAR**2, d - b * NEAR**2
    return (
        a * (NEAR * FAR) ** 2 + (e - c * (NEAR**2 + FAR**2)),
        even_near + odd_near * NEAR,
        even_near - odd_near * NEAR,
        even_far + odd_far * FAR,
        even_far - odd_far * FAR,
        b * (NEAR * FAR) ** 2 + (f - d * (NEAR**2 + FAR**2)),
    )


@inlined
def _out_of_winograd(a: Vector, b: Vector, c: Vector, d: Vector, e: Vector, f: Vector) -> tuple:
    even_near, odd_near, even_far, odd_far = b + c, b - c, d + e, d - e
    return (
        a + even_near + even_far,
        odd_near * NEAR + odd_far * FAR,
        even_near * NEAR**2 + even_far * FAR**2,
        odd_near * NEAR**3 + (odd_far * FAR**3 + f),
    )


@inlined
def _six(read: Callable[..., Vector], values: Pixels, at: int, step: int) -> tuple:
    """`read` is `load` or `broadcast`."""
    return (
        read(values, at),
        read(values, at + step),
        read(values, at + 2 * step),
        read(values, at + 3 * step),
        read(values, at + 4 * step),
        read(values, at + 5 * step),
    )


@kernel
def _multiply(inputs: Pixels, weights: Pixels, scales: Pixels, count: int, out: Pixels) -> None:
    """Inputs (item, position, pair) and weights (position, group, pair, lane) give (item, position, channel)."""
    positions, groups, pairs, _ = weights.shape
    pitch, out_pitch = positions * pairs, positions * groups * LANES
    zero = splat(0.0)
    step = 2 if HAS_MANY_REGISTERS and groups % 2 == 0 else 1
    for position in range(positions):
        scale = broadcast(scales, 1, position)
        for group in range(0, groups, step):
            for item in range(0, count, _AT_ONCE):
                start, at = item * pitch + position * pairs, item * out_pitch + (position * groups + group) * LANES
                first = second = (zero, zero, zero, zero, zero, zero)
                if step == 2:
                    for pair in range(pairs):
                        six = _six(broadcast, inputs, start + pair, pitch)
                        first = _with_products(first, six, load(weights, position, group, pair, 0))
                        second = _with_products(second, six, load(weights, position, group + 1, pair, 0))
                    _store_sums(out, at + LANES, out_pitch, second, scale)
                else:
                    for pair in range(pairs):
                        six = _six(broadcast, inputs, start + pair, pitch)
                        first = _with_products(first, six, load(weights, position, group, pair, 0))
                _store_sums(out, at, out_pitch, first, scale)


@inlined
def _with_products(sums: tuple, pairs: tuple, weight: Vector) -> tuple:
    return (
        add_products(sums[0], pairs[0], weight),
        add_products(sums[1], pairs[1], weight),
        add_products(sums[2], pairs[2], weight),
        add_products(sums[3], pairs[3], weight),
        add_products(sums[4], pairs[4], weight),
        add_products(sums[5], pairs[5], weight),
    )


@inlined
def _store_sums(out: Pixels, at: int, step: int, sums: tuple, scale: Vector) -> None:
    for item in range(_AT_ONCE):
        store(out, at + item * step, sums_as_floats(sums[item]) * scale)


@inlined
def _rounded(first: Vector, second: Vector, scale: Vector) -> Vector:
    return paired(first * scale, second * scale)


@inlined
def _parts_of(six: tuple, part: int) -> tuple:
    a, b, c, d, e, f = six
    return part_of(a, part), part_of(b, part), part_of(c, part), part_of(d, part), part_of(e, part), part_of(f, part)


@kernel
def convolve(
    memory: Pixels,
    source: np.ndarray,
    skip: np.ndarray,
    target: np.ndarray,
    lead: int,
    columns: int,
    weights: Pixels,
    scales: Pixels,
    bias: Pixels,
    low: float,
    skip_scale: float,
    inputs: Pixels,
    products: Pixels,
) -> None:
    """A 3x3 convolution, plus `bias` and `skip`, clipped. The tables give where each row starts in `memory`.

    `source` starts a row and a column before the others, and `target` has whole patches of rows. The first `lead` of
    the `columns` lie before the scene.
    """
    pairs, channels = weights.shape[2], weights.shape[1] * LANES
    out_pairs, partner = max(channels // 2, LANES), LANES * (channels > LANES)  # A lone group is paired with itself.
    across = -(-columns // PATCH)
    patches, half = across * (len(target) // PATCH), aligned_zeros(72 * LANES)
    for first in range(0, patches, BATCH):
        count = min(BATCH, patches - first)
        for item in range(count):
            row, col = (first + item) // across * PATCH, (first + item) % across * PATCH
            for pair in range(0, pairs, LANES):
                for line in range(6):
                    six = _six(load, memory, source[row + line] + col * pairs + pair, pairs)
                    for part in range(2):
                        a, b, c, d, e, f = into_winograd(*_parts_of(six, part))
                        at = (part * 6 + line) * LANES
                        store(half, at, a)
                        store(half, at + 12 * LANES, b)
                        store(half, at + 24 * LANES, c)
                        store(half, at + 36 * LANES, d)
                        store(half, at + 48 * LANES, e)
                        store(half, at + 60 * LANES, f)
                for line in range(6):
                    a, b, c, d, e, f = into_winograd(*_six(load, half, line * 12 * LANES, LANES))
                    g, h, i, j, k, m = into_winograd(*_six(load, half, (line * 12 + 6) * LANES, LANES))
                    at = (item * 36 + line * 6) * pairs + pair
                    store(inputs, at, _rounded(a, g, broadcast(scales, 0, line * 6)))
                    store(inputs, at + pairs, _rounded(b, h, broadcast(scales, 0, line * 6 + 1)))
                    store(inputs, at + 2 * pairs, _rounded(c, i, broadcast(scales, 0, line * 6 + 2)))
                    store(inputs, at + 3 * pairs, _rounded(d, j, broadcast(scales, 0, line * 6 + 3)))
                    store(inputs, at + 4 * pairs, _rounded(e, k, broadcast(scales, 0, line * 6 + 4)))
                    store(inputs, at + 5 * pairs, _rounded(f, m, broadcast(scales, 0, line * 6 + 5)))
        _multiply(inputs, weights, scales, count, products)
        for item in range(count):
            row, col = (first + item) // across * PATCH, (first + item) % across * PATCH
            for pair in range(0, out_pairs, LANES):
                for line in range(6):
                    for part in range(2):
                        at = (item * 36 + line * 6) * channels + 2 * pair + part * partner
                        a, b, c, d = _out_of_winograd(*_six(load, products, at, channels))
                        at = (part * 6 + line) * LANES
                        store(half, at, a)
                        store(half, at + 12 * LANES, b)
                        store(half, at + 24 * LANES, c)
                        store(half, at + 36 * LANES, d)
                first_bias, second_bias = load(bias, 2 * pair), load(bias, 2 * pair + partner)
                for line in range(PATCH):
                    firsts = _out_of_winograd(*_six(load, half, line * 12 * LANES, LANES))
                    seconds = _out_of_winograd(*_six(load, half, (line * 12 + 6) * LANES, LANES))
                    beside, start = skip[row + line], target[row + line]
                    for step in range(PATCH):
                        at, a, b = (
                            (col + step) * out_pairs + pair,
                            firsts[step] + first_bias,
                            seconds[step] + second_bias,
                        )
                        store(memory, start + at, _finished(a, b, load(memory, beside + at), skip_scale, low))
    for start in target:  # Beyond the scene's edges, the next layer must find zeros.
        for at in range(start, start + lead * out_pairs, LANES):
            store(memory, at, splat(0.0))
        for at in range(start + columns * out_pairs, start + across * PATCH * out_pairs, LANES):
            store(memory, at, splat(0.0))


@inlined
def _finished(first: Vector, second: Vector, skip: Vector, skip_scale: float, low: float) -> Vector:
    first, second = first + part_of(skip, 0) * skip_scale, second + part_of(skip, 1) * skip_scale
    return paired(minimum(maximum(first, low), LARGEST), minimum(maximum(second, low), LARGEST))


@kernel
def mix(
    memory: Pixels,
    source: np.ndarray,
    skip: np.ndarray,
    target: np.ndarray,
    columns: int,
    weights: Pixels,
    scales: Pixels,
    gathers: int,
    scatters: int,
    skip_scale: float,
    inputs: Pixels,
    products: Pixels,
) -> None:
    """One matrix from each square of `gathers` pixels a side to a square of `scatters`, plus `skip`, clipped."""
    pairs, out_pairs = weights.shape[2] // gathers, weights.shape[1] * LANES // 2 // scatters  # In a square's row.
    batch = 4 * BATCH
    for row in range(len(target) // scatters):
        for first in range(0, columns, batch):
            count = min(batch, columns - first)
            for item in range(count):
                for line in range(gathers):
                    start = source[row * gathers + line] + (first + item) * pairs
                    for pair in range(0, pairs, LANES):
                        store(inputs, (item * gathers + line) * pairs + pair, load(memory, start + pair))
            _multiply(inputs, weights, scales, count, products)
            for item in range(count):
                for line in range(scatters):
                    beside, start = skip[row * scatters + line], target[row * scatters + line]
                    for pair in range(0, out_pairs, LANES):
                        at, made = (first + item) * out_pairs + pair, 2 * ((item * scatters + line) * out_pairs + pair)
                        a, b = load(products, made), load(products, made + LANES)
                        store(memory, start + at, _finished(a, b, load(memory, beside + at), skip_scale, -LARGEST))
