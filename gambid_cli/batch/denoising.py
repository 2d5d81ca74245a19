"""Denoising a file or a stack: inspect it, send its tiles through the threads, and account for each band."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from gambid_cli.batch.filtering import Balance, Filtered
from gambid_cli.batch.groups import Group, plan_groups
from gambid_cli.batch.inspection import Inspection
from gambid_cli.batch.jobs import Job, Outcome, preview_of
from gambid_cli.batch.layers import filter_groups
from gambid_cli.batch.preview import Preview
from gambid_cli.batch.records import Record, as_tags
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.seal import RESERVED, is_intact, seal
from gambid_cli.batch.tiles import Tile
from gambid_cli.errors import InputError
from gambid_cli.rasters.options import Window
from gambid_cli.rasters.reading import FLOOR_DB
from gambid_cli.rasters.sink import ResultSink, checked_plan, create_like
from gambid_cli.rasters.source import Source
from gambid_cli.rasters.staging import staged

Advance = Callable[[float], None]
"""Is told each share of the task that has been done."""

_DESCRIBED_BANDS = 4
_WRITER_BYTES = 48 << 20
"""For each thread that compresses the output or reads it back."""


def describe_files(jobs: Sequence[Job], sources: Mapping[str, Source]) -> list[Outcome]:
    """What a dry run shows."""
    outcomes = []
    for job, found in zip(jobs, _plan(jobs, sources)[0], strict=True):
        readings = [each.reading for each in found]
        checked_plan(sources[job.source], job.output, readings, job.settings.write)
        summary = _summary(found, [each.describe() for each in found])
        outcomes.append(Outcome("planned", bands=list(map(_entry, found)), summary=summary))
    return outcomes


def denoise_files(
    due: Sequence[tuple[Job, Record]],
    sources: Mapping[str, Source],
    resources: Resources,
    advance: Advance,
    last_check: Callable[[Job, Record], None],
) -> list[Outcome]:
    """No output takes its name until nothing else is left that could fail. `last_check` may raise to prevent it."""
    jobs = [job for job, _ in due]
    files, groups = _plan(jobs, sources)
    threads = max(min(resources.cores, resources.pixel_bytes // _WRITER_BYTES), 1)
    options, pixels = (
        replace(jobs[0].settings.write, threads=threads, outputs=len(jobs)),
        sum(map(_filtered_pixels, files)),
    )
    shown = [next((each for each in found if each.noise), None) if jobs[0].preview else None for found in files]
    previews = {each.key: Preview(each.shape, each.noise.is_speckle) for each in shown if each and each.noise}
    sinks: dict[Source, ResultSink] = {}

    def store(layer: Inspection, tile: Tile, result: Filtered) -> None:
        if layer.reading.source not in sinks:  # A joint polarisation that is up to date.
            return
        if layer.key in previews:
            previews[layer.key].add(tile.origin, result.before, result.after)
        sinks[layer.reading.source].write(layer.layer, Window(*tile), result.after)
        advance(tile.pixels / pixels)

    with ExitStack() as drafts:
        for (job, record), found in zip(due, files, strict=True):
            source, readings = sources[job.source], [each.reading for each in found]
            tags = as_tags(record, list(map(_entry, found))) | RESERVED
            sinks[source] = drafts.enter_context(create_like(source, job.output, readings, options, tags=tags))
        balances = filter_groups(groups, jobs[0].settings, resources, store)
        outcomes = []
        for job, found, layer, sink in zip(jobs, files, shown, sinks.values(), strict=True):
            sink.finish()
            seal(sink.path, sink.checksum)
            outcomes.append(_outcome(found, [_measures(each, balances.get(each.key), sink) for each in found]))
            if job.preview and layer:
                draft = drafts.enter_context(staged(job.preview))
                draft.write_bytes(previews[layer.key].png(RESERVED))
                seal(draft)
        for job, record in due:
            last_check(job, record)
        for job, layer in zip(jobs, shown, strict=True):
            if not layer and (old := preview_of(job.output)).is_file() and is_intact(old):
                old.unlink()  # It shows the result that is being replaced.
    return outcomes


def _outcome(found: Sequence[Inspection], measures: Sequence[dict[str, Any]]) -> Outcome:
    entries = [_entry(each) | measured for each, measured in zip(found, measures, strict=True)]
    texts = [each.describe() + _in_words(entry) for each, entry in zip(found, entries, strict=True)]
    return Outcome("done", bands=entries, summary=_summary(found, texts), pixels=_filtered_pixels(found))


def _plan(jobs: Sequence[Job], sources: Mapping[str, Source]) -> tuple[list[list[Inspection]], list[Group]]:
    return plan_groups(list(sources.values()), [sources[job.source] for job in jobs], jobs[0].settings)


def _filtered_pixels(found: Sequence[Inspection]) -> int:
    return sum(math.prod(each.shape) for each in found if not each.copied)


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
    if balance and layer.unit == "db" and not math.isfinite(balance.before + balance.after):
        raise InputError(f"{layer.reading.source.path}: some values are too large to be dB; name them with --nodata")
    is_magnitude = layer.noise and layer.noise.is_magnitude
    is_signed = layer.reading.source.matrix_size and "_" in layer.name  # Its mean may be all but zero.
    return {
        "out_unit": sink.unit_of(layer.layer),
        "bias_db": balance.shift_db(2 if is_magnitude else 1) if balance and not is_signed else None,
        "valid_share": balance and balance.valid / math.prod(layer.shape),
        "floored": sink.floored[layer.layer],
        "clipped": sink.clipped[layer.layer],
    }


def _in_words(entry: dict[str, Any]) -> str:
    shift = "" if entry["bias_db"] is None else f", mean {entry['bias_db']:+z.2f} dB"
    floor = f", {entry['floored']} pixels at the floor of {FLOOR_DB} dB from the median" if entry["floored"] else ""
    clipped = f", but --dtype clipped {entry['clipped']} pixels or rounded them to 0" if entry["clipped"] else ""
    return shift + floor + clipped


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
