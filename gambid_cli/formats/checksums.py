"""Checksums of what a raster holds, which do not depend on how its format stores that."""

import os
import re
import zlib

import numpy as np

from gambid_cli.core.window import Window, cover
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.parts import digest

CHECKSUM_TAG = "GAMBID_CHECKSUM"
_CHUNK = 1 << 21
_ODD = 0x9E3779B97F4A7C15
"""2^64 over the golden ratio. Its multiples spread evenly over the bits."""


def window_checksum(plane: int, window: Window, stored: np.ndarray) -> int:
    """Each pixel's bits, weighted by its place. The sum over windows, modulo 2^64, is the same for any tiling."""
    words = np.ascontiguousarray(stored).view(f"u{min(stored.dtype.itemsize, 4)}")
    across = _weights(window.col * (words.shape[1] // window.width), words.shape[1]).astype(np.uint32)
    rows = (words * across).sum(axis=1, dtype=np.uint64)
    return int((rows * _weights((plane << 32) + window.row, window.height)).sum())


def pixel_checksum(source: ImageFile) -> int:
    """Reads the whole file. A mask counts as one more plane."""
    total = 0
    for plane, layer in enumerate(source.layers):
        for window in cover(source.shape_of(layer)):
            total += window_checksum(plane, window, source.raw(layer, window))
            if layer.band == 1 and source.headers[layer.page].has_mask:
                hidden = np.asarray(source.hidden(layer, window))
                total += window_checksum(len(source.layers) + plane, window, hidden)
    return total % 2**64


def tag_checksum(source: ImageFile) -> int:
    """Of the tags, the bands' descriptions and the georeferencing."""
    grid = source.grid
    facts = {
        "tags": {name: value for name, value in source.tags.items() if name != CHECKSUM_TAG},
        "bands": [
            [header.shape, band.dtype.name, band.nodata, band.scale, band.offset, band.name, band.unit, band.tags]
            for header in source.headers
            for band in header.bands
        ],
        "transform": grid.transform and tuple(grid.transform),
        "points": [(point.row, point.col, point.x, point.y) for point in grid.gcps or ()],
        # Only the code: the wording of a CRS changes from one release of PROJ to the next.
        "crs": re.findall(r'(\d+)"?\]\]$', grid.crs.to_wkt()) if grid.crs else None,
    }
    return int(digest(facts)[:16], 16)


def file_checksum(path: str | os.PathLike[str], length: int | None = None) -> int:
    """Of the first `length` bytes: the CRC of their chunks' CRCs."""
    length = os.path.getsize(path) if length is None else length
    with open(path, "rb") as file:
        chunks = (file.read(min(_CHUNK, length - start)) for start in range(0, length, _CHUNK))
        return zlib.crc32(b"".join(zlib.crc32(chunk).to_bytes(4) for chunk in chunks))


def _weights(start: int, count: int) -> np.ndarray:
    """Odd, so that no change of one pixel is lost."""
    mixed = np.arange(start + 1, start + count + 1, dtype=np.uint64) * np.uint64(_ODD)
    return (mixed ^ (mixed >> np.uint64(29))) | np.uint64(1)
