"""The power that a Sentinel-1 receiver adds to each pixel, in DN^2, from the product's own table.

It is a table over range, times (from IPF 2.9) a table over azimuth. It is smooth within a block: a stretch of one
sub-swath of a GRD, or one burst of an SLC. From one sub-swath to the next it steps, by up to 6 dB,
and in EW mode it steps a little from burst to burst too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Shape, Window
from gambid_cli.errors import InputError
from gambid_cli.formats.radar.safe import Product, all_named, text_in
from gambid_cli.formats.radar.vectors import Vector, Vectors

_FADE_COLUMNS, _FADE_LINES = 192, 48
"""Far wider than a filter's reach, for the size of the steps, so that the lift's own curve is not blurred."""
_WANDER = 40
"""How many columns a seam strays from its usual one."""
_FIRST_TRUSTED = 2.53
"""Earlier processors wrote tables that were on another scale, or not yet qualified."""
_LEAST_PLAUSIBLE = 1.0
"""Sound tables have medians of hundreds or thousands, and those on the old scale are far below this."""
_LEAST_STEP = 0.01
_WAY_OUT = "pass --keep-thermal-noise"
_FLAT = Vector(np.zeros(1), np.ones(1))


class Block(NamedTuple):
    area: Window
    over_range: Vectors
    over_azimuth: Vector

    def at(self, window: Window, is_lifted: bool = False) -> Pixels:
        factors = self.over_azimuth.at(window.row, window.bottom)
        return self._times(factors + self._azimuth_lift(window) if is_lifted else factors, window)

    def lift(self, window: Window) -> Pixels | None:
        """For the steps between its bursts."""
        factors = self._azimuth_lift(window)
        return self._times(factors, window) if factors.any() else None

    def _times(self, factors: np.ndarray, window: Window) -> Pixels:
        noise = self.over_range.at(window)
        noise *= factors.astype(np.float32)[:, None]
        return noise

    def _azimuth_lift(self, window: Window) -> np.ndarray:
        (lines, values), after = self.over_azimuth, _steps(self.over_azimuth)
        beyond = np.arange(window.row, window.bottom)[:, None] + 0.5 - lines[after]
        return _raised(values[after] - values[after - 1], beyond, _fade(abs(beyond) / _FADE_LINES)).sum(axis=1)


class Seam(NamedTuple):
    line: Window
    """Has no width. It lies before the right block's first column."""
    usual_col: int
    """The lift fades from here, and so does not jump where the seam does."""
    left: Block
    right: Block

    @property
    def area(self) -> Window:
        return self.line._replace(col=self.usual_col).grown(0, _WANDER + _FADE_COLUMNS)

    def lift(self, window: Window) -> Pixels:
        first = Window(window.row, self.line.col, window.height, 1)
        step = self.right.at(first, is_lifted=True) - self.left.at(first.shifted(0, -1), is_lifted=True)
        cols = np.arange(window.col, window.right, dtype=np.float32) + 0.5
        return _raised(step, cols - self.line.col, _fade((abs(cols - self.usual_col) - _WANDER) / _FADE_COLUMNS))


@dataclass(frozen=True)
class ThermalNoise:
    blocks: Sequence[Block]
    seams: Sequence[Seam]

    def at(self, window: Window) -> Pixels:
        """0 outside every block, where a product has no data."""
        noise = np.zeros(window.shape, np.float32)
        for block in self.blocks:
            if (part := window.clipped(block.area)) == window:
                return block.at(window)
            if not part.is_empty:
                noise[part.within(window)] = block.at(part)
        return noise

    def lift(self, window: Window) -> Pixels | None:
        """What raises the lower side of each step to the higher, and fades away from it. None far from any step."""
        total = None
        sources: list[Block | Seam] = [*self.blocks, *self.seams]
        for source in sources:
            if not (part := window.clipped(source.area)).is_empty and (lift := source.lift(part)) is not None:
                total = np.zeros(window.shape, np.float32) if total is None else total
                total[part.within(window)] += lift
        return total


def _raised(step: np.ndarray, beyond: np.ndarray, fade: np.ndarray) -> np.ndarray:
    """The size of a step on its lower side, and 0 on the other. `beyond` is positive after the step."""
    return np.maximum(step * (-np.sign(beyond) * fade), 0)


def _fade(distance: np.ndarray) -> np.ndarray:
    """From 1 at 0 to 0 at 1, and level at both."""
    distance = distance.clip(0, 1)
    return 1 - np.square(distance) * (3 - 2 * distance)


def _steps(vector: Vector) -> np.ndarray:
    """Where a value differs abruptly from that of the very pixel or line before."""
    places, values = vector
    return 1 + np.flatnonzero((np.diff(places) == 1) & (abs(np.diff(values)) > _LEAST_STEP * values[1:]))


class _RangeVector(NamedTuple):
    line: float
    time: str
    pieces: list[Vector]
    """One for each sub-swath."""


