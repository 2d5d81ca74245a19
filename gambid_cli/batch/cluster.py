"""Sending jobs to a dask.distributed cluster. Workers get paths, not pixels, so all must see the same storage."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from gambid_cli.batch.attempt import attempt, failure
from gambid_cli.batch.inputs import identify
from gambid_cli.batch.jobs import Job, Outcome
from gambid_cli.batch.resources import Resources
from gambid_cli.errors import UsageError
from gambid_cli.version import __version__

WORKER_WAIT_SECONDS = 120


def on_cluster(
    jobs: Sequence[Job], resources: Resources, address: str, advance: Callable[[float], None]
) -> Iterator[tuple[Job, Outcome]]:
    if not jobs:
        return
    with _without_logs(), _connect(address) as client:
        from distributed import as_completed

        # Each of a worker's threads takes a file. With fewer files than that, they share out the spare cores.
        slots = list(client.nthreads().values()) or [1]
        threads = resources.threads or max(min(slots) // -(-len(jobs) // len(slots)), 1)
        share = replace(resources, threads=threads)
        # Not pure: the same job must run again when its files have changed.
        futures = client.map(_on_worker, list(map(_portable, jobs)), share=share, version=__version__, pure=False)
        job_of = {future.key: job for future, job in zip(futures, jobs, strict=True)}
        finishing = as_completed(futures, loop=client.loop)
        del futures  # Dask would do a finished job again if its worker died while the future was still held.
        for future in finishing:
            job = job_of[future.key]
            try:
                outcome = future.result()
            except Exception as error:
                cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
                outcome = failure(job, f"the cluster could not finish it ({cause}); see its logs, then run again")
            future.release()
            advance(1)
            yield job, outcome


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask and its event loop log tracebacks, and each failure is already reported as one line."""
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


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


def _portable(job: Job) -> Job:
    """Workers have working folders of their own."""
    source = os.path.abspath(job.source) if os.path.lexists(job.source) else identify(job.source)[0]
    return replace(job, source=source, output=job.output.absolute(), preview=job.preview and job.preview.absolute())


def _on_worker(job: Job, share: Resources, version: str) -> Outcome:
    if version != __version__:
        return failure(job, f"a worker has gambid {__version__}, not {version}; install the same on every machine")
    return attempt(job, share)
