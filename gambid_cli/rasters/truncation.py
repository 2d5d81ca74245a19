"""Files cut short that GDAL would read without a word. It reports missing pixels in other formats by itself."""

import os
import struct
from typing import IO

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.rasters.gdal import Dataset

_VALUE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 11: 4, 12: 8, 16: 8}
_DIRECTORIES = 64
"""Enough for an image with its masks and overviews. A longer chain is of pages, which are all listed anyway."""


def check_whole(dataset: Dataset, path: str) -> None:
    if dataset.driver not in ("ENVI", "GTiff") or not os.path.isfile(path):
        return
    size = os.path.getsize(path)
    if dataset.driver == "ENVI":
        whole = _envi_fits(dataset, size)
    else:
        with open(path, "rb") as stream:
            whole = _tiff_fits(stream, size)
    if not whole:
        raise InputError(f"{path}: is truncated (its header points past its {size} bytes); copy or download it again")


def _envi_fits(dataset: Dataset, size: int) -> bool:
    """GDAL gives zeros for the missing end."""
    header = dataset.tags(ns="ENVI")
    pixels = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    offset = header.get("header_offset", "")
    return header.get("file_compression", "0") != "0" or pixels + (int(offset) if offset.isdecimal() else 0) <= size


def _tiff_fits(stream: IO[bytes], size: int) -> bool:
    """GDAL drops the pages, masks and georeferencing whose tags lay in the missing end."""
    magic = stream.read(4)
    order, is_big = "<" if magic.startswith(b"II") else ">", b"+" in magic
    count, entry, pointer = (
        struct.Struct(order + code) for code in (("Q", "HHQQ", "Q") if is_big else ("H", "HHII", "I"))
    )
    stream.seek(pointer.size)
    try:
        for _ in range(_DIRECTORIES):
            (start,) = pointer.unpack(stream.read(pointer.size))
            if not start:
                break
            stream.seek(min(start, size))
            (entries,) = count.unpack(stream.read(count.size))
            for _, kind, values, offset in entry.iter_unpack(stream.read(min(entries, 65535) * entry.size)):
                length = values * _VALUE_BYTES.get(kind, 0)
                if length > pointer.size and offset + length > size:
                    return False
    except struct.error:
        return False
    return True