def read_thermal_noise(product: Product, shape: Shape) -> ThermalNoise:
    if product.version and product.version < _FIRST_TRUSTED:
        raise _untrusted(product, f"is from IPF {product.version:.2f}, too old to trust")
    with product.reading("noise"):
        table = product.table("noise", f", or {_WAY_OUT}")
        if text_in(table, "mode") == "WV":
            raise _untrusted(product, "is for wave mode, whose tables are not reliable")
        ranges = _range_vectors(table)
        values = [piece.values for vector in ranges for piece in vector.pieces]
        if not values or np.median(np.concatenate(values)) < _LEAST_PLAUSIBLE:
            raise _untrusted(product, "is blank, or on a scale too old to trust")
        azimuths = [
            (_area(each), Vector.of(each, "line", "noiseAzimuthLut")) for each in all_named(table, "noiseAzimuthVector")
        ]
        if text_in(table, "productType") == "SLC":
            blocks = list(_slc_blocks(product, ranges, azimuths[0][1] if azimuths else _FLAT, shape))
        else:
            areas = list(map(_area, all_named(product.annotation, "swathBounds"))) or _areas_shown(ranges, shape)
            blocks = list(_blocks(ranges, azimuths or [(area, _FLAT) for area in areas]))
    return ThermalNoise(blocks, list(_seams(blocks)))


def _untrusted(product: Product, fault: str) -> InputError:
    return InputError(f"{product.raster}: its thermal noise table {fault}; {_WAY_OUT}")


def _range_vectors(table: Element) -> list[_RangeVector]:
    for name, values in ("noiseRangeVector", "noiseRangeLut"), ("noiseVector", "noiseLut"):
        if elements := all_named(table, name):
            return [
                _RangeVector(
                    int(text_in(each, "line")), text_in(each, "azimuthTime"), _pieces(Vector.of(each, "pixel", values))
                )
                for each in elements
            ]
    raise ValueError("its vectors are missing")


def _pieces(vector: Vector) -> list[Vector]:
    """A seam shows as a step between adjacent pixels. Zeros mark where the data ends, and are no level to slope to."""
    places, values = (each[vector.values > 0] for each in vector)
    starts = _steps(Vector(places, values))
    return list(map(Vector, np.split(places, starts), np.split(values, starts), strict=True)) if places.size else []


def _area(element: Element) -> Window:
    names = "firstAzimuthLine", "firstRangeSample", "lastAzimuthLine", "lastRangeSample"
    top, left, bottom, right = (int(text_in(element, name)) for name in names)
    return Window(top, left, bottom + 1 - top, right + 1 - left)


def _areas_shown(ranges: Sequence[_RangeVector], shape: Shape) -> Iterator[Window]:
    """Where nothing lists the sub-swaths, each line has the seams of its nearest vector."""
    ranges = [vector for vector in ranges if vector.pieces]
    middles = (min(max(round((one.line + other.line) / 2), 0), shape[0]) for one, other in pairwise(ranges))
    for vector, (top, bottom) in zip(ranges, pairwise([0, *middles, shape[0]]), strict=True):
        for left, right in pairwise([0, *(int(piece.places[0]) for piece in vector.pieces[1:]), shape[1]]):
            yield Window(top, left, bottom - top, right - left)


def _blocks(ranges: Sequence[_RangeVector], areas: Sequence[tuple[Window, Vector]]) -> Iterator[Block]:
    """Seams wander from line to line, so a block takes from each vector only the piece for its own sub-swath."""
    for area, over_azimuth in areas:
        pieces = {vector.line: piece for vector in ranges if (piece := _piece_for(area, vector.pieces))}
        if pieces and not area.is_empty:
            yield Block(area, Vectors(list(pieces), list(pieces.values())), over_azimuth)


def _piece_for(area: Window, pieces: Sequence[Vector]) -> Vector | None:
    def shared(piece: Vector) -> float:
        return min(piece.places[-1] + 1, area.right) - max(piece.places[0], area.col)

    best = max(pieces, key=shared, default=None)
    return best if best and 2 * shared(best) >= min(area.width, best.places[-1] + 1 - best.places[0]) else None


def _slc_blocks(
    product: Product, ranges: Sequence[_RangeVector], over_azimuth: Vector, shape: Shape
) -> Iterator[Block]:
    """These tables' line numbers can be off by whole bursts, so vectors are placed by their times."""
    annotation = product.annotation
    if not len(annotation):
        raise InputError(
            f"{product.raster}: an SLC's thermal noise needs its annotation, {product.path_of('annotation')}; "
            f"give the whole SAFE folder or zip, or {_WAY_OUT}"
        )
    start = datetime.fromisoformat(text_in(annotation, "productFirstLineUtcTime"))

    def seconds(time: str) -> float:
        return (datetime.fromisoformat(time) - start).total_seconds()

    ranges = [vector for vector in ranges if vector.pieces]
    if bursts := all_named(annotation, "burst"):
        lines, times = int(text_in(annotation, "linesPerBurst")), np.array([seconds(each.time) for each in ranges])
        for number, burst in enumerate(bursts):
            nearest = ranges[abs(times - seconds(text_in(burst, "azimuthTime"))).argmin()]
            yield from _blocks([nearest], [(Window(number * lines, 0, lines, shape[1]), over_azimuth)])
    else:
        interval = float(text_in(annotation, "azimuthTimeInterval"))
        timed = [vector._replace(line=seconds(vector.time) / interval) for vector in ranges]
        yield from _blocks(timed, [(Window.whole(shape), over_azimuth)])


def _seams(blocks: Sequence[Block]) -> Iterator[Seam]:
    pairs = [(left, right) for left in blocks for right in blocks if left.area.right == right.area.col]
    lines = [(line, *pair) for pair in pairs if (line := pair[0].area.clipped(pair[1].area)).height > 0]
    cols = np.array([line.col for line, _, _ in lines])
    for line, left, right in lines:
        near = cols[abs(cols - line.col) <= 2 * _WANDER]
        yield Seam(line, int(near.min() + near.max()) // 2, left, right)
