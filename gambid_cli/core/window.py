"""The one rectangle. Nothing here imports NumPy, so that `--help` can use it."""

from collections.abc import Sequence
from typing import NamedTuple

Shape = tuple[int, int]
"""Rows and columns."""
GRID = 16
"""Tiles start on multiples of this, so that a method's block grid is the same for any tile size."""


class Window(NamedTuple):
    """A rectangle of pixels. It may reach beyond an image, and then its corner may be negative."""

    row: int
    col: int
    height: int
    width: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Window:
        """All of an array whose last two axes are rows and columns."""
        return cls(0, 0, shape[-2], shape[-1])

    @classmethod
    def around(cls, windows: Sequence[Window]) -> Window:
        """The smallest that holds them all."""
        row, col = min(each.row for each in windows), min(each.col for each in windows)
        return cls(row, col, max(each.bottom for each in windows) - row, max(each.right for each in windows) - col)

    @property
    def is_empty(self) -> bool:
        return min(self.shape) <= 0

    @property
    def bottom(self) -> int:
        return self.row + self.height

    @property
    def right(self) -> int:
        return self.col + self.width

    @property
    def origin(self) -> tuple[int, int]:
        return self.row, self.col

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.bottom), slice(self.col, self.right)

    def grown(self, rows: int, cols: int | None = None) -> Window:
        """With a margin on every side. One number serves both axes."""
        cols = rows if cols is None else cols
        return Window(self.row - rows, self.col - cols, self.height + 2 * rows, self.width + 2 * cols)

    def shifted(self, rows: int, cols: int) -> Window:
        return Window(self.row + rows, self.col + cols, self.height, self.width)

    def clipped(self, limit: Window) -> Window:
        """The part that lies in `limit`."""
        row, col = max(self.row, limit.row), max(self.col, limit.col)
        return Window(row, col, min(self.bottom, limit.bottom) - row, min(self.right, limit.right) - col)

    def fits(self, shape: Shape) -> bool:
        """Whether it holds pixels, and all of them lie in an image of this shape."""
        return not self.is_empty and self.clipped(Window.whole(shape)) == self

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        return self.shifted(-outer.row, -outer.col).slices

    def tiles(self, height: int, width: int) -> list[Window]:
        """Windows of at most this size that cover this one once, row by row."""
        return [
            Window(row, col, min(height, self.bottom - row), min(width, self.right - col))
            for row in range(self.row, self.bottom, height)
            for col in range(self.col, self.right, width)
        ]


def cover(shape: Shape, height: int = 256, width: int = 32768) -> list[Window]:
    """The tiles of a whole image. By default they are strips that take little memory."""
    return Window.whole(shape).tiles(height, width)
