"""An N-dimensional array of a file, and what its axes are."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from gambid_cli.core.window import Shape, Window
from gambid_cli.formats.header import BandHeader

Plane = tuple[int, ...]
"""A place along each axis of an array. Along rows and columns it is 0."""
Region = tuple[slice, ...]

_BLOCK_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class Variable:
    array: Any
    """Has `shape`, and gives a NumPy array for a slice along each axis."""
    axes: str
    """A letter an axis, in any order: y, x, and any of t (time), z (depth), c (channel) and o (other, repeatable)."""
    bands: tuple[BandHeader, ...] = field(default_factory=lambda: (BandHeader(),))
    """One for each channel."""
    chunks: tuple[int, ...] | None = None
    """The blocks in which it is compressed, if it is."""
    name: str = ""

    @property
    def shape(self) -> Shape:
        return self.array.shape[self.axes.index("y")], self.array.shape[self.axes.index("x")]

    @property
    def page_axes(self) -> list[int]:
        return [at for at, axis in enumerate(self.axes) if axis not in "cyx"]

    @property
    def page_shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[at] for at in self.page_axes)

    def plane(self, page: tuple[int, ...], channel: int) -> Plane:
        places = dict(zip(self.page_axes, page, strict=True))
        return tuple(channel if axis == "c" else places.get(at, 0) for at, axis in enumerate(self.axes))

    def region(self, plane: Plane, window: Window) -> Region:
        sides = dict(zip("yx", window.slices, strict=True))
        return tuple(sides.get(axis, slice(at, at + 1)) for axis, at in zip(self.axes, plane, strict=True))

    def window(self, region: Region) -> Window:
        rows, cols = (region[self.axes.index(axis)] for axis in "yx")
        return Window(rows.start, cols.start, rows.stop - rows.start, cols.stop - cols.start)

    def sized(self, shape: Shape) -> tuple[int, ...]:
        """The whole array's shape, if it had these rows and columns."""
        sides = dict(zip("yx", shape, strict=True))
        return tuple(sides.get(axis, size) for axis, size in zip(self.axes, self.array.shape, strict=True))

    def upright(self, values: np.ndarray) -> np.ndarray:
        """A view of a region's values, with rows and columns as the last two axes."""
        return np.moveaxis(values, (self.axes.index("y"), self.axes.index("x")), (-2, -1))


@dataclass(frozen=True)
class Windowed:
    """Rows and columns that a function reads, as a variable's array."""

    shape: Shape
    read: Callable[[Window], np.ndarray]

    def __getitem__(self, region: Region) -> np.ndarray:
        rows, cols = (range(*part.indices(size)) for part, size in zip(region, self.shape, strict=True))
        return self.read(Window(rows.start, cols.start, len(rows), len(cols)))


def regions(shape: tuple[int, ...], chunks: tuple[int, ...] | None = None) -> Iterator[Region]:
    """Cover an array once and in order, with blocks of whole chunks that take a few megabytes each."""
    block = [max(min(side, size), 1) for side, size in zip(chunks or [1] * len(shape), shape, strict=True)]
    for at in reversed(range(len(shape))):
        block[at] = max(min(block[at] * max(_BLOCK_VALUES // math.prod(block), 1), shape[at]), 1)
    return product(
        *(
            [slice(start, min(start + side, size)) for start in range(0, size, side)]
            for side, size in zip(block, shape, strict=True)
        )
    )
