"""Working images with a tile's coordinates, and room for vectors to overshoot."""

import threading
from typing import NamedTuple

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.jit import kernel
from gambid_cli.simd import LANES, is_nan, load, maximum, minimum, splat, store, total, where

LARGEST = 1e12
"""Times the band's level. Values are held within this, so that sums of their squares fit in float32."""
_SPARE_ROWS, _SPARE_COLUMNS = 8, 9 * LANES


class Box(NamedTuple):
    """Part of a plane. Kernels fill at least this, and may leave anything beyond it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def padded(self, margin: int) -> "Box":
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def grown(self, margin: int, limit: "Box") -> "Box":
        return Box(
            max(self.top - margin, limit.top),
            max(self.left - margin, limit.left),
            min(self.bottom + margin, limit.bottom),
            min(self.right + margin, limit.right),
        )


class Frame(NamedTuple):
    """Where things are in a tile with its halo."""

    interior: Box
    scene: Box
    """The part of the tile that is not a mirror image."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.interior.bottom + self.interior.top, self.interior.right + self.interior.left

    def around(self, margin: int) -> Box:
        return self.interior.grown(margin, self.scene)


def frame_of(tile: Pixels, halo: int, origin: tuple[int, int], scene: tuple[int, int] | None) -> Frame:
    rows, columns = tile.shape[-2:]
    interior, whole = Box(halo, halo, rows - halo, columns - halo), Box(0, 0, rows, columns)
    if scene is None:
        return Frame(interior, whole)
    top, left = halo - origin[0], halo - origin[1]
    return Frame(interior, Box(top, left, top + scene[0], left + scene[1]).grown(0, whole))


class _Workspace(threading.local):
    def __init__(self) -> None:
        self.memory: dict[str, Pixels] = {}


_workspace = _Workspace()


def planes(name: str, *shape: int) -> Pixels:
    """At least this shape, with arbitrary content, until this thread next asks for the same name.

    The memory is kept from tile to tile, because fresh pages cost more than a pass over them does.
    """
    *leading, rows, columns = shape
    # An odd count of cache lines keeps the rows of a block out of each other's cache sets.
    shape = (*leading, rows + _SPARE_ROWS, ((columns + _SPARE_COLUMNS) // LANES | 1) * LANES)
    size = int(np.prod(shape))
    memory = _workspace.memory.get(name)
    if memory is None or memory.size < size:
        memory = np.zeros(size + LANES, np.float32)
        memory = _workspace.memory[name] = memory[-memory.ctypes.data % (4 * LANES) // 4 :]
    return memory[:size].reshape(shape)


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
def mirror_around(plane: Pixels, box: Box, margin: int) -> None:
    """Mirror the box into the margin around it. At the scene's edges that is cheaper than filtering the halo."""
    height, width = box.bottom - box.top, box.right - box.left
    # A box narrower than the margin is mirrored again from its own mirror image.
    for step in range(margin):
        inward = step % width * 2 + 1
        for row in range(box.top, box.bottom):
            if step < box.left:
                plane[row, box.left - 1 - step] = plane[row, box.left - 1 - step + inward]
            if box.right + step < plane.shape[1] - LANES:
                plane[row, box.right + step] = plane[row, box.right + step - inward]
    for step in range(margin):
        inward = step % height * 2 + 1
        for col in range(max(box.left - margin, 0), min(box.right + margin, plane.shape[1] - LANES), LANES):
            if step < box.top:
                store(plane, box.top - 1 - step, col, load(plane, box.top - 1 - step + inward, col))
            if box.bottom + step < len(plane):
                store(plane, box.bottom + step, col, load(plane, box.bottom + step - inward, col))
