"""Cutting a scene into tiles, and reading a tile with its halo."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gambid_cli.arrays import Pixels

Shape = tuple[int, int]


class Tile(NamedTuple):
    row: int
    col: int
    height: int
    width: int

    @property
    def rows(self) -> slice:
        return slice(self.row, self.row + self.height)

    @property
    def cols(self) -> slice:
        return slice(self.col, self.col + self.width)

    @property
    def origin(self) -> tuple[int, int]:
        return self.row, self.col

    @property
    def pixels(self) -> int:
        return self.height * self.width


def grid(shape: Shape, tile_shape: Shape) -> list[Tile]:
    """Tiles that cover the scene once, row by row."""
    (rows, cols), (height, width) = shape, tile_shape
    return [
        Tile(row, col, min(height, rows - row), min(width, cols - col))
        for row in range(0, rows, height)
        for col in range(0, cols, width)
    ]


def with_halo(read: Callable[[Tile], Pixels], tile: Tile, halo: int, shape: Shape) -> Pixels:
    """The tile with `halo` pixels on each side, mirrored beyond the scene's edges. Leading axes pass through."""
    top, left = tile.row - halo, tile.col - halo
    bottom, right = tile.rows.stop + halo, tile.cols.stop + halo
    beyond = [(max(-top, 0), max(bottom - shape[0], 0)), (max(-left, 0), max(right - shape[1], 0))]
    top, left, bottom, right = max(top, 0), max(left, 0), min(bottom, shape[0]), min(right, shape[1])
    pixels = read(Tile(top, left, bottom - top, right - left))
    if beyond != [(0, 0), (0, 0)]:
        pixels = np.pad(pixels, [(0, 0)] * (pixels.ndim - 2) + beyond, mode="symmetric")
    return np.ascontiguousarray(pixels)


def interior(padded: Pixels, halo: int) -> Pixels:
    """A view of a tile without its halo."""
    return padded[..., halo : padded.shape[-2] - halo, halo : padded.shape[-1] - halo]
