"""A draft that keeps a multi-page, ImageJ or OME TIFF's pages."""

from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.rasters.drafts import Blueprint, Hidden
from gambid_cli.rasters.encoding import checksum
from gambid_cli.rasters.gdal import cover
from gambid_cli.rasters.options import Window
from gambid_cli.rasters.pages import NewPage, Scratch, write_book
from gambid_cli.rasters.source import Source, open_raster


class PageDraft:
    def __init__(self, path: Path, plan: Blueprint, source: Source) -> None:
        self._path, self._plan, self._source = path, plan, source
        self._checksum = 0
        shapes = [source.shape_of(layer) for layer in source.layers]
        self._scratch = Scratch(path.with_name(f"{path.suffix}.layers"), shapes, plan.dtype)

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        """Not for two threads at once."""
        self._checksum += checksum(stored)
        self._scratch.write(index, window.row, window.col, stored)

    def finish(self, hidden: Hidden | None) -> None:
        plan, source = self._plan, self._source
        if hidden and not any(header.alpha for header in source.headers):
            raise InputError(f"{source.path}: its pages' gaps cannot be marked in {plan.dtype}; pass --nodata")
        assert source.book is not None
        pages = []
        for page, group in groupby(enumerate(source.layers), lambda entry: entry[1].page):
            indexes, layers = zip(*group, strict=True)
            tags = {key: value for key, value in plan.tags.items() if not page and not key.startswith("TIFFTAG_")}
            if len(layers) == 1:
                tags |= plan.bands[indexes[0]].tags
            shape, read = source.shape_of(layers[0]), partial(self._rows, indexes[0])
            pages.append(NewPage(source.book.pages[page], shape, len(layers), source.is_alpha(layers[-1]), tags, read))
        compress = plan.creation.get("COMPRESS", "").upper() != "NONE"
        write_book(self._path, pages, plan.dtype, plan.nodata, compress, plan.options.threads)
        self._verify()

    def close(self) -> None:
        with suppress(OSError):
            self._scratch.close()

    def _rows(self, first: int, band: int, row: int, rows: int) -> np.ndarray:
        return self._scratch.read(first + band, row, rows)

    def _verify(self) -> None:
        try:
            with open_raster(self._path) as draft:
                windows = ((layer, window) for layer in draft.layers for window in cover(draft.shape_of(layer)))
                total = sum(checksum(draft.raw(layer, window)) for layer, window in windows)
        except InputError as error:
            raise self._plan.incomplete() from error
        if (total - self._checksum) % 2**32:
            raise self._plan.incomplete()

    @staticmethod
    def check(plan: Blueprint, source: Source) -> None:
        assert source.book is not None
        creation = {f"{key}={value}".upper() for key, value in plan.creation.items()}
        faults = {
            "a PNG holds one page; name the output .tif": plan.is_png,
            "a COG holds one page; drop --cog": plan.options.cog,
            "of --co it takes only COMPRESS=NONE or DEFLATE": creation - {"COMPRESS=NONE", "COMPRESS=DEFLATE"},
            "their bands stay together; drop --bands": source.layers != source.all_layers,
            "--crop would misplace their georeferencing; drop it": source.options.crop and source.book.is_georeferenced,
        }
        for way_out, applies in faults.items():
            if applies:
                raise InputError(f"{source.path}: is a TIFF of pages, and {way_out}")
