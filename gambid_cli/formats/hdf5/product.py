"""NISAR's GCOV, GSLC and RSLC, and OPERA's CSLC. Any other HDF5 file is left to GDAL."""

import math
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from gambid_cli.core.image import Hints, Layer
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import ArrayFile
from gambid_cli.formats.arrays.variable import Variable, Windowed
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.gdal import reader as gdal
from gambid_cli.formats.gdal.session import Dataset, explained, extent, gdal_session
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.hdf5.container import Container
from gambid_cli.formats.hdf5.placing import grid_of
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.options import ReadOptions

read_tags = gdal.read_tags

_IMAGE = re.compile(
    r"/science/[LS]SAR/(GCOV/grids/frequency[AB]/([HVRL][HV])\2|(GSLC/grids|R?SLC/swaths)/frequency[AB]/[HVRL][HV])"
    r"|/data/[HV]{2}"
)
_CROSS_TERM = re.compile(r".*/GCOV/grids/frequency[AB]/(?!(..)\1)[HVRL]{4}")
_INVALID, _OUTSIDE = 0, 255
"""In NISAR's mask. Any other value is the number of a sub-swath."""


class Hdf5Product(ArrayFile):
    """Its polarisations are bands. What the product marks as invalid is read as NaN."""

    def __init__(self, options: ReadOptions, container: Container, images: Sequence[str]) -> None:
        self._container, chosen = container, _chosen(container.path, images, options.bands)
        others = [] if options.bands else [name for name in container.arrays if name not in chosen]
        self._left_out = [_label(name) for name in others if name in images or _CROSS_TERM.fullmatch(name)]
        variables = [self._variable(name, options.nodata) for name in chosen]
        super().__init__(container.path, replace(options, bands=None), variables, container.open(chosen[0]).tags())

    def hints(self, layer: Layer) -> Hints:
        hints, is_told = super().hints(layer), self._left_out and layer == self.layers[0]
        return replace(hints, notes=(*hints.notes, f"without {' '.join(self._left_out)}")) if is_told else hints

    def _variable(self, name: str, nodata: float | None) -> Variable:
        dataset = self._container.open(name)
        dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
        if dtype.kind not in "fc":
            raise InputError(f"{self._container.path}: its {name} holds {dtype}, unlike any known product; convert it")
        unit = None if dtype.kind == "c" else "intensity"
        band = BandHeader(dtype, math.nan if nodata is None else nodata, name=posixpath.basename(name), unit=unit)
        read = partial(_read, dataset, self._invalid(posixpath.dirname(name), dataset.shape))
        return Variable(Windowed(dataset.shape, read), "yx", (band,), dataset.block_shapes[0], name)

    def _invalid(self, group: str, shape: tuple[int, int]) -> Callable[[Window], np.ndarray] | None:
        container = self._container
        if container.arrays.get(f"{group}/mask") == shape and group.startswith("/science/"):
            mask = container.open(f"{group}/mask")
            return lambda window: np.isin(mask.read(1, window=extent(window)).astype(np.uint8), (_INVALID, _OUTSIDE))
        spans = [
            container.values(name)[0]
            for name, size in container.arrays.items()
            if name.startswith(f"{group}/validSamplesSubSwath") and size == (shape[0], 2)
        ]
        # A scene that was cut from a larger one may keep that one's table, by which it has no valid sample at all.
        return partial(_outside_spans, spans) if any((span[:, 0] < span[:, 1]).any() for span in spans) else None

    def _read_grid(self) -> Grid:
        with self.lock:
            return grid_of(self._container, self.variables[0].name, self.variables[0].shape)


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[ImageFile]:
    with gdal_session(0), ExitStack() as opened:
        container = Container(path, opened)
        if images := sorted(filter(_IMAGE.fullmatch, container.arrays)):
            with explained(path, *gdal.UNREADABLE):
                product = Hdf5Product(options, container, images)
            yield opened.enter_context(closing(product))
        else:
            yield opened.enter_context(gdal.open_file(path, options))


def _chosen(path: str, images: Sequence[str], wanted: Sequence[int | str] | None) -> list[str]:
    """By default, the first frequency's. A term such as HHHH also goes by its polarisation."""
    first = [name for name in images if posixpath.dirname(name) == posixpath.dirname(images[0])]
    chosen = []
    for band in map(str, wanted or ()):
        found = [name for number, name in enumerate(first, 1) if band == str(number)]
        found += [name for name in images if _label(name) in (band.upper(), band.upper() + band[-2:].upper())]
        found += [name for name in first if posixpath.basename(name) in (band.upper(), 2 * band.upper())]
        if not found:
            raise InputError(f"{path}: has no band {band}; give --bands from {', '.join(map(_label, images))}")
        chosen.append(found[0])
    if len(set(map(posixpath.dirname, chosen))) > 1:
        raise InputError(f"{path}: frequencies A and B lie on different grids; give --bands of one of them")
    return list(dict.fromkeys(chosen)) or first


def _label(name: str) -> str:
    return ("B/" if "/frequencyB/" in name else "") + posixpath.basename(name)


def _read(dataset: Dataset, invalid: Callable[[Window], np.ndarray] | None, window: Window) -> np.ndarray:
    with gdal_session(0):
        pixels = dataset.read(1, window=extent(window))
        if invalid:
            pixels[invalid(window)] = np.nan
    return pixels


def _outside_spans(spans: Sequence[np.ndarray], window: Window) -> np.ndarray:
    """Each sub-swath gives, for each line, its first valid sample and the one after its last."""
    cols, parts = np.arange(window.col, window.right), (span[window.row : window.bottom] for span in spans)
    return np.logical_and.reduce([(cols < part[:, :1]) | (cols >= part[:, 1:]) for part in parts])
