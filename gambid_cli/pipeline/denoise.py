"""Carrying out a plan: the tiles of its groups go through the threads."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import read_mirrored
from gambid_cli.core.image import Image
from gambid_cli.core.window import Shape, Window
from gambid_cli.errors import InputError
from gambid_cli.pipeline.group_filter import Balance, Filtered, GroupFilter
from gambid_cli.pipeline.groups import Group
from gambid_cli.pipeline.layer_plan import Key, LayerPlan
from gambid_cli.pipeline.plan import Plan
from gambid_cli.pipeline.resources import Resources, Tiling
from gambid_cli.pipeline.threads import in_order

Store = Callable[[LayerPlan, Window, Filtered], None]
"""Is called from any thread, in any order."""

_GROUPS_AT_ONCE = 16
_SMALL_PAGE = 1024 * 1024
_BYTES_PER_EXTRA_LAYER = 8


def denoise(plan: Plan, images: Sequence[Image], resources: Resources, store: Store) -> dict[Key, Balance]:
    """Each thread reads, filters and stores its own tile, so the three overlap and no pixels wait in a queue."""
    balances: dict[Key, Balance] = defaultdict(Balance)

    def work(task: tuple[Group, GroupFilter, Window]) -> list[tuple[LayerPlan, Balance]]:
        group, prepared, tile = task
        results = filter_tile(plan, images, group, prepared, tile)
        for layer, filtered in results:
            _store_own_part(store, layer, tile, filtered)
        return [(layer, filtered.balance) for layer, filtered in results]

    for sweep, filters, tiling in sweeps_of(plan, images, resources):
        # Bands take turns within a tile, since a file may keep them in the same blocks.
        tasks = ((*pair, tile) for tile in tiling.tiles for pair in zip(sweep, filters, strict=True))
        with images[0].caching(tiling.cache_bytes), closing(in_order(work, tasks, tiling.threads, ahead=8)) as done:
            for layer, balance in (pair for pairs in done for pair in pairs):
                balances[layer.key] += balance
    return balances


def sweeps_of(
    plan: Plan, images: Sequence[Image], resources: Resources
) -> Iterator[tuple[list[Group], list[GroupFilter], Tiling]]:
    """The groups that share their tiles, made ready."""
    for sweep in _sweeps(plan.groups):
        filters = [GroupFilter.of(plan, group, images) for group in sweep]
        yield sweep, filters, _tiling(images, sweep, filters, resources)


def filter_tile(
    plan: Plan, images: Sequence[Image], group: Group, prepared: GroupFilter, tile: Window
) -> list[tuple[LayerPlan, Filtered]]:
    padded = read_mirrored(partial(_read, images, group), tile.grown(prepared.halo), group.shape)
    results = list(zip(group.wanted, prepared.run(padded, tile), strict=True))
    for layer, filtered in results:
        _check(plan, images[layer.image], layer, filtered.balance)
    return results


def _store_own_part(store: Store, layer: LayerPlan, tile: Window, filtered: Filtered) -> None:
    if layer.canvas is None:
        store(layer, tile, filtered)
    elif not (part := tile.clipped(layer.extent)).is_empty:
        before, after = (np.ascontiguousarray(pixels[part.within(tile)]) for pixels in filtered[:2])
        store(layer, part.shifted(*layer.canvas.origin), Filtered(before, after, filtered.balance))


def _read(images: Sequence[Image], group: Group, window: Window) -> Pixels:
    layers = group.layers
    if len(layers) == 1:
        return layers[0].read_canvas(images[layers[0].image], window)[None]
    pixels = np.empty((len(layers), *window.shape), np.float32)
    for layer, out in zip(layers, pixels, strict=True):
        out[...] = layer.read_canvas(images[layer.image], window)
    if group.kind == "matrix":  # Each element has a hole wherever any has one.
        pixels[:, np.isnan(pixels).any(axis=0)] = np.nan
    return pixels


def _check(plan: Plan, image: Image, layer: LayerPlan, balance: Balance) -> None:
    if math.isnan(balance.after) and math.isfinite(balance.before):
        raise InputError(f"{layer.name}: {plan.method} gave no number for valid pixels; try another --method")
    if layer.unit == "db" and not math.isfinite(balance.before + balance.after):
        raise InputError(f"{image.name}: some values are too large to be dB; name them with --nodata")


def _sweeps(groups: Sequence[Group]) -> Iterator[list[Group]]:
    """Groups of one shape that share a sweep over the tiles: the bands of a page, or several small pages."""

    def key(group: Group) -> tuple[Shape, int | None]:
        return group.shape, group.dates[0][0].layer.page if math.prod(group.shape) > _SMALL_PAGE else None

    for _, alike in groupby(groups, key):
        run = list(alike)
        yield from (run[start : start + _GROUPS_AT_ONCE] for start in range(0, len(run), _GROUPS_AT_ONCE))


def _tiling(
    images: Sequence[Image], groups: Sequence[Group], filters: Sequence[GroupFilter], resources: Resources
) -> Tiling:
    read = defaultdict(set)
    for layer in (layer for group in groups for layer in group.layers):
        read[layer.image].add(layer.layer)
    return resources.tiling(
        groups[0].shape,
        max(each.halo for each in filters),
        max(each.method.bytes_per_pixel + _BYTES_PER_EXTRA_LAYER * (len(each.noises) - 1) for each in filters),
        lambda rows: sum(images[number].cache_bytes(layers, rows) for number, layers in read.items()),
        len(filters),
        filters[0].method.largest_tile,
        filters[0].method.fixed_bytes,
    )
