"""Working images with a tile's coordinates, and room for vectors to overshoot.

A kernel that is given a window of a plane fills at least that, and may leave anything beyond it.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, aligned_array, is_nan, load, maximum, minimum, splat, store, total, where
from gambid_cli.core.window import Shape, Window

LARGEST = 1e12
"""Times the band's level. Values are held within this, so that sums of their squares fit in float32."""
_SPARE_ROWS, _SPARE_COLUMNS = 8, 9 * LANES


class Frame(NamedTuple):
    """Where things are in a tile with its halo."""

    interior: Window
    scene: Window
    """The part of the tile that is not a mirror image."""
    corner: tuple[int, int]
    """Where the scene's first pixel is, or would be."""

    @property
    def shape(self) -> Shape:
        return self.interior.bottom + self.interior.row, self.interior.right + self.interior.col

    def around(self, margin: int) -> Window:
        return self.interior.grown(margin).clipped(self.scene)


def frame_of(tile: Pixels, halo: int, origin: tuple[int, int], scene: Shape | None) -> Frame:
    whole = Window.whole(tile.shape)
    corner = halo - origin[0], halo - origin[1]
    return Frame(whole.grown(-halo), Window(*corner, *scene).clipped(whole) if scene else whole, corner)


class _Pool(threading.local):
    """A thread's memory for planes. It is kept from tile to tile, since fresh pages cost more than a pass does."""

    def __init__(self) -> None:
        self.buffers: dict[int, Pixels] = {}
        self.in_use = 0


_pool = _Pool()


@contextmanager
def scratch() -> Iterator[None]:
    """The planes that are made in this block, or in a function so decorated, are given back at its end."""
    before = _pool.in_use
    try:
        yield
    finally:
        _pool.in_use = before


def planes(*shape: int) -> Pixels:
    """At least this shape, with arbitrary content. It is the caller's own until the enclosing `scratch` ends."""
    *leading, rows, columns = shape
    # An odd count of cache lines keeps the rows of a block out of each other's cache sets.
    shape = (*leading, rows + _SPARE_ROWS, ((columns + _SPARE_COLUMNS) // LANES | 1) * LANES)
    return buffer(math.prod(shape)).reshape(shape)


def buffer(size: int) -> Pixels:
    """As `planes`, but flat."""
    slot = _pool.in_use
    if slot not in _pool.buffers or _pool.buffers[slot].size < size:
        _pool.buffers[slot] = aligned_array(size)
    _pool.in_use += 1
    return _pool.buffers[slot][:size]


@inlined
def edges(box: Window) -> tuple[int, int, int, int]:
    """Top, left, bottom and right, for kernels, which cannot use a window's properties."""
    return box.row, box.col, box.row + box.height, box.col + box.width


@inlined
def rows_of(box: Window) -> range:
    return range(box.row, box.row + box.height)


@inlined
def vectors_of(box: Window) -> range:
    """The first column of each aligned vector that holds a part of a row."""
    return range(box.col & -LANES, box.col + box.width, LANES)


@kernel
def copy_scaled(tile: Pixels, factor: float, out: Pixels) -> bool:
    """Copy a tile of at least 16 columns into a plane, within LARGEST, and say whether it has holes."""
    rows, columns = tile.shape
    holes = splat(0.0)
    for row in range(rows):
        for step in range(0, columns, LANES):
            col = min(step, columns - LANES)
            values = load(tile, row, col)
            holes = where(is_nan(values), 1.0, holes)
            store(out, row, col, maximum(-LARGEST, minimum(LARGEST, values * factor)))
    return total(holes) > 0


@kernel
def mirror_around(plane: Pixels, box: Window, margin: int) -> None:
    """Mirror the box into the margin around it. At the scene's edges that is cheaper than filtering the halo."""
    top, left, bottom, right = edges(box)
    # A box narrower than the margin is mirrored again from its own mirror image.
    for step in range(margin):
        inward = step % box.width * 2 + 1
        for row in range(top, bottom):
            if step < left:
                plane[row, left - 1 - step] = plane[row, left - 1 - step + inward]
            if right + step < plane.shape[1] - LANES:
                plane[row, right + step] = plane[row, right + step - inward]
    for step in range(margin):
        inward = step % box.height * 2 + 1
        for col in range(max(left - margin, 0), min(right + margin, plane.shape[1] - LANES), LANES):
            if step < top:
                store(plane, top - 1 - step, col, load(plane, top - 1 - step + inward, col))
            if bottom + step < len(plane):
                store(plane, bottom + step, col, load(plane, bottom + step - inward, col))
