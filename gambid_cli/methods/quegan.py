"""Quegan and Yu's filter: each date's local mean, times the mean over all dates of pixel / local mean."""

from collections.abc import Mapping, Sequence

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.local.moments import boxcar

_CLEAR_OF_ZERO = 3
"""In deviations of a local mean under additive noise. Nearer to zero than this, a ratio says nothing."""


def quegan(dates: Sequence[Sequence[Band]], neighbours: Mapping[int, Sequence[int]], *, window: int) -> TileFilter:
    """For tiles of (date, 1, row, column). Every date of the tile lends to every other."""
    (band,) = dates[0]
    local_mean, halo, wanted = boxcar(band, window=window), window // 2, list(neighbours)
    least_mean = _CLEAR_OF_ZERO * max(band.noise.constant, 0) ** 0.5 / window

    def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
        means = np.stack([local_mean.run(date[0], origin) for date in tile])
        pixels = tile[:, 0, halo:-halo, halo:-halo]
        counts = (means > least_mean) & ~np.isnan(pixels)
        ratios = np.divide(pixels, means, out=np.zeros_like(means), where=counts)
        count = counts.sum(axis=0, dtype=np.float32)
        texture = np.divide(ratios.sum(axis=0), count, out=np.ones_like(count), where=count > 0)
        return (means[wanted] * texture)[:, None]

    return TileFilter(halo, run, 16 + 18 * len(dates))
