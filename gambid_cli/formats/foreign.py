"""The names of the formats that gambid cannot read or write, for its messages. Light enough for planning."""

import os
import re
from contextlib import suppress

from gambid_cli.formats.archives import open_bytes
from gambid_cli.formats.table import has_image_suffix

SIDE_FORMATS = {".h5": "HDF5", ".hdf5": "HDF5", ".he5": "HDF5", ".nc": "NetCDF", ".nc4": "NetCDF", ".gif": "GIF"}
"""GDAL opens these, but beside other rasters they tend to hold a product's metadata or an animation."""

_FOREIGN = {
    "a MetaImage file": r"\.mh[ad]",
    "an NRRD file": r"\.(nrrd|nhdr)",
    "a MINC or FreeSurfer file": r"\.(mnc|mg[hz])",
    "a NumPy archive": r"\.npz",
    "a MATLAB file": r"\.mat",
    "a FITS file": r"\.(fits?|fts)(\.gz|\.fz)?",
    "an MRC file": r"\.mrcs?",
    "an HDF4 file": r"\.(hdf|h4)",
    "a microscope's own file": r"\.(czi|lsm|lif|nd2|oi[bfr]|vsi|ims|dv|dm[34]|stk|svs|ndpi|zvi)",
    "a camera's own file": r"\.(dng|cr[23]|nef|arw|hei[cf])",
    "an AVIF, JPEG XL or OpenEXR picture": r"\.(avif|jxl|exr)",
    "a video": r"\.(mp4|avi|mov|mkv)",
    "a CEOS image": r"^IMG-[HV]{2}-.*|^dat_\d\d\.\d{3}",
    "a radar processor's own file": r"\.(cos|cphd|n1)",
    "a file of bare pixels with no ENVI header": r"\.(raw|r?slc|r?mli)",
}
_FOREIGN_NAME = re.compile("|".join(f"(?P<_{at}>{end})$" for at, end in enumerate(_FOREIGN.values())), re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(tar|tgz|gz|bz2|xz|7z|rar)$", re.IGNORECASE)
_OTHER_ARCHIVE = "an archive other than a zip"
_OTHER_DICOM = "a DICOM index, or a DICOM file under another suffix than .dcm"
_SIGNATURES = {
    _OTHER_DICOM: (128, b"DICM"),
    "a NIfTI file under another suffix than .nii": (344, b"n+1\0"),
    "a NumPy file under another suffix than .npy": (0, b"\x93NUMPY"),
}
_PAIR, _ANALYZE_HEADER_BYTES = "half of an Analyze or NIfTI pair", 348
_WAYS_OUT = {
    _OTHER_ARCHIVE: "unpack it",
    _PAIR: "make one .nii of it with nibabel's nib-convert",
    _OTHER_DICOM: "give the folder of the series, or end the file's name in .dcm",
}


def foreign_by_name(path: str) -> str | None:
    """What the file is, such as "a FITS file", if its name shows an image that gambid cannot read."""
    if found := _FOREIGN_NAME.search(os.path.basename(path)):
        return list(_FOREIGN)[int(str(found.lastgroup)[1:])]
    return _OTHER_ARCHIVE if _ARCHIVE.search(path) else None


def foreign_by_content(path: str) -> str | None:
    """The same from its first bytes, since scanners often give their files no suffix."""
    with suppress(OSError):
        with open_bytes(path) as stream:
            start = stream.read(512)
        for kind, (offset, signature) in _SIGNATURES.items():
            if start.startswith(signature, offset):
                return kind
        if os.path.getsize(os.path.splitext(path)[0] + ".hdr") == _ANALYZE_HEADER_BYTES:
            return _PAIR
    return None


def why_unreadable(path: str) -> str | None:
    """The cause and the way out for a local file that GDAL did not open, unless it should have."""
    import zipfile

    suffix = os.path.splitext(path)[1].lower()
    if suffix == ".zip" and zipfile.is_zipfile(path):
        return "holds no raster in a format that gambid reads from a zip; unpack it, and give its folder"
    if suffix == ".dim" and os.path.isfile(path):
        return "only describes a product, whose .data folder is not beside it; copy that too"
    has_header = any(os.path.exists(f"{stem}.hdr") for stem in (path, os.path.splitext(path)[0]))
    is_ours = _is_known(path) or has_header
    if kind := foreign_by_content(path) or (None if is_ours else foreign_by_name(path)):
        return f"is {kind}, which gambid cannot read; {_WAYS_OUT.get(kind, 'convert it to TIFF')}"
    if not is_ours and os.path.isfile(path) and os.access(path, os.R_OK):
        return "is not a raster in a format that gambid reads; if it is an image, convert it to TIFF"
    return None


def names_a_format(name: str) -> bool:
    """Whether it promises a file of some format, and so is no name for a folder."""
    return _is_known(name) or bool(foreign_by_name(name))


def _is_known(path: str) -> bool:
    return has_image_suffix(path) or path.lower().endswith((*SIDE_FORMATS, ".zip"))
