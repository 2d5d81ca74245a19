"""What there is to do for each input, and what came of it. Both are plain values that can be sent to a worker."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gambid_cli.batch.inputs import Input, find_inputs, identify, is_folder, pair_outputs
from gambid_cli.batch.protection import direct, protect
from gambid_cli.batch.stacks import OUTSIDE, Company, joint_files, sorted_stacks
from gambid_cli.errors import UsageError
from gambid_cli.formats.options import ReadOptions, WriteOptions
from gambid_cli.formats.radar.names import polarisation_of
from gambid_cli.pipeline.settings import Settings

Advance = Callable[[float], None]
"""Is told of progress, in files or shares of one."""


@dataclass(frozen=True)
class Request:
    """What a run asks for each of its inputs."""

    settings: Settings
    read: ReadOptions
    write: WriteOptions
    preview: bool = False
    overwrite: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Job:
    source: str
    output: Path
    request: Request
    left_out: str | None = None
    """Why the input is not to be processed."""
    stack: tuple[str, ...] = ()
    """The files that are filtered together, this one included: the dates of its stack, or its polarisations."""

    @property
    def preview(self) -> Path | None:
        return preview_of(self.output) if self.request.preview else None


Task = Sequence[Job]
"""Jobs that stand or fall together: those of one `Job.stack`, or else one alone."""


@dataclass(frozen=True)
class Outcome:
    status: str
    """done, skipped or failed; in a dry run, planned takes the place of done."""
    reason: str = ""
    """Why it was skipped, why it failed, or why it was needed."""
    bands: list[dict[str, Any]] = field(default_factory=list)
    """Each band's entry in the report."""
    summary: str = ""
    pixels: int = 0
    seconds: float = 0.0
    is_usage_error: bool = False


def preview_of(output: Path) -> Path:
    return output.with_name(f"{output.stem}.preview.png")


def plan_jobs(names: Sequence[str], output: str, request: Request, only: str | None) -> list[Job]:
    """A job for each input. Whatever would make two of them write one file is refused here."""
    if not output:
        raise UsageError("the output's name is empty; give -o a file or a folder")
    output = direct(output)
    if is_folder(output) and os.path.lexists(output.rstrip("/") or "/") and not os.path.isdir(output):
        raise UsageError(f"{output}: is not a folder; name another output")
    inputs = [_by_polarisation(item, request.read.bands) for item in find_inputs(names, output)]
    if request.settings.stack and not is_folder(output) and not only and len(inputs) > 1:
        raise UsageError(f"--stack writes an output a date; give a folder, -o {output}/, or choose a date with --only")
    dates = tuple(item.path for item in inputs if not item.left_out) if request.settings.stack else ()
    pairs = pair_outputs(_all_but(only, inputs, dates) if only else inputs, output)
    companies = _companies([item.path for item in inputs if not item.left_out], request)
    jobs = [_job(item, path, request, companies) for item, path in pairs if not (only and item.left_out)]
    written = [path for job in jobs if not job.left_out for path in (job.output, job.preview) if path]
    protect([*(item.path for item in inputs), *files_read_by(jobs)], written)
    if request.preview:
        taken = {os.path.realpath(path).casefold(): path for job in jobs for path in (job.source, job.output)}
        taken |= {os.path.realpath(path).casefold(): path for path in dates}
        for job in (job for job in jobs if not job.left_out):
            key = os.path.realpath(preview_of(job.output)).casefold()
            if key in taken:
                raise UsageError(f"the preview {job.preview} would collide with {taken[key]}; run them apart")
            taken[key] = f"that of {job.source}"
    return jobs


def files_read_by(jobs: Sequence[Job]) -> list[str]:
    dictionary = [name for job in jobs[:1] if (name := job.request.settings.tuning.get("dictionary"))]
    stacks = dict.fromkeys(job.stack for job in jobs)
    return [*(job.source for job in jobs), *(name for stack in stacks for name in stack), *dictionary]


def tasks_of(jobs: Sequence[Job]) -> list[Task]:
    tasks: dict[object, list[Job]] = {}
    for number, job in enumerate(jobs):
        tasks.setdefault(job.stack or number, []).append(job)
    return list(tasks.values())


def _companies(paths: Sequence[str], request: Request) -> Mapping[str, Company | None]:
    settings = request.settings
    if settings.stack:
        return sorted_stacks(paths, request.read, bool(settings.joint), settings.past)
    return joint_files(paths) if settings.joint and not settings.volume else {}


def _job(item: Input, output: Path, request: Request, companies: Mapping[str, Company | None]) -> Job:
    if item.left_out or item.path not in companies:
        return Job(item.path, output, request, item.left_out)
    if (company := companies[item.path]) is None:
        return Job(item.path, output, request, OUTSIDE)
    settings = replace(request.settings, images_are_dates=company.files_are_dates)
    return Job(item.path, output, replace(request, settings=settings), stack=company.files)


def _by_polarisation(item: Input, bands: Sequence[int | str] | None) -> Input:
    """With --bands VV, a product's file for VH is left out."""
    asked, own = {polarisation_of(str(band)) for band in bands or ()}, polarisation_of(item.path)
    is_other = own and asked and None not in asked and own not in asked
    return replace(item, left_out=f"{own}, which --bands leaves out") if is_other else item


def _all_but(only: str, inputs: Sequence[Input], dates: Sequence[str]) -> list[Input]:
    """Leave out the other dates. They stay in the list, so that no output can overwrite them."""
    if not dates:
        raise UsageError("--only picks one date of a stack; add --stack, with all the dates as inputs")
    wanted = identify(only)[0]
    chosen = [date for date in dates if identify(date)[0] == wanted]
    chosen = chosen or [date for date in dates if os.path.basename(date) == only]
    if len(chosen) != 1:
        raise UsageError(f"--only {only}: is not one of the {len(dates)} dates; give it among the inputs too")
    return [item if item.path in chosen else replace(item, left_out="another date") for item in inputs]
