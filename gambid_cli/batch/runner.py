"""Running a batch: large files one by one on all threads, small ones side by side, or all of them on a cluster."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence

from gambid_cli.batch.attempt import TOO_LARGE, attempt
from gambid_cli.batch.jobs import Advance, Job, Outcome, Task, tasks_of
from gambid_cli.formats.staging import clear_leftovers
from gambid_cli.pipeline.resources import Resources

SMALL_PIXELS = 1024 * 1024
"""Up to here, opening, inspecting and closing a file take so much of its time that threads cannot share it well."""


def run_jobs(
    jobs: Sequence[Job], resources: Resources, scheduler: str | None, advance: Advance
) -> Generator[tuple[Job, Outcome]]:
    """Give each outcome as it comes. `advance` is told of progress in numbers of files."""
    folders = {job.output.parent for job in jobs if not job.request.dry_run}
    for folder in folders:
        clear_leftovers(folder)
    try:
        if scheduler:
            from gambid_cli.batch.cluster import on_cluster

            yield from on_cluster(tasks_of(jobs), resources, scheduler, advance)
        else:
            yield from _on_this_machine(deque(tasks_of(jobs)), resources, advance)
    finally:
        for folder in folders:  # A worker that was killed could not clear its own.
            clear_leftovers(folder)


def _on_this_machine(waiting: deque[Task], resources: Resources, advance: Advance) -> Iterator[tuple[Job, Outcome]]:
    while waiting:
        results = _with_progress(waiting.popleft(), resources, advance)
        yield from results
        # Processes that are forked after a first small file start with its kernels loaded.
        if 0 < results[0][1].pixels <= SMALL_PIXELS and 1 < resources.processes <= len(waiting) / 2:
            from gambid_cli.batch.processes import side_by_side

            large = []
            for task, outcomes in side_by_side(waiting, resources, SMALL_PIXELS):
                if TOO_LARGE in outcomes:
                    large.append(task)
                else:
                    advance(len(task))
                    yield from zip(task, outcomes, strict=True)
            for task in large:
                yield from _with_progress(task, resources, advance)


def _with_progress(task: Task, resources: Resources, advance: Advance) -> list[tuple[Job, Outcome]]:
    shares = []

    def note(share: float) -> None:
        shares.append(share)
        advance(share * len(task))

    outcomes = attempt(task, resources, note)
    advance(max(1 - math.fsum(shares), 0) * len(task))
    return list(zip(task, outcomes, strict=True))
