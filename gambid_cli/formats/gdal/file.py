"""An open GDAL dataset as an image."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np
from rasterio.enums import ColorInterp

from gambid_cli.core.fill import FILL_REACH
from gambid_cli.core.image import Layer
from gambid_cli.core.window import Window
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.gdal.session import Dataset, explained, extent, gdal_session
from gambid_cli.formats.gdal.slabs import Slabs
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.header import Header
from gambid_cli.formats.options import ReadOptions

_LAYOUT_DOMAINS = {"IMAGE_STRUCTURE", "DERIVED_SUBDATASETS", "SUBDATASETS", "RPC", "ENVI", "rio_creation_kwds"}


class GdalFile(ImageFile):
    """`other_part` is the Q file of an I file, or the reverse."""

    def __init__(
        self, path: str, options: ReadOptions, dataset: Dataset, headers: list[Header], other_part: Dataset = None
    ) -> None:
        super().__init__(path, options, headers, dataset.tags())
        self._first, self._other_part, self._lock = dataset, other_part, threading.Lock()
        self.structure = dataset.tags(ns="IMAGE_STRUCTURE")
        self.domains = {
            name: dataset.tags(ns=name)
            for name in dataset.tag_namespaces()
            if name and name not in _LAYOUT_DOMAINS and ":" not in name
        }
        self.is_colour_picture = dataset.driver in ("PNG", "JPEG") and headers[0].bands[0].colour == ColorInterp.red
        bands = [layer.band for layer in self.layers] if len(headers) == 1 else []
        self._slabs = Slabs.if_useful(dataset, bands, self.in_file(self.layers[0]))

    def cache_bytes(self, layers: Iterable[Layer], rows: int) -> int:
        header = self.headers[0]
        rows = min(rows + 2 * FILL_REACH + 2 * header.block[0], header.shape[0] + header.block[0])
        cols = min(self.shape[1] + 2 * header.block[1], -(-header.shape[1] // header.block[1]) * header.block[1])
        if self.structure.get("INTERLEAVE") == "PIXEL":  # All of a page's bands are cached together.
            count, together = len({layer.page for layer in layers}), len(header.bands)
        else:
            count, together = len(set(layers)), 1 + bool(header.alpha)
        return count * rows * cols * (together * self.dtype.itemsize + header.has_mask)

    def caching(self, cache_bytes: int) -> AbstractContextManager[object]:
        return gdal_session(cache_bytes)

    def close(self) -> None:
        with self._lock:  # After a failure, other threads may still be reading.
            self._first.close()

    def _read_numbers(self, layer: Layer, window: Window) -> np.ndarray:
        band = self.band(layer)
        with self._reading():
            raw = self._slabs.read(layer.band, window) if self._slabs else None
            if raw is None:
                raw = self._dataset(layer.page).read(layer.band, window=extent(window))
            if band.other_part:
                raw = raw.astype(band.dtype)
                raw.imag = (self._other_part or self._first).read(band.other_part, window=extent(window))
        return raw

    def _read_mask(self, layer: Layer, window: Window) -> np.ndarray:
        with self._reading():
            return self._dataset(layer.page).read_masks(layer.band, window=extent(window)) == 0

    def _read_grid(self) -> Grid:
        with self._reading():
            return Grid.of(self._first)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock, explained(self.path, "is truncated or damaged", "copy or download it again"):
            yield

    def _dataset(self, page: int) -> Dataset:
        return self._first
