"""Denoising one file: inspect it, send its tiles through the threads, and account for each band."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gambid_cli.batch.filtering import Balance, Filtered
from gambid_cli.batch.inspection import Inspection, inspect
from gambid_cli.batch.jobs import Job, Outcome, preview_of
from gambid_cli.batch.layers import filter_layers
from gambid_cli.batch.preview import Preview
from gambid_cli.batch.records import Record, as_tags
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.seal import is_intact, seal
from gambid_cli.batch.tiles import Tile
from gambid_cli.rasters.blueprints import blueprint_like
from gambid_cli.rasters.options import Window
from gambid_cli.rasters.reading import FLOOR_DB
from gambid_cli.rasters.sink import ResultSink, create_like
from gambid_cli.rasters.source import Source
from gambid_cli.rasters.staging import staged

Advance = Callable[[float], None]
"""Is told each share of the file that has been done."""

_DESCRIBED_BANDS = 4
_WRITER_BYTES = 48 << 20
"""For each thread that compresses the output or reads it back."""


def describe_file(job: Job, source: Source) -> Outcome:
    """What a dry run shows."""
    found = inspect(source, job.settings.noise)
    blueprint_like(source, job.output, [each.reading for each in found], job.settings.write)  # It may refuse.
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
    threads = max(min(resources.cores, resources.pixel_bytes // _WRITER_BYTES), 1)
    pixels = sum(math.prod(each.shape) for each in filtered)

    def store(layer: Inspection, tile: Tile, result: Filtered) -> None:
        if layer.layer in previews:
            previews[layer.layer].add(tile.origin, result.before, result.after)
        sink.write(layer.layer, Window(*tile), result.after)
        advance(tile.pixels / pixels)

    def finish(draft: Path) -> None:
        seal(draft, threads)
        last_check()
        if (old := preview_of(job.output)).is_file() and is_intact(old):
            old.unlink()  # It shows the result that is being replaced.

    options = replace(job.settings.write, threads=threads)
    tags = as_tags(record, list(map(_entry, found)))
    readings = [each.reading for each in found]
    with create_like(source, job.output, readings, options, tags=tags, finish=finish) as sink:
        balances = filter_layers(filtered, job.settings, resources, store)
    if job.preview and previews:
        with staged(job.preview) as draft:
            draft.write_bytes(next(iter(previews.values())).png())
            seal(draft)

    entries = [_entry(each) | _measures(each, balances.get(each.layer), sink) for each in found]
    summary = _summary(found, [each.describe() + _in_words(entry) for each, entry in zip(found, entries, strict=True)])
    return Outcome("done", bands=entries, summary=summary, pixels=pixels)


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
    is_magnitude = layer.noise and layer.noise.law in ("rayleigh", "rician")
    return {
        "out_unit": sink.unit_of(layer.layer),
        "bias_db": balance and balance.shift_db(2 if is_magnitude else 1),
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
