"""Telling DICOM and OME-Zarr from other files and folders. Light enough for planning."""

import json
import os
import warnings
from contextlib import suppress
from typing import Any

from gambid_cli.formats.stores import is_zarr

NIFTI = (".nii.gz", ".nii")
DICOM = (".dcm", ".dicom", ".ima")
_OTHER_IMAGES = (*NIFTI, ".tif", ".tiff", ".png", ".npy")
_PREAMBLE = 128


def is_dicom_file(path: str) -> bool:
    """Scanners often give their files no suffix, or a number for one."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in DICOM:
        return not os.path.isdir(path)
    if suffix[1:].isalpha() or os.path.basename(path).upper() == "DICOMDIR" or not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return file.read(_PREAMBLE + 4)[_PREAMBLE:] == b"DICM"
    return False


def dicom_files(folder: str) -> list[str]:
    paths = (os.path.join(folder, name) for name in sorted(os.listdir(folder)) if not name.startswith("."))
    return list(filter(is_dicom_file, paths))


def is_dicom_series(path: str) -> bool:
    """A folder of DICOM files, with no folders or other images in it, whose first image is a slice with a position."""
    if not os.path.isdir(path):
        return False
    with suppress(OSError):
        with os.scandir(path) as entries:
            if any(
                entry.name.lower().endswith(_OTHER_IMAGES) or entry.is_dir()
                for entry in entries
                if entry.name[0] != "."
            ):
                return False
        if len(files := dicom_files(path)) > 1:
            return _starts_with_a_slice(files)
    return False


def is_dicom(path: str) -> bool:
    return is_dicom_file(path) or is_dicom_series(path)


def is_dicom_document(path: str) -> bool:
    """A report, a plan or an index, which an exam's folder holds beside its images."""
    if is_dicom_file(path):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return is_document(_dicom_header(path))
    return False


def is_document(header: Any) -> bool:
    """An image that was cut off before its size is none."""
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    return "Rows" not in header and bool(kind) and "Image Storage" not in kind.name


def is_ome_zarr(path: str) -> bool:
    """An image, a plate of them, or what bioformats2raw writes."""
    for name in ("zarr.json", ".zattrs") if is_zarr(path) else ():
        with suppress(OSError, ValueError, TypeError, AttributeError), open(os.path.join(path, name), "rb") as file:
            attrs = (found := json.load(file)).get("attributes", found)
            return bool(
                multiscale_of(attrs) or {"plate", "well", "bioformats2raw.layout"} & set(attrs.get("ome", attrs))
            )
    return False


def multiscale_of(attrs: dict[str, Any]) -> dict[str, Any] | None:
    """A group's pyramid, with the axes that versions before 0.4 leave out. Maps have pyramids too, with no axes."""
    with suppress(LookupError, TypeError, AttributeError):
        first = attrs.get("ome", attrs)["multiscales"][0]
        axes = "tczyx" if first.get("version") in ("0.1", "0.2") else first["axes"]
        return first | {"axes": [{"name": axis} if isinstance(axis, str) else axis for axis in axes]}
    return None


def _starts_with_a_slice(files: list[str]) -> bool:
    # Without pydicom, or with damaged files, it is tried as one series, which then fails in one line.
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return "ImagePositionPatient" in next(header for header in map(_dicom_header, files) if "Rows" in header)
    return True


def _dicom_header(path: str) -> Any:
    import pydicom

    return pydicom.dcmread(path, stop_before_pixels=True, force=True)
