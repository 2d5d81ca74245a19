"""Regions chosen on the noisy image, as a person would pick them by eye."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import Reader
from gambid_cli.core.window import Window
from gambid_cli.metrics.moments import quotient
from gambid_cli.metrics.regions import BACKGROUND_RADIUS, TARGET_RADIUS, Point, Regions

_SEARCH_SIDE, _SEARCHES_PER_AXIS = 256, 4
_FLAT_SIDES = (32, 16, 8)
_CELLS = 8
_EDGES, _TARGETS, _SPACING = 10, 5, 16
_EDGE_BLUR, _EDGE_REACH = 2.0, 8
_PIXELS_PER_TRIAL = 256
_SURROUNDINGS, _SAME_GROUND, _GROUND_SHARE = 32, math.log(2), 0.2
_SCATTERER_SPREADS = 5
"""In median absolute deviations of the bright side. The brightest of its own speckle stays below this."""
_TARGET_RATIO = 20
"""Over its background. One-look speckle reaches it at two pixels in a billion."""


@dataclass(frozen=True)
class _Area:
    origin: Point
    pixels: Pixels
    """In units of the typical level, with NaN over constant areas: fill, saturation and burnt-in labels."""

    @property
    def logs(self) -> Pixels:
        """Speckle is alike at any brightness in these. Unlike a logarithm, they allow zeros and negatives."""
        return np.arcsinh(4 * self.pixels)


@dataclass(frozen=True)
class _Flat:
    box: Window
    structure: float
    level: float
    variance: float
    roughness: float


def choose_regions(read: Reader, shape: tuple[int, int], given: Regions) -> Regions:
    """Fill in what `given` leaves open."""
    if None not in vars(given).values():
        return given
    areas = _areas(read, shape)
    flats = next(filter(None, ([flat for area in areas for flat in _flats(area, side)] for side in _FLAT_SIDES)), [])
    flattest = _flattest(flats) if flats else None
    steps = [peak for area in areas for peak in _edge_peaks(area)]
    clearest = max((step for step, _ in steps), default=0)  # In a scene of few edges, the rest are noise.
    chosen: dict[str, Any] = {
        "flat": flattest.box if flattest else (),
        "edges": _strongest([peak for peak in steps if peak[0] >= clearest / 2], _EDGES),
        "contrast": _contrasting(flattest, flats) if flattest else (),
        "targets": _strongest([peak for area in areas for peak in _target_peaks(area)], _TARGETS),
    }
    return replace(given, **{name: places for name, places in chosen.items() if getattr(given, name) is None})


def _spans(length: int, other: int) -> list[tuple[int, int]]:
    """Starts and lengths along one axis. A narrow scene gets more of them, to search as many pixels."""
    count = _SEARCHES_PER_AXIS**2 // min(_SEARCHES_PER_AXIS, -(-other // _SEARCH_SIDE))
    if length <= count * _SEARCH_SIDE:
        return [(0, length)]
    return [((2 * index + 1) * length // (2 * count) - _SEARCH_SIDE // 2, _SEARCH_SIDE) for index in range(count)]


def search_windows(shape: tuple[int, int]) -> list[Window]:
    """The whole of a small scene, or parts spread evenly over a large one."""
    return [Window(row, col, height, width) for row, height in _spans(*shape) for col, width in _spans(*shape[::-1])]


def _areas(read: Reader, shape: tuple[int, int]) -> list[_Area]:
    boxes = search_windows(shape)
    parts = [_without_constant_areas(read(box)) for box in boxes]
    magnitudes = np.concatenate([np.abs(part[np.abs(part) > 0]) for part in parts])
    level = np.median(magnitudes) if magnitudes.size else 1
    return [_Area(box.origin, part / level) for box, part in zip(boxes, parts, strict=True)]


def _without_constant_areas(pixels: Pixels) -> Pixels:
    known = np.nan_to_num(pixels)
    constant = ndimage.maximum_filter(known, 5) == ndimage.minimum_filter(known, 5)
    return np.where(ndimage.maximum_filter(constant, 5), np.float32("nan"), pixels)


def _flats(area: _Area, side: int) -> Iterator[_Flat]:
    """Every valid box on a grid. Its structure is the variance between its 8x8 cells over that within them.

    The variance alone would not do: the boxes where it is lowest are those where the speckle happens to be weak.
    """
    cell = max(2, side // _CELLS)
    rows, columns = (length // cell for length in area.pixels.shape)
    if min(rows, columns) * cell < side:
        return

    def cell_means(values: Pixels) -> Pixels:
        return values[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).mean((1, 3), np.float64)

    def boxes(cells: Pixels) -> Pixels:
        return sliding_window_view(cells, (side // cell,) * 2)[::2, ::2]

    def box_means(cells: Pixels) -> Pixels:
        return boxes(cells).mean((2, 3))

    logs = area.logs
    cells = cell_means(logs)
    level = box_means(cells)
    # With a mean in place of this median, a point target would make its box look the flattest.
    within = np.median(boxes(cell_means(np.square(logs, dtype=np.float64)) - cells**2), (2, 3))
    between = box_means(cells**2) - level**2
    with np.errstate(all="ignore"):
        roughness = box_means(cell_means(area.pixels**2)) / box_means(cell_means(area.pixels)) ** 2
    for at in zip(*np.nonzero((within > 0) & np.isfinite(roughness)), strict=True):
        row, col = (start + 2 * cell * int(index) for start, index in zip(area.origin, at, strict=True))
        yield _Flat(
            Window(row, col, side, side),
            max(between[at], 0) / within[at],
            level[at],
            between[at] + within[at],
            roughness[at],
        )


def _flattest(flats: list[_Flat]) -> _Flat:
    """Chance alone spreads the structure twofold. Within that, the lower quartile has neither texture nor luck."""
    least = min(flat.structure for flat in flats)
    candidates = sorted((flat for flat in flats if flat.structure <= 2 * least), key=lambda flat: flat.roughness)
    return candidates[len(candidates) // 4]


def _contrasting(first: _Flat, flats: list[_Flat]) -> tuple[Window, ...]:
    """The flat box and the one that stands out most from it. One that straddles an edge varies too much to win."""
    second = max(flats, key=lambda flat: (flat.level - first.level) ** 2 / (flat.variance + first.variance))
    return (first.box, second.box) if second is not first else ()


def _edge_peaks(area: _Area) -> Iterator[tuple[float, Point]]:
    """Boundaries between two even areas, each with its step over the spread on its sides.

    Steepness alone would choose scatterers, whose deviation swamps that of the true edges.
    """
    logs = area.logs
    blurred = ndimage.gaussian_filter(ndimage.median_filter(np.nan_to_num(logs), 3), _EDGE_BLUR)
    gradient = np.stack([ndimage.sobel(blurred, axis) for axis in (0, 1)])
    peaks = sorted(_peaks(area, np.hypot(*gradient), _EDGE_REACH, 0), reverse=True)[: logs.size // _PIXELS_PER_TRIAL]
    offsets = np.indices((2 * _EDGE_REACH + 1,) * 2).reshape(2, -1) - _EDGE_REACH
    for slope, point in peaks:
        row, col = np.subtract(point, area.origin)
        patch = logs[row + offsets[0], col + offsets[1]]
        uphill = gradient[:, row, col] @ offsets / slope
        bright, dark = patch[uphill > _EDGE_BLUR], patch[uphill < -_EDGE_BLUR]
        level = np.median(bright)
        if patch.max() - level >= _SCATTERER_SPREADS * np.median(np.abs(bright - level)):
            continue
        # Ground fills a good part of the surroundings, which a ship or a building does not.
        around = logs[Window(row, col, 1, 1).grown(_SURROUNDINGS).clipped(Window.whole(logs.shape)).slices][::4, ::4]
        if np.mean(around > level - _SAME_GROUND) > _GROUND_SHARE:
            yield quotient(level - np.median(dark), math.sqrt(bright.var() + dark.var())), point


def _target_peaks(area: _Area) -> Iterator[tuple[float, Point]]:
    magnitudes = np.abs(np.nan_to_num(area.pixels)).astype(np.float64)
    sides = 2 * BACKGROUND_RADIUS + 1, 2 * TARGET_RADIUS + 1
    outer, inner = (ndimage.uniform_filter(magnitudes, side) * side**2 for side in sides)
    background = (outer - inner) / (sides[0] ** 2 - sides[1] ** 2)
    brightest = area.pixels == ndimage.maximum_filter(magnitudes, sides[1])
    ratio = np.divide(magnitudes, background, out=np.zeros_like(background), where=brightest & (background > 0))
    return _peaks(area, ratio, BACKGROUND_RADIUS, _TARGET_RATIO)


def _peaks(area: _Area, strength: np.ndarray, reach: int, threshold: float) -> Iterator[tuple[float, Point]]:
    """Local maxima that have valid pixels all around them."""
    near_nodata = ndimage.maximum_filter(np.isnan(area.pixels), 2 * reach + 1, mode="constant", cval=1)
    strength = np.where(near_nodata, 0, strength)
    for row, col in np.argwhere((strength > threshold) & (strength == ndimage.maximum_filter(strength, 5))).tolist():
        yield strength[row, col], (area.origin[0] + row, area.origin[1] + col)


def _strongest(peaks: list[tuple[float, Point]], count: int) -> tuple[Point, ...]:
    points: list[Point] = []
    for _, (row, col) in sorted(peaks, reverse=True):
        if len(points) == count:
            break
        if all(max(abs(row - other[0]), abs(col - other[1])) >= _SPACING for other in points):
            points.append((row, col))
    return tuple(sorted(points))
