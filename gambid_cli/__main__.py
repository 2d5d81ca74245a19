"""The process behind `gambid` and `python -m gambid_cli`. What is set here would be rude in a library."""

import gc
import os
import sys
from contextlib import suppress

from gambid_cli.commands.main import cli

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_OPEN_FILES = 8192


def main() -> None:
    # Threads share out tiles, so a pool in the linear algebra library would only compete with them.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    gc.set_threshold(200_000)  # Imports make many objects and little garbage.
    _keep_freed_memory()
    _allow_open_files()
    try:
        cli(prog_name="gambid")
    finally:
        gc.freeze()  # Collecting Numba's objects at exit takes longer than filtering a small image.


def _allow_open_files() -> None:
    """A stack holds three files open a date, and the usual soft limit is 1024."""
    with suppress(ImportError):  # Windows has neither the module nor the limit.
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard))


def _keep_freed_memory() -> None:
    """By default glibc returns each tile's arrays to the system, and the next tile pays for every page again."""
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # Another C library.
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, 32 << 20)
            mallopt(_M_TRIM_THRESHOLD, 256 << 20)
            mallopt(_M_TOP_PAD, 64 << 20)


if __name__ == "__main__":
    main()
