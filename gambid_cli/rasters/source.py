"""An open input: its layers, and their stored values with NaN for declared nodata."""

import json
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import rasterio

from gambid_cli.arrays import Pixels
from gambid_cli.errors import InputError
from gambid_cli.rasters import pages
from gambid_cli.rasters.band_roles import with_other_file, with_roles
from gambid_cli.rasters.complex_parts import other_part_file
from gambid_cli.rasters.fill import FILL_REACH
from gambid_cli.rasters.formats import why_unreadable
from gambid_cli.rasters.gdal import Dataset, explained, extent, gdal_session
from gambid_cli.rasters.grid import Grid
from gambid_cli.rasters.header import BandHeader, check_total, read_header
from gambid_cli.rasters.labels import polarisation_of
from gambid_cli.rasters.matrices import RECORD, elements_in, size_of_matrix
from gambid_cli.rasters.matrix_view import Element, read_elements, view_of
from gambid_cli.rasters.options import Layer, ReadOptions, Window
from gambid_cli.rasters.truncation import check_whole

__all__ = ["Source", "gdal_session", "open_raster", "read_tags"]

_OPEN_PAGES = 32
_UNREADABLE = "is not a raster, or is truncated", "check its format, or download it again"
_USUAL_NODATA = (-9999, -32768, -99999)
_FLOAT_LIMIT = 3e38
_LAYOUT_DOMAINS = {"IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "SUBDATASETS", "RPC", "ENVI", "rio_creation_kwds"}


class Source:
    """Windows count from the crop's corner. Any thread may read."""

    def __init__(
        self,
        path: str,
        dataset: Dataset,
        options: ReadOptions,
        elements: Sequence[Element] = (),
        other_part: Dataset | None = None,
    ) -> None:
        self.path, self.options = path, options
        self.elements = elements
        """The files of a matrix folder."""
        self._first, self._other_part = dataset, other_part
        self._others: dict[int, tuple[Dataset, ExitStack]] = {}
        self._lock = threading.Lock()
        self.driver: str = dataset.driver
        self.tags: dict[str, str] = dataset.tags()
        self.structure: dict[str, str] = dataset.tags(ns="IMAGE_STRUCTURE")
        self.domains = {
            name: dataset.tags(ns=name)
            for name in dataset.tag_namespaces()
            if name and name not in _LAYOUT_DOMAINS and ":" not in name
        }
        """Further groups of tags, such as a sensor's own."""
        self.headers = [read_header(dataset, path, options.nodata)]
        check_whole(dataset, path)
        self.book = pages.read_book(path, dataset) if pages.has_pages(dataset) else None
        """How the pages of a multi-page, ImageJ or OME TIFF are arranged."""
        if not self.book and not elements and self.driver != "MEM":
            self.headers = [with_roles(self.headers[0], dataset, path, options)]
        if other_part is not None:
            self.headers[0] = with_other_file(self.headers[0], path)
        for page in range(1, len(self.book.pages) if self.book else 1):
            self.headers.append(read_header(self._dataset(page), path, options.nodata))
        pixels = sum(len(header.bands) * math.prod(header.shape) for header in self.headers)
        check_total(path, sum(len(header.bands) for header in self.headers), pixels)
        self._extents = [self._extent(header.shape) for header in self.headers]
        self.layers = [Layer(page, band) for page in range(len(self.headers)) for band in self._selection(page)]
        self.matrix_size = size_of_matrix(self.band(layer).name for layer in self.layers)
        """2 or 3, if the layers are the elements of a polarimetric matrix."""
        if elements and not self.matrix_size:
            raise InputError(f"{path}: the elements of a matrix stay together; drop --bands, or name their files")
        self.shape = self.shape_of(self.layers[0])
        self.dtype = self.band(self.layers[0]).dtype

    @cached_property
    def grid(self) -> Grid:
        with self._reading():
            return Grid.of(self._first).cropped(self._extents[0])

    @property
    def all_layers(self) -> list[Layer]:
        return [Layer(page, band + 1) for page, header in enumerate(self.headers) for band in range(len(header.bands))]

    def band(self, layer: Layer) -> BandHeader:
        return self.headers[layer.page].bands[layer.band - 1]

    def shape_of(self, layer: Layer) -> tuple[int, int]:
        return self._extents[layer.page][2:]

    def in_file(self, layer: Layer, window: Window | None = None) -> Window:
        """Where a window (by default, all) lies in the uncropped file."""
        whole = self._extents[layer.page]
        row, col, height, width = window or (0, 0, whole.height, whole.width)
        if min(row, col) < 0 or row + height > whole.height or col + width > whole.width:
            raise IndexError(f"{window} overhangs the image")  # GDAL would return fewer pixels, silently.
        return Window(whole.row + row, whole.col + col, height, width)

    def is_alpha(self, layer: Layer) -> bool:
        return layer.band == self.headers[layer.page].alpha

    def cache_bytes(self, rows: int) -> int:
        """The GDAL cache with which a sweep of tiles `rows` high decodes each block once."""
        header = self.headers[0]
        together = len(header.bands) if self.structure.get("INTERLEAVE") == "PIXEL" else 1 + bool(header.alpha)
        rows = min(rows + 2 * FILL_REACH + 2 * header.block[0], header.shape[0] + header.block[0])
        cols = min(self.shape[1] + 2 * header.block[1], -(-header.shape[1] // header.block[1]) * header.block[1])
        return rows * cols * (together * self.dtype.itemsize + header.has_mask)

    def raw(self, layer: Layer, window: Window | None = None) -> np.ndarray:
        """The numbers in the file, in its own type."""
        band, place = self.band(layer), extent(self.in_file(layer, window))
        with self._reading():
            raw = self._dataset(layer.page).read(layer.band, window=place)
            if band.other_part:
                raw = raw.astype(band.dtype)
                raw.imag = (self._other_part or self._first).read(band.other_part, window=place)
        greys = self.headers[layer.page].greys
        return raw if greys is None or self.is_alpha(layer) else greys[raw]

    def hidden(self, layer: Layer, window: Window | None = None) -> np.ndarray | None:
        """Which pixels a mask or an alpha band hides; None if there is neither."""
        header, hidden = self.headers[layer.page], None
        if self.is_alpha(layer):
            return None
        if header.has_mask:
            with self._reading():
                mask = self._dataset(layer.page).read_masks(layer.band, window=extent(self.in_file(layer, window)))
            hidden = mask == 0
        if header.alpha:
            clear = self.raw(Layer(layer.page, header.alpha), window) == 0
            hidden = clear if hidden is None else hidden | clear
        return hidden

    def declared_nodata(self, layer: Layer, raw: np.ndarray) -> np.ndarray | None:
        """Which of the raw pixels hold the band's nodata value; None if none can."""
        nodata, greys = self.band(layer).nodata, self.headers[layer.page].greys
        if nodata is None or math.isnan(nodata) or self.is_alpha(layer):
            return None
        if greys is not None and 0 <= nodata < len(greys):
            nodata = greys[int(nodata)]
        if raw.dtype.kind in "iu":
            return raw == int(nodata) if float(nodata).is_integer() else None
        with np.errstate(over="ignore"):
            value = raw.real.dtype.type(nodata)  # In the file's type: -3.4e38 matches no float32 once widened.
        if self.band(layer).other_part and value != 0:
            return (raw.real == value) | (raw.imag == value)
        if raw.dtype.kind == "c":
            return (raw.real == value) & ((raw.imag == 0) | (raw.imag == value))
        if abs(value) >= _FLOAT_LIMIT:  # The type's limit, which tags often give to six digits only.
            return raw <= -_FLOAT_LIMIT if value < 0 else raw >= _FLOAT_LIMIT
        return raw == value

    def placeholders(self, values: np.ndarray) -> np.ndarray | None:
        """Which floats are infinite, or a usual nodata value that the file has not declared; None if none is."""
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        if not (low <= max(_USUAL_NODATA) or high >= _FLOAT_LIMIT):
            return None
        if self.options.nodata is not None:
            return np.isinf(values)
        return (np.abs(values) >= _FLOAT_LIMIT) | np.isin(values, _USUAL_NODATA)

    def read(self, layer: Layer, window: Window | None = None) -> Pixels:
        """Values with the scale and offset applied, complex ones as intensity, and NaN for declared nodata."""
        band, raw = self.band(layer), self.raw(layer, window)
        holes = [self.declared_nodata(layer, raw), self.hidden(layer, window)]
        with np.errstate(over="ignore", invalid="ignore"):
            if raw.dtype.kind == "c":
                offset = band.offset * (1 + 1j if band.other_part else 1)
                raw = raw * band.scale + offset if (band.scale, band.offset) != (1, 0) else raw
                pixels = (np.square(raw.real) + np.square(raw.imag)).astype(np.float32, copy=False)
            else:
                pixels = raw.astype(np.float32, copy=False)
                if (band.scale, band.offset) != (1, 0):
                    pixels *= np.float32(band.scale)
                    pixels += np.float32(band.offset)
        if raw.dtype.kind in "fc":
            holes.append(self.placeholders(pixels))
        for hole in holes:
            if hole is not None and hole.any():
                pixels[hole] = np.nan
        return pixels

    def close(self) -> None:
        with self._lock:
            self._first.close()
            for _, opened in self._others.values():
                opened.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock, explained(self.path, "is truncated or damaged", "copy or download it again"):
            yield

    def _dataset(self, page: int) -> Dataset:
        if page == 0 or self.book is None:
            return self._first
        if page not in self._others:
            if len(self._others) >= _OPEN_PAGES:
                self._others.pop(next(iter(self._others)))[1].close()
            with ExitStack() as opened:
                self._others[page] = self.book.pages[page].open(opened), opened.pop_all()
        return self._others[page][0]

    def _extent(self, shape: tuple[int, int]) -> Window:
        if not self.options.crop:
            return Window(0, 0, *shape)
        row, col, height, width = self.options.crop
        if min(row, col) < 0 or min(height, width) < 1 or row + height > shape[0] or col + width > shape[1]:
            raise InputError(
                f"{self.path}: --crop {row},{col},{height},{width} does not lie within its {shape[0]} rows "
                f"and {shape[1]} columns; give ROW,COL,HEIGHT,WIDTH, counting from 0"
            )
        return Window(row, col, height, width)

    def _selection(self, page: int) -> list[int]:
        bands = self.headers[page].bands
        # Either part of a pair stands for the complex band that they make.
        whole = {band.other_part: n for n, band in enumerate(bands, 1) if band.other_part}
        if not self.options.bands:
            return [n for n in range(1, len(bands) + 1) if whole.get(n, n) == n]
        if len(self.headers) > 1 and len(bands) == 1:
            raise InputError(
                f"{self.path}: keeps its channels or slices as pages, which --bands cannot choose from; "
                "drop it, or save the channel as a file of its own"
            )
        chosen = []
        for wanted in map(str, self.options.bands):
            numbers = [n for n in range(1, len(bands) + 1) if wanted.isdecimal() and n == int(wanted)]
            for names in ([band.name for band in bands], [band.part_name for band in bands]):
                numbers = numbers or [n for n, name in enumerate(names, 1) if (name or "").lower() == wanted.lower()]
            if not numbers and len(bands) == 1 and (own := polarisation_of(self.path)):
                numbers = [1] * (own in map(str.upper, map(str, self.options.bands)))
            if len(numbers) != 1:
                offer = ", ".join(f"{n} ({b.name})" if b.name else str(n) for n, b in enumerate(bands[:12], 1))
                fault = "several bands named" if numbers else "no band"
                raise InputError(f"{self.path}: has {fault} {wanted}; give --bands from {offer}")
            chosen.append(whole.get(numbers[0], numbers[0]))
        return list(dict.fromkeys(chosen))


@contextmanager
def open_raster(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Iterator[Source]:
    """Open anything that GDAL reads, or refuse it with an InputError."""
    path = os.fspath(path)
    _check_present(path)
    with gdal_session(0), ExitStack() as opened:
        elements = read_elements(path) if elements_in(path) else []
        dataset = opened.enter_context(closing(_open(path, view_of(elements) if elements else None)))
        with explained(path, *_UNREADABLE):
            other = _open_other_part(path, dataset, opened)
            source = opened.enter_context(closing(Source(path, dataset, options or ReadOptions(), elements, other)))
        yield source


def _open(path: str, view: str | None = None) -> Dataset:
    if not view and os.path.isdir(path) and (fault := why_unreadable(path)):
        raise InputError(f"{path}: {fault}")
    try:
        with explained(path, *_UNREADABLE):
            return rasterio.open(view or _gdal_name(path))
    except InputError as error:
        if fault := why_unreadable(path):
            raise InputError(f"{path}: {fault}") from error
        raise


def _open_other_part(path: str, dataset: Dataset, opened: ExitStack) -> Dataset | None:
    """The Q file for an I file, or the reverse."""
    name = other_part_file(path)
    if name is None or dataset.count > 1 or dataset.subdatasets or "complex" in dataset.dtypes[0]:
        return None
    other = opened.enter_context(closing(_open(name)))
    check_whole(other, name)
    if (other.count, other.shape, other.dtypes) != (1, dataset.shape, dataset.dtypes):
        raise InputError(f"{name}: differs in size or type from its other part, {path}; export both again")
    return other


def read_tags(path: str | os.PathLike[str]) -> dict[str, str]:
    """A raster's tags; none if it is missing or unreadable."""
    if os.path.isdir(path):
        with suppress(OSError, ValueError, TypeError, RecursionError):
            return dict(json.loads(Path(path, RECORD).read_bytes()))
        return {}
    with (
        suppress(InputError),
        explained(path, "is unreadable", ""),
        rasterio.open(_gdal_name(os.fspath(path))) as dataset,
    ):
        return dataset.tags()
    return {}


def _gdal_name(path: str) -> str:
    # rasterio would take the relative name of a file like "s3:a.tif" for an address.
    return os.path.abspath(path) if os.path.exists(path) else path


def _check_present(path: str) -> None:
    if any("\ud800" <= character <= "\udfff" for character in path):
        raise InputError(f"{path!a}: its name is not UTF-8, which GDAL needs; rename it")
    if not os.path.exists(path):
        if not path.startswith("/vsi") and ":" not in path:
            raise InputError(f"{path}: no such file; check the path")
    elif os.path.isfile(path):
        if not os.path.getsize(path):
            raise InputError(f"{path}: the file is empty; copy or download it again")
    elif not os.path.isdir(path):
        raise InputError(f"{path}: is a pipe or a device; save the image to a file first")
