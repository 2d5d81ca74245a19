"""A cube's images as one, with their labels and their place on the ground."""

import math
import posixpath
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS

from gambid_cli.core.image import Layer
from gambid_cli.core.window import Window
from gambid_cli.formats.arrays.coordinates import transform_of
from gambid_cli.formats.arrays.file import ArrayFile, decoding
from gambid_cli.formats.arrays.variable import Plane, Variable
from gambid_cli.formats.cubes.conventions import ENCODING, Stored, as_tags, images_among
from gambid_cli.formats.encoding import holds
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.options import ReadOptions


class Cube(ArrayFile):
    def __init__(
        self,
        path: str,
        options: ReadOptions,
        stored: Sequence[Stored],
        attrs: Mapping[str, Any],
        lock: AbstractContextManager[object] | None = None,
    ) -> None:
        self.stored, self.attrs = {each.path: each for each in stored}, attrs
        self._labels: dict[str, list[str]] = {}
        # --bands chooses among variables, unless the only image has an axis of channels.
        names = {each.name.lower() for each in stored} | {each.path.lower() for each in stored}
        by_variable = options.bands and all(str(band).lower() in names for band in options.bands)
        images = images_among(stored, path, options.bands if by_variable else None)
        if options.bands and not any("c" in str(each.axes) for each in images):
            images, by_variable = images_among(stored, path, options.bands), True
        variables = [self._variable(each, options.nodata) for each in images]
        super().__init__(
            path, replace(options, bands=None) if by_variable else options, variables, as_tags(attrs), lock
        )

    def beside(self, image: Stored, name: str) -> Stored | None:
        """The variable of that name in the image's group, or in the nearest one above."""
        group = image.path
        while group:
            group = posixpath.dirname(group)
            if found := self.stored.get(posixpath.join(group, name).lstrip("/")):
                return found
        return None

    def _variable(self, image: Stored, nodata: float | None) -> Variable:
        axes, dtype = str(image.axes), image.dtype.newbyteorder("=")
        gaps = _gap_values(image)
        if dtype.kind == "i" and str(image.attrs.get("_Unsigned")).lower() == "true":
            dtype, gaps = np.dtype(f"u{dtype.itemsize}"), [gap % 256**dtype.itemsize for gap in gaps]
        band = BandHeader(
            dtype,
            next(iter(gaps), None) if nodata is None else nodata,
            next(iter(_numbers(image, "scale_factor")), 1.0),
            next(iter(_numbers(image, "add_offset")), 0.0),
            image.name or None,
            image.text("units"),
            tags={key: text for key, text in as_tags(image.attrs).items() if key not in ENCODING},
        )
        bands = [band]
        if "c" in axes:
            labels = self._labels_along(image, axes.index("c"))
            bands = [band if label.isdecimal() else replace(band, name=label) for label in labels]
        return Variable(image.array, axes, tuple(bands), image.chunks, image.path)

    def _band_at(self, variable: Variable, plane: Plane) -> BandHeader:
        band, image = super()._band_at(variable, plane), self.stored[variable.name]
        places = {image.dims[at]: self._labels_along(image, at)[plane[at]] for at in variable.page_axes}
        return replace(band, tags=band.tags | places)

    def _labels_along(self, image: Stored, axis: int) -> list[str]:
        size, coordinate = image.array.shape[axis], self.beside(image, image.dims[axis])
        if coordinate is None or coordinate.array.shape[:1] != (size,):
            return list(map(str, range(size)))
        if coordinate.path not in self._labels:
            self._labels[coordinate.path] = _as_words(coordinate)
        return self._labels[coordinate.path]

    def _read_numbers(self, layer: Layer, window: Window) -> np.ndarray:
        raw = super()._read_numbers(layer, window)
        first, *others = _gap_values(self.stored[self.places[layer][0].name]) or [0]
        if others and self.options.nodata is None and (raw.dtype.kind == "c" or holds(raw.dtype, first)):
            raw[np.isin(raw, np.array(others).astype(raw.dtype))] = first
        return raw

    def _read_grid(self) -> Grid:
        variable = self.variables[0]
        image = self.stored[variable.name]
        y, x = (self.beside(image, image.dims[variable.axes.index(axis)]) for axis in "yx")
        mapping = self.beside(image, (image.text("grid_mapping") or "spatial_ref").split(":")[0])
        with self.lock, decoding(self.path):
            transform = transform_of(*map(_centres, (y, x), variable.shape, strict=True))
        if mapping and not (y or x):
            with suppress(ValueError, TypeError):
                transform = Affine.from_gdal(*map(float, (mapping.text("GeoTransform") or "").split()))
        crs = self._crs(image, mapping)
        if crs is None and x and (x.name.lower().startswith("lon") or "degree" in (x.text("units") or "").lower()):
            is_rotated = x.name == "rlon" or x.text("standard_name") == "grid_longitude"
            crs = None if is_rotated else CRS.from_epsg(4326)
        return Grid(variable.shape, crs if transform else None, transform)

    def _crs(self, image: Stored, mapping: Stored | None) -> CRS | None:
        keys = "crs_wkt", "spatial_ref", "epsg_code", "proj:code", "proj:epsg", "_CRS", "crs"
        for attrs in mapping.attrs if mapping else {}, image.attrs, self.attrs:
            for value in (attrs[key] for key in keys if key in attrs):
                text = str(value.get("wkt") if isinstance(value, dict) else value)
                with suppress(ValueError), rasterio.Env():
                    # Anything else GDAL might take for the name of a file, or for an address.
                    if text.upper().removeprefix("EPSG:").isdecimal():
                        return CRS.from_epsg(int(text.rpartition(":")[2]))
                    return CRS.from_wkt(text)
        return None


def _numbers(variable: Stored, attribute: str) -> list[float]:
    values = np.ravel(variable.attrs.get(attribute, []))
    return values.real.astype(float).tolist() if values.dtype.kind in "iufc" else []


def _gap_values(variable: Stored) -> list[float]:
    """NaN is a gap anyway, so it comes last."""
    fill = _numbers(variable, "_FillValue") or list(filter(None, [variable.default_nodata]))
    return sorted(dict.fromkeys(_numbers(variable, "missing_value") + fill), key=math.isnan)


def _as_words(coordinate: Stored) -> list[str]:
    values = np.asarray(coordinate.array[...])
    if " since " in (units := coordinate.text("units") or ""):
        import cftime

        with suppress(ValueError, OverflowError):
            return [
                date.isoformat() for date in cftime.num2date(values, units, coordinate.text("calendar") or "standard")
            ]
    if values.dtype.kind == "S":  # Classic NetCDF keeps each word as a row of letters.
        return [b"".join(np.ravel(letters).tolist()).decode(errors="replace") for letters in values]
    return list(map(str, values))


def _centres(coordinate: Stored | None, size: int) -> np.ndarray:
    if coordinate is None or coordinate.array.shape != (size,):
        return np.empty(0)
    values = np.asarray(coordinate.array[...])
    for scale in _numbers(coordinate, "scale_factor"):
        values = values * scale
    return values + sum(offset) if (offset := _numbers(coordinate, "add_offset")) else values
