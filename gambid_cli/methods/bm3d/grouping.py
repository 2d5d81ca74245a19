"""Block matching: for each reference block, the most similar blocks around it."""

import numpy as np
from numpy.typing import NDArray

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, load, maximum, minimum, splat, store, where

BLOCK = 8
STEP = 3
"""Between reference blocks."""
PITCH = 128
"""A block's place is PITCH x its row + its column, counted from the search window's corner."""

Groups = NDArray[np.int16]
"""Places, as (reference rows, reference columns, members): the reference first, then by distance."""

_TAG = 2047  # A candidate's index replaces these low bits of its distance, so that sorting carries it along.
_KEPT = 4 * LANES
_FAR = 1e30


def find_groups(image: Pixels, counts: tuple[int, int], penalty: Pixels, size: int) -> Groups:
    """Match `counts` rows and columns of references, whose first search window is in the image's corner.

    `penalty` is added to the summed squared difference, and has the search window's shape. Each vector lane keeps
    only its four best candidates, so a group's last few members are now and then the next best.
    """
    window = len(penalty)
    # With these strides, blocks along a row, a column or a diagonal fall in different lanes.
    stride = next(width for width in range(window, window + LANES) if width % LANES in (3, 5, 11, 13))
    added = np.full(-(-window * stride // LANES) * LANES, 10 * _FAR, np.float32)
    candidates = added[: window * stride].reshape(window, stride)
    candidates[:, :window] = penalty + 1e-3
    candidates[window // 2, window // 2] = 1e-6
    rows, columns = np.divmod(np.arange(added.size), stride)
    groups = np.empty((*counts, size), np.int16)
    _match(image, window, stride, added, (rows * PITCH + columns).astype(np.int16), groups)
    return groups


@kernel
def _match(image: Pixels, window: int, stride: int, added: Pixels, places: np.ndarray, groups: Groups) -> None:
    # A block is two strips of three columns and one of two, and shares them with the next references.
    carried = np.zeros((window, (window + LANES - 1) // LANES, 2, LANES), np.float32)
    distances = np.zeros(added.size + 2 * LANES, np.float32)
    keys = np.zeros(added.size, np.float32)
    kept, ranks = np.zeros(_KEPT, np.float32), np.zeros(_KEPT, np.float32)
    key_bits, kept_bits, best = keys.view(np.int32), kept.view(np.int32), np.zeros(_KEPT, np.int32)
    for i in range(groups.shape[0]):
        for j in range(-2, groups.shape[1]):
            _add_strip(image, STEP * i, STEP * (j + 2), window, stride, carried, distances)
            if j < 0:
                continue
            for at in range(0, keys.size, LANES):
                store(keys, at, minimum(load(distances, at), _FAR) + load(added, at))
            for at in range(keys.size):
                key_bits[at] = key_bits[at] & ~_TAG | at
            _rank_least(keys, kept, ranks)
            for at in range(_KEPT):
                best[np.uint32(ranks[at])] = kept_bits[at] & _TAG
            for member in range(groups.shape[2]):
                groups[i, j, member] = places[best[member]]


@inlined
def _add_strip(
    image: Pixels, top: int, left: int, window: int, stride: int, carried: Pixels, distances: Pixels
) -> None:
    row, col = top + window // 2, left + window // 2
    first, second, third = _column(image, row, col), _column(image, row, col + 1), _column(image, row, col + 2)
    for down in range(window):
        for part in range(carried.shape[1]):
            across = left + part * LANES
            two = _squared_gaps(image, top + down, across, first) + _squared_gaps(image, top + down, across + 1, second)
            three = two + _squared_gaps(image, top + down, across + 2, third)
            store(distances, down * stride + part * LANES, load(carried, down, part, 0, 0) + two)
            store(carried, down, part, 0, 0, load(carried, down, part, 1, 0) + three)
            store(carried, down, part, 1, 0, three)


@inlined
def _column(image: Pixels, row: int, col: int) -> tuple:
    """A block's column as a tuple, which stays in registers."""
    return (
        image[row, col],
        image[row + 1, col],
        image[row + 2, col],
        image[row + 3, col],
        image[row + 4, col],
        image[row + 5, col],
        image[row + 6, col],
        image[row + 7, col],
    )


@inlined
def _squared_gaps(image: Pixels, row: int, col: int, reference: tuple) -> Vector:
    total = splat(0.0)
    for down in range(BLOCK):
        gap = load(image, row + down, col) - reference[down]
        total += gap * gap
    return total


@inlined
def _rank_least(keys: Pixels, kept: Pixels, ranks: Pixels) -> None:
    """Keep each lane's four least keys, and count for each how many of the others are less."""
    a = b = c = d = splat(100 * _FAR)
    for at in range(0, keys.size, LANES):
        key = load(keys, at)
        a, key = minimum(a, key), maximum(a, key)
        b, key = minimum(b, key), maximum(b, key)
        c, key = minimum(c, key), maximum(c, key)
        d = minimum(d, key)
    store(kept, 0, a)
    store(kept, LANES, b)
    store(kept, 2 * LANES, c)
    store(kept, 3 * LANES, d)
    for at in range(0, _KEPT, LANES):
        own, rank = load(kept, at), splat(0.0)
        for other in range(_KEPT):
            rank += where(kept[other] < own, 1.0, 0.0)
        store(ranks, at, rank)
