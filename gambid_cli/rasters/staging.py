"""Outputs that are whole or absent.

A draft is written in a hidden folder beside its target, then renamed. The writer holds a lock in that folder, and
the system drops it however the process ends: a folder whose lock can be taken is therefore a leftover.
"""

import errno
import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from gambid_cli.errors import InputError
from gambid_cli.rasters.matrices import RECORD, description_of, elements_in

_STAGE = re.compile(r"\.gambid-[0-9a-f]{16}\.part")
_LOCK = ".lock"
_SIDECARS = (".aux.xml", ".msk", ".ovr")
"""GDAL reads these along with a raster, so a new one's must follow it and an old one's must go."""


@contextmanager
def staged(path: str | os.PathLike[str], *, replace: bool = True) -> Iterator[Path]:
    """Give a draft to write, which becomes `path` only if the block ends well. Scratch files may lie beside it."""
    target = Path(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_once(target.parent.absolute())
        with _stage(target.parent) as folder:
            yield folder / target.name
            _publish(folder / target.name, target, replace)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{target}: cannot be written ({cause}); check the folder and its free space") from error


def clear_leftovers(folder: str | Path) -> None:
    """Remove the drafts of runs that were killed. Those of a live run are locked, and stay."""
    with suppress(OSError):
        for name in filter(_STAGE.fullmatch, os.listdir(folder)):
            stage = Path(folder, name)
            with suppress(OSError), open(stage / _LOCK, "ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(stage)


_clear_once = cache(clear_leftovers)


@contextmanager
def _stage(parent: Path) -> Iterator[Path]:
    # Another run may clear the folder in the instant before it is locked; then take a new one.
    while True:
        stage = parent / f".gambid-{os.urandom(8).hex()}.part"
        lock = None
        try:
            stage.mkdir()
            lock = _lock(stage)
            if lock is not None:
                yield stage
                return
        finally:
            shutil.rmtree(stage, ignore_errors=True)
            if lock is not None:
                os.close(lock)
                with suppress(OSError):  # On NFS an open file keeps its folder alive.
                    stage.rmdir()


def _lock(stage: Path) -> int | None:
    try:
        lock = os.open(stage / _LOCK, os.O_WRONLY | os.O_CREAT, 0o666)
    except FileNotFoundError:
        return None
    with suppress(OSError):  # Where the file system has no locks, no run can take this one either.
        fcntl.flock(lock, fcntl.LOCK_EX)
    if os.fstat(lock).st_nlink:
        return lock
    os.close(lock)
    return None


def _publish(draft: Path, target: Path, replace: bool) -> None:
    if not replace and os.path.lexists(target):
        raise InputError(f"{target}: another program wrote it during this run; run again, or pass --overwrite")
    if draft.is_dir():
        _publish_folder(draft, target)
        return
    if target.exists() and not target.is_file():
        raise OSError(errno.EEXIST, "it is a folder or a device")
    for suffix in _SIDECARS:
        try:
            os.replace(f"{draft}{suffix}", f"{target}{suffix}")
        except OSError:
            with suppress(OSError):
                os.unlink(f"{target}{suffix}")
    os.replace(draft, target)


def _publish_folder(draft: Path, target: Path) -> None:
    """An earlier matrix is replaced in place, since users keep their own products beside it.

    Its elements go first, so that old and new ones are never mixed. Those that a stop leaves missing make it due.
    """
    if not target.exists():
        os.rename(draft, target)
    else:
        for element in elements_in(target).values():
            os.unlink(element)
        os.replace(draft / RECORD, target / RECORD)
        new = elements_in(draft).values()
        for path in sorted((path for path in draft.rglob("*") if path.is_file()), key=lambda path: str(path) in new):
            (target / path.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, target / path.relative_to(draft))
    for description in filter(os.path.isfile, description_of(draft)):
        os.replace(description, target.with_suffix(".dim"))
