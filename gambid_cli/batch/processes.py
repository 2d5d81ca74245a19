"""Small files side by side, one to a process: much of a chip's time is spent in Python, which threads cannot share."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from gambid_cli.batch.attempt import attempt, failure
from gambid_cli.batch.jobs import Outcome, Task
from gambid_cli.pipeline.resources import Resources

_AHEAD = 8
_MOST_ON_WINDOWS = 61
"""ProcessPoolExecutor refuses more."""


def side_by_side(waiting: deque[Task], resources: Resources, most_pixels: int) -> Iterator[tuple[Task, list[Outcome]]]:
    """Empty the queue. If a process dies, the tasks that were under way are tried again one at a time."""
    share = replace(resources, threads=1)
    while waiting:
        sent: deque[Task] = deque()
        try:
            yield from _until_broken(waiting, sent, resources.processes, share, most_pixels)
        except BrokenProcessPool:
            for task in sent:
                try:
                    yield from _until_broken(deque([task]), deque(), 1, share, most_pixels)
                except BrokenProcessPool:
                    yield task, failure(task, "the process that worked on it crashed or was killed; check the memory")


def _until_broken(
    waiting: deque[Task], sent: deque[Task], processes: int, share: Resources, most_pixels: int
) -> Iterator[tuple[Task, list[Outcome]]]:
    futures: deque[Future[list[Outcome]]] = deque()
    with _pool(processes) as pool:
        while waiting or sent:
            while waiting and len(sent) < _AHEAD * processes:
                sent.append(waiting.popleft())
                futures.append(pool.submit(attempt, sent[-1], share, most_pixels=most_pixels))
            outcomes = futures.popleft().result()
            yield sent.popleft(), outcomes


@contextmanager
def _pool(processes: int) -> Iterator[ProcessPoolExecutor]:
    """Workers live only while this process holds a pipe open, so not even SIGKILL leaves one behind."""
    # A forked worker starts with the kernels loaded, but only on Linux is forking safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" and hasattr(os, "fork") else "spawn")
    processes = min(processes, _MOST_ON_WINDOWS) if sys.platform == "win32" else processes
    watched, held = context.Pipe(duplex=False)
    with watched, ProcessPoolExecutor(processes, context, _start_worker, (watched, held)) as pool, held:
        yield pool
        pool.shutdown()


def _start_worker(watched: Connection, held: Connection) -> None:
    def follow_parent() -> None:
        with suppress(OSError):  # Which is how Windows tells of a closed pipe.
            watched.poll(None)
        os._exit(1)

    held.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent answers it.
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()
