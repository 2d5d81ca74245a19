"""Reading a window together with the pixels around it, which may lie beyond the image."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Shape, Window

Reader = Callable[[Window], Pixels]
"""Gives the pixels of a window. The last two axes are rows and columns."""


def read_mirrored(read: Reader, window: Window, shape: Shape) -> Pixels:
    """Any window of the endless plane that mirror images of the image would tile."""
    if window.fits(shape):
        return np.ascontiguousarray(read(window))
    rows, cols = _folded(window.row, window.height, shape[0]), _folded(window.col, window.width, shape[1])
    top, left = int(rows.min()), int(cols.min())
    needed = Window(top, left, int(rows.max()) - top + 1, int(cols.max()) - left + 1)
    if needed == window.clipped(Window.whole(shape)):  # As for any tile with its halo. Padding is the quicker way.
        return _padded(read(needed), needed, window, mode="symmetric")
    return read(needed).take(rows - top, -2).take(cols - left, -1)


def read_with_nan(read: Reader, window: Window, shape: Shape) -> Pixels:
    """A window that overlaps the image, with NaN beyond the edges."""
    inside = window.clipped(Window.whole(shape))
    return read(window) if inside == window else _padded(read(inside), inside, window, constant_values=np.nan)


def interior(tile: Pixels, halo: int, down: int = 0, across: int = 0) -> Pixels:
    """A view of a tile without its halo, or of those pixels' neighbours at an offset."""
    rows, columns = tile.shape[-2:]
    return tile[..., halo + down : rows - halo + down, halo + across : columns - halo + across]


def _padded(pixels: Pixels, inside: Window, window: Window, **how: Any) -> Pixels:
    above, before = inside.row - window.row, inside.col - window.col
    margins = (above, window.bottom - inside.bottom), (before, window.right - inside.right)
    return np.ascontiguousarray(np.pad(pixels, [(0, 0)] * (pixels.ndim - 2) + list(margins), **how))


def _folded(start: int, count: int, length: int) -> np.ndarray:
    positions = np.arange(start, start + count) % (2 * length)
    return np.minimum(positions, 2 * length - 1 - positions)
