"""A matrix folder shown to GDAL as one raster, with a band for each element."""

import math
import os
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
import rasterio
from rasterio.dtypes import dtype_rev, typename_fwd

from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.session import explained
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.matrix.names import element_names, elements_in


@dataclass(frozen=True)
class Element:
    name: str
    path: Path
    grid: Grid
    dtype: np.dtype
    """With its byte order."""
    offset: int | None
    """Where the pixels of a bare file start. None for a TIFF."""
    nodata: float | None = None


def read_elements(folder: str) -> list[Element]:
    """All of the matrix in order, or a refusal that names what is wrong."""
    paths = elements_in(folder)
    letter, size = min(paths, default="C")[0], max((int(digit) for name in paths for digit in name[1:3]), default=0)
    if size not in (2, 3) or any(name[0] != letter for name in paths):
        raise InputError(f"{folder}: does not hold one C2, C3, T2 or T3 matrix; convert it, or split the folder")
    if missing := [name for name in element_names(letter, size) if name not in paths]:
        raise InputError(f"{folder}: this {letter}{size} matrix lacks {', '.join(missing)}; export it again")
    elements = [_element(name, Path(paths[name]).absolute()) for name in element_names(letter, size)]
    for element in elements:
        if element.grid.shape != elements[0].grid.shape:
            raise InputError(f"{element.path}: is not of the size of {elements[0].path.name}; export the matrix again")
    return elements


def view_of(elements: list[Element]) -> str:
    """A VRT, to be opened with the folder as its ROOT_PATH: GDAL reads bare files only from there."""
    grid = elements[0].grid
    parts = [f"<SRS>{escape(grid.crs.to_wkt())}</SRS>"] if grid.crs else []
    if grid.transform is not None:
        parts.append(f"<GeoTransform>{', '.join(map(repr, grid.transform.to_gdal()))}</GeoTransform>")
    for number, element in enumerate(elements, 1):
        kind, content = "", f'<SourceFilename relativeToVRT="1">{escape(element.path.name)}</SourceFilename>'
        if element.offset is None:
            content = f"<SimpleSource>{content}<SourceBand>1</SourceBand></SimpleSource>"
        else:
            kind, order = 'subClass="VRTRawRasterBand"', "MSB" if element.dtype.str[0] == ">" else "LSB"
            content += f"<ImageOffset>{element.offset}</ImageOffset><ByteOrder>{order}</ByteOrder>"
        if element.nodata is not None:
            content += f"<NoDataValue>{element.nodata!r}</NoDataValue>"
        parts.append(
            f'<VRTRasterBand band="{number}" dataType="{typename_fwd[dtype_rev[element.dtype.name]]}" {kind}>'
            f"<Description>{element.name}</Description>{content}</VRTRasterBand>"
        )
    return '<VRTDataset rasterYSize="{}" rasterXSize="{}">{}</VRTDataset>'.format(*grid.shape, "".join(parts))


def header_of(path: Path) -> Path | None:
    return next((name for name in (Path(f"{path}.hdr"), path.with_suffix(".hdr")) if name.is_file()), None)


def _element(name: str, path: Path) -> Element:
    if path.suffix.lower() == ".bin" and not header_of(path):
        element = Element(name, path, Grid(_configured_shape(path)), np.dtype("<f4"), 0)
        if os.path.getsize(path) > 4 * math.prod(element.grid.shape):
            raise InputError(f"{path}: is longer than config.txt's Nrow and Ncol allow; correct them")
    else:
        with explained(path, "is not a raster, or is truncated", "export it again"), rasterio.open(path) as dataset:
            envi = dataset.tags(ns="ENVI")
            dtype = np.dtype(dataset.dtypes[0]).newbyteorder(">" if envi.get("byte_order") == "1" else "<")
            offset = int(envi.get("header_offset", 0)) if dataset.driver == "ENVI" else None
            element = Element(name, path, Grid.of(dataset), dtype, offset, dataset.nodata)
    rows, cols = element.grid.shape
    if element.dtype.kind != "f":
        raise InputError(f"{path}: holds {element.dtype.name}, and a matrix's elements are floats; export it again")
    if element.offset is not None and os.path.getsize(path) < element.offset + rows * cols * element.dtype.itemsize:
        raise InputError(f"{path}: is too short for {rows}x{cols} pixels; copy or export it again")
    return element


def _configured_shape(element: Path) -> tuple[int, int]:
    config = element.with_name("config.txt")
    text = config.read_text("latin-1") if config.is_file() else ""
    rows, cols = (re.search(rf"{key}\s+(\d{{1,9}})\b", text, re.IGNORECASE) for key in ("Nrow", "Ncol"))
    if not (rows and cols):
        raise InputError(f"{element}: has no .hdr, nor a config.txt with Nrow and Ncol beside it; export it again")
    return int(rows[1]), int(cols[1])
