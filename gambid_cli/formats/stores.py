"""Images that are folders of many files, as Zarr's are. Light enough for planning."""

import os

_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def is_zarr(path: str | os.PathLike[str]) -> bool:
    return os.path.isdir(path) and any(os.path.isfile(os.path.join(path, mark)) for mark in _ZARR_MARKS)


def files_in(folder: str | os.PathLike[str]) -> list[str]:
    """At any depth, in order."""
    return sorted(os.path.join(below, name) for below, _, names in os.walk(folder) for name in names)
