"""Sentinel-1's form of a table: vectors, each for one line of the image, with values at listed pixels.

Lines and pixels count from 0, and may lie beyond the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Window
from gambid_cli.formats.radar.safe import numbers_in


class Vector(NamedTuple):
    places: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, element: Element, places: str, values: str) -> Vector:
        vector = cls(numbers_in(element, places), numbers_in(element, values))
        if not 0 < len(vector.places) == len(vector.values) or not (np.diff(vector.places) > 0).all():
            raise ValueError(f"a vector's {places}s and {values} values do not pair up")
        if not (np.isfinite(vector.values) & (vector.values >= 0)).all():
            raise ValueError("a value is negative or not a number")
        return vector

    def at(self, start: int, stop: int) -> np.ndarray:
        """Linear between its places, and constant beyond them."""
        return np.interp(np.arange(start, stop), self.places, self.values)


@dataclass(frozen=True)
class Vectors:
    lines: Sequence[float]
    vectors: Sequence[Vector]

    def __post_init__(self) -> None:
        if not self.lines or (np.diff(self.lines) <= 0).any():
            raise ValueError("its vectors are missing or out of order")

    def at(self, window: Window) -> Pixels:
        """For every pixel of a window, by bilinear interpolation."""
        position = np.interp(np.arange(window.row, window.bottom), self.lines, np.arange(len(self.lines)))
        above = position.astype(int)
        first = above[0]
        near = [vector.at(window.col, window.right) for vector in self.vectors[first : above[-1] + 2]]
        table = np.array([*near, near[-1]], np.float32)
        values = np.diff(table, axis=0)[above - first]
        values *= (position - above).astype(np.float32)[:, None]
        values += table[above - first]
        return values
