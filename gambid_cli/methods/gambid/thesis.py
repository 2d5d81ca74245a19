"""The thesis's estimator (Zhang 2010, equations 3.6 to 3.11), unchanged."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, exp, is_nan, load, maximum, padded_rows, splat, store, where
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.planes import LARGEST
from gambid_cli.noise.laws import Variance, VarianceTerms, unfloored_variance_at

_BLOCK_ROWS, _BLOCK_COLUMNS = 48, 240  # Its six working planes stay in a core's own cache.
_LEAST_VARIANCE = 1e-12


def gambid_2010(band: Band, samples: int, patch: int, window: int, strength: float, seed: int) -> TileFilter:
    """The mean of uniformly sampled neighbours, weighted by exp(-mean squared patch difference / noise variance).

    `strength` multiplies that variance. Bright pixels resemble their neighbours least, so scenes come out darker.
    """
    offsets = draw_offsets(samples, window, seed)
    halo = window // 2 + patch // 2
    terms = band.noise.times(strength).in_units_of(band.level).terms()
    taps = (np.float32(1),) * patch  # As a tuple, its length is known when the kernel is compiled.

    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        rows, columns = tile.shape
        image = padded_rows(rows + 1, columns + LANES)
        np.clip(tile, -LARGEST * band.level, LARGEST * band.level, out=image[:rows, :columns])
        image[:rows, columns:] = image[rows] = 0
        image /= np.float32(band.level)
        result = padded_rows(rows - 2 * halo, columns - 2 * halo)
        _estimate(image, offsets, taps, terms, band.noise.speckle, halo, columns - 2 * halo, result)
        return result[:, : columns - 2 * halo] * np.float32(band.level)

    return TileFilter(halo, run, bytes_per_pixel=16)


def samples_at(
    image: np.ndarray, noise: Variance, row: int, col: int, samples: int = 200, patch: int = 9, window: int = 21
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets, values and weights behind one pixel's estimate, the pixel itself first: its sampled posterior."""
    offsets = np.vstack([(0, 0), draw_offsets(samples, window, 0)])
    radius = window // 2
    padded = np.pad(image.astype(np.float64), radius + patch // 2, "symmetric")
    every_patch = np.lib.stride_tricks.sliding_window_view(padded, (patch, patch))
    patches = every_patch[row + radius + offsets[:, 0], col + radius + offsets[:, 1]]
    own = patches[0]
    variance = (noise.speckle * np.mean(own**2) + noise.gain * own.mean() + noise.constant) / (1 + noise.speckle)
    weights = np.exp(-np.mean((patches - own) ** 2, axis=(1, 2)) / variance)
    return offsets, patches[:, patch // 2, patch // 2], weights


@inlined
def _sum_patches(plane: Pixels, taps: tuple, rows: int, columns: int, out: Pixels) -> None:
    """out[r, c] = the sum of the patch whose top left corner is plane[r, c]. It spoils `plane`.

    No running sums, which cancel badly beside a bright target.
    """
    for row in range(rows):
        for col in range(0, columns + len(taps) - 1, LANES):
            total = load(plane, row, col)
            for step in range(1, len(taps)):
                total += load(plane, row + step, col)
            store(plane, row, col, total)
    for row in range(rows):
        for col in range(0, columns, LANES):
            total = load(plane, row, col)
            for step in range(1, len(taps)):
                total += load(plane, row, col + step)
            store(out, row, col, total)


@inlined
def _or_zero(values: Vector) -> Vector:
    return where(is_nan(values), 0.0, values)


@kernel
def _estimate(
    image: Pixels,
    offsets: np.ndarray,
    taps: tuple,
    terms: VarianceTerms,
    speckle: float,
    halo: int,
    width: int,
    result: Pixels,
) -> None:
    extra = len(taps) - 1
    planes = np.zeros((6, _BLOCK_ROWS + extra, _BLOCK_COLUMNS + extra // LANES * LANES + 2 * LANES), np.float32)
    scratch, sums, counts, sharpness, weighted, weights = (
        planes[0], planes[1], planes[2], planes[3], planes[4], planes[5]
    )  # fmt: skip
    for top in range(0, result.shape[0], _BLOCK_ROWS):
        for left in range(0, width, _BLOCK_COLUMNS):
            rows, columns = min(_BLOCK_ROWS, result.shape[0] - top), min(_BLOCK_COLUMNS, width - left)
            first_row, first_col = top + halo - extra // 2, left + halo - extra // 2
            has_holes = False
            for row in range(top, top + rows + 2 * halo):
                for col in range(columns + 2 * halo):
                    has_holes |= np.isnan(image[row, left + col])
            # The first turn measures the noise's variance in each patch, and the others each add one sample.
            for turn in range(-1, len(offsets)):
                down, across = (0, 0) if turn < 0 else (offsets[turn, 0], offsets[turn, 1])
                for counting in range(1 + has_holes):
                    for row in range(rows + extra):
                        for col in range(0, columns + extra, LANES):
                            own = load(image, first_row + row, first_col + col)
                            gap = own - load(image, first_row + row + down, first_col + col + across)
                            if counting:
                                term = where(is_nan(gap), 0.0, 1.0)
                            elif turn < 0:
                                term = unfloored_variance_at(own, terms) * (1 / (1 + speckle))
                            else:
                                term = gap * gap
                            store(scratch, row, col, _or_zero(term))
                    _sum_patches(scratch, taps, rows, columns, counts if counting else sums)
                for row in range(rows):
                    for col in range(0, columns, LANES):
                        mean = load(sums, row, col)
                        mean = mean / load(counts, row, col) if has_holes else mean * (1 / len(taps) ** 2)
                        value = load(image, top + halo + row + down, left + halo + col + across)
                        if turn < 0:
                            store(sharpness, row, col, -1.0 / maximum(mean, _LEAST_VARIANCE))
                            store(weighted, row, col, value)
                            store(weights, row, col, splat(1.0))
                        else:
                            weight = where(is_nan(value), 0.0, exp(mean * load(sharpness, row, col)))
                            store(weighted, row, col, load(weighted, row, col) + weight * _or_zero(value))
                            store(weights, row, col, load(weights, row, col) + weight)
            for row in range(rows):
                for col in range(0, columns, LANES):
                    store(result, top + row, left + col, load(weighted, row, col) / load(weights, row, col))
