"""No output may replace a file that an input is made of, however either is spelled."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

from gambid_cli.errors import UsageError
from gambid_cli.formats.matrix.names import description_of, elements_in
from gambid_cli.formats.parts import parts_of
from gambid_cli.formats.sidecars import SIDECARS
from gambid_cli.formats.stores import files_in
from gambid_cli.formats.table import is_store


def direct(output: str) -> str:
    """`later/../a.tif` names nothing until writing creates `later`, so no check would see the file that it replaces."""
    parts = PurePath(output).parts
    if ".." not in parts:
        return output
    end = len(parts) - parts[::-1].index("..")
    if os.path.isdir(detour := os.path.join(*parts[:end])):
        return output
    is_folder = output.endswith(("/", os.sep)) or end == len(parts)
    return os.path.join(os.path.realpath(detour), *parts[end:], *[""] * is_folder)


def protect(inputs: Iterable[str], outputs: Iterable[str | Path]) -> None:
    """Refuse the first output that is an input, or a part of one."""
    inputs, outputs = list(inputs), list(outputs)
    for store in filter(is_store, inputs):
        for output in outputs:
            if PurePath(os.path.realpath(store)) in PurePath(os.path.realpath(output)).parents:
                raise UsageError(f"{output} would lie inside the input {store}; name another output")
    replaced = {key: path for output in outputs for path in _replaced_by(output) if (key := _identity(path))}
    for source in dict.fromkeys(inputs) if replaced else ():
        for part in parts_of(source):
            if (key := _identity(part)) in replaced:
                what = "the input" if key == _identity(source) else "a file of the input"
                raise UsageError(f"{replaced[key]} would overwrite {what} {source}; name another output")


def _replaced_by(output: str | Path) -> list[str]:
    sidecars = (f"{output}{suffix}" for suffix in SIDECARS)
    inside = files_in(output) if is_store(output) or description_of(output) else elements_in(output).values()
    return [str(output), *sidecars, *inside, *description_of(output)]


def _identity(path: str) -> tuple[int, int] | str | None:
    """Some network drives give every file the number 0."""
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
