"""Stand-in values under nodata, for transforms that need every pixel."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import kernel


def fill_holes(tile: Pixels, reach: int, fallback: float) -> Pixels:
    """The tile with valid pixels mirrored into its holes, or the tile itself if it has none.

    Mirroring keeps the level and the noise of the ground beside a hole, as at the scene's edges. A stand-in comes
    from at most 2 x `reach` pixels away on each axis, so add that to the halo. Deeper holes get `fallback`.
    """
    if not np.isnan(tile.min()):
        return tile
    filled = np.array(tile, np.float32, order="C")
    mirror_into_holes(filled, reach, fallback)
    return filled


@kernel
def mirror_into_holes(image: Pixels, reach: int, fallback: float) -> None:
    """`fill_holes` in place: first along rows, then down columns."""
    rows, columns = image.shape
    # Stand-ins are written after the search, so that none is taken for data.
    line = np.empty(columns, np.float32)
    has_holes = np.zeros(rows, np.bool_)
    for row in range(rows):
        if _has_nan(image[row]):
            for col in range(columns):
                line[col] = image[row, col]
            _fill_line(line, image[row], reach)
            has_holes[row] = _has_nan(image[row])
    if not has_holes.any():
        return
    before = image.copy()
    above = np.full(columns, -reach - 1)
    below = np.full(columns, -1)
    for row in range(rows):
        for col in range(columns):
            if not np.isnan(before[row, col]):
                above[col] = row
                continue
            while below[col] < row or (below[col] < rows and np.isnan(before[below[col], col])):
                below[col] = max(below[col] + 1, row)
            source = _mirror_source(row, above[col], below[col], rows, reach)
            if source >= 0 and np.isnan(before[source, col]):
                source = above[col] if source < row else below[col]
            image[row, col] = before[source, col] if source >= 0 else fallback


@kernel
def _has_nan(line: Pixels) -> bool:
    found = False
    for at in range(line.size):
        found |= np.isnan(line[at])
    return found


@kernel
def _mirror_source(at: int, before: int, after: int, size: int, reach: int) -> int:
    """The mirror image of `at` about the nearer of two valid pixels, or -1 if neither is within reach."""
    if at - before <= reach and (after >= size or at - before <= after - at):
        return max(2 * before + 1 - at, 0)
    if after - at <= reach and after < size:
        return min(2 * after - 1 - at, size - 1)
    return -1


@kernel
def _fill_line(line: Pixels, out: Pixels, reach: int) -> None:
    before, after = -reach - 1, -1
    for at in range(line.size):
        if not np.isnan(line[at]):
            before = at
            continue
        while after < at or (after < line.size and np.isnan(line[after])):
            after = max(after + 1, at)
        source = _mirror_source(at, before, after, line.size, reach)
        if source >= 0:
            out[at] = line[source] if not np.isnan(line[source]) else line[before if source < at else after]
