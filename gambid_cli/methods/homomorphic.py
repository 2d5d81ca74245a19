"""Running a denoiser of Gaussian noise on any noise: stabilise, denoise, and return without bias."""

import math
from collections.abc import Callable

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import interior
from gambid_cli.methods.base import Band, TileFilter
from gambid_cli.methods.holes import fill_holes
from gambid_cli.noise.gamma_moments import log_correlation
from gambid_cli.noise.stabilise import LOGARITHM, Stabiliser

_HOLE_REACH = 8
_MARGIN = 2 * _HOLE_REACH + 1
_LARGEST = 1e12  # Noise deviations. Sums of squares of this still fit.
_MOST_CORRELATION = 0.93  # Keeps the autocovariance within 12 pixels.
_WHITE_SHARE = 0.01  # No frequency of a real image is free of noise.


class Homomorphic:
    """A band's values with noise of variance 1 and no holes."""

    def __init__(self, band: Band) -> None:
        self._band = band
        self._stabiliser = Stabiliser(band.noise, band.level)
        self._is_logarithm = self._stabiliser.curve.shape == LOGARITHM

    def autocovariance(self) -> np.ndarray:
        """Of the stabilised noise: square, with lag 0 at the centre."""
        noise = self._band.noise
        down, across = np.clip(noise.correlation, 0, _MOST_CORRELATION)
        reach = int(math.sqrt(math.log(1e-4) / math.log(max(down, across, 1e-5))))
        squared_lags = np.arange(-reach, reach + 1) ** 2
        covariance = np.outer(down**squared_lags, across**squared_lags)
        if self._is_logarithm:
            covariance = np.vectorize(log_correlation)(noise.looks, covariance)
        covariance *= 1 - _WHITE_SHARE
        covariance[reach, reach] = 1
        return covariance

    def forward(self, tile: Pixels) -> Pixels:
        noise = self._band.noise
        if self._is_logarithm and not (noise.gain or noise.constant):
            tile = _lift_zeros(tile)
        largest = min(_LARGEST * self._band.level, float(np.finfo(np.float32).max))
        filled = fill_holes(np.clip(tile, -largest, largest), _HOLE_REACH, self._band.level)
        return np.clip(self._stabiliser.forward(filled), -_LARGEST, _LARGEST)

    def tile_filter(
        self, halo: int, denoise: Callable[[Pixels, tuple[int, int]], Pixels], bytes_per_pixel: int
    ) -> TileFilter:
        """`denoise` is as `TileFilter.run`, on what `forward` gives."""

        def run(tile: Pixels, origin: tuple[int, int]) -> Pixels:
            return self._stabiliser.inverse(denoise(interior(self.forward(tile), _MARGIN), origin))

        return TileFilter(halo + _MARGIN, run, bytes_per_pixel)


def _lift_zeros(tile: Pixels) -> Pixels:
    """Pure speckle is never zero. A rounded or clipped pixel becomes its darkest neighbour, not a pit in the log."""
    is_dark = tile <= 0
    if not is_dark.any():
        return tile
    least = np.pad(np.where(tile > 0, tile, np.inf), 1, constant_values=np.inf)
    for _ in range(2):
        least = np.minimum(np.minimum(least[:-2], least[1:-1]), least[2:]).T
    return np.where(is_dark & (least < np.inf), least, tile)
