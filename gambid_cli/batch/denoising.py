"""Denoising a file or a stack: plan it, filter it into its outputs, and account for each band."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from gambid_cli.batch.integrity import RESERVED, add_checksums, is_intact
from gambid_cli.batch.jobs import Advance, Job, Outcome, preview_of
from gambid_cli.batch.records import Record, as_tags
from gambid_cli.core.image import Layer
from gambid_cli.core.window import Window
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.sink import ResultSink, checked_output, create_like
from gambid_cli.formats.staging import staged
from gambid_cli.pipeline.denoise import denoise
from gambid_cli.pipeline.group_filter import Balance, Filtered
from gambid_cli.pipeline.layer_plan import FLOOR_DB, Key, LayerPlan
from gambid_cli.pipeline.plan import Plan, make_plan
from gambid_cli.pipeline.resources import Resources
from gambid_cli.report.preview import Preview

_DESCRIBED_BANDS = 4
_WRITER_BYTES = 48 << 20
"""For each thread that compresses the output or reads it back."""


def describe_files(jobs: Sequence[Job], sources: Mapping[str, ImageFile]) -> list[Outcome]:
    """What a dry run shows."""
    outcomes, (plan, numbers) = [], _plan(jobs, sources)
    for job, found in zip(jobs, (plan.layers[number] for number in numbers), strict=True):
        checked_output(sources[job.source], job.output, found, job.request.write)
        summary = _summary(found, [each.describe() for each in found])
        outcomes.append(Outcome("planned", bands=list(map(_entry, found)), summary=summary))
    return outcomes


@contextmanager
def denoised_files(
    to_do: Sequence[tuple[Job, Record]], sources: Mapping[str, ImageFile], resources: Resources, advance: Advance
) -> Iterator[list[Outcome]]:
    """The outputs are whole when the block starts, and take their names if it ends well."""
    jobs = [job for job, _ in to_do]
    plan, numbers = _plan(jobs, sources)
    threads = max(min(resources.cores, resources.pixel_bytes // _WRITER_BYTES), 1)
    options = replace(jobs[0].request.write, threads=threads, outputs=len(jobs))
    pixels = sum(_filtered_pixels(plan.layers[number]) for number in numbers)
    sinks: dict[int, ResultSink] = {}
    previews: dict[int, tuple[Layer, Preview]] = {}

    def store(layer: LayerPlan, tile: Window, result: Filtered) -> None:
        if layer.image not in sinks:  # A joint polarisation that is up to date.
            return
        if (shown := previews.get(layer.image)) and shown[0] == layer.layer:
            shown[1].add(tile.origin, result.before, result.after)
        sinks[layer.image].write(layer.layer, tile, result.after)
        advance(tile.pixels / pixels)

    with ExitStack() as drafts:
        for number, (job, record) in zip(numbers, to_do, strict=True):
            found = plan.layers[number]
            tags = as_tags(record, list(map(_entry, found))) | RESERVED
            sinks[number] = drafts.enter_context(
                create_like(sources[job.source], job.output, found, options, tags=tags)
            )
            first = next((each for each in found if each.noise), None)
            if job.preview and first and first.noise:
                previews[number] = first.layer, Preview(first.shape, first.noise.is_speckle)
        balances = denoise(plan, list(sources.values()), resources, store)
        outcomes = []
        for job, (number, sink) in zip(jobs, sinks.items(), strict=True):
            sink.finish()
            add_checksums(sink.path, sink.checksum)
            outcomes.append(_outcome(sources[job.source], plan.layers[number], balances, sink))
            if number in previews:
                draft = drafts.enter_context(staged(preview_of(job.output)))
                draft.write_bytes(previews[number][1].png(RESERVED))
                add_checksums(draft)
        yield outcomes
        for job, number in zip(jobs, numbers, strict=True):
            if number not in previews and (old := preview_of(job.output)).is_file() and is_intact(old):
                old.unlink()  # It shows the result that is being replaced.


def _plan(jobs: Sequence[Job], sources: Mapping[str, ImageFile]) -> tuple[Plan, list[int]]:
    """With the place of each job's image in it."""
    settings, places = jobs[0].request.settings, {path: number for number, path in enumerate(sources)}
    if path := settings.tuning.get("dictionary"):  # Methods see arrays, not files.
        from gambid_cli.batch.templates import read_dictionary

        settings = replace(settings, tuning={**settings.tuning, "dictionary": read_dictionary(path)})
    numbers = [places[job.source] for job in jobs]
    return make_plan(list(sources.values()), settings, set(numbers)), numbers


def _outcome(
    source: ImageFile, found: Sequence[LayerPlan], balances: Mapping[Key, Balance], sink: ResultSink
) -> Outcome:
    entries = [_entry(each) | _measures(source, each, balances.get(each.key), sink) for each in found]
    texts = [each.describe() + _in_words(entry) for each, entry in zip(found, entries, strict=True)]
    return Outcome("done", bands=entries, summary=_summary(found, texts), pixels=_filtered_pixels(found))


def _filtered_pixels(found: Sequence[LayerPlan]) -> int:
    return sum(math.prod(each.shape) for each in found if not each.copied)


def _entry(layer: LayerPlan) -> dict[str, Any]:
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


def _measures(source: ImageFile, layer: LayerPlan, balance: Balance | None, sink: ResultSink) -> dict[str, Any]:
    is_magnitude = layer.noise and layer.noise.is_magnitude
    is_signed = source.is_matrix and "_" in layer.name  # Its mean may be all but zero.
    return {
        "out_unit": layer.out_unit,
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


def _summary(found: Sequence[LayerPlan], texts: Sequence[str]) -> str:
    """Of many bands, the first that was filtered and a few that were not."""
    if len(found) == 1:
        return texts[0]
    parts = [f"{each.name}: {text}" for each, text in zip(found, texts, strict=True)]
    if len(found) > _DESCRIBED_BANDS:
        first = next((at for at, each in enumerate(found) if not each.copied), 0)
        copied = [at for at, each in enumerate(found) if each.copied and at != first]
        parts = [parts[at] for at in sorted([first, *copied[:_DESCRIBED_BANDS]])]
        if more := len(found) - len(parts):
            parts.append(f"{more} more, which --report lists")
    return "; ".join(parts)
