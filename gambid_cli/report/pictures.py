"""Linear values as 8-bit pictures."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gambid_cli.core.arrays import Pixels

Picture = NDArray[np.uint8]
"""Grey and alpha along the last axis. Nodata is transparent."""

SIDE = 640
"""The longest side of a view of a scene."""
_GROUND, _DARKEST_GREY, _LEAST_SPAN_DB = 4, 0.12, 8


@dataclass(frozen=True)
class Stretch:
    """The values shown as black and as white."""

    low: float
    high: float
    speckle: bool = False
    """Show intensity as amplitude, as is usual for SAR: a linear scale leaves all but the targets black."""

    @classmethod
    def of(cls, pixels: Pixels, speckle: bool = False) -> Stretch:
        """From the 1st to the 99th percentile."""
        valid = _shown(pixels[np.isfinite(pixels)], speckle)
        low, high = np.percentile(valid, (1, 99)) if valid.size else (0, 1)
        return cls(float(low), float(high), speckle)

    def grey(self, pixels: Pixels) -> Picture:
        shown = _shown(pixels, self.speckle).astype(np.float64)
        span = self.high - self.low
        scaled = (shown - self.low) / span if span > 0 else (1 + np.sign(shown - self.low)) / 2
        levels = np.rint(255 * np.nan_to_num(scaled).clip(0, 1))
        return np.stack([levels, 255 * ~np.isnan(pixels)], axis=-1).astype(np.uint8)


@dataclass(frozen=True)
class DecibelStretch:
    """The intensities shown as black and as white, in dB."""

    low: float
    high: float

    @classmethod
    def of(cls, intensity: Pixels) -> DecibelStretch:
        """Black lies below the darkest ground, so that water stays grey and shows its noise.

        Ground is the mean of a few pixels, since speckle's own dark tail would take up most of the greys.
        """
        rows, columns = (length // _GROUND for length in intensity.shape)
        cells = intensity[: rows * _GROUND, : columns * _GROUND].reshape(rows, _GROUND, columns, _GROUND)
        ground = cells.mean((1, 3))
        ground = ground[ground > 0] if (ground > 0).any() else intensity[intensity > 0]
        low, high = np.percentile(_decibels(ground), (0.2, 99.5)) if ground.size else (0, 0)
        top = math.ceil(high) + 1
        span = 4 * math.ceil(max(top - low, _LEAST_SPAN_DB) / (1 - _DARKEST_GREY) / 4)  # Quarters are whole dB.
        return cls(float(top - span), float(top))

    def grey(self, intensity: Pixels) -> Picture:
        return Stretch(self.low, self.high).grey(_decibels(intensity))


def _decibels(intensity: Pixels) -> Pixels:
    return 10 * np.log10(np.clip(intensity, 1e-37, 1e38))


def _shown(pixels: Pixels, speckle: bool) -> Pixels:
    return np.sqrt(np.maximum(pixels, 0)) if speckle else pixels


def residual_picture(before: Pixels, after: Pixels, speckle: bool) -> Picture:
    """What a filter removed, which should show nothing of the scene.

    Under speckle it is before / after, from 0.5 to 1.5 in amplitude; otherwise before - after, with 0 as mid-grey.
    """
    if speckle:
        with np.errstate(all="ignore"):
            return Stretch(0.5, 1.5, speckle).grey(np.where(before == after, 1, before / after))
    removed = before - after
    reach = Stretch.of(np.abs(removed)).high
    return Stretch(-reach, reach).grey(removed)


def png_bytes(picture: NDArray[np.uint8]) -> bytes:
    import imageio.v3 as imageio

    return imageio.imwrite("<bytes>", picture, extension=".png")


class View:
    """A regular grid of a scene's pixels, filled from tiles that come in any order.

    It picks pixels, since averaging them would hide the noise that it is meant to show.
    """

    def __init__(self, rows: range, columns: range) -> None:
        self.rows, self.columns = rows, columns
        self.pixels: Pixels = np.full((len(rows), len(columns)), np.nan, np.float32)

    def add(self, origin: tuple[int, int], tile: Pixels) -> None:
        target, source = zip(*map(_overlap, (self.rows, self.columns), origin, tile.shape, strict=True), strict=True)
        self.pixels[target] = tile[source]


def _overlap(grid: range, start: int, length: int) -> tuple[slice, slice]:
    first, last = (min(len(grid), len(range(grid.start, end, grid.step))) for end in (start, start + length))
    inside = grid[first:last]
    return slice(first, last), slice(inside.start - start, inside.stop - start, grid.step) if inside else slice(0)


def views_of(shape: tuple[int, int], centre: tuple[int, int] | None = None, whole_side: int = SIDE) -> list[View]:
    """The whole scene and, if it is larger than `whole_side`, a detail at full resolution around `centre`."""
    step = 1 if max(shape) <= whole_side else -(-max(shape) // SIDE)
    views = [View(range(0, shape[0], step), range(0, shape[1], step))]
    if step > 1:
        middles = centre or (shape[0] // 2, shape[1] // 2)
        starts = [max(0, min(middle - SIDE // 2, size - SIDE)) for middle, size in zip(middles, shape, strict=True)]
        views.append(View(*(range(start, min(start + SIDE, size)) for start, size in zip(starts, shape, strict=True))))
    return views
