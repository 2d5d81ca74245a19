"""Every file format, named without importing it. A new format is one module and one row here."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from gambid_cli.errors import InputError
from gambid_cli.formats.matrix.names import is_matrix_folder
from gambid_cli.formats.medical.names import DICOM, NIFTI, is_dicom_file, is_dicom_series, is_ome_zarr
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.radar import snap
from gambid_cli.formats.stores import is_zarr
from gambid_cli.urls import public_name

if TYPE_CHECKING:
    from gambid_cli.formats.file import ImageFile
    from gambid_cli.formats.profile import WriterClass

TIFFS = (".tif", ".tiff", ".btf", ".tf8", ".gtiff", ".geotiff")
PICTURES = (".png", ".jpg", ".jpeg")
NETCDF = (".nc", ".nc4")
HDF5 = (".h5", ".hdf5", ".he5")
BARE_PIXELS = {".bin", ".dat", ".raw", ".slc", ".mli", ""}
"""Images only when an ENVI header lies beside them."""


@dataclass(frozen=True)
class Format:
    reader: str
    """A module with `open_file(path, options)`, a context manager of an `ImageFile`, and with `read_tags(path)`.

    If an output's checksum cannot be filled in among its bytes, the module also has `content_checksum(path, quick)`,
    of all but that tag, and `store_checksum(path, text)`.
    """
    reads: tuple[str, ...] = ()
    """The suffixes of its files, by which they are also picked from a folder."""
    writer: str | None = None
    """`module:name` of its `Writer`. None if it is written only from its own kind, through `own_writer`."""
    writes: tuple[str, ...] = ()
    recognises: Callable[[str], bool] = lambda path: False
    """For inputs that have no suffix of their own."""
    is_store: bool = False
    """Whether an image is a folder, which is read, written and replaced whole."""
    extra: str | None = None
    """The extra that installs what the reader imports."""


def _is_hdf5(path: str) -> bool:
    return public_name(path).lower().endswith(HDF5) and not path.upper().startswith(("NETCDF:", "HDF5:"))


FORMATS = {
    "matrix folder": Format("gambid_cli.formats.matrix.reader", recognises=is_matrix_folder),
    "NIfTI": Format("gambid_cli.formats.medical.nifti", NIFTI, None, NIFTI, extra="medical"),
    "DICOM series": Format(
        "gambid_cli.formats.medical.dicom", (), None, NIFTI, is_dicom_series, is_store=True, extra="medical"
    ),
    "DICOM": Format("gambid_cli.formats.medical.dicom", DICOM, recognises=is_dicom_file, extra="medical"),
    "NumPy": Format("gambid_cli.formats.medical.npy", (".npy",), None, (".npy",)),
    "OME-Zarr": Format(
        "gambid_cli.formats.medical.ome_zarr", (), None, (".zarr",), is_ome_zarr, is_store=True, extra="medical"
    ),
    "Zarr": Format(
        "gambid_cli.formats.cubes.zarr_store", (".zarr",), None, (".zarr",), is_zarr, is_store=True, extra="xarray"
    ),
    "NetCDF": Format(
        "gambid_cli.formats.cubes.netcdf",
        writes=NETCDF,
        recognises=lambda path: path.lower().endswith(NETCDF) and os.path.isfile(path),
        extra="xarray",
    ),
    "HDF5": Format("gambid_cli.formats.hdf5.product", recognises=_is_hdf5),
    "SNAP": Format("gambid_cli.formats.snap.product", recognises=snap.is_product),
    "GDAL": Format(
        "gambid_cli.formats.gdal.reader",
        (*TIFFS, *PICTURES, ".jp2", ".j2k", ".bmp", ".pgm", ".ppm", ".webp", ".vrt", ".ntf", ".nitf", ".img"),
        "gambid_cli.formats.gdal.writer:GdalWriter",
        (*TIFFS, ".png"),
    ),
}
"""GDAL is also tried on whatever no row claims."""


def has_image_suffix(path: str) -> bool:
    return any(path.lower().endswith(each.reads) for each in FORMATS.values())


def is_store(path: str | os.PathLike[str]) -> bool:
    """Whether it is a folder that is one image."""
    return os.path.isdir(path) and any(each.is_store and each.recognises(os.fspath(path)) for each in FORMATS.values())


def names_a_store(name: str) -> bool:
    """Whether or not it exists. A shell's completion ends it with a slash."""
    return any(each.is_store and name.rstrip("/" + os.sep).lower().endswith(each.reads) for each in FORMATS.values())


def output_name(name: str, path: str = "") -> str:
    """The name of an input's result in an output folder. It keeps its format if that can be written."""
    stem, suffix = os.path.splitext(name)
    if is_store(path) and not names_a_store(name):
        return name + (*_format_of(path).writes, TIFFS[0])[0]
    if suffix.lower() not in DICOM and is_dicom_file(path):  # What looks like its suffix is a part of its number.
        return name + TIFFS[0]
    if suffix.lower() not in TIFFS[2:] and name.lower().endswith(_format_of(path or name).writes):
        return name
    if snap.is_product(path):
        return f"{stem}.data"  # An output is known by its folder, and its .dim goes with that.
    return stem + (".png" if suffix.lower() in PICTURES else ".tif")


def open_image(path: str | os.PathLike[str], options: ReadOptions | None = None) -> AbstractContextManager[ImageFile]:
    """Open a file of any format, or refuse it with an InputError."""
    _check_present(path := os.fspath(path))
    open_file, options = reader_of(path).open_file, options or ReadOptions()
    if box := options.bbox:
        from gambid_cli.formats.areas import window_of

        with open_file(path, options := replace(options, bbox=None)) as whole:
            options = replace(options, crop=window_of(box, whole.grid, path))
    return open_file(path, options)


def read_tags(path: str | os.PathLike[str]) -> dict[str, str]:
    """A file's tags; none if it is missing or unreadable."""
    return reader_of(path).read_tags(os.fspath(path))


def reader_of(path: str | os.PathLike[str]) -> ModuleType:
    row = _format_of(os.fspath(path))
    try:
        return import_module(row.reader)
    except ModuleNotFoundError as error:
        if row.extra is None:
            raise
        raise InputError(f"{path}: its format needs {error.name}; run pip install 'gambid[{row.extra}]'") from error


def writer_of(target: Path) -> WriterClass | None:
    """By the suffix. A name without one gets a TIFF."""
    name = target.name.lower() if target.suffix else TIFFS[0]
    for each in FORMATS.values():
        if each.writer and name.endswith(each.writes):
            module, writer = each.writer.split(":")
            return getattr(import_module(module), writer)
    return None


def _format_of(path: str) -> Format:
    name = path.rstrip("/" + os.sep).lower()
    claiming = (each for each in FORMATS.values() if each.recognises(path) or name.endswith(each.reads))
    return next(claiming, FORMATS["GDAL"])


def _check_present(path: str) -> None:
    if any("\ud800" <= character <= "\udfff" for character in path):
        raise InputError(f"{path!a}: its name is not UTF-8, which GDAL needs; rename it")
    if not os.path.exists(path):
        if not path.startswith("/vsi") and ":" not in path:
            raise InputError(f"{path}: no such file; check the path")
    elif os.path.isfile(path):
        if not os.path.getsize(path):
            raise InputError(f"{path}: the file is empty; copy or download it again")
    elif not os.path.isdir(path):
        raise InputError(f"{path}: is a pipe or a device; save the image to a file first")
