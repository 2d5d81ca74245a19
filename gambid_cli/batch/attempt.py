"""Carrying out one job, wherever it runs. However it fails, it fails alone."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gambid_cli.batch.jobs import Job, Outcome
from gambid_cli.batch.records import record_of, why_due
from gambid_cli.batch.resources import Resources
from gambid_cli.errors import GambidError, UsageError
from gambid_cli.rasters.source import gdal_session, open_raster

TOO_LARGE = Outcome("deferred")
_UP_TO_DATE = Outcome("skipped", "up to date")


class _DoneMeanwhile(Exception):
    """Another run has written the same result."""


def attempt(
    job: Job, resources: Resources, advance: Callable[[float], None] = lambda share: None, most_pixels: float = math.inf
) -> Outcome:
    """An input of more than `most_pixels` is left untouched, with the outcome TOO_LARGE."""
    start = time.perf_counter()
    try:
        outcome = _carry_out(job, resources, advance, most_pixels)
    except _DoneMeanwhile:
        outcome = _UP_TO_DATE
    except UsageError as error:
        outcome = Outcome("failed", str(error), is_usage_error=True)
    except Exception as error:
        if os.environ.get("GAMBID_TRACEBACK") and not isinstance(error, GambidError):
            raise
        outcome = failure(job, _cause(error))
    return outcome if outcome is TOO_LARGE else replace(outcome, seconds=time.perf_counter() - start)


def failure(job: Job, cause: str) -> Outcome:
    named = job.source in cause or str(job.output) in cause
    return Outcome("failed", cause if named else f"{job.source}: {cause}")


def _carry_out(job: Job, resources: Resources, advance: Callable[[float], None], most_pixels: float) -> Outcome:
    if job.left_out:
        return Outcome("skipped", job.left_out)
    record, seen = record_of(job), _state(job.output)
    reason = why_due(job, record)
    if reason is None and not job.dry_run:
        return _UP_TO_DATE

    def last_check() -> None:
        # Filtering takes a while, in which a person or another run may have written to the output.
        if _state(job.output) != seen and why_due(job, record) is None:
            raise _DoneMeanwhile

    with gdal_session(0), open_raster(job.source, job.settings.read) as source:
        if sum(math.prod(source.shape_of(layer)) for layer in source.layers) > most_pixels:
            return TOO_LARGE
        from gambid_cli.batch import denoising  # Only now, so that a run with nothing new need not load Numba.

        if not job.dry_run:
            outcome = denoising.denoise_file(job, source, record, resources, advance, last_check)
        else:
            outcome = denoising.describe_file(job, source)
    return replace(outcome, reason=reason) if reason else replace(outcome, status="skipped", reason="up to date")


def _state(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _cause(error: Exception) -> str:
    if isinstance(error, GambidError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; lower --memory or --threads"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    detail = " ".join(str(error).split())[:300]
    return f"unexpected {type(error).__name__} ({detail}); set GAMBID_TRACEBACK=1 to see where, and report it"
