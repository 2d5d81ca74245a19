"""Denoising one file: inspect it, send its tiles through the threads, and account for each band."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from gambid_cli.batch.filtering import Balance, Plane
from gambid_cli.batch.inspection import Inspection, inspect
from gambid_cli.batch.jobs import Job, Outcome, preview_of
from gambid_cli.batch.pool import in_order
from gambid_cli.batch.preview import Preview
from gambid_cli.batch.records import Record, as_tags
from gambid_cli.batch.resources import Resources, Tiling
from gambid_cli.batch.seal import is_intact, seal
from gambid_cli.batch.settings import Settings
from gambid_cli.batch.tiles import Tile
from gambid_cli.errors import InputError
from gambid_cli.methods.table import METHODS
from gambid_cli.rasters.options import Layer, Window
from gambid_cli.rasters.sink import FLOOR_DB, ResultSink, create_like
from gambid_cli.rasters.source import Source, gdal_session
from gambid_cli.rasters.staging import staged

Advance = Callable[[float], None]
"""Is told each share of the file that has been done."""

_DESCRIBED_BANDS = 4
_BANDS_AT_ONCE = 16


def describe_file(job: Job, source: Source) -> Outcome:
    """What a dry run shows."""
    found = inspect(source, job.settings.noise)
    return Outcome(
        "planned", bands=list(map(_entry, found)), summary=_summary(found, [each.describe() for each in found])
    )


def denoise_file(
    job: Job, source: Source, record: Record, resources: Resources, advance: Advance, last_check: Callable[[], None]
) -> Outcome:
    """`last_check` may raise to keep the finished draft from taking the output's name."""
    found = inspect(source, job.settings.noise)
    filtered = [each for each in found if not each.copied]
    first = filtered[0] if filtered and job.preview else None
    previews = {first.layer: Preview(first.shape, first.noise.is_speckle)} if first and first.noise else {}

    def finish(draft: Path) -> None:
        seal(draft)
        last_check()
        if (old := preview_of(job.output)).is_file() and is_intact(old):
            old.unlink()  # It shows the result that is being replaced.

    options = replace(job.settings.write, threads=resources.cores)
    tags = as_tags(record, list(map(_entry, found)))
    readings = [each.reading for each in found]
    with create_like(source, job.output, readings, options, tags=tags, finish=finish) as sink:
        balances = _filter_layers(filtered, job.settings, sink, resources, advance, previews)
    if job.preview and previews:
        with staged(job.preview) as draft:
            draft.write_bytes(next(iter(previews.values())).png())
            seal(draft)

    entries = [_entry(each) | _measures(each, balances.get(each.layer), sink) for each in found]
    summary = _summary(found, [each.describe() + _in_words(entry) for each, entry in zip(found, entries, strict=True)])
    return Outcome("done", bands=entries, summary=summary, pixels=sum(math.prod(each.shape) for each in filtered))


def _filter_layers(
    layers: Sequence[Inspection],
    settings: Settings,
    sink: ResultSink,
    resources: Resources,
    advance: Advance,
    previews: dict[Layer, Preview],
) -> dict[Layer, Balance]:
    """Each thread reads, filters and writes its own tile, so the three overlap and no pixels wait in a queue."""
    balances: dict[Layer, Balance] = defaultdict(Balance)
    pixels = sum(math.prod(each.shape) for each in layers)
    tuning = _with_dictionary(settings)

    def prepare(layer: Inspection) -> Plane:
        band = layer.band
        assert band is not None and layer.noise is not None
        method = METHODS[settings.method].prepare(replace(band, shape=layer.shape), tuning)
        return Plane(lambda tile: layer.read(Window(*tile)), layer.shape, layer.noise, method)

    def work(task: tuple[Inspection, Plane, Tile]) -> tuple[Layer, Balance]:
        layer, plane, tile = task
        before, after, balance = plane.filter(tile)
        if math.isnan(balance.after) and not math.isnan(balance.before):
            raise InputError(f"{layer.name}: {settings.method} gave no number for valid pixels; try another --method")
        if layer.layer in previews:
            previews[layer.layer].add(tile.origin, before, after)
        sink.write(layer.layer, Window(*tile), after)
        advance(tile.pixels / pixels)
        return layer.layer, balance

    for group in _groups(layers):
        planes = list(map(prepare, group))
        tiling = _tiling(planes, group[0].reading.source, resources)
        # Bands take turns within a tile, since a file may keep them in the same blocks.
        tasks = ((layer, plane, tile) for tile in tiling.tiles for layer, plane in zip(group, planes, strict=True))
        with ExitStack() as stack:
            stack.enter_context(gdal_session(tiling.cache_bytes))
            for layer, balance in stack.enter_context(closing(in_order(work, tasks, tiling.threads, ahead=8))):
                balances[layer] += balance
    return balances


def _groups(layers: Sequence[Inspection]) -> Iterator[list[Inspection]]:
    """Layers of one shape that are filtered together: the bands of a page, or several small pages."""
    for _, alike in groupby(layers, lambda each: (each.shape, math.prod(each.shape) > 1 << 20 and each.layer.page)):
        run = list(alike)
        yield from (run[start : start + _BANDS_AT_ONCE] for start in range(0, len(run), _BANDS_AT_ONCE))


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


def _with_dictionary(settings: Settings) -> dict[str, Any]:
    """Methods see arrays, not files."""
    tuning = dict(settings.tuning)
    if "dictionary" in tuning:
        from gambid_cli.batch.templates import read_dictionary

        tuning["dictionary"] = read_dictionary(tuning["dictionary"])
    return tuning


def _entry(layer: Inspection) -> dict[str, Any]:
    return {
        "page": layer.layer.page + 1,
        "band": layer.layer.band,
        "name": layer.name,
        "unit": layer.unit,
        "why": layer.why,
        "noise": layer.noise and layer.noise.as_settings(),
        "copied": layer.copied,
        "notes": list(layer.notes),
    }


def _measures(layer: Inspection, balance: Balance | None, sink: ResultSink) -> dict[str, Any]:
    return {
        "out_unit": sink.unit_of(layer.layer),
        "bias_db": balance and balance.shift_db(2 if layer.reading.linear == "amplitude" else 1),
        "valid_share": balance and balance.valid / math.prod(layer.shape),
        "floored": sink.floored[layer.layer],
    }


def _in_words(entry: dict[str, Any]) -> str:
    shift = "" if entry["bias_db"] is None else f", mean {entry['bias_db']:+z.2f} dB"
    floor = f", {entry['floored']} pixels at the floor of {FLOOR_DB} dB from the median" if entry["floored"] else ""
    return shift + floor


def _summary(found: Sequence[Inspection], texts: Sequence[str]) -> str:
    """Of many bands, the first few and those that were not filtered."""
    if len(found) == 1:
        return texts[0]
    parts = [f"{each.name}: {text}" for each, text in zip(found, texts, strict=True)]
    if len(found) > _DESCRIBED_BANDS:
        copied = [part for each, part in zip(found[1:], parts[1:], strict=True) if each.copied]
        parts = [parts[0], *copied[:_DESCRIBED_BANDS]]
        parts += [f"{len(found) - len(parts)} more, which --report lists"] * (len(found) > len(parts))
    return "; ".join(parts)
