"""Filters that are a function of the centre pixel and the window's mean and variance.

Their papers compare the window's squared contrast v / m^2 with the speckle's, 1 / looks. Here v is compared with
the noise's variance V(m), which is the same under speckle and has a meaning under every other terms.
"""

import math
from collections.abc import Sequence

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, exp, load, maximum, splat, sqrt, store, where
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.local.scaling import TINY, blend, if_valid, least_squares, vector_filter
from gambid_cli.noise.laws import VarianceTerms, variance_at

_BOXCAR, _LEE, _KUAN, _COMBINED_LEE, _ENHANCED_LEE, _GAMMA_MAP, _FROST = range(7)
_COUNT, _MEAN, _SQUARES = range(3)


def boxcar(band: Band, *, window: int) -> TileFilter:
    """The mean of the window's valid pixels."""
    return _filter(band, window, _BOXCAR)


def boxcar_of_each(bands: Sequence[Band], *, window: int) -> TileFilter:
    """For tiles of a matrix's elements. A mean of valid matrices is a valid matrix."""
    one = boxcar(bands[0], window=window)
    return TileFilter(
        one.halo, lambda tile, origin: np.stack([one.run(each, origin) for each in tile]), 16 * len(bands)
    )


def lee(band: Band, *, window: int) -> TileFilter:
    return _filter(band, window, _LEE)


def kuan(band: Band, *, window: int) -> TileFilter:
    return _filter(band, window, _KUAN)


def combined_lee(band: Band, *, window: int) -> TileFilter:
    """Lee's linearised gain for multiplicative and additive noise together."""
    return _filter(band, window, _COMBINED_LEE)


def enhanced_lee(band: Band, *, window: int, strength: float) -> TileFilter:
    """The paper's damping factor is 1 / strength."""
    return _filter(band, window, _ENHANCED_LEE, 1 / strength)


def gamma_map(band: Band, *, window: int) -> TileFilter:
    """The posterior mode for a gamma-distributed scene, which lies below the mean."""
    return _filter(band, window, _GAMMA_MAP)


def frost(band: Band, *, window: int, strength: float) -> TileFilter:
    """The damping factor, Orfeo's `deramp`, is 0.1 / strength."""
    return _filter(band, window, _FROST, 0.1 / strength)


def _filter(band: Band, window: int, rule: int, damping: float = 0.0) -> TileFilter:
    rows, columns = np.indices((window, window)).reshape(2, -1)
    distances = np.hypot(rows - window // 2, columns - window // 2).astype(np.float32)
    order = np.argsort(distances, kind="stable")
    outwards = rows[order], columns[order], distances[order]

    def fill(tile: Pixels, terms: VarianceTerms, out: Pixels, width: int) -> None:
        _apply_rule(tile, window, rule, terms, np.float32(damping), outwards, out, width)

    return vector_filter(band, window // 2, fill)


@kernel
def _apply_rule(
    tile: Pixels,
    window: int,
    rule: int,
    terms: VarianceTerms,
    damping: np.float32,
    outwards: tuple,
    out: Pixels,
    width: int,
) -> None:
    strips = np.zeros((3, tile.shape[1] + LANES), np.float32)
    for row in range(out.shape[0]):
        for col in range(0, width + window - 1, LANES):
            _summarise_columns(tile, row, col, window, strips)
        for col in range(0, width, LANES):
            mean, variance = _pool_columns(strips, col, window)
            centre, noise = load(tile, row + window // 2, col + window // 2), variance_at(mean, terms)
            if rule == _BOXCAR:
                result = mean
            elif rule == _GAMMA_MAP:
                result = _posterior_mode(centre, mean, variance, noise)
            elif rule == _FROST:
                # The terms beside speckle keep the contrast finite where the mean is near zero.
                power = mean * mean + maximum(terms.gain * mean + terms.constant, TINY)
                result = _decaying_mean(tile, row, col, damping * variance / power, outwards)
            else:
                result = _linear_estimate(rule, centre, mean, variance, noise, terms.speckle, damping)
            store(out, row, col, result)


@inlined
def _summarise_columns(tile: Pixels, row: int, col: int, window: int, strips: Pixels) -> None:
    """Squares are taken about the mean, and no sum runs along the image: both would cancel beside a scatterer."""
    count, total, squares = splat(0.0), splat(0.0), splat(0.0)
    for down in range(window):
        pixels = load(tile, row + down, col)
        count += if_valid(pixels, 1.0)
        total += if_valid(pixels, pixels)
    mean = total / maximum(count, 1.0)
    for down in range(window):
        gap = load(tile, row + down, col) - mean
        squares += if_valid(gap, gap * gap)
    store(strips, _COUNT, col, count)
    store(strips, _MEAN, col, mean)
    store(strips, _SQUARES, col, squares)


@inlined
def _pool_columns(strips: Pixels, col: int, window: int) -> tuple[Vector, Vector]:
    """The window's mean and unbiased variance."""
    count, total, squares = splat(0.0), splat(0.0), splat(0.0)
    for at in range(col, col + window):
        count += load(strips, _COUNT, at)
        total += load(strips, _COUNT, at) * load(strips, _MEAN, at)
    mean = total / maximum(count, 1.0)
    for at in range(col, col + window):
        gap = load(strips, _MEAN, at) - mean
        squares += load(strips, _SQUARES, at) + load(strips, _COUNT, at) * gap * gap
    return mean, squares / maximum(count - 1.0, 1.0)


@inlined
def _linear_estimate(
    rule: int, centre: Vector, mean: Vector, variance: Vector, noise: Vector, speckle: float, damping: np.float32
) -> Vector:
    if rule == _LEE:
        return least_squares(centre, mean, variance, noise, 0.0)
    if rule == _KUAN:
        return least_squares(centre, mean, variance, noise, speckle)
    if rule == _COMBINED_LEE:
        scene = maximum(variance - noise, 0.0) / (1.0 + splat(speckle))
        return blend(centre, mean, noise / (scene + noise))
    deviation, of_flat_ground, of_target = sqrt(variance), sqrt(noise), sqrt(mean * mean + 2.0 * noise)
    texture = maximum(deviation - of_flat_ground, 0.0) / maximum(of_target - deviation, math.sqrt(TINY))
    return blend(centre, mean, exp(-(damping * texture)))


@inlined
def _posterior_mode(centre: Vector, mean: Vector, variance: Vector, noise: Vector) -> Vector:
    """The paper's root, divided through by the prior's shape, which is infinite on flat ground."""
    excess = maximum(variance / noise - 1.0, 0.0)
    pull = (1.0 - excess) * mean
    evidence = 4.0 * excess * mean * maximum(centre, 0.0) * (mean * mean / (mean * mean + noise))
    mode = where(mean > 0.0, 0.5 * (pull + sqrt(pull * pull + evidence)), mean)
    return where(excess >= 1.0, centre, mode)


@inlined
def _decaying_mean(tile: Pixels, row: int, col: int, decay: Vector, outwards: tuple) -> Vector:
    """Pixels come nearest first, so that those at one distance share an exponential."""
    rows, columns, distances = outwards
    weight, weights, total = splat(1.0), splat(0.0), splat(0.0)
    for k in range(distances.size):
        if k and distances[k] != distances[k - 1]:
            weight = exp(maximum(-(decay * distances[k]), -40.0))
        pixels = load(tile, row + rows[k], col + columns[k])
        weights += if_valid(pixels, weight)
        total += weight * if_valid(pixels, pixels)
    return total / weights
