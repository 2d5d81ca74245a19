"""Writing NIfTI. The tags are a comment among the header's extensions."""

import io
import json
import struct
import zlib
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Any

import nibabel

from gambid_cli.formats.arrays.writer import ArrayWriter
from gambid_cli.formats.checksums import CHECKSUM_TAG
from gambid_cli.formats.medical.scan import Scan, cropped_affine
from gambid_cli.formats.profile import Profile

COMMENT, TAGS_MARK = 6, b"gambid "
GZIP_WITH_COMMENT = b"\x1f\x8b\x08\x10\0\0\0\0\0\xff"
"""The checksum is filled in afterwards, so a compressed file holds it in gzip's own comment, which follows this."""


class NiftiWriter(ArrayWriter):
    def __init__(self, path: Path, profile: Profile, source: Scan, header: Any) -> None:
        super().__init__(path, profile, source)
        self._header = header

    def _save(self) -> None:
        (variable,), tags = self.source.variables, dict(self.profile.tags)
        is_compressed = self.path.suffix.lower() == ".gz"
        checksum = tags.pop(CHECKSUM_TAG, "") if is_compressed else ""
        header, start = self._new_header(tags), io.BytesIO()
        header.write_to(start)
        pixels = (values.astype(header.get_data_dtype(), copy=False).tobytes() for _, values in self.results(variable))
        parts = chain([start.getvalue().ljust(header.get_data_offset(), b"\0")], pixels)
        with open(self.path, "wb") as file:
            _write_gzip(file, parts, checksum) if is_compressed else file.writelines(parts)

    def _new_header(self, tags: dict[str, str]) -> Any:
        header, (window,), band = self._header.copy(), self.windows.values(), self.profile.bands[0]
        header["dim"][1:3] = window.width, window.height
        if any(window.origin):
            for get, put, code in (
                (header.get_qform, header.set_qform, "qform_code"),
                (header.get_sform, header.set_sform, "sform_code"),
            ):
                if header[code]:
                    put(cropped_affine(get(), window), int(header[code]))
        header.set_data_dtype(self.profile.dtype)
        header.set_slope_inter(band.scale, band.offset)
        header.set_data_offset(0)
        header.extensions[:] = [each for each in header.extensions if not each.content.startswith(TAGS_MARK)]
        header.extensions.append(nibabel.nifti1.Nifti1Extension(COMMENT, TAGS_MARK + json.dumps(tags).encode()))
        return header


def _write_gzip(file: IO[bytes], parts: Iterable[bytes], comment: str) -> None:
    """Python's gzip module writes no comment."""
    file.write(GZIP_WITH_COMMENT + comment.encode() + b"\0")
    deflate, crc, size = zlib.compressobj(1, wbits=-zlib.MAX_WBITS), 0, 0
    for part in parts:
        crc, size = zlib.crc32(part, crc), size + len(part)
        file.write(deflate.compress(part))
    file.write(deflate.flush() + struct.pack("<II", crc, size % 2**32))
