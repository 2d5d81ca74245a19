"""A dataset's header, or a refusal of what no filter could take."""

import math

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.containers import hint_for
from gambid_cli.formats.gdal.session import Dataset
from gambid_cli.formats.header import MAX_PIXELS, MAX_SIDE, BandHeader, Header, check_total

MAX_BLOCK_BYTES = 1 << 31
"""GDAL decodes a whole tile or strip to read any pixel of it."""
_COLOUR_JUMP = 48


def read_header(dataset: Dataset, path: str, nodata: float | None) -> Header:
    """Describe a page, or refuse it. `nodata` replaces the file's own."""
    _check_size(dataset, path)
    flags = dataset.mask_flag_enums[0]
    has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    # A PNG's transparent colour is listed as each band's nodata, though all must match at once.
    declared = [None] * dataset.count if has_mask and MaskFlags.nodata in flags else dataset.nodatavals
    colours = list(dataset.colorinterp)
    greys = None
    if ColorInterp.palette in colours:
        greys = _palette_greys(dataset, colours.index(ColorInterp.palette) + 1, path)
        colours[colours.index(ColorInterp.palette)] = ColorInterp.gray
    columns = zip(
        map(_dtype, dataset.dtypes),
        declared if nodata is None else [nodata] * dataset.count,
        dataset.scales,
        dataset.offsets,
        dataset.descriptions,
        dataset.units,
        colours,
        map(dataset.tags, dataset.indexes),
        strict=True,
    )
    bands = tuple(BandHeader(*column) for column in columns)
    alpha = len(bands) if len(bands) > 1 and colours[-1] == ColorInterp.alpha else None
    return Header(dataset.shape, bands, dataset.block_shapes[0], has_mask, alpha, greys)


def _dtype(name: str) -> np.dtype:
    return np.dtype("complex64" if name == "complex_int16" else name)


def _check_size(dataset: Dataset, path: str) -> None:
    rows, cols = dataset.shape
    if not dataset.count:
        way_out = hint_for(dataset) if dataset.subdatasets else "give a raster"
        raise InputError(f"{path}: is a container with no image of its own; {way_out}")
    if max(rows, cols) > MAX_SIDE or rows * cols > MAX_PIXELS:
        raise InputError(
            f"{path}: its header claims {rows}x{cols} pixels, above the limit of {MAX_SIDE} a side and "
            f"{MAX_PIXELS} in all; if it is not damaged, split it"
        )
    check_total(path, dataset.count, dataset.count * rows * cols)
    pixel_bytes = _dtype(dataset.dtypes[0]).itemsize
    if math.prod(dataset.block_shapes[0]) * pixel_bytes > MAX_BLOCK_BYTES:
        raise InputError(f"{path}: its header claims blocks above 2 GiB; if it is not damaged, save it tiled")


def _palette_greys(dataset: Dataset, band: int, path: str) -> np.ndarray | None:
    """Accept a palette of greys, or a ramp or ImageJ's display table, which only tint the values (None)."""
    colours = np.array(list(dataset.colormap(band).values()))
    rgb, steps = colours[:, :3], np.diff(colours[:, :3], axis=0)
    if dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION", "").startswith("ImageJ="):
        # A display table may have steps. Only classes change colour at each value, or have so few colours.
        jumps = abs(steps).max(axis=1) > _COLOUR_JUMP
        if len(np.unique(rgb, axis=0)) > 8 and not (jumps[1:] & jumps[:-1]).any():
            return None
    elif len(np.unique(rgb, axis=0)) > 16:
        if dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE"):
            return None
        if len(rgb) <= 256 and (rgb == rgb[:, :1]).all() and (colours[:, 3] == 255).all():
            return np.resize(rgb[:, 0], 256).astype(np.uint8)
        if (steps >= 0).all() or (steps <= 0).all():
            return None
    raise InputError(
        f"{path}: its values are indices into a palette, so averaging them has no meaning; "
        "if it is a picture, convert it first with gdal_translate -expand rgb"
    )
