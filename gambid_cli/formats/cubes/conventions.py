"""What the names and attributes of a cube's variables say, by the CF conventions and by habit."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.formats.radar.names import auxiliary_band

ENCODING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
"""The attributes that say how numbers are stored."""
RANGES = ("valid_range", "valid_min", "valid_max", "actual_range")
"""They need not hold for a result."""
_AXES = {
    "y": r"y|y_?coordinates|lat(itude)?|rlat|northing|rows?|lines?|azimuth(_time)?|height",
    "x": r"x|x_?coordinates|lon(gitude)?|rlon|easting|col(umn)?s?|samples?|pixels?|(\w+_)?range(_time)?|width",
    "t": r"t|time|dates?|datetime|frames?",
    "z": r"z|depth|slices?",
    "c": r"c|channels?|bands?|pol(ari[sz]ations?)?|variable",
}
_BACKSCATTER = re.compile(
    r"(?<![a-z0-9])(([hvrl][hv])\2?|(sigma|gamma|beta)_?(0|nought|naught)|sig0|nrcs|backscatter)(?![a-z0-9])", re.I
)
_ABOUT_ANOTHER = re.compile(
    r"(?<![a-z])(mask|flags?|qa|qc|quality|valid|count|class(es)?|labels?|looks|angle|noise|nesz|lut|std|error)(?![a-z])",
    re.IGNORECASE,
)
_REFERENCES = ("coordinates", "bounds", "grid_mapping", "ancillary_variables")
_SMALLEST_SIDE = 16
"""Along dimensions of no known name, narrower arrays are lists, such as an orbit's vectors."""


@dataclass(frozen=True, eq=False)
class Stored:
    """Any variable of a cube, with its numbers as they are stored."""

    path: str
    """Below the root group."""
    dims: tuple[str, ...]
    array: Any
    attrs: Mapping[Any, Any]
    chunks: tuple[int, ...] | None = None
    default_nodata: float | None = None
    """What the format takes for nodata if no attribute names a value."""

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.array.dtype if isinstance(self.array.dtype, np.dtype) else object)

    @property
    def axes(self) -> str | None:
        """As `Variable.axes`. None if it has no rows and columns of numbers."""
        return axes_of(self.dims, self.array.shape) if self.dtype.kind in "iufc" else None

    def text(self, attribute: str) -> str | None:
        value = self.attrs.get(attribute)
        return value if isinstance(value, str) else None


def as_tags(attrs: Mapping[Any, Any]) -> dict[str, str]:
    return {str(key): str(value) for key, value in attrs.items() if isinstance(value, str | int | float | np.number)}


def axes_of(dims: Sequence[str], shape: Sequence[int]) -> str | None:
    """Rows and columns go by their names, or else are the last two dimensions that are nothing else."""
    axes: list[str] = []
    for dim in dims:
        named = (axis for axis, names in _AXES.items() if axis not in axes and re.fullmatch(names, dim, re.IGNORECASE))
        axes.append(next(named, "o"))
    if not {"y", "x"} <= set(axes):
        free = [at for at, axis in enumerate(axes) if axis in "oyx"]
        if len(free) >= 3 and shape[free[-1]] <= 4 and "c" not in axes:
            axes[free.pop()] = "c"
        if len(free) < 2 or min(shape[at] for at in free[-2:]) < _SMALLEST_SIDE:
            return None
        for at, axis in zip(free, "o" * (len(free) - 2) + "yx", strict=True):
            axes[at] = axis
    return "".join(axes)


def images_among(variables: Sequence[Stored], where: str, wanted: Sequence[int | str] | None = None) -> list[Stored]:
    """Those that are to be filtered: the backscatter if any is named so, else all that may be brightness.

    `wanted` names others, or counts among those from 1.
    """
    gridded = [each for each in variables if each.axes]
    cited = {name for each in variables for key in _REFERENCES for name in (each.text(key) or "").split()}
    images = [each for each in gridded if each.name not in cited and not _is_auxiliary(each)]
    images = [each for each in images if _is_backscatter(each)] or images
    if not wanted and not images:
        names = ", ".join(each.path for each in gridded[:12])
        way_out = f"name one with --bands, from {names}" if gridded else "give a cube with rows and columns"
        raise InputError(f"{where}: none of its variables is an image to filter; {way_out}")
    chosen = []
    for name in map(str, wanted or ()):
        found = [each for number, each in enumerate(images, 1) if name == str(number)]
        found = found or [each for each in gridded if name.lower() in (each.path.lower(), each.name.lower())]
        if not found:
            offer = ", ".join(each.path for each in gridded[:12])
            raise InputError(f"{where}: has no image named {name}; give --bands from {offer}")
        chosen += found
    return list(dict.fromkeys(chosen)) or images


def _is_auxiliary(variable: Stored) -> bool:
    units = variable.text("units") or ""
    is_coded = "flag_meanings" in variable.attrs or variable.text("dtype") == "bool" or " since " in units
    is_place = re.fullmatch(r"degrees?_?[a-z]+|k?m|met(re|er)s?", units, re.IGNORECASE) or variable.name in (
        "lat",
        "lon",
    )
    return bool(is_coded or is_place or auxiliary_band(variable.name, units) or _ABOUT_ANOTHER.search(variable.name))


def _is_backscatter(variable: Stored) -> bool:
    return bool(_BACKSCATTER.search(variable.name)) or "backwards_scattering" in (variable.text("standard_name") or "")
