"""Carrying out one task, a file or a stack, wherever it runs. However it fails, it fails alone."""

import math
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from gambid_cli.batch.jobs import Advance, Outcome, Task
from gambid_cli.batch.records import records_of, why_needed
from gambid_cli.batch.stacks import OUTSIDE
from gambid_cli.errors import OutsideBox, UsageError, cause_of
from gambid_cli.formats.table import open_image
from gambid_cli.pipeline.resources import Resources

TOO_LARGE = Outcome("deferred")
_UP_TO_DATE = Outcome("skipped", "up to date")


class _DoneMeanwhile(Exception):
    """Another run has written the same result."""


def attempt(
    task: Task,
    resources: Resources,
    advance: Advance = lambda share: None,
    most_pixels: float = math.inf,
) -> list[Outcome]:
    """An outcome for each job. An input of more than `most_pixels` is left untouched, with the outcome TOO_LARGE."""
    start = time.perf_counter()
    try:
        outcomes = _carry_out(task, resources, advance, most_pixels)
    except _DoneMeanwhile:
        outcomes = [_UP_TO_DATE] * len(task)
    except OutsideBox:
        outcomes = [Outcome("skipped", OUTSIDE)] * len(task)
    except UsageError as error:
        outcomes = [Outcome("failed", str(error), is_usage_error=True)] * len(task)
    except Exception as error:
        outcomes = failure(task, cause_of(error))
    seconds = (time.perf_counter() - start) / max(sum(outcome.status != "skipped" for outcome in outcomes), 1)
    return [outcome if outcome is TOO_LARGE else replace(outcome, seconds=seconds) for outcome in outcomes]


def failure(task: Task, cause: str) -> list[Outcome]:
    names = [*task[0].stack, *(name for job in task for name in (job.source, str(job.output)))]
    return [Outcome("failed", cause if any(name in cause for name in names) else f"{names[0]}: {cause}")] * len(task)


def _carry_out(task: Task, resources: Resources, advance: Advance, most_pixels: float) -> list[Outcome]:
    first = task[0]
    if first.left_out:
        return [Outcome("skipped", first.left_out)]
    records, seen = records_of(task), {job.output: _state(job.output) for job in task}
    reasons = list(map(why_needed, task, records, strict=True))
    to_do = [
        (job, record)
        for job, record, reason in zip(task, records, reasons, strict=True)
        if reason or job.request.dry_run
    ]
    if not to_do:
        return [_UP_TO_DATE] * len(task)

    with ExitStack() as opened:
        paths = first.stack or [first.source]
        sources = {path: opened.enter_context(open_image(path, first.request.read)) for path in paths}
        if sum(math.prod(each.shape_of(layer)) for each in sources.values() for layer in each.layers) > most_pixels:
            return [TOO_LARGE] * len(task)
        from gambid_cli.batch import denoising  # Only now, so that a run with nothing new need not load Numba.

        if first.request.dry_run:
            made = denoising.describe_files(task, sources)
        else:
            with denoising.denoised_files(to_do, sources, resources, advance) as made:
                # Filtering takes a while, in which a person or another run may have written to an output.
                # If that run wrote one date of a stack, the others may still be missing.
                for job, record in to_do:
                    if _state(job.output) != seen[job.output] and why_needed(job, record) is None and len(to_do) == 1:
                        raise _DoneMeanwhile
    outcomes = {job.source: outcome for (job, _), outcome in zip(to_do, made, strict=True)}
    return [
        replace(outcomes[job.source], reason=reason)
        if reason
        else replace(outcomes.get(job.source, _UP_TO_DATE), status="skipped", reason="up to date")
        for job, reason in zip(task, reasons, strict=True)
    ]


def _state(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
