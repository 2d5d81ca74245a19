"""What the user may say about reading and writing. Light enough for `--help`."""

from dataclasses import dataclass
from typing import NamedTuple

from gambid_cli.core.window import Window

CALIBRATIONS = ("sigma0", "gamma0", "beta0")
DTYPES = ("uint8", "uint16", "int16", "uint32", "int32", "float32", "float64")


class Box(NamedTuple):
    """In degrees of WGS 84. `east` is above 180 for a box across the antimeridian."""

    west: float
    south: float
    east: float
    north: float


@dataclass(frozen=True)
class ReadOptions:
    """How to read an input. What is None is found from the file."""

    unit: str | None = None
    nodata: float | None = None
    bands: tuple[int | str, ...] | None = None
    """Numbers from 1, or names."""
    crop: Window | None = None
    calibrate: str | None = None
    keep_thermal_noise: bool = False
    bbox: Box | None = None
    """`open_image` turns it into a crop."""


@dataclass(frozen=True)
class WriteOptions:
    """How to store a result. What is None follows the input."""

    dtype: str | None = None
    cog: bool = False
    creation: tuple[tuple[str, str], ...] = ()
    """GDAL creation options."""
    threads: int = 1
    outputs: int = 1
    """How many are written at once, and share those threads."""
