"""Denoising a Dask array.

The plan is made at once, from a sample of the whole array. The tasks then filter the very tiles that an array in memory
would get, each with its halo, so the chunks cannot change the result.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from gambid_cli.arrays.chunks import Chunks, Graph, Piece, cut
from gambid_cli.arrays.job import ArrayJob, Index, JobImage, only_converted, paste
from gambid_cli.arrays.sampling import Sampler
from gambid_cli.core.array_image import as_float32
from gambid_cli.core.arrays import Pixels
from gambid_cli.core.fill import FILL_REACH
from gambid_cli.core.window import GRID, Window, cover
from gambid_cli.pipeline.denoise import filter_tile, sweeps_of
from gambid_cli.pipeline.group_filter import GroupFilter, with_samples
from gambid_cli.pipeline.groups import Group
from gambid_cli.pipeline.plan import Plan, make_plan

_READING_REACH = FILL_REACH + GRID
"""How far around a window fill and stuck pixels are looked for."""
_CONVERTED_TILE = 1024
_KEPT_FILTERS = 16


@dataclass(frozen=True)
class _Work:
    """One group's way from stored values to results. Those with the same key are the same.

    Each task holds it. As a task of its own, it would wait in the scheduler's queue while read chunks piled up.
    """

    key: tuple[str, int]
    job: ArrayJob = field(compare=False)
    plan: Plan = field(compare=False)
    group: Group = field(compare=False)
    shape: tuple[int, ...]
    dtype: np.dtype

    def run(self, tile: Window, given: Piece, values: np.ndarray) -> Pixels:
        planes = dict(zip(given.planes, values, strict=True))

        def fetch(plane: Index, window: Window) -> np.ndarray:
            if window.clipped(given.window) != window:
                raise IndexError(f"{window} overhangs {given.window}")
            return planes[plane][window.within(given.window)]

        images, (first, *_) = self.job.images(self, fetch), self.group.layers
        if first.copied:
            return first.to_output(first.read(images[first.image], tile))[None]
        results = filter_tile(self.plan, images, self.group, _prepared(self), tile)
        return np.stack([layer.to_output(filtered.after) for layer, filtered in results])


def denoise_lazily(job: ArrayJob, array: Any) -> Any:
    """A Dask array with the same chunks."""
    sampler = Sampler(array)
    job.check(array.shape)
    images, chunks, graph = job.images(array, sampler), Chunks(array), Graph()
    plan, token = make_plan(images, job.settings), tokenize(array.name, job)
    pastes: dict[Index, list[tuple[Piece, Any]]] = defaultdict(list)
    for number, (group, halo, tiles) in enumerate(_tiled(job, plan, images)):
        work = _Work((token, number), job, replace(plan, layers=(), groups=()), group, array.shape, array.dtype)
        read, wanted = (
            [images[each.image].place(each.layer) for each in some] for some in (group.layers, group.wanted)
        )
        for tile in tiles:
            given = Piece(read, tile.grown(halo + _READING_REACH).clipped(Window.whole(array.shape)))
            chunks.gather(graph, values := (f"gambid-read-{token}", number, *tile.origin), given)
            graph[result := (f"gambid-filter-{token}", number, *tile.origin)] = partial(work.run, tile, given), values
            for chunk, part in chunks.under(Piece(wanted, tile)):
                inside = Piece(
                    [(wanted.index(each),) for each in part.planes], part.window.shifted(-tile.row, -tile.col)
                )
                graph[key := (f"gambid-share-{token}", *result[1:], *chunk)] = partial(cut, inside), result
                pastes[chunk].append((part, key))
    name = f"gambid-denoise-{token}"
    for chunk in np.ndindex(array.numblocks):
        assemble = partial(_assemble, chunks.corner(chunk), [part for part, _ in pastes[chunk]])
        graph[(name, *chunk)] = assemble, (array.name, *chunk), [key for _, key in pastes[chunk]]
    meta = np.empty((0,) * array.ndim, np.float32)
    return dask.array.Array(HighLevelGraph.from_collections(name, graph, [array]), name, array.chunks, meta=meta)


def _tiled(job: ArrayJob, plan: Plan, images: Sequence[JobImage]) -> Iterator[tuple[Group, int, list[Window]]]:
    """Each group with its halo and its tiles."""
    for groups, filters, tiling in sweeps_of(plan, images, job.resources):
        for group, prepared in zip(groups, filters, strict=True):
            yield with_samples(plan, group, images), prepared.halo, tiling.tiles
    for layer in only_converted(plan):
        yield Group("alone", [[layer]]), 0, cover(layer.shape, _CONVERTED_TILE, _CONVERTED_TILE)


@lru_cache(maxsize=_KEPT_FILTERS)
def _prepared(work: _Work) -> GroupFilter:
    """In each worker, since compiled kernels do not travel."""
    return GroupFilter.of(work.plan, work.group)


def _assemble(corner: Index, parts: Sequence[Piece], block: np.ndarray, results: Sequence[Pixels]) -> Pixels:
    assembled, (*leading, row, col) = as_float32(block), corner
    for part, planes in zip(parts, results, strict=True):
        for plane, result in zip(part.planes, planes, strict=True):
            place = tuple(at - start for at, start in zip(plane, leading, strict=True))
            paste(assembled[place][part.window.shifted(-row, -col).slices], result)
    return assembled
