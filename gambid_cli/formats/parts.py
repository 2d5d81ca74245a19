"""The local files that an input is made of: headers, sidecars, the sources of a VRT, the archive around it."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress

import rasterio

from gambid_cli.errors import InputError
from gambid_cli.formats.archives import split_archive
from gambid_cli.formats.gdal.session import explained
from gambid_cli.formats.matrix.names import RECORD, description_of, elements_in
from gambid_cli.formats.radar import snap
from gambid_cli.formats.radar.complex_parts import other_part_file
from gambid_cli.formats.radar.safe import Product, is_measurement
from gambid_cli.formats.sidecars import SIDECARS, lasting_metadata
from gambid_cli.formats.stores import files_in
from gambid_cli.formats.table import is_store
from gambid_cli.urls import is_remote

_PICTURE_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\x89PNG", b"\xff\xd8\xff")
_BESIDE_PICTURE = (".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".jgw", ".jpgw", ".wld", ".tab", ".rpb", "_rpc.txt")


def parts_of(path: str) -> list[str]:
    """Each existing file once, by its real path."""
    parts: dict[str, None] = {}
    waiting, seen = [*filter(None, [other_part_file(path)]), path], set()
    while waiting:
        name = waiting.pop()
        if os.path.exists(name):
            parts[name := os.path.realpath(name)] = None
        if name not in seen and (name in parts or not is_remote(name)):
            seen.add(name)
            files, rasters = _named_by(name)
            parts |= dict.fromkeys(map(os.path.realpath, filter(os.path.isfile, files)))
            waiting += rasters
    if (header := snap.header_file(path)) and os.path.isfile(header):
        parts[os.path.realpath(header)] = None
    return list(parts)


def fingerprint(parts: list[str]) -> str:
    """Changes with any of the parts, but not when a viewer adds statistics or overviews."""
    states: list[object] = []
    for part in parts:
        if part.endswith(".aux.xml"):
            states += filter(None, [lasting_metadata(part)])
        elif os.path.isfile(part) and not part.endswith(".ovr"):
            status = os.stat(part)
            states.append([os.path.basename(part), status.st_size, status.st_mtime_ns])
    return digest(states)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _named_by(name: str) -> tuple[list[str], list[str]]:
    """The files that may belong to a raster, and the rasters that it draws on, which have files of their own."""
    if is_store(name):
        return files_in(name), []
    if snap.is_product(name):
        return files_in(snap.folder_of(name)), []
    if elements := list(elements_in(name).values()):
        headers = [f"{stem}.hdr" for element in elements for stem in (element, os.path.splitext(element)[0])]
        described = [os.path.join(name, "config.txt"), os.path.join(name, RECORD), *description_of(name)]
        return [*elements, *headers, *described], []
    if inside := split_archive(name):
        return [inside[0]], []
    if _is_picture(name):  # Asking GDAL would take a good part of a small file's whole time.
        return list(_beside_picture(name)), []
    if os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name)):
        return [], []  # Opening a pipe would wait for its writer.
    with suppress(InputError), explained(name, "is unreadable", ""), rasterio.open(name) as dataset:
        return dataset.files, dataset.files if dataset.driver in ("VRT", "DIMAP") else []
    return [], []


def _is_picture(name: str) -> bool:
    if os.path.isfile(name):
        with suppress(OSError), open(name, "rb") as file:
            return file.read(4).startswith(_PICTURE_MAGIC)
    return False


def _beside_picture(name: str) -> Iterator[str]:
    stem = os.path.splitext(name)[0]
    yield from (name + suffix for suffix in SIDECARS)
    yield from (stem + spelling for suffix in _BESIDE_PICTURE for spelling in (suffix, suffix.upper()))
    if is_measurement(name):
        yield from map(Product(name).path_of, ("calibration", "noise", "annotation", "manifest"))
