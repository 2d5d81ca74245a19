"""Tasks that take any planes and window out of a Dask array, whatever its chunks."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np

from gambid_cli.arrays.job import Index
from gambid_cli.core.window import Window

Graph = dict[Any, Any]


class Piece(NamedTuple):
    """A part of an array. Its values are (planes, rows, columns)."""

    planes: Sequence[Index]
    window: Window


class Chunks:
    def __init__(self, array: Any) -> None:
        self.array = array
        self._edges = [[0, *accumulate(sizes)] for sizes in array.chunks]

    def corner(self, chunk: Index) -> Index:
        return tuple(edges[at] for edges, at in zip(self._edges, chunk, strict=True))

    def under(self, piece: Piece) -> Iterator[tuple[Index, Piece]]:
        """Each chunk that holds some of the piece, with that much of it."""
        planes: dict[Index, list[Index]] = {}
        for plane in piece.planes:
            leading = tuple(bisect_right(edges, at) - 1 for edges, at in zip(self._edges, plane, strict=False))
            planes.setdefault(leading, []).append(plane)
        rows, cols = (_spans(edges, side) for edges, side in zip(self._edges[-2:], piece.window.slices, strict=True))
        for leading, (row, top, bottom), (col, left, right) in product(planes, rows, cols):
            yield (*leading, row, col), Piece(planes[leading], Window(top, left, bottom - top, right - left))

    def gather(self, graph: Graph, key: tuple[Any, ...], piece: Piece) -> None:
        """Add the tasks that give the piece as `key`. Each chunk is cut where it lies, so that only the cuts travel."""
        keys, parts = [], []
        for chunk, part in self.under(piece):
            *leading, row, col = self.corner(chunk)
            planes = [tuple(at - start for at, start in zip(plane, leading, strict=True)) for plane in part.planes]
            keys.append((f"cut-{key[0]}", *key[1:], *chunk))
            graph[keys[-1]] = partial(cut, Piece(planes, part.window.shifted(-row, -col))), (self.array.name, *chunk)
            parts.append(part)
        graph[key] = partial(_join, piece, parts), keys


def cut(piece: Piece, block: np.ndarray) -> np.ndarray:
    """A copy, so that the block can be freed. Masked pixels become NaN."""
    planes = [block[plane][piece.window.slices] for plane in piece.planes]
    if np.ma.isMaskedArray(block):
        planes = [np.ma.filled(plane.astype(np.result_type(plane, np.float32)), np.nan) for plane in planes]
    return np.stack(planes)


def _join(whole: Piece, parts: Sequence[Piece], values: Sequence[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return values[0]
    joined = np.empty((len(whole.planes), *whole.window.shape), np.result_type(*{each.dtype for each in values}))
    places = {plane: at for at, plane in enumerate(whole.planes)}
    for part, each in zip(parts, values, strict=True):
        joined[([places[plane] for plane in part.planes], *part.window.within(whole.window))] = each
    return joined


def _spans(edges: Sequence[int], side: slice) -> list[tuple[int, int, int]]:
    """The chunks along one axis that a slice meets, and where it starts and stops in each."""
    met = range(bisect_right(edges, side.start) - 1, bisect_right(edges, side.stop - 1))
    return [(at, max(edges[at], side.start), min(edges[at + 1], side.stop)) for at in met if edges[at] < edges[at + 1]]
