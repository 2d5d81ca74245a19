"""Outputs that are whole or absent.

A draft is written in a hidden folder beside its target, then renamed. The writer holds a lock in that folder, and
the system drops it however the process ends: a folder whose lock can be taken is therefore a leftover.
"""

import errno
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gambid_cli.errors import InputError
from gambid_cli.formats.matrix.names import RECORD, description_of, elements_in
from gambid_cli.formats.sidecars import SIDECARS, carry_over
from gambid_cli.formats.table import is_store

if TYPE_CHECKING:
    from filelock import BaseFileLock

_STAGE = re.compile(r"\.gambid-[0-9a-f]{16}\.part")
_LOCK = ".lock"
_SECONDS_TO_LOCK = 0.5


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
            with suppress(OSError):
                if set(os.listdir(stage)) <= {_LOCK}:  # Its writer may be just about to lock it.
                    time.sleep(_SECONDS_TO_LOCK)
                _lock(stage, wait=False).release()
                shutil.rmtree(stage)


_clear_once = cache(clear_leftovers)


@contextmanager
def _stage(parent: Path) -> Iterator[Path]:
    stage = parent / f".gambid-{os.urandom(8).hex()}.part"
    with ExitStack() as undo:
        undo.callback(shutil.rmtree, stage, ignore_errors=True)  # Last: Windows and NFS keep a file that is open.
        stage.mkdir()
        with suppress(OSError):  # Where the file system has no locks, no run can take this one either.
            undo.callback(_lock(stage, wait=True).release)
        yield stage


def _lock(stage: Path, wait: bool) -> BaseFileLock:
    from filelock import FileLock  # Only now, so that a run with nothing to write need not load it.

    lock = FileLock(stage / _LOCK, blocking=wait)
    lock.acquire()
    return lock


def _publish(draft: Path, target: Path, replace: bool) -> None:
    if not replace and os.path.lexists(target):
        raise InputError(f"{target}: another program wrote it during this run; run again, or pass --overwrite")
    if is_store(draft):
        _publish_store(draft, target)
        return
    if draft.is_dir():
        _publish_folder(draft, target)
        return
    if target.exists() and not target.is_file():
        raise OSError(errno.EEXIST, "it is a folder or a device")
    obsolete = carry_over(target, draft)
    changed = [suffix for suffix in SIDECARS if os.path.exists(f"{draft}{suffix}")]
    for suffix in ("", *changed):
        _keep_permissions(f"{target}{suffix}", f"{draft}{suffix}")
    for suffix in set(obsolete) - set(changed):
        Path(f"{target}{suffix}").unlink(missing_ok=True)
    for suffix in (*changed, ""):
        os.replace(f"{draft}{suffix}", f"{target}{suffix}")


def _keep_permissions(old: str | Path, new: str | Path) -> None:
    """The mode, the access lists, the group and the owner, as far as the system lets this user set them."""
    if not (os.path.isfile(old) or (os.path.isdir(old) and os.path.isdir(new))):
        return
    was, now = os.stat(old), os.stat(new)
    with suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new, ns=(now.st_atime_ns, now.st_mtime_ns))
    if (was.st_uid, was.st_gid) != (now.st_uid, now.st_gid):  # Never on Windows, where both are 0.
        with suppress(OSError):
            os.chown(new, -1, was.st_gid)
            os.chown(new, was.st_uid, -1)


def _publish_store(draft: Path, target: Path) -> None:
    """No system call swaps two folders, so the old one first moves into the stage, which is then removed."""
    if not is_store(target):
        os.rename(draft, target)  # The system refuses to replace anything but an empty folder.
        return
    _keep_permissions(target, draft)
    os.rename(target, old := draft.with_name(f"{draft.name}.old"))
    try:
        os.rename(draft, target)
    except BaseException:
        os.rename(old, target)
        raise


def _publish_folder(draft: Path, target: Path) -> None:
    """An earlier matrix or SNAP product is replaced in place, since users keep their own products beside it.

    Its old files go first, so that old and new ones are never mixed. If a stop leaves some missing, it is redone.
    """
    descriptions = list(filter(os.path.isfile, description_of(draft)))
    for description in descriptions:
        _keep_permissions(target.with_suffix(".dim"), description)
        target.with_suffix(".dim").unlink(missing_ok=True)
    if not target.exists():
        os.rename(draft, target)
    else:
        files = [path for path in draft.rglob("*") if path.is_file()]
        for path in files:
            _keep_permissions(target / path.relative_to(draft), path)
        for old in {*map(Path, elements_in(target).values()), *(target / path.relative_to(draft) for path in files)}:
            if old != target / RECORD:
                old.unlink(missing_ok=True)
        os.replace(draft / RECORD, target / RECORD)
        new = elements_in(draft).values()
        for path in sorted(set(files) - {draft / RECORD}, key=lambda path: str(path) in new):
            (target / path.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, target / path.relative_to(draft))
    for description in descriptions:
        os.replace(description, target.with_suffix(".dim"))
