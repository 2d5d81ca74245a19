"""What the user may say about reading and writing. Light enough for `--help`."""

from dataclasses import dataclass

from gambid_cli.core.window import Window

CALIBRATIONS = ("sigma0", "gamma0", "beta0")
DTYPES = ("uint8", "uint16", "int16", "uint32", "int32", "float32", "float64")


@dataclass(frozen=True)
class ReadOptions:
    """How to read an input. What is None is found from the file."""

    unit: str | None = None
    nodata: float | None = None
    bands: tuple[int | str, ...] | None = None
    """Numbers from 1, or names."""
    crop: Window | None = None
    calibrate: str | None = None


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
