"""The run report: a line of JSON for each file, added as that file ends."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from gambid_cli.batch.jobs import Job, Outcome
from gambid_cli.errors import UsageError
from gambid_cli.metrics.tables import to_json

FORMAT = 1


def report_line(job: Job, outcome: Outcome) -> str:
    failed = outcome.status == "failed"
    line = {
        "input": job.source,
        "output": None if job.left_out else str(job.output),
        "status": outcome.status,
        "seconds": round(outcome.seconds, 4),
        "error": outcome.reason if failed else None,
        "reason": None if failed else outcome.reason,
        "method": job.settings.method,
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
    if os.path.abspath(path) in {os.path.abspath(name) for job in jobs for name in (job.output, job.preview or "")}:
        raise UsageError(f"--report {path}: is also an output; name another file")
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        _check_is_report(Path(path))
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    except OSError as error:
        raise UsageError(f"--report {path}: cannot be written ({error.strerror}); name another file") from None
    try:
        yield Report(lambda line: _append(descriptor, line.encode()))
    finally:
        os.close(descriptor)


def _check_is_report(path: Path) -> None:
    if path.is_file():
        with open(path, "rb") as file:
            if file.read(2) not in (b"", b'{"'):
                raise UsageError(f"--report {path}: exists, and is not a report; name another file")


def _append(descriptor: int, line: bytes) -> None:
    """One write, so that lines of two runs cannot mix. On a full disk, the part that went in is taken out."""
    written = os.write(descriptor, line)
    if written < len(line):
        os.ftruncate(descriptor, os.lseek(descriptor, 0, os.SEEK_CUR) - written)
        raise OSError(0, "the disk is full")
