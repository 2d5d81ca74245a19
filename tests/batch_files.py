"""What the tests of batches share."""

import json
import os
import sys
import time

from tests.raster_files import save, speckled

GAMBID = (sys.executable, "-m", "gambid_cli")
QUICK = ("--method", "lee")
"""For tests of what surrounds the filter."""


def scenes(folder, count, shape=(96, 128)):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"scene{seed:02}.tif" for seed in range(count)]
    for seed, path in enumerate(paths):
        save(path, speckled(shape, seed=seed))
    return paths


def lines_of(report):
    return [json.loads(line) for line in report.read_text().splitlines()]


def everything_in(folder):
    """Hidden files and empty folders included."""
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def has_draft(folder):
    return folder.is_dir() and any(name.endswith(".part") for name in os.listdir(folder))


def wait_until(condition, seconds=300):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def one_line(result):
    """The error of a run that failed."""
    assert result.exit_code
    (line,) = [line for line in result.stderr.splitlines() if "; " in line]
    return line
