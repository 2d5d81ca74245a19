"""Which image to suggest from a file that holds several arrays, such as HDF5 or NetCDF."""

import math
import re
import shlex
from contextlib import suppress
from typing import NamedTuple

import rasterio

from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.session import Dataset, explained
from gambid_cli.formats.radar.names import auxiliary_band

_SMALLEST_SIDE = 16
"""Narrower arrays are lists, such as an orbit's vectors."""
_POLARISATION = re.compile(r"([hvrl][hv])\1?", re.IGNORECASE)


class Array(NamedTuple):
    name: str
    """As GDAL opens it."""
    variable: str
    shape: tuple[int, ...]

    @property
    def leaf(self) -> str:
        return self.variable.rpartition("/")[2]

    @property
    def is_image(self) -> bool:
        is_wide = sum(side >= _SMALLEST_SIDE for side in self.shape) >= 2
        return is_wide and "/metadata/" not in self.variable and not auxiliary_band(self.leaf)


def hint_for(container: Dataset) -> str:
    """The way out for a file with no image of its own."""
    images = [array for array in arrays_in(container) if array.is_image]
    if not images:
        return "none of its arrays is an image, so give another file"
    images = [array for array in images if _POLARISATION.fullmatch(array.leaf)] or images
    best = max(images, key=lambda array: math.prod(array.shape))
    others = [array.variable for array in images if array is not best]
    also = f" (it also holds {', '.join(others[:3])}{' and more' if others[3:] else ''})" if others else ""
    return f"name one{also}, such as {shlex.quote(_georeferenced_name(container, best))}"


def arrays_in(container: Dataset) -> list[Array]:
    listed, arrays = container.tags(ns="SUBDATASETS"), []
    for key, name in listed.items():
        if key.endswith("_NAME"):
            sides = re.match(r"\[([\dx]+)\]", listed.get(key.removesuffix("NAME") + "DESC", ""))
            shape = tuple(map(int, sides[1].split("x"))) if sides else (_SMALLEST_SIDE,) * 2
            arrays.append(Array(name, name.rpartition(":")[2].replace("//", "/"), shape))
    return arrays


def _georeferenced_name(container: Dataset, array: Array) -> str:
    """GDAL's HDF5 driver ignores map coordinates. Its NetCDF driver reads them, but flips an image that has none."""
    if container.driver == "HDF5":
        name = f'NETCDF:"{container.name}":{array.variable}'
        with suppress(InputError), explained(name, "", ""), rasterio.open(name) as dataset:
            if not dataset.transform.is_identity:
                return name
    return array.name
