"""A GeoTIFF from SNAP, whose header in a private tag passes to the result."""

import os
import struct
from functools import partial
from pathlib import Path

from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.file import GdalFile
from gambid_cli.formats.gdal.session import Dataset
from gambid_cli.formats.gdal.writer import GdalWriter
from gambid_cli.formats.header import Header
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Hidden, Profile, WriterClass
from gambid_cli.formats.radar import snap
from gambid_cli.formats.snap.description import as_text, describe_results, parse
from gambid_cli.formats.table import TIFFS

_ASCII = 2


class SnapTiff(GdalFile):
    def __init__(self, path: str, options: ReadOptions, dataset: Dataset, header: Header, description: str) -> None:
        super().__init__(path, options, dataset, [header])
        self._description = description

    def own_writer(self, profile: Profile) -> WriterClass | None:
        """The header would misdescribe a crop or reordered bands, and adding it would spoil a COG's layout."""
        is_plain_tiff = profile.target.suffix.lower() in ("", *TIFFS) and not profile.options.cog
        if not is_plain_tiff or self.options.crop or self.layers != sorted(self.layers):
            return None
        parse(self._description, self.path)
        return partial(SnapTiffWriter, source=self)

    def described(self, profile: Profile) -> bytes:
        root, kept = parse(self._description, self.path), set(self.layers)
        dropped = [
            self.band(each).part_name or self.band(each).name or "" for each in self.all_layers if each not in kept
        ]
        describe_results(root, self, profile, dropped)
        return as_text(root)


class SnapTiffWriter(GdalWriter):
    def __init__(self, path: Path, profile: Profile, source: SnapTiff) -> None:
        super().__init__(path, profile)
        self._source = source

    def finish(self, hidden: Hidden | None) -> None:
        super().finish(hidden)
        try:
            _add_tag(self._path, snap.TIFF_TAG, self._source.described(self._profile) + b"\0")
        except struct.error as error:
            raise InputError(f"{self._profile.target}: has no room for SNAP's header; pass --co BIGTIFF=YES") from error


def _add_tag(path: Path, code: int, text: bytes) -> None:
    """GDAL writes no private tags, so the first directory is written again at the end, with one more entry."""
    with open(path, "r+b") as file:
        magic = file.read(4)
        order = "<" if magic.startswith(b"II") else ">"
        codes = ("Q", "HHQQ", "Q") if b"+" in magic else ("H", "HHII", "I")
        count, entry, pointer = (struct.Struct(order + each) for each in codes)
        file.seek(pointer.size)
        file.seek(*pointer.unpack(file.read(pointer.size)))
        (number,) = count.unpack(file.read(count.size))
        entries, following = file.read(number * entry.size), file.read(pointer.size)
        start = file.seek(file.seek(0, os.SEEK_END) // 2 * 2 + 2)  # Offsets must be even.
        directory = start + file.write(text + b"\0" * (len(text) % 2))
        file.write(count.pack(number + 1) + entries + entry.pack(code, _ASCII, len(text), start) + following)
        file.seek(pointer.size)
        file.write(pointer.pack(directory))
