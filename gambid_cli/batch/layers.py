"""Sending the tiles of a source's layers through the threads."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import Any

from gambid_cli.batch.filtering import Balance, Filtered, Plane
from gambid_cli.batch.inspection import Inspection
from gambid_cli.batch.pool import in_order
from gambid_cli.batch.resources import Resources, Tiling
from gambid_cli.batch.settings import Settings
from gambid_cli.batch.tiles import Tile
from gambid_cli.errors import InputError
from gambid_cli.methods.table import METHODS
from gambid_cli.rasters.options import Layer, Window
from gambid_cli.rasters.source import Source, gdal_session

Store = Callable[[Inspection, Tile, Filtered], None]
"""Is called from any thread, in any order."""

_LAYERS_AT_ONCE = 16
_SMALL_PAGE = 1024 * 1024


def filter_layers(
    layers: Sequence[Inspection], settings: Settings, resources: Resources, store: Store
) -> dict[Layer, Balance]:
    """Each thread reads, filters and stores its own tile, so the three overlap and no pixels wait in a queue."""
    balances: dict[Layer, Balance] = defaultdict(Balance)
    tuning = _with_dictionary(settings.tuning)

    def prepare(layer: Inspection) -> Plane:
        band = layer.band
        assert band is not None and layer.noise is not None
        method = METHODS[settings.method].prepare(replace(band, shape=layer.shape), tuning)
        return Plane(lambda tile: layer.read(Window(*tile)), layer.shape, layer.noise, method)

    def work(task: tuple[Inspection, Plane, Tile]) -> tuple[Layer, Balance]:
        layer, plane, tile = task
        filtered = plane.filter(tile)
        if math.isnan(filtered.balance.after) and math.isfinite(filtered.balance.before):
            raise InputError(f"{layer.name}: {settings.method} gave no number for valid pixels; try another --method")
        store(layer, tile, filtered)
        return layer.layer, filtered.balance

    for group in _groups(layers):
        planes = list(map(prepare, group))
        tiling = _tiling(planes, group[0].reading.source, resources)
        # Bands take turns within a tile, since a file may keep them in the same blocks.
        tasks = ((layer, plane, tile) for tile in tiling.tiles for layer, plane in zip(group, planes, strict=True))
        with gdal_session(tiling.cache_bytes), closing(in_order(work, tasks, tiling.threads, ahead=8)) as results:
            for layer, balance in results:
                balances[layer] += balance
    return balances


def _groups(layers: Sequence[Inspection]) -> Iterator[list[Inspection]]:
    """Layers of one shape that are filtered together: the bands of a page, or several small pages."""
    for _, alike in groupby(layers, lambda each: (each.shape, math.prod(each.shape) > _SMALL_PAGE and each.layer.page)):
        run = list(alike)
        yield from (run[start : start + _LAYERS_AT_ONCE] for start in range(0, len(run), _LAYERS_AT_ONCE))


def _tiling(planes: Sequence[Plane], source: Source, resources: Resources) -> Tiling:
    methods = [plane.method for plane in planes]
    apart = 1 if source.structure.get("INTERLEAVE") == "PIXEL" else len(planes)
    return resources.tiling(
        planes[0].shape,
        max(method.halo for method in methods),
        max(method.bytes_per_pixel for method in methods),
        lambda rows: apart * source.cache_bytes(rows),
        len(planes),
        methods[0].largest_tile,
    )


def _with_dictionary(tuning: Mapping[str, Any]) -> Mapping[str, Any]:
    """Methods see arrays, not files."""
    if not isinstance(tuning.get("dictionary"), str):
        return tuning
    from gambid_cli.batch.templates import read_dictionary

    return {**tuning, "dictionary": read_dictionary(tuning["dictionary"])}
