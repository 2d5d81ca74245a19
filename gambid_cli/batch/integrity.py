"""Telling an output as it was written from one that has been edited since.

A raster's GAMBID_CHECKSUM tag holds a checksum of its other tags and one of its pixels. They are of the raster as it
reads back, so the writer reserves the tag and `add_checksums` fills it in.
The record of a matrix or a SNAP product lists its files' checksums. A cube's format takes its own.
"""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gambid_cli.errors import InputError
from gambid_cli.formats.checksums import CHECKSUM_TAG, file_checksum, pixel_checksum, tag_checksum
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.gdal.session import gdal_session, ignoring_sidecars
from gambid_cli.formats.matrix.names import RECORD, description_of
from gambid_cli.formats.stores import files_in
from gambid_cli.formats.table import is_store, open_image, read_tags, reader_of

_BLANK = "tags:################ pixels:################"
RESERVED = {CHECKSUM_TAG: _BLANK}
"""The tag that a draft must have in order to get its checksums."""
_QUICKLY_READ = 1 << 20
_CHUNK = 1 << 21
_FILES_TAG = "GAMBID_SEALS"
_FORMAT_1_MARK = b"gambid seal 1 "


def add_checksums(path: Path, pixels: int | None = None) -> None:
    """`pixels` is their checksum, if the writer knows it. Otherwise they are read."""
    if content := _content_checksum(path):
        reader_of(path).store_checksum(str(path), _text(content(quick=True), content(quick=False)))
        return
    if path.is_dir():
        files = [file for file in files_in(path) if file != str(path / RECORD)]
        files += filter(os.path.isfile, description_of(path))
        checksums = {os.path.relpath(file, path): (file_checksum(file), os.stat(file).st_mtime_ns) for file in files}
        record = json.loads((path / RECORD).read_bytes()) | {_FILES_TAG: checksums}
        del record[CHECKSUM_TAG]
        (path / RECORD).write_text(json.dumps(record, indent=1))
        return
    with _alone(path) as source:
        text = _text(tag_checksum(source), pixel_checksum(source) if pixels is None else pixels)
    for file in filter(os.path.isfile, (str(path), f"{path}.aux.xml")):
        _fill_in(file, text.encode())


def is_intact(path: Path, quick: bool = False) -> bool:
    """Whether it is as it was written. `quick` skips a large file's pixels, so it must not precede a removal."""
    if content := _content_checksum(path):
        try:
            found = _text(content(quick=True), 0 if quick else content(quick=False)).split()
        except InputError:
            return False
        return read_tags(path).get(CHECKSUM_TAG, "").split()[: 2 - quick] == found[: 2 - quick]
    if path.is_dir():
        files = [
            (path / name, recorded) for name, recorded in _listed_checksums(path).items() if (path / name).exists()
        ]
        return all(
            (quick and file.stat().st_mtime_ns == time) or file_checksum(file) == checksum
            for file, (checksum, time) in files
        )
    recorded = read_tags(path).get(CHECKSUM_TAG)
    if recorded is None:
        return _is_intact_format_1(path)
    try:
        with _alone(path) as source:
            if quick and path.stat().st_size > _QUICKLY_READ:
                return recorded.split()[:1] == _text(tag_checksum(source), 0).split()[:1]
            return recorded == _text(tag_checksum(source), pixel_checksum(source))
    except InputError:
        return False


def is_whole(path: Path) -> bool:
    """False for a matrix or a SNAP product that has lost a file."""
    return not path.is_dir() or is_store(path) or all((path / name).exists() for name in _listed_checksums(path))


def _content_checksum(path: Path) -> Callable[..., int] | None:
    function = getattr(reader_of(path), "content_checksum", None)
    return function and partial(function, str(path))


@contextmanager
def _alone(path: Path) -> Iterator[ImageFile]:
    """What a viewer saves beside an output is no edit of it."""
    with gdal_session(0), ignoring_sidecars(), open_image(path) as source:
        yield source


def _text(tags: int, pixels: int) -> str:
    return f"tags:{tags:016x} pixels:{pixels:016x}"


def _fill_in(path: str | Path, text: bytes) -> None:
    """In place, since GDAL can change a tag of a PNG or a COG only by writing the whole file again."""
    with open(path, "r+b") as file:
        at = _find_blank(file)
        if at is None:  # The user's --co keeps tags out of this file.
            return
        file.seek(at)
        file.write(text)
        file.seek(0)
        if file.read(8).startswith(b"\x89PNG"):
            while file.tell() + 8 + (length := int.from_bytes(file.read(4))) <= at:
                file.seek(length + 8, os.SEEK_CUR)
            checksum = zlib.crc32(file.read(4 + length))  # A chunk ends with the CRC of its type and content.
            file.seek(0, os.SEEK_CUR)
            file.write(checksum.to_bytes(4))


def _find_blank(file: BinaryIO) -> int | None:
    """Tags lie at a file's start or at its end, so the search goes from both ends inwards."""
    starts = range(0, file.seek(0, os.SEEK_END), _CHUNK)
    for start in sorted(starts, key=lambda start: min(start, starts[-1] - start)):
        file.seek(start)
        if (at := file.read(_CHUNK + len(_BLANK)).find(_BLANK.encode())) >= 0:
            return start + at
    return None


def _listed_checksums(folder: Path) -> dict[str, list[int]]:
    return json.loads((folder / RECORD).read_bytes()).get(_FILES_TAG, {})


def _is_intact_format_1(path: Path) -> bool:
    """There, the checksum of the bytes before it ends a TIFF, or is a PNG's last chunk but one."""
    with open(path, "rb") as file:
        before, after = (8, 16) if file.read(4) == b"\x89PNG" else (0, 0)
        start = file.seek(max(file.seek(0, os.SEEK_END) - after - 4 - len(_FORMAT_1_MARK), 0))
        mark, checksum = file.read(len(_FORMAT_1_MARK)), int.from_bytes(file.read(4))
    return mark == _FORMAT_1_MARK and checksum == file_checksum(path, start - before)
