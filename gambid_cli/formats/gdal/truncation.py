"""Files of which GDAL would read only a part, without a word. It reports other missing pixels by itself."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.formats.archives import fails_checksum, open_bytes
from gambid_cli.formats.gdal.session import Dataset

_VALUE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 11: 4, 12: 8, 16: 8}
_DIRECTORIES = 64
"""Enough for an image with its masks and overviews. A longer chain is of pages, which are all listed anyway."""
_IMAGE_DEPTH = 32997
_ANY_SIZE = 1 << 40
_CUT = "is truncated (its header points past its end); copy or download it again"
_FRAMES = "holds frames or slices that are not pages; save it as a multi-page TIFF"


def check_whole(dataset: Dataset, path: str) -> None:
    if path.startswith("/vsizip/") and fails_checksum(path):
        raise InputError(f"{path}: does not match the archive's checksum; copy or download it again")
    check = {"ENVI": _envi_fault, "GTiff": _tiff_fault, "PNG": _png_fault}.get(dataset.driver)
    if check and os.path.isfile(path):
        with open(path, "rb") as stream:
            if fault := check(dataset, stream, os.path.getsize(path)):
                raise InputError(f"{path}: {fault}")


def has_tiff_tag(path: str, wanted: int) -> bool:
    """Far quicker than loading tifffile, which most files do not need."""
    with suppress(OSError, struct.error), open_bytes(path) as stream:
        return any(code == wanted for code, _, _ in _tiff_tags(stream, _ANY_SIZE))
    return False


def _envi_fault(dataset: Dataset, stream: IO[bytes], size: int) -> str | None:
    """GDAL gives zeros for the missing end."""
    header = dataset.tags(ns="ENVI")
    offset = header.get("header_offset", "")
    needed = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    needed += int(offset) if offset.isdecimal() else 0
    return _CUT if needed > size and header.get("file_compression", "0") == "0" else None


def _png_fault(dataset: Dataset, stream: IO[bytes], size: int) -> str | None:
    """GDAL gives only the first frame of an animation."""
    return _FRAMES if b"\0\0\0\x08acTL" in stream.read(4096).partition(b"IDAT")[0] else None


def _tiff_fault(dataset: Dataset, stream: IO[bytes], size: int) -> str | None:
    """GDAL drops the pages, masks and georeferencing whose tags lay in the missing end, and all slices but one."""
    try:
        for code, value, end in _tiff_tags(stream, size):
            if end > size:
                return _CUT
            if code == _IMAGE_DEPTH and value > 1:
                return _FRAMES
    except struct.error:
        return _CUT
    return None


def _tiff_tags(stream: IO[bytes], size: int) -> Iterator[tuple[int, int, int]]:
    """Each tag's code, its value if that is one integer, and where its values end if they lie elsewhere."""
    magic = stream.read(4)
    order = "<" if magic.startswith(b"II") else ">"
    codes = ("Q", "HHQ8s", "Q") if b"+" in magic else ("H", "HHI4s", "I")
    count, entry, pointer = (struct.Struct(order + code) for code in codes)
    stream.seek(pointer.size)
    for _ in range(_DIRECTORIES):
        (start,) = pointer.unpack(stream.read(pointer.size))
        if not start:
            return
        stream.seek(min(start, size))
        (entries,) = count.unpack(stream.read(count.size))
        for code, kind, values, field in entry.iter_unpack(stream.read(min(entries, 65535) * entry.size)):
            length = values * _VALUE_BYTES.get(kind, 0)
            value = int.from_bytes(field[:length], "little" if order == "<" else "big")
            yield code, value, value + length if length > pointer.size else 0
