"""What there is to do for each input, and what came of it. Both are plain values that can be sent to a worker."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gambid_cli.batch.inputs import find_inputs, is_folder, pair_outputs
from gambid_cli.batch.settings import Settings
from gambid_cli.errors import UsageError


@dataclass(frozen=True)
class Job:
    source: str
    output: Path
    settings: Settings
    preview: Path | None = None
    overwrite: bool = False
    dry_run: bool = False
    left_out: str | None = None
    """Why the input is not to be processed."""


@dataclass(frozen=True)
class Outcome:
    status: str
    """done, skipped or failed; in a dry run, planned takes the place of done."""
    reason: str = ""
    """Why it was skipped, why it failed, or why it was due."""
    bands: list[dict[str, Any]] = field(default_factory=list)
    """Each band's entry in the report."""
    summary: str = ""
    pixels: int = 0
    seconds: float = 0.0
    is_usage_error: bool = False


def preview_of(output: Path) -> Path:
    return output.with_name(f"{output.stem}.preview.png")


def plan_jobs(
    names: Sequence[str], output: str, settings: Settings, preview: bool, overwrite: bool, dry_run: bool
) -> list[Job]:
    """A job for each input. Whatever would make two of them write one file is refused here."""
    if not output:
        raise UsageError("the output's name is empty; give -o a file or a folder")
    if is_folder(output) and os.path.lexists(output.rstrip("/") or "/") and not os.path.isdir(output):
        raise UsageError(f"{output}: is not a folder; name another output")
    jobs = [
        Job(item.path, target, settings, preview_of(target) if preview else None, overwrite, dry_run, item.left_out)
        for item, target in pair_outputs(find_inputs(names, output), output)
    ]
    if preview:
        taken = {os.path.realpath(path).casefold(): path for job in jobs for path in (job.source, job.output)}
        for job in (job for job in jobs if not job.left_out):
            key = os.path.realpath(preview_of(job.output)).casefold()
            if key in taken:
                raise UsageError(f"the preview {job.preview} would collide with {taken[key]}; run them apart")
            taken[key] = f"that of {job.source}"
    return jobs
