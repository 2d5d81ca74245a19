"""An image in memory."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.fill import is_nodata, placeholders
from gambid_cli.core.image import Hints, Image, Layer, Trust, UnitClaim, Volume
from gambid_cli.core.units import exceeds_float32
from gambid_cli.core.window import Shape, Window
from gambid_cli.errors import InputError, UsageError


class ArrayImage(Image):
    """The last two axes are rows and columns. With `has_slices` the first is time or depth; any others hold channels.

    The array is neither copied nor changed. A masked pixel is nodata.
    """

    def __init__(
        self,
        array: ArrayLike,
        name: str = "the image",
        unit: str | None = None,
        nodata: float | None = None,
        has_slices: bool = False,
        is_matrix: bool = False,
    ) -> None:
        self.array = np.asanyarray(array)
        if self.array.ndim < 2 or not self.array.size or self.array.dtype.kind not in "buifc":
            raise InputError(
                f"{name}: expected numbers in rows and columns, not {self.array.dtype} of shape {self.array.shape}"
            )
        self._is_complex = self.array.dtype.kind == "c"
        if self._is_complex and unit not in (None, "intensity"):
            raise UsageError(f"{name} is complex, not {unit}; leave out the unit")
        self.name, self.unit, self.is_matrix, self._nodata = name, unit, is_matrix, nodata
        slices = len(self.array) if has_slices else 1
        self._channels = math.prod(self.array.shape[:-2]) // slices
        self._volume = [[Layer(page, band + 1) for band in range(self._channels)] for page in range(slices)]
        self.layers = [layer for channels in self._volume for layer in channels]

    @property
    def volumes(self) -> list[Volume]:
        return [self._volume]

    def index(self, layer: Layer) -> tuple[int, ...]:
        """Where the layer lies in the array."""
        return tuple(map(int, np.unravel_index(layer.page * self._channels + layer.band - 1, self.array.shape[:-2])))

    def shape_of(self, layer: Layer) -> Shape:
        return self.array.shape[-2], self.array.shape[-1]

    def hints(self, layer: Layer) -> Hints:
        claims = [UnitClaim("complex", "data type", Trust.CERTAIN)] if self._is_complex else []
        name = f"slice {layer.page}, band {layer.band}" if len(self._volume) > 1 else f"band {layer.band}"
        return Hints(name, claims=tuple(claims), may_hold_fill=self._nodata is None)

    def read(self, layer: Layer, window: Window | None = None) -> Pixels:
        pixels = as_float32(self._part(layer, window))
        declared = None if self._nodata is None else is_nodata(pixels, self._nodata)
        for holes in declared, placeholders(pixels, self._nodata is None):
            if holes is not None:
                pixels[holes] = np.nan
        return pixels

    def exceeds_float32(self, layer: Layer, window: Window) -> bool:
        values = np.ma.compressed(self._part(layer, window)) if self.array.dtype in ("f8", "c16") else np.empty(0)
        return exceeds_float32(values[values != self._nodata])

    def copy(self) -> Pixels:
        """All of it in float32, for a result in which nodata stays as it came."""
        return as_float32(self.array)

    def _part(self, layer: Layer, window: Window | None) -> np.ndarray:
        return self.array[(*self.index(layer), *(window.slices if window else ()))]


def as_float32(values: np.ndarray) -> Pixels:
    with np.errstate(over="ignore"):
        power = np.square(values.real) + np.square(values.imag) if values.dtype.kind == "c" else values
        return np.asarray(np.ma.filled(power.astype(np.float32, order="C"), np.nan))
