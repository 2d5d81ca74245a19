"""Files inside zip archives, named as GDAL names them: /vsizip/ARCHIVE/MEMBER."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

_PREFIX = re.compile(r"/vsi(zip|tar|gzip)/")


def split_archive(path: str) -> tuple[str, str] | None:
    """The local archive that a GDAL path points into, and the member's name; None for any other path."""
    prefix = _PREFIX.match(path)
    if not prefix:
        return None
    rest = path[prefix.end() :]
    if braced := re.fullmatch(r"\{(.*)\}/?(.*)", rest):
        return braced[1], braced[2]
    for slash in re.finditer("/|$", rest):
        if os.path.isfile(rest[: slash.start()]):
            return rest[: slash.start()], rest[slash.end() :]
    return None


def fails_checksum(path: str) -> bool:
    """Of a zip's member that is stored without compression. GDAL notices damage only in a compressed one."""
    import zipfile

    archive_path, name = split_archive(path) or ("", "")
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(archive_path) as archive:
        if archive.getinfo(name).compress_type == zipfile.ZIP_STORED:
            with archive.open(name) as member:
                try:
                    while member.read(1 << 22):
                        pass
                except zipfile.BadZipFile:
                    return True
    return False


@contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """Open a plain file or a member of a zip. Every failure is an OSError."""
    inside = split_archive(path) if path.startswith("/vsizip/") else None
    if inside is None:
        with open(path, "rb") as stream:
            yield stream
        return
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(inside[0]) as archive:
            if inside[1] not in archive.namelist():
                raise FileNotFoundError(path)
            with archive.open(inside[1]) as member:
                yield member
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise OSError(error) from error
