"""Sending the tiles of groups of layers through the threads."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.batch.filtering import Balance, Filtered, Planes
from gambid_cli.batch.groups import Group
from gambid_cli.batch.inspection import Inspection, Key
from gambid_cli.batch.pool import in_order
from gambid_cli.batch.resources import Resources, Tiling
from gambid_cli.batch.settings import Settings
from gambid_cli.batch.tiles import Tile
from gambid_cli.errors import InputError
from gambid_cli.methods.table import METHODS, Method
from gambid_cli.rasters.options import Window
from gambid_cli.rasters.source import gdal_session

Store = Callable[[Inspection, Tile, Filtered], None]
"""Is called from any thread, in any order."""

_GROUPS_AT_ONCE = 16
_SMALL_PAGE = 1024 * 1024
_BYTES_PER_EXTRA_LAYER = 8


def filter_groups(
    groups: Sequence[Group], settings: Settings, resources: Resources, store: Store
) -> dict[Key, Balance]:
    """Each thread reads, filters and stores its own tile, so the three overlap and no pixels wait in a queue."""
    balances: dict[Key, Balance] = defaultdict(Balance)
    tuning = _with_dictionary(settings.tuning)

    def work(task: tuple[Group, Planes, Tile]) -> list[tuple[Key, Balance]]:
        group, planes, tile = task
        results = list(zip(group.wanted, planes.filter(tile), strict=True))
        for layer, filtered in results:
            if math.isnan(filtered.balance.after) and math.isfinite(filtered.balance.before):
                raise InputError(
                    f"{layer.name}: {settings.method} gave no number for valid pixels; try another --method"
                )
            store(layer, tile, filtered)
        return [(layer.key, filtered.balance) for layer, filtered in results]

    for sweep in _sweeps(groups):
        prepared = [_planes(group, METHODS[settings.method], tuning) for group in sweep]
        tiling = _tiling(sweep, prepared, resources)
        # Bands take turns within a tile, since a file may keep them in the same blocks.
        tasks = ((*pair, tile) for tile in tiling.tiles for pair in zip(sweep, prepared, strict=True))
        with gdal_session(tiling.cache_bytes), closing(in_order(work, tasks, tiling.threads, ahead=8)) as results:
            for key, balance in (pair for pairs in results for pair in pairs):
                balances[key] += balance
    return balances


def _planes(group: Group, method: Method, tuning: Mapping[str, Any]) -> Planes:
    layers, channels = group.layers, group.dates[0]
    bands = [replace(layer.band, shape=layer.shape) for layer in channels]
    axes: tuple[int, ...] = (len(channels),)
    if group.kind == "alone":
        tile_filter, axes = method.prepare(bands[0], tuning), ()
    elif group.kind == "dates":
        tile_filter = method.prepare_together("dates", tuning, bands, len(group.dates), group.lenders)
        axes = (len(group.dates), len(channels))
    else:
        tile_filter = method.prepare_together(group.kind, tuning, bands)
    wanted = [date * len(channels) + channel for date in group.lenders for channel in range(len(channels))]
    noises = [layer.noise for layer in layers if layer.noise]
    return Planes(partial(_read, layers, group.kind == "matrix"), layers[0].shape, noises, tile_filter, axes, wanted)


def _read(layers: Sequence[Inspection], share_holes: bool, tile: Tile) -> Pixels:
    if len(layers) == 1:
        return layers[0].read(Window(*tile))[None]
    images = np.empty((len(layers), tile.height, tile.width), np.float32)
    for layer, image in zip(layers, images, strict=True):
        image[...] = layer.read(Window(*tile))
    if share_holes:
        images[:, np.isnan(images).any(axis=0)] = np.nan
    return images


def _sweeps(groups: Sequence[Group]) -> Iterator[list[Group]]:
    """Groups of one shape that share a sweep over the tiles: the bands of a page, or several small pages."""

    def key(group: Group) -> tuple[tuple[int, int], int]:
        first = group.dates[0][0]
        return first.shape, math.prod(first.shape) > _SMALL_PAGE and first.layer.page

    for _, alike in groupby(groups, key):
        run = list(alike)
        yield from (run[start : start + _GROUPS_AT_ONCE] for start in range(0, len(run), _GROUPS_AT_ONCE))


def _tiling(groups: Sequence[Group], prepared: Sequence[Planes], resources: Resources) -> Tiling:
    readings = [layer.reading for group in groups for layer in group.layers]
    # Interleaved bands are cached together.
    cached = {(r.source, r.layer.page, r.source.structure.get("INTERLEAVE") == "PIXEL" or r.layer) for r in readings}
    return resources.tiling(
        prepared[0].shape,
        max(planes.method.halo for planes in prepared),
        max(planes.method.bytes_per_pixel + _BYTES_PER_EXTRA_LAYER * (len(planes.noises) - 1) for planes in prepared),
        lambda rows: sum(source.cache_bytes(rows) for source, *_ in cached),
        len(prepared),
        prepared[0].method.largest_tile,
    )


def _with_dictionary(tuning: Mapping[str, Any]) -> Mapping[str, Any]:
    """Methods see arrays, not files."""
    if not isinstance(tuning.get("dictionary"), str):
        return tuning
    from gambid_cli.batch.templates import read_dictionary

    return {**tuning, "dictionary": read_dictionary(tuning["dictionary"])}
