"""Sending jobs to a dask.distributed cluster. Workers get paths, not pixels, so all must see the same storage."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from gambid_cli.batch.attempt import attempt, failure
from gambid_cli.batch.inputs import identify
from gambid_cli.batch.jobs import Advance, Job, Outcome, Task
from gambid_cli.errors import UsageError
from gambid_cli.pipeline.resources import Resources
from gambid_cli.urls import redact
from gambid_cli.version import __version__

WORKER_WAIT_SECONDS = 120


def on_cluster(
    tasks: Sequence[Task], resources: Resources, address: str, advance: Advance
) -> Iterator[tuple[Job, Outcome]]:
    if not tasks:
        return
    with _without_logs(), _connect(address) as client:
        from distributed import as_completed

        # Each of a worker's threads takes a file. With fewer files than that, they share out the spare cores.
        slots = list(client.nthreads().values()) or [1]
        threads = resources.threads or max(min(slots) // -(-len(tasks) // len(slots)), 1)
        share = replace(resources, threads=threads)
        # Not pure: the same job must run again when its files have changed.
        futures = client.map(_on_worker, list(map(_portable, tasks)), share=share, version=__version__, pure=False)
        task_of = {future.key: task for future, task in zip(futures, tasks, strict=True)}
        finishing = as_completed(futures, loop=client.loop)
        del futures  # Dask would do a finished job again if its worker died while the future was still held.
        for future in finishing:
            task = task_of[future.key]
            try:
                outcomes = future.result()
            except Exception as error:
                cause = f"{type(error).__name__}: {' '.join(redact(str(error)).split())[:200]}"
                outcomes = failure(task, f"the cluster could not finish it ({cause}); see its logs, then run again")
            future.release()
            advance(len(task))
            yield from zip(task, outcomes, strict=True)


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask and its event loop log tracebacks, and each failure is already reported as one line."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install 'gambid[dask]'") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"--scheduler {address}: cannot connect ({error}); start it with `dask scheduler`") from None
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    except TimeoutError:
        client.close()
        raise UsageError(f"--scheduler {address}: has no workers; start one with `dask worker {address}`") from None
    return client


def _portable(task: Task) -> Task:
    """Workers have working folders of their own."""
    stack = tuple(map(_absolute, task[0].stack))
    return [replace(job, source=_absolute(job.source), output=job.output.absolute(), stack=stack) for job in task]


def _absolute(source: str) -> str:
    return os.path.abspath(source) if os.path.lexists(source) else identify(source)[0]


def _on_worker(task: Task, share: Resources, version: str) -> list[Outcome]:
    if version != __version__:
        return failure(task, f"a worker has gambid {__version__}, not {version}; install the same on every machine")
    return attempt(task, share)
