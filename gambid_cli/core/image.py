"""What the pipeline knows of an image, whether it lies in a file or in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Shape, Window


class Layer(NamedTuple):
    """The index of one plane of rows and columns."""

    page: int
    """From 0."""
    band: int
    """From 1, as in GDAL."""


Volume = list[list[Layer]]
"""Layers along their named axes: [time or depth][channel]."""


class Trust(Enum):
    CERTAIN = auto()
    """The user's flag, or the data type."""
    LABEL = auto()
    """A tag, or a product's name. Scripts that convert a file often keep those, so the values may rule it out."""
    WORD = auto()
    """A word in a name, which may mean something else, as in power_plant.tif."""


class UnitClaim(NamedTuple):
    unit: str
    why: str
    """For people to read."""
    trust: Trust = Trust.LABEL


@dataclass(frozen=True)
class Hints:
    """What an image says of one layer, beside its values."""

    name: str
    """For messages, such as "page 2, VV"."""
    label: str | None = None
    """The band's own name, if it has one."""
    claims: tuple[UnitClaim, ...] = ()
    """The most trusted first."""
    role: str | None = None
    """What it holds if that is not brightness, such as "alpha"."""
    twin_of: Layer | None = None
    """An identical layer, as in a grey picture that was saved in colour."""
    is_complex_part: bool = False
    """Whether it is a real or an imaginary part without the other."""
    may_hold_fill: bool = True
    """False if the user has named the nodata value, or if that is 0 already."""
    notes: tuple[str, ...] = ()

    @property
    def is_picture(self) -> bool:
        return not (self.role or self.twin_of)


class Calibration(Protocol):
    """A table that turns stored power into backscatter, by dividing it by the square of a factor."""

    @property
    def quantity(self) -> str: ...

    def at(self, window: Window) -> Pixels:
        """The factor for every pixel of a window."""

    @property
    def removes_noise(self) -> bool:
        """Whether the receiver's own noise is to be subtracted from the filtered power."""

    def noise_floor(self, window: Window) -> Pixels:
        """That noise, as backscatter."""

    def lift(self, window: Window) -> Pixels | None:
        """What to add before filtering and take away after, so that the floor has no step for a filter to blur."""


class Image(ABC):
    """Layers of rows and columns. Any thread may read."""

    name: str
    """For messages."""
    layers: list[Layer]
    unit: str | None = None
    """What the user has said that the values are."""
    is_matrix = False
    """Whether the layers are the real elements of a polarimetric matrix, in order."""
    is_colour_picture = False
    modality: str | None = None
    """The kind of instrument that the file names: a key of `noise.options.MODALITIES`."""
    voxel: tuple[float, float, float] | None = None
    """If the file says that its slices lie in space: how far apart they are, then its rows, then its columns."""
    is_diffusion = False
    """Whether it is MRI with a volume for each direction of diffusion."""

    @abstractmethod
    def shape_of(self, layer: Layer) -> Shape: ...

    @abstractmethod
    def hints(self, layer: Layer) -> Hints: ...

    @abstractmethod
    def read(self, layer: Layer, window: Window | None = None) -> Pixels:
        """A new array of the stored values, complex ones as intensity, with NaN for nodata. By default, all of them."""

    def exceeds_float32(self, layer: Layer, window: Window) -> bool:
        """Whether `read` turns the values there into zeros or infinities."""
        return False

    @property
    def volumes(self) -> list[Volume]:
        """Every layer once. An ordinary image is one volume of one slice."""
        return [[self.layers]]

    @property
    def time_series(self) -> list[Volume]:
        """As `volumes`, for an image that holds all the dates of a stack."""
        return self.volumes

    @property
    def pictures(self) -> list[Layer]:
        """The layers without alpha, angles, masks and the repeated channels of a grey picture, unless that is all."""
        return [layer for layer in self.layers if self.hints(layer).is_picture] or self.layers

    @property
    def polarisation(self) -> tuple[str, str] | None:
        """If it is one of a date's files for VV, VH and so on: which, and the name that they share."""
        return None

    def calibration(self, layer: Layer) -> Calibration | None:
        return None

    def role_shown_by(self, sample: Pixels) -> str | None:
        """As `Hints.role`, for a role that the image's name or these stored values show."""
        return None

    def difference(self, other: Image) -> str | None:
        """What keeps the two images' pixels from lying on each other, in words; None if nothing does."""
        shapes = self.shape_of(self.layers[0]), other.shape_of(other.layers[0])
        return None if shapes[0] == shapes[1] else "size ({}x{} against {}x{} pixels)".format(*shapes[0], *shapes[1])

    def corner_in(self, other: Image) -> tuple[int, int]:
        """The row and column of the other image, within it or not, on which this one's first pixel lies."""
        return 0, 0

    def misalignment(self, other: Image) -> str | None:
        """As `difference`, but extents may differ by whole pixels where a map says where they lie."""
        return self.difference(other)

    def cache_bytes(self, layers: Iterable[Layer], rows: int) -> int:
        """The memory with which a sweep of tiles `rows` high over these layers decodes each block only once."""
        return 0

    def caching(self, cache_bytes: int) -> AbstractContextManager[object]:
        """Allow that much for the length of a sweep."""
        return nullcontext()
