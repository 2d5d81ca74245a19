"""Running a batch: large files one by one on all threads, small ones side by side, or all of them on a cluster."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence

from gambid_cli.batch.attempt import TOO_LARGE, attempt
from gambid_cli.batch.jobs import Job, Outcome
from gambid_cli.batch.resources import Resources
from gambid_cli.rasters.staging import clear_leftovers

SMALL_PIXELS = 1024 * 1024
"""Up to here, opening, inspecting and closing a file take so much of its time that threads cannot share it well."""

Advance = Callable[[float], None]


def run_jobs(
    jobs: Sequence[Job], resources: Resources, scheduler: str | None, advance: Advance
) -> Generator[tuple[Job, Outcome], None, None]:
    """Give each outcome as it comes. `advance` is told of progress in numbers of files."""
    folders = {job.output.parent for job in jobs if not job.dry_run}
    for folder in folders:
        clear_leftovers(folder)
    try:
        if scheduler:
            from gambid_cli.batch.cluster import on_cluster

            yield from on_cluster(jobs, resources, scheduler, advance)
        else:
            yield from _on_this_machine(deque(jobs), resources, advance)
    finally:
        for folder in folders:  # A worker that was killed could not clear its own.
            clear_leftovers(folder)


def _on_this_machine(waiting: deque[Job], resources: Resources, advance: Advance) -> Iterator[tuple[Job, Outcome]]:
    while waiting:
        job = waiting.popleft()
        outcome = _with_progress(job, resources, advance)
        yield job, outcome
        # Processes that are forked after a first small file start with its kernels loaded.
        if 0 < outcome.pixels <= SMALL_PIXELS and 1 < resources.processes <= len(waiting) / 2:
            from gambid_cli.batch.processes import side_by_side

            large = []
            for job, outcome in side_by_side(waiting, resources, SMALL_PIXELS):
                if outcome == TOO_LARGE:
                    large.append(job)
                else:
                    advance(1)
                    yield job, outcome
            yield from ((job, _with_progress(job, resources, advance)) for job in large)


def _with_progress(job: Job, resources: Resources, advance: Advance) -> Outcome:
    shares = []

    def note(share: float) -> None:
        shares.append(share)
        advance(share)

    outcome = attempt(job, resources, note)
    advance(max(1 - math.fsum(shares), 0))
    return outcome
