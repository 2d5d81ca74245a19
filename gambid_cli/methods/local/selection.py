"""Lee's filters that choose which pixels of the window to trust: by the side of an edge, or by their value."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, absolute, is_nan, load, maximum, minimum, splat, sqrt, store, where
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.local.scaling import TINY, least_squares, vector_filter
from gambid_cli.methods.local.sigma_range import GAUSSIAN_RANGE, SigmaRange, sigma_range
from gambid_cli.noise.laws import VarianceTerms, variance_at

# Opposite 3x3 blocks of refined Lee's window lie at -2 and +2 times each of these (rows, columns).
_AXES = np.array([(0, 1), (1, -1), (1, 0), (1, 1)])
_NONE = 1e30  # Sorts after every real contrast.


def refined_lee(band: Band) -> TileFilter:
    """The window is always 7x7, and the speckle is measured in it."""
    return vector_filter(band, 3, _refined_lee)


def lee_sigma(band: Band, *, window: int) -> TileFilter:
    """Clusters of pixels above the scene's 98th percentile are kept as they are."""
    valid = band.sample[np.isfinite(band.sample)]
    bright = np.float32(np.percentile(valid, 98) if valid.size else np.inf)
    halo = max(window // 2, 2)
    # Each pixel's range lies between this and the Gaussian one, by its noise's skewness. Few counts are as few looks.
    skewed = sigma_range(min(band.noise.looks, 4 if band.noise.gain else 1e5))

    def fill(tile: Pixels, terms: VarianceTerms, out: Pixels, width: int) -> None:
        _lee_sigma(tile, halo, window // 2, terms, skewed, GAUSSIAN_RANGE, out, width)

    smooth = vector_filter(band, halo, fill)

    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        rows, columns = tile.shape
        is_bright = tile[halo - 2 : rows - halo + 2, halo - 2 : columns - halo + 2] > bright
        is_core = is_bright[1:-1, 1:-1] & (_count_3x3(is_bright) > 5)
        is_target = is_bright[2:-2, 2:-2] & (_count_3x3(is_core) > 0)
        return np.where(is_target, tile[halo:-halo, halo:-halo], smooth.run(tile, origin))

    return TileFilter(halo, run, smooth.bytes_per_pixel + 8)


def _count_3x3(mask: np.ndarray) -> np.ndarray:
    ones = mask.view(np.uint8)
    columns = ones[:-2] + ones[1:-1] + ones[2:]
    return columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]


@inlined
def _chosen_moments(
    tile: Pixels, row: int, col: int, radius: int, low: Vector, high: Vector, down: Vector, across: Vector
) -> tuple[Vector, Vector, Vector]:
    """Count, mean and unbiased variance of the pixels from `low` to `high`, on the side (`down`, `across`)."""
    count, mean, squares = splat(0.0), splat(0.0), splat(0.0)
    for second_pass in range(2):
        count, total, squares = splat(0.0), splat(0.0), splat(0.0)
        for i in range(-radius, radius + 1):
            for j in range(-radius, radius + 1):
                pixels = load(tile, row + i, col + j)
                chosen = (pixels >= low) & (pixels <= high) & (down * i + across * j >= 0.0)
                gap = where(chosen, pixels - mean, 0.0)
                count, total, squares = count + where(chosen, 1.0, 0.0), total + gap, squares + gap * gap
        if not second_pass:
            mean = total / maximum(count, 1.0)
    return count, mean, squares / maximum(count - 1.0, 1.0)


@inlined
def _block_moments(tile: Pixels, row: int, col: int) -> tuple[Vector, Vector, Vector]:
    return _chosen_moments(tile, row, col, 1, splat(-np.inf), splat(np.inf), splat(0.0), splat(0.0))


@kernel
def _refined_lee(tile: Pixels, terms: VarianceTerms, out: Pixels, width: int) -> None:
    means = np.zeros((3, 3, LANES), np.float32)
    for row in range(out.shape[0]):
        for col in range(0, width, LANES):
            contrast, complete = _survey_blocks(tile, row + 3, col + 3, means)
            down, across = _own_side(means)
            down, across = where(complete < 9.0, 0.0, down), where(complete < 9.0, 0.0, across)
            _, mean, variance = _chosen_moments(tile, row + 3, col + 3, 3, splat(-np.inf), splat(np.inf), down, across)
            noise = where(is_nan(contrast), variance_at(mean, terms), contrast * mean * mean)
            speckle = where(is_nan(contrast), terms.speckle, contrast)
            store(out, row, col, least_squares(load(tile, row + 3, col + 3), mean, variance, noise, speckle))


@inlined
def _survey_blocks(tile: Pixels, row: int, col: int, means: Pixels) -> tuple[Vector, Vector]:
    """The mean of the five least squared contrasts of complete blocks (NaN if none), and how many are complete."""
    a = b = c = d = e = splat(_NONE)
    complete = splat(0.0)
    for i in range(3):
        for j in range(3):
            count, mean, variance = _block_moments(tile, row + 2 * i - 2, col + 2 * j - 2)
            store(means, i, j, 0, mean)
            complete += where(count < 9.0, 0.0, 1.0)
            contrast = where(count < 9.0, _NONE, minimum(variance / maximum(mean * mean, TINY), 1e4))
            a, contrast = minimum(a, contrast), maximum(a, contrast)
            b, contrast = minimum(b, contrast), maximum(b, contrast)
            c, contrast = minimum(c, contrast), maximum(c, contrast)
            d, contrast = minimum(d, contrast), maximum(d, contrast)
            e = minimum(e, contrast)
    total = splat(0.0)
    for least in (a, b, c, d, e):
        total += where(least < _NONE, least, 0.0)
    return total / minimum(complete, 5.0), complete


@inlined
def _own_side(means: Pixels) -> tuple[Vector, Vector]:
    """The direction, across the strongest edge, of the block that is more like the centre's."""
    centre, strongest, down, across = load(means, 1, 1, 0), splat(-1.0), splat(0.0), splat(0.0)
    for axis in range(len(_AXES)):
        i, j = _AXES[axis, 0], _AXES[axis, 1]
        first, second = load(means, 1 - i, 1 - j, 0), load(means, 1 + i, 1 + j, 0)
        side = where(absolute(first - centre) < absolute(second - centre), -1.0, 1.0)
        wins = absolute(first - second) > strongest
        down, across = where(wins, side * i, down), where(wins, side * j, across)
        strongest = maximum(absolute(first - second), strongest)
    return down, across


@kernel
def _lee_sigma(
    tile: Pixels,
    halo: int,
    radius: int,
    terms: VarianceTerms,
    skewed: SigmaRange,
    even: SigmaRange,
    out: Pixels,
    width: int,
) -> None:
    for row in range(halo, halo + out.shape[0]):
        for col in range(halo, halo + width, LANES):
            centre = load(tile, row, col)
            _, mean, variance = _block_moments(tile, row, col)
            prior = least_squares(centre, mean, variance, variance_at(mean, terms), terms.speckle)
            noise = variance_at(prior, terms)
            share = minimum(_skewness(prior, noise, terms) / skewed.skewness, 1.0)
            low = prior - sqrt(noise) * (even.below + share * (skewed.below - even.below))
            high = prior + sqrt(noise) * (even.above + share * (skewed.above - even.above))
            left = even.variance + share * (skewed.variance - even.variance)
            count, mean, variance = _chosen_moments(tile, row, col, radius, low, high, splat(0.0), splat(0.0))
            estimate = least_squares(centre, mean, variance, left * variance_at(mean, terms), left * terms.speckle)
            store(out, row - halo, col - halo, where(count > 0.0, estimate, centre))


@inlined
def _skewness(level: Vector, noise: Vector, terms: VarianceTerms) -> Vector:
    """V' / sqrt(V) for speckle and for counts, less by the share of the noise that is Gaussian."""
    of_signal = minimum((terms.speckle * level + terms.gain) * level / noise, 1.0)
    return maximum(of_signal * (2.0 * level * terms.speckle + terms.gain) / sqrt(noise), 0.0)
