"""An output apart from its pixels, and what a format needs in order to write one."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.session import explained
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.options import WriteOptions

VERSION_TAG = "GAMBID_VERSION"
Hidden = Callable[[Window], np.ndarray]
"""Gives the pixels of a window that a mask must hide."""
_EXACT = ("NONE", "ZSTD", "DEFLATE", "LZW", "PACKBITS", "LZMA")
_LAYOUT_OPTIONS = {"COMPRESS", "ZLEVEL", "ZSTD_LEVEL", "PREDICTOR", "TILED", "BLOCKXSIZE", "BLOCKYSIZE", "BIGTIFF"}


@dataclass
class Profile:
    """All that an output holds but its pixels. Tags and nodata may change until it is finished."""

    target: Path
    grid: Grid
    dtype: np.dtype
    bands: list[BandHeader]
    options: WriteOptions
    nodata: float | None = None
    tags: dict[str, str] = field(default_factory=dict)
    domains: dict[str, dict[str, str]] = field(default_factory=dict)
    structure: dict[str, str] = field(default_factory=dict)
    """GDAL's account of the input's layout."""

    @property
    def is_png(self) -> bool:
        return self.target.suffix.lower() == ".png"

    @property
    def creation(self) -> dict[str, str]:
        return {key.upper(): str(value) for key, value in dict(self.options.creation).items()}

    @property
    def reads_back_as_written(self) -> bool:
        """Whether the creation options are known to change only how the numbers are stored."""
        return self.has_exact_codec and set(self.creation) <= _LAYOUT_OPTIONS

    @property
    def has_exact_codec(self) -> bool:
        creation = self.creation
        return creation.get("COMPRESS", "NONE").upper() in _EXACT and not {"NBITS", "DISCARD_LSB"} & set(creation)

    def writing(self) -> AbstractContextManager[None]:
        return explained(self.target, "could not be written", "check the free space, and any --co")

    def incomplete(self) -> InputError:
        return InputError(f"{self.target}: did not read back as it was written; check the free space")


class Writer(Protocol):
    """A file under its temporary name. It takes numbers of the profile's type, in any order."""

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        """`index` counts the profile's bands from 0. No two threads call this at once."""

    def finish(self, hidden: Hidden | None) -> None:
        """Add the tags and the nodata value, and raise an InputError unless the file is whole."""

    def close(self) -> None:
        """Called last, also after a failure."""


WriterClass = Callable[[Path, Profile], Writer]
