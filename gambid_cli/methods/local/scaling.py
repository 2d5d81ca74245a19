"""Tiles brought near 1 and laid out for vector kernels, so that squares stay within float32 at any scale."""

import math
from collections.abc import Callable

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined
from gambid_cli.core.simd import Vector, is_nan, minimum, padded_rows, splat, where
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.noise.laws import VarianceTerms

TINY = 1e-30
"""Keeps 0 / 0 out of ratios of scaled variances."""

_LARGEST = 1e17  # Sums of squares of this still fit.


def scale_of(band: Band) -> float:
    """A power of two, which changes no digit of a pixel."""
    return 2.0 ** -min(max(round(math.log2(band.level)), -120), 120)


def vector_filter(
    band: Band, halo: int, fill: Callable[[Pixels, VarianceTerms, Pixels, int], None], bytes_per_pixel: int = 16
) -> TileFilter:
    """Wrap fill(tile, terms, out, columns), which writes the interior's first `columns` columns to `out`."""
    scale = scale_of(band)
    terms = band.noise.in_units_of(1 / scale).terms(TINY)
    largest = np.float32(min(_LARGEST / scale, float(np.finfo(np.float32).max)))

    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        rows, columns = tile.shape
        scaled = padded_rows(rows, columns)
        np.clip(tile, -largest, largest, out=scaled[:, :columns])
        scaled[:, columns:] = np.nan
        scaled *= np.float32(scale)
        out = padded_rows(rows - 2 * halo, columns - 2 * halo)
        fill(scaled, terms, out, columns - 2 * halo)
        return out[:, : columns - 2 * halo] * np.float32(1 / scale)

    return TileFilter(halo, run, bytes_per_pixel)


@inlined
def if_valid(pixels: Vector, value: Vector) -> Vector:
    """`value`, or 0 under nodata."""
    return where(is_nan(pixels), 0.0, value)


@inlined
def blend(centre: Vector, mean: Vector, of_mean: Vector) -> Vector:
    """Not mean + k (centre - mean), which loses a dark centre when a scatterer is in the window."""
    return of_mean * mean + (1.0 - of_mean) * centre


@inlined
def least_squares(centre: Vector, mean: Vector, variance: Vector, noise: Vector, speckle: Vector) -> Vector:
    """The best linear estimate, in which the mean counts as much as the noise does in the window's variance."""
    of_noise = minimum(noise / variance, 1.0)
    return blend(centre, mean, (of_noise + speckle) / (1.0 + splat(speckle)))
