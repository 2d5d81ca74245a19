"""The pixels of a Sentinel-1 raster that are not zero and yet measure nothing: invalid burst samples, border noise."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import rasterio

from gambid_cli.core.window import Shape, Window
from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.session import Dataset, explained, extent
from gambid_cli.formats.radar.safe import Product, all_named, numbers_in
from gambid_cli.formats.radar.thermal import ThermalNoise, read_thermal_noise

_FIRST_CLEAN = 2.9
"""From this processor on, a GRD's border is zero."""
_WIDEST_BORDER = 2000
_WITHOUT_TABLE = 30.0**2
"""ESA's limit for border noise in VV or HH, in DN^2."""
_AVERAGED = 16
_STEP, _ROWS_AT_ONCE = 128, 256


@dataclass(frozen=True)
class Margins:
    """For each row, its first valid column and the one after its last; and the same for each column."""

    left: np.ndarray
    right: np.ndarray
    top: np.ndarray
    bottom: np.ndarray

    @classmethod
    def none(cls, shape: Shape) -> Margins:
        rows, cols = shape
        return cls(np.zeros(rows, int), np.full(rows, cols), np.zeros(cols, int), np.full(cols, rows))

    def hidden(self, window: Window) -> np.ndarray | None:
        """Which pixels of a window lie in them; None if none does."""
        down, across = window.slices
        left, right, top, bottom = self.left[down, None], self.right[down, None], self.top[across], self.bottom[across]
        if (
            left.max() <= window.col
            and right.min() >= window.right
            and top.max() <= window.row
            and bottom.min() >= window.bottom
        ):
            return None
        rows, cols = np.ogrid[window.slices]
        return (cols < left) | (cols >= right) | (rows < top) | (rows >= bottom)


def find_margins(product: Product, shape: Shape, dtype: np.dtype, area: Window) -> Margins | None:
    """They are right within `area`."""
    if dtype.kind == "c":
        return _of_bursts(product, shape)
    if dtype.kind != "u" or not product.version or product.version >= _FIRST_CLEAN:
        return None
    # Only VV or HH is always clear of the noise floor. Without it, less is taken as border.
    for path, share in (product.co_polarised, 1.0), (product.raster, 0.5):
        with suppress(InputError), explained(path, "is unreadable", ""), rasterio.open(path) as dataset:
            if dataset.shape == shape:
                return _Border(Product(path), shape, dataset, share).find(area)
    return None


def _of_bursts(product: Product, shape: Shape) -> Margins | None:
    if not (bursts := all_named(product.annotation, "burst")):
        return None
    margins = Margins.none(shape)
    with product.reading("annotation"):
        first, last = (
            np.concatenate([numbers_in(burst, name) for burst in bursts])[: shape[0]]
            for name in ("firstValidSample", "lastValidSample")
        )
        margins.left[: len(first)] = first
        margins.right[: len(first)] = np.where(first < 0, 0, last + 1)
    return margins


@dataclass
class _Border:
    """Whatever the radar received holds its thermal noise at least. The border is the run from an edge with less."""

    product: Product
    shape: Shape
    dataset: Dataset
    share: float
    """Of the noise floor, below which a pixel is dark."""

    def find(self, area: Window) -> Margins:
        margins, (rows, cols) = Margins.none(self.shape), self.shape
        high, wide = (min(_WIDEST_BORDER, side // 4) for side in self.shape)
        if area.row < high:
            margins.top[area.slices[1]] = self._depths(Window(0, area.col, high, area.width), 0, 1)
        for part in area.tiles(_ROWS_AT_ONCE, cols):  # In the order of the file, which may be in a zip.
            if area.col < wide:
                margins.left[part.slices[0]] = self._depths(Window(part.row, 0, part.height, wide), 1, 1)
            if area.right > cols - wide:
                margins.right[part.slices[0]] -= self._depths(Window(part.row, cols - wide, part.height, wide), 1, -1)
        if area.bottom > rows - high:
            margins.bottom[area.slices[1]] -= self._depths(Window(rows - high, area.col, high, area.width), 0, -1)
        return margins

    def _depths(self, strip: Window, axis: int, direction: int) -> np.ndarray:
        """How far the dark run reaches into the strip along an axis, for each line across it."""
        wider = (strip.grown(_AVERAGED, 0) if axis else strip.grown(0, _AVERAGED)).clipped(Window.whole(self.shape))
        steps = wider.tiles(wider.height, _STEP) if axis else wider.tiles(_STEP, wider.width)
        lines = wider.shape[1 - axis]
        depths, is_running = np.zeros(lines, int), np.ones(lines, bool)
        for step in steps[::direction]:
            power = np.square(self.dataset.read(1, window=extent(step)), dtype=np.float32)
            excess = power - self.share * self._floor(step)
            runs = np.logical_and.accumulate(_is_dark((excess.T if axis else excess)[::direction])) & is_running
            depths, is_running = depths + runs.sum(axis=0), runs[-1]
            if not is_running.any():
                break
        return depths[strip.within(wider)[1 - axis]]

    def _floor(self, window: Window) -> np.ndarray | float:
        if self._noise is None:
            return _WITHOUT_TABLE
        floor = self._noise.at(window)
        return np.where(floor > 0, floor, np.float32(_WITHOUT_TABLE))

    @cached_property
    def _noise(self) -> ThermalNoise | None:
        with suppress(InputError):
            return read_thermal_noise(self.product, self.shape)
        return None


def _is_dark(excess: np.ndarray) -> np.ndarray:
    """By the mean along each row, on either side of a pixel: the border's width changes in steps."""
    padded = np.pad(excess, ((0, 0), (_AVERAGED, _AVERAGED - 1)), "symmetric")
    sums = np.cumsum(padded, axis=1, dtype=np.float64)
    is_short = sums[:, _AVERAGED:] < sums[:, :-_AVERAGED]
    return is_short[:, : excess.shape[1]] | is_short[:, _AVERAGED - 1 :]
