"""The network's layers, on a few rows at a time. Feature maps are (row, column, channel).

Each layer rounds its inputs to 16-bit integers, multiplies them with its weights, and writes floats. The 3x3
convolutions are Winograd's F(4x4, 3x3), which needs a quarter of the multiplications (Lavin and Gray 2016).
A map keeps only its latest rows, so kernels are given a table that says where each row is.
"""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, aligned_zeros, broadcast, load, maximum, minimum, splat, store
from gambid_cli.methods.network.pairs import ROUNDER, add_products, paired, sums_as_floats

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
def _six(values: Pixels, at: int, step: int) -> tuple:
    return (
        load(values, at),
        load(values, at + step),
        load(values, at + 2 * step),
        load(values, at + 3 * step),
        load(values, at + 4 * step),
        load(values, at + 5 * step),
    )


@kernel
def _multiply(inputs: Pixels, weights: Pixels, scales: Pixels, count: int, out: Pixels) -> None:
    """Inputs (item, position, pair) and weights (position, group, pair, lane) give (item, position, channel)."""
    positions, groups, pairs, _ = weights.shape
    pitch, out_pitch = positions * pairs, positions * groups * LANES
    for position in range(positions):
        for group in range(groups):
            for item in range(0, count, _AT_ONCE):
                a = b = c = d = e = f = splat(0.0)
                start = item * pitch + position * pairs
                for pair in range(pairs):
                    weight, at = load(weights, position, group, pair, 0), start + pair
                    a = add_products(a, broadcast(inputs, at), weight)
                    b = add_products(b, broadcast(inputs, at + pitch), weight)
                    c = add_products(c, broadcast(inputs, at + 2 * pitch), weight)
                    d = add_products(d, broadcast(inputs, at + 3 * pitch), weight)
                    e = add_products(e, broadcast(inputs, at + 4 * pitch), weight)
                    f = add_products(f, broadcast(inputs, at + 5 * pitch), weight)
                scale, at = broadcast(scales, 1, position), item * out_pitch + (position * groups + group) * LANES
                store(out, at, sums_as_floats(a) * scale)
                store(out, at + out_pitch, sums_as_floats(b) * scale)
                store(out, at + 2 * out_pitch, sums_as_floats(c) * scale)
                store(out, at + 3 * out_pitch, sums_as_floats(d) * scale)
                store(out, at + 4 * out_pitch, sums_as_floats(e) * scale)
                store(out, at + 5 * out_pitch, sums_as_floats(f) * scale)


@inlined
def _rounded(first: Vector, second: Vector, scale: Vector) -> Vector:
    return paired(first * scale + ROUNDER, second * scale + ROUNDER)


@kernel
def convolve(
    memory: Pixels,
    source: np.ndarray,
    skip: np.ndarray,
    target: np.ndarray,
    columns: int,
    weights: Pixels,
    scales: Pixels,
    bias: Pixels,
    low: float,
    high: float,
    inputs: Pixels,
    products: Pixels,
) -> None:
    """A 3x3 convolution, plus `bias` and `skip`, clipped. The tables give where each row starts in `memory`.

    `source` starts a row and a column before the others, and `target` has whole patches of rows.
    """
    pairs, channels = weights.shape[2], weights.shape[1] * LANES
    across = -(-columns // PATCH)
    patches, half = across * (len(target) // PATCH), aligned_zeros(72 * LANES)
    for first in range(0, patches, BATCH):
        count = min(BATCH, patches - first)
        for item in range(count):
            row, col = (first + item) // across * PATCH, (first + item) % across * PATCH
            for pair in range(0, pairs, LANES):
                for line in range(6):
                    for part in range(2):
                        at = source[row + line] + (col * pairs + pair) * 2 + part * LANES
                        a, b, c, d, e, f = into_winograd(*_six(memory, at, 2 * pairs))
                        at = (part * 6 + line) * LANES
                        store(half, at, a)
                        store(half, at + 12 * LANES, b)
                        store(half, at + 24 * LANES, c)
                        store(half, at + 36 * LANES, d)
                        store(half, at + 48 * LANES, e)
                        store(half, at + 60 * LANES, f)
                for line in range(6):
                    a, b, c, d, e, f = into_winograd(*_six(half, line * 12 * LANES, LANES))
                    g, h, i, j, k, m = into_winograd(*_six(half, (line * 12 + 6) * LANES, LANES))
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
            for channel in range(0, channels, LANES):
                for line in range(6):
                    a, b, c, d = _out_of_winograd(
                        *_six(products, (item * 36 + line * 6) * channels + channel, channels)
                    )
                    store(half, line * LANES, a)
                    store(half, (6 + line) * LANES, b)
                    store(half, (12 + line) * LANES, c)
                    store(half, (18 + line) * LANES, d)
                for line in range(PATCH):
                    a, b, c, d = _out_of_winograd(*_six(half, line * 6 * LANES, LANES))
                    at, added = col * channels + channel, load(bias, channel)
                    beside, at = skip[row + line] + at, target[row + line] + at
                    _write(memory, at, beside, a + added, low, high)
                    _write(memory, at + channels, beside + channels, b + added, low, high)
                    _write(memory, at + 2 * channels, beside + 2 * channels, c + added, low, high)
                    _write(memory, at + 3 * channels, beside + 3 * channels, d + added, low, high)
    for start in target:  # Beyond the scene's right edge, the next layer must find zeros.
        for at in range(start + columns * channels, start + across * PATCH * channels, LANES):
            store(memory, at, splat(0.0))


@inlined
def _write(memory: Pixels, at: int, skip: int, value: Vector, low: float, high: float) -> None:
    store(memory, at, minimum(maximum(value + load(memory, skip), low), high))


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
    high: float,
    inputs: Pixels,
    products: Pixels,
) -> None:
    """One matrix from each square of `gathers` pixels a side to a square of `scatters`, plus `skip`, clipped."""
    pairs, channels = weights.shape[2] // gathers, weights.shape[1] * LANES // scatters  # In each row of a square.
    scale, batch = broadcast(scales, 0, 0), 4 * BATCH
    for row in range(len(target) // scatters):
        for first in range(0, columns, batch):
            count = min(batch, columns - first)
            for item in range(count):
                for line in range(gathers):
                    for pair in range(0, pairs, LANES):
                        at = source[row * gathers + line] + ((first + item) * pairs + pair) * 2
                        both = _rounded(load(memory, at), load(memory, at + LANES), scale)
                        store(inputs, (item * gathers + line) * pairs + pair, both)
            _multiply(inputs, weights, scales, count, products)
            for item in range(count):
                for line in range(scatters):
                    beside, start = skip[row * scatters + line], target[row * scatters + line]
                    for channel in range(0, channels, LANES):
                        at = (first + item) * channels + channel
                        value = load(products, (item * scatters + line) * channels + channel)
                        _write(memory, start + at, beside + at, value, -high, high)
