"""N-dimensional arrays as one image, read by windows."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from gambid_cli.core.fill import FILL_REACH
from gambid_cli.core.image import Layer, Volume
from gambid_cli.core.window import Window
from gambid_cli.errors import GambidError, InputError
from gambid_cli.formats.arrays.cache import SMALLEST_CACHE, ChunkCache, block_of
from gambid_cli.formats.arrays.variable import Plane, Variable
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.header import BandHeader, Header, check_total
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.urls import redact


class ArrayFile(ImageFile):
    """Channels, and variables with the same axes and sizes, are bands. Each place along the other axes is a page."""

    def __init__(
        self,
        path: str,
        options: ReadOptions,
        variables: Sequence[Variable],
        tags: dict[str, str],
        lock: AbstractContextManager[object] | None = None,
    ) -> None:
        """`lock` is for a library that only one thread may be in, whatever the file."""
        self.variables, self.lock, self._cache = variables, lock or threading.RLock(), ChunkCache()
        layers = sum(math.prod(each.page_shape) * len(each.bands) for each in variables)
        check_total(path, layers, sum(math.prod(each.array.shape) for each in variables))
        alike: dict[object, list[Variable]] = {}
        for each in variables:
            if not math.prod(each.array.shape):
                raise InputError(f"{path}: holds no pixels, since its shape is {each.array.shape}; give another file")
            alike.setdefault((each.shape, each.page_shape, *(each.axes[at] for at in each.page_axes)), []).append(each)
        self.places: dict[Layer, tuple[Variable, Plane]] = {}
        """Where each layer lies."""
        self._pages: list[list[int]] = []
        headers: list[Header] = []
        for group in alike.values():
            first, channels = group[0], [(each, at) for each in group for at in range(len(each.bands))]
            self._pages += (_volumes_of(first) + len(headers)).tolist()
            rows, cols = (block_of(first)[first.axes.index(axis)] for axis in "yx")
            for page in np.ndindex(first.page_shape):
                places = [(each, each.plane(page, at)) for each, at in channels]
                self.places |= {Layer(len(headers), band): place for band, place in enumerate(places, 1)}
                headers.append(Header(first.shape, tuple(self._band_at(*place) for place in places), (rows, cols)))
        super().__init__(path, options, headers, tags)

    @property
    def volumes(self) -> list[Volume]:
        bands: dict[int, list[Layer]] = {}
        for layer in self.layers:
            bands.setdefault(layer.page, []).append(layer)
        return [[bands[page] for page in pages] for pages in self._pages]

    def own_writer(self, profile: Profile) -> WriterClass | None:
        """A TIFF takes the layers as its bands."""
        if len({self.shape_of(layer) for layer in self.layers}) > 1:
            raise InputError(
                f"{self.path}: its images differ in size, so {profile.target.name} cannot hold them all; "
                "choose one with --bands, or keep the input's format"
            )
        return None

    def cache_bytes(self, layers: Iterable[Layer], rows: int) -> int:
        blocks = {}
        for layer in layers:
            variable, plane = self.places[layer]
            if variable.chunks:
                sides, (height, width) = block_of(variable), self.headers[layer.page].block
                depth = math.prod(sides) // (height * width)
                reach = min(rows + 2 * FILL_REACH + 2 * height, variable.shape[0] + height)
                corner = tuple(at // side for at, side in zip(plane, sides, strict=True))
                blocks[variable, corner] = depth * reach * variable.shape[1] * self.band(layer).dtype.itemsize
        return sum(blocks.values())

    @contextmanager
    def caching(self, cache_bytes: int) -> Iterator[None]:
        self._cache.limit = max(cache_bytes, SMALLEST_CACHE)
        try:
            yield
        finally:
            self._cache.limit = SMALLEST_CACHE

    def close(self) -> None:
        with self.lock:
            self._cache.clear()

    def _band_at(self, variable: Variable, plane: Plane) -> BandHeader:
        """A format may add what differs from page to page, such as the date."""
        return variable.bands[plane[variable.axes.index("c")] if "c" in variable.axes else 0]

    def _read_numbers(self, layer: Layer, window: Window) -> np.ndarray:
        variable, plane = self.places[layer]
        with self.lock, decoding(self.path):
            values = self._cache.read(variable, variable.region(plane, window), self.band(layer).dtype)
        return np.ascontiguousarray(variable.upright(values)).reshape(window.shape)


@contextmanager
def decoding(path: object) -> Iterator[None]:
    """Each library and codec has its own exceptions for a damaged file."""
    try:
        yield
    except GambidError, MemoryError:
        raise
    except Exception as error:
        detail = " ".join(redact(str(getattr(error, "strerror", None) or error)).split())[:200] or type(error).__name__
        raise InputError(f"{path}: is truncated or damaged ({detail}); copy or download it again") from error


def _volumes_of(variable: Variable) -> np.ndarray:
    """Page numbers as [volume][slice]. Slices run along depth, else time, else the first other axis."""
    axes = "".join(variable.axes[at] for at in variable.page_axes)
    numbers = np.arange(math.prod(variable.page_shape)).reshape(*variable.page_shape, 1)
    long = [at for at, size in enumerate(variable.page_shape) if size > 1]
    along = min(long, key=lambda at: (axes[at] != "z", axes[at] != "t"), default=len(axes))
    return np.moveaxis(numbers, along, -1).reshape(-1, numbers.shape[along])
