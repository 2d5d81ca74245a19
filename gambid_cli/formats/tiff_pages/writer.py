"""Writing a TIFF with the pages of another."""

import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from gambid_cli.core.window import Window, cover
from gambid_cli.errors import InputError
from gambid_cli.formats.encoding import checksum
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.profile import Hidden, Profile
from gambid_cli.formats.scratch import Scratch
from gambid_cli.formats.table import open_image
from gambid_cli.formats.tiff_pages.descriptions import described_anew
from gambid_cli.formats.tiff_pages.listing import Page

_STRIP_PIXELS = 1 << 16
_STRIPS_AT_ONCE = 32
_GDAL_METADATA, _GDAL_NODATA = 42112, 42113


class PageWriter:
    def __init__(self, path: Path, profile: Profile, source: ImageFile, pages: list[Page]) -> None:
        self._path, self._profile, self._source, self._pages = path, profile, source, pages
        self._checksum = 0
        shapes = [source.shape_of(layer) for layer in source.layers]
        self._scratch = Scratch(path.with_name(f"{path.suffix}.layers"), shapes, profile.dtype)

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        self._checksum += checksum(stored)
        self._scratch.write(index, window.row, window.col, stored)

    def finish(self, hidden: Hidden | None) -> None:
        profile, source = self._profile, self._source
        if hidden and not any(header.alpha for header in source.headers):
            raise InputError(f"{source.path}: its pages' gaps cannot be marked in {profile.dtype}; pass --nodata")
        pages = []
        for page, group in groupby(enumerate(source.layers), lambda entry: entry[1].page):
            indexes, layers = zip(*group, strict=True)
            tags = {key: value for key, value in profile.tags.items() if not page and not key.startswith("TIFFTAG_")}
            if len(layers) == 1:
                tags |= profile.bands[indexes[0]].tags
            shape, read = source.shape_of(layers[0]), partial(self._rows, indexes[0])
            pages.append(NewPage(self._pages[page], shape, len(layers), source.is_alpha(layers[-1]), tags, read))
        compress = profile.creation.get("COMPRESS", "").upper() != "NONE"
        _write_pages(self._path, pages, profile.dtype, profile.nodata, compress, profile.options.threads)
        self._verify()

    def close(self) -> None:
        with suppress(OSError):
            self._scratch.close()

    def _rows(self, first: int, band: int, row: int, rows: int) -> np.ndarray:
        return self._scratch.read(first + band, row, rows)

    def _verify(self) -> None:
        try:
            with open_image(self._path) as draft:
                windows = ((layer, window) for layer in draft.layers for window in cover(draft.shape_of(layer)))
                total = sum(checksum(draft.raw(layer, window)) for layer, window in windows)
        except InputError as error:
            raise self._profile.incomplete() from error
        if (total - self._checksum) % 2**32:
            raise self._profile.incomplete()


@dataclass(frozen=True)
class NewPage:
    like: Page
    shape: tuple[int, int]
    bands: int
    has_alpha: bool
    tags: dict[str, str]
    read: Callable[[int, int, int], np.ndarray]
    """Maps (the band's place in the page, first row, rows) to those rows."""


def _write_pages(
    path: Path, pages: list[NewPage], dtype: np.dtype, nodata: float | None, compress: bool, threads: int
) -> None:
    """Write strips with Deflate, which ImageJ, Bio-Formats and a bare tifffile all read."""
    size = sum(page.bands * page.shape[0] * page.shape[1] for page in pages) * dtype.itemsize
    with (
        tifffile.TiffWriter(path, bigtiff=size > 3.9e9, byteorder="<", ome=False) as tiff,
        ThreadPoolExecutor(threads) as pool,
    ):
        for page in pages:
            layout = dict(page.like.layout)
            if page.bands == 1:
                layout["planarconfig"] = None
            if page.bands < 3 and layout["photometric"] == "rgb":
                layout["photometric"] = "minisblack"
            extra = page.bands - (3 if layout["photometric"] == "rgb" else 1)
            planar = layout["planarconfig"] == "separate"
            tags = [*page.like.tags, *gdal_tags(page.tags, nodata)]
            rows = min(max(_STRIP_PIXELS // page.shape[1], 1), page.shape[0])
            tiff.write(
                _strips(page, rows, planar, pool if compress else None),
                shape=page.shape
                if page.bands == 1
                else (page.bands, *page.shape)
                if planar
                else (*page.shape, page.bands),
                dtype=dtype,
                rowsperstrip=rows,
                compression="zlib" if compress else None,
                extrasamples=[0] * (extra - 1) + [2 if page.has_alpha else 0] if extra else None,
                description=described_anew(
                    page.like.description, page.shape, dtype, page.bands > 1 and not planar
                ).encode()
                or None,
                software=False,
                metadata=None,
                extratags=tags,
                **layout,
            )


def _strips(page: NewPage, rows: int, planar: bool, compressors: Executor | None) -> Iterator[bytes]:
    height = rows * _STRIPS_AT_ONCE
    for bands in [[band] for band in range(page.bands)] if planar else [range(page.bands)]:
        for row in range(0, page.shape[0], height):
            pixels = np.stack([page.read(band, row, min(height, page.shape[0] - row)) for band in bands], axis=-1)
            strips = [pixels[start : start + rows].tobytes() for start in range(0, len(pixels), rows)]
            yield from compressors.map(lambda strip: zlib.compress(strip, 1), strips) if compressors else strips


def gdal_tags(tags: dict[str, str], nodata: float | None, once: bool = False) -> list[tuple[Any, ...]]:
    """As tifffile takes them. With `once`, only a series' first page gets the tags."""
    # GDAL unescapes a value twice.
    items = (f'<Item name="{escape(key)}">{escape(escape(value, False), False)}</Item>' for key, value in tags.items())
    metadata = _GDAL_METADATA, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode(), once
    return [metadata] if nodata is None else [metadata, (_GDAL_NODATA, "s", 0, repr(float(nodata)), False)]
