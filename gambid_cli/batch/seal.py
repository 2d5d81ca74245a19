"""Telling an output as it was written from one that has been edited since.

A tag cannot hold the checksum of its own file, so the checksum follows the image: as the last bytes of a TIFF, or a
PNG's last chunk but one. Readers of both formats pass over it.
A matrix folder keeps its elements' checksums in its record.
"""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

from gambid_cli.batch.pool import in_order
from gambid_cli.rasters.matrices import RECORD, description_of, elements_in

_NAME = b"gambid seal 1 "
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_STAMP = 1_000_000
"""The checksum also sets the last six digits of the file's time in nanoseconds, which any write changes."""
_CHUNK = 1 << 21
_SEALS = "GAMBID_SEALS"


def seal(path: Path, threads: int = 1) -> None:
    if path.is_dir():
        files = [*elements_in(path).values(), *filter(os.path.isfile, description_of(path))]
        seals = {os.path.relpath(file, path): _element_seal(file) for file in files}
        (path / RECORD).write_text(json.dumps(json.loads((path / RECORD).read_bytes()) | {_SEALS: seals}, indent=1))
        return
    with open(path, "r+b") as file:
        is_png = _is_png(file)
        length = file.seek(0, os.SEEK_END) - is_png * len(_PNG_END)
        checksum = _checksum(file, length, threads)
        file.seek(length)
        file.write(_ending(checksum, is_png))
    status = path.stat()
    try:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns // _STAMP * _STAMP + _STAMP + checksum % _STAMP))
    except OSError:
        return  # Some network shares refuse. The file is then read through when it is checked.


def is_intact(path: Path, quick: bool = False) -> bool:
    """Whether the file is as it was sealed. `quick` takes the word of the file's time, where that still agrees."""
    if path.is_dir():
        files = [(path / name, sealed) for name, sealed in _seals(path).items() if (path / name).exists()]
        return all(
            (quick and file.stat().st_mtime_ns == time) or _element_seal(file)[0] == checksum
            for file, (checksum, time) in files
        )
    with open(path, "rb") as file:
        is_png, status = _is_png(file), os.fstat(file.fileno())
        length = status.st_size - len(_ending(0, is_png))
        file.seek(max(length, 0))
        ending = file.read()
        checksum = int.from_bytes(ending.partition(_NAME)[2][:4])
        if ending != _ending(checksum, is_png):
            return False
        return (quick and status.st_mtime_ns % _STAMP == checksum % _STAMP) or _checksum(file, length) == checksum


def is_whole(path: Path) -> bool:
    """False for a matrix folder that has lost a file."""
    return not path.is_dir() or all((path / name).exists() for name in _seals(path))


def _seals(folder: Path) -> dict[str, list[int]]:
    return json.loads((folder / RECORD).read_bytes()).get(_SEALS, {})


def _element_seal(path: str | Path) -> tuple[int, int]:
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        return _checksum(file, status.st_size), status.st_mtime_ns


def _is_png(file: BinaryIO) -> bool:
    return file.read(4) == b"\x89PNG"


def _ending(checksum: int, is_png: bool) -> bytes:
    content = _NAME + checksum.to_bytes(4)
    if not is_png:
        return content
    chunk = b"gaMB" + content  # By the case of its letters: optional, private, and not to be copied by an editor.
    return struct.pack(">I", len(content)) + chunk + struct.pack(">I", zlib.crc32(chunk)) + _PNG_END


def _checksum(file: BinaryIO, length: int, threads: int = 1) -> int:
    """Of the first `length` bytes: the CRC of their chunks' CRCs, so that threads can share the work."""

    def of_chunk(start: int) -> bytes:
        return zlib.crc32(os.pread(file.fileno(), min(_CHUNK, length - start), start)).to_bytes(4)

    starts = range(0, length, _CHUNK)
    return zlib.crc32(b"".join(in_order(of_chunk, starts, min(threads, len(starts) // 4, 8), ahead=8)))
