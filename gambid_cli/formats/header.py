"""What a page of a file says about itself, and the limits that it must keep."""

from dataclasses import dataclass, field

import numpy as np
from rasterio.enums import ColorInterp

from gambid_cli.errors import InputError

MAX_SIDE = 1 << 19
MAX_PIXELS = 1 << 33
"""Of one band: twenty Sentinel-1 scenes."""
MAX_LAYERS = 65535
MAX_FILE_PIXELS = 1 << 36


@dataclass(frozen=True)
class BandHeader:
    dtype: np.dtype = field(default_factory=lambda: np.dtype("float32"))
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    name: str | None = None
    unit: str | None = None
    colour: ColorInterp = ColorInterp.undefined
    tags: dict[str, str] = field(default_factory=dict)
    role: str | None = None
    """What it holds, if the file shows that this is not brightness."""
    other_part: int | None = None
    """For complex data kept as two real bands, the number of the second."""
    part_name: str | None = None
    """What the first of the two was called."""


@dataclass(frozen=True)
class Header:
    shape: tuple[int, int]
    bands: tuple[BandHeader, ...]
    block: tuple[int, int]
    has_mask: bool = False
    """Whether a mask apart from nodata values hides pixels."""
    alpha: int | None = None
    greys: np.ndarray | None = None
    """The grey level of each index, when grey is stored through a palette."""


def check_total(path: str, layers: int, pixels: int) -> None:
    if layers > MAX_LAYERS or pixels > MAX_FILE_PIXELS:
        raise InputError(
            f"{path}: its header claims {layers} bands and pages of {pixels} pixels in all, above the limit of "
            f"{MAX_LAYERS} and {MAX_FILE_PIXELS}; if it is not damaged, split it"
        )
