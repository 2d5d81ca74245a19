"""The run report: a line of JSON for each file, added as that file ends."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from gambid_cli.batch.jobs import Job, Outcome, files_read_by
from gambid_cli.batch.protection import direct, protect
from gambid_cli.errors import UsageError
from gambid_cli.methods.table import METHODS
from gambid_cli.report.tables import to_json
from gambid_cli.urls import redact

FORMAT = 1
_START = b'{"input":'
"""Of every line. Other JSON, such as a config or a GeoJSON file, would be spoiled by appending to it."""


def report_line(job: Job, outcome: Outcome) -> str:
    failed = outcome.status == "failed"
    line = {
        "input": redact(job.source),
        "output": None if job.left_out else str(job.output),
        "status": outcome.status,
        "seconds": round(outcome.seconds, 4),
        "error": redact(outcome.reason) if failed else None,
        "reason": None if failed else outcome.reason,
        "method": job.request.settings.method,
        "revision": METHODS[job.request.settings.method].revision,
        "bands": outcome.bands,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "format": FORMAT,
    }
    return to_json(line) + "\n"


class Report:
    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self.error: OSError | None = None
        """A report that cannot be written does not stop the batch."""

    def add(self, job: Job, outcome: Outcome) -> None:
        try:
            self._write(report_line(job, outcome))
        except OSError as error:
            self.error = error


@contextmanager
def open_report(path: str | None, jobs: Sequence[Job]) -> Iterator[Report]:
    """Lines are appended, so that earlier nights are kept and overlapping runs can share a file. `-` is stdout."""
    if path is None:
        yield Report(len)
        return
    if path == "-":
        yield Report(lambda line: print(line, end="", file=sys.stdout, flush=True))
        return
    path = direct(path)
    if os.path.realpath(path) in {os.path.realpath(name) for job in jobs for name in (job.output, job.preview) if name}:
        raise UsageError(f"--report {path}: is also an output; name another file")
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        _check_is_report(Path(path))
        protect(files_read_by(jobs), [path])
        file = open(path, "ab", buffering=0)  # noqa: SIM115 (closed below)
    except OSError as error:
        raise UsageError(f"--report {path}: cannot be written ({error.strerror}); name another file") from None
    with file:
        yield Report(lambda line: _append(file, line.encode()))


def _check_is_report(path: Path) -> None:
    if path.is_file():
        with open(path, "rb") as file:
            if file.read(len(_START)) not in (b"", _START):
                raise UsageError(f"--report {path}: exists, and is not a report; name another file")


def _append(file: BinaryIO, line: bytes) -> None:
    """One write, so that lines of two runs cannot mix. On a full disk, the part that went in is taken out."""
    written = file.write(line)
    if written < len(line):
        file.truncate(file.tell() - written)
        raise OSError(0, "the disk is full")
