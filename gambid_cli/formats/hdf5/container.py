"""The arrays and attributes of an HDF5 file, as GDAL shows them."""

import posixpath
from contextlib import ExitStack, closing, suppress

import numpy as np
from rasterio.crs import CRS

from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.containers import arrays_in
from gambid_cli.formats.gdal.reader import open_dataset
from gambid_cli.formats.gdal.session import Dataset, explained

_POLARISATIONS = ("HH", "VV", "HV", "VH", "RH", "RV")
_USUAL_IMAGES = [
    name
    for each in _POLARISATIONS
    for name in (
        f"/data/{each}",
        f"/science/LSAR/GCOV/grids/frequencyA/{each}{each}",
        f"/science/LSAR/GSLC/grids/frequencyA/{each}",
        f"/science/LSAR/RSLC/swaths/frequencyA/{each}",
    )
]


class Container:
    def __init__(self, path: str, opened: ExitStack) -> None:
        self.path, self._opened = path, opened
        with closing(open_dataset(path)) as file:
            self._name, self._tags = file.name, file.tags()
            self.arrays = {each.variable: each.shape for each in arrays_in(file)} if file.driver == "HDF5" else {}
            """The shapes of those that have two dimensions or more."""
            if file.driver == "HDF5Image" and (only := self._only_image()):
                self.arrays = {only: file.shape}

    def _only_image(self) -> str | None:
        """GDAL goes straight to a file's only image, and does not say what that is called."""
        for name in _USUAL_IMAGES:
            with suppress(InputError):
                self.open(name)
                return name
        return None

    def open(self, name: str) -> Dataset:
        return self._opened.enter_context(closing(open_dataset(self.path, f'HDF5:"{self._name}":/{name}')))

    def values(self, name: str) -> np.ndarray:
        """As (planes, rows, columns). A list is one row."""
        with explained(self.path, "is truncated or damaged", "copy or download it again"):
            return self.open(name).read()

    def crs_of(self, image: str) -> CRS | None:
        """As its `grid_mapping` gives it, which only GDAL's NetCDF driver follows."""
        with suppress(InputError), closing(open_dataset(self.path, f'NETCDF:"{self._name}":{image}')) as dataset:
            code = dataset.tags().get(f"{posixpath.dirname(image)}/projection#epsg_code", "")
            return CRS.from_epsg(int(code)) if code.isdecimal() else dataset.crs
        return None

    def attribute(self, name: str, attribute: str) -> str | None:
        return self._tags.get(f"{name.strip('/')}/{attribute}".replace("/", "_"))
