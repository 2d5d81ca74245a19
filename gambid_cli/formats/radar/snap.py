"""What SNAP says of its bands: in NAME.dim beside NAME.data, or in a tag of its GeoTIFF. Light enough for planning."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from html import unescape
from typing import NamedTuple

from gambid_cli.formats.archives import open_bytes, split_archive

TIFF_TAG = 65000
_MOST_BYTES = 256 << 20
_NOT_BRIGHTNESS = r"meters|m|[cm]m|m/\w+|ns|hz|class|db/m"


class SnapBand(NamedTuple):
    name: str
    unit: str | None
    nodata: float | None
    is_virtual: bool
    """Whether SNAP computes it from other bands."""
    scale: float = 1.0
    offset: float = 0.0
    is_coded: bool = False
    """Whether its numbers are flags, classes or logarithms."""

    @property
    def role(self) -> str | None:
        """For the units that, outside SNAP, a picture might have as well."""
        is_other = re.fullmatch(_NOT_BRIGHTNESS, self.unit or "", re.IGNORECASE)
        return f"a quantity in {self.unit}" if is_other else "coded values" if self.is_coded else None


def bands_in(header: str) -> list[SnapBand]:
    """The header may hold megabytes of other metadata, so only the bands' few flat elements are looked at."""
    bands = []
    for block in re.findall(r"<Spectral_Band_Info>(.*?)</Spectral_Band_Info>", header, re.DOTALL):
        facts = {key: unescape(text.strip()) for key, text in re.findall(r"<(\w+)>([^<]*)</", block)}
        name, unit, nodata = facts.get("BAND_NAME", ""), facts.get("PHYSICAL_UNIT"), None
        if name.lower().endswith("_db"):  # SNAP may leave the linear unit on such a band.
            unit = "dB"
        if facts.get("NO_DATA_VALUE_USED") == "true":
            with suppress(ValueError):
                nodata = float(facts.get("NO_DATA_VALUE", ""))
        scale, offset = 1.0, 0.0
        with suppress(KeyError, ValueError):
            scale, offset = float(facts["SCALING_FACTOR"]), float(facts["SCALING_OFFSET"])
        is_virtual = facts.get("VIRTUAL_BAND") == "true" or "<Filter_Band_Info" in block
        is_coded = facts.get("LOG10_SCALED") == "true" or bool({"FLAG_CODING_NAME", "INDEX_CODING_NAME"} & set(facts))
        bands.append(SnapBand(name, unit, nodata, is_virtual, scale, offset, is_coded))
    return bands


def folder_of(header: str) -> str:
    return f"{os.path.splitext(header)[0]}.data"


def is_product(path: str) -> bool:
    """Whether it is a NAME.dim with its NAME.data."""
    return path.lower().endswith(".dim") and os.path.isfile(path) and os.path.isdir(folder_of(path))


def is_in_product(path: str) -> bool:
    return os.path.dirname(_whole(path)).endswith(".data") or is_tie_point_grid(path)


def is_tie_point_grid(path: str) -> bool:
    return os.path.basename(os.path.dirname(_whole(path))) == "tie_point_grids"


def header_file(path: str) -> str | None:
    """The NAME.dim for a band's file in NAME.data, whether or not it exists."""
    stem, suffix = os.path.splitext(os.path.dirname(_whole(path)))
    return f"{stem}.dim" if suffix == ".data" else None


def band_of_file(path: str) -> SnapBand | None:
    if header := header_file(path):
        with suppress(OSError):
            status = os.stat((split_archive(header) or (header,))[0])
            return _bands_by_name(header, status.st_mtime_ns).get(os.path.splitext(os.path.basename(path))[0])
    return None


@lru_cache(maxsize=8)
def _bands_by_name(header: str, modified: int) -> dict[str, SnapBand]:
    with open_bytes(header) as stream:
        return {band.name: band for band in bands_in(stream.read(_MOST_BYTES).decode("latin-1"))}


def _whole(path: str) -> str:
    return path if path.startswith("/vsi") else os.path.abspath(path)
