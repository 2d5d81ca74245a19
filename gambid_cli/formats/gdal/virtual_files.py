"""The bytes of any file that GDAL can reach: in an archive, behind a URL or in a cloud's storage."""

import ctypes
from functools import cache
from typing import Any

import rasterio
from rasterio._path import _parse_path

from gambid_cli.formats.archives import open_bytes, split_archive
from gambid_cli.formats.gdal.session import gdal_session
from gambid_cli.urls import is_remote


def read_bytes(path: str, most: int) -> bytes:
    """Up to `most` of them. Every failure is an OSError."""
    is_local_zip = (
        path.startswith("/vsizip/") and not is_remote(path) and "/vsi" not in path[1:] and split_archive(path)
    )
    if is_local_zip or not (path.startswith("/vsi") or "://" in path):
        with open_bytes(path) as stream:  # Unlike GDAL, it always checks a member's checksum.
            return stream.read(most)
    with gdal_session(0):
        gdal, buffer = _gdal(), ctypes.create_string_buffer(most)
        if not (file := gdal.VSIFOpenL(_parse_path(path).as_vsi().encode(), b"rb")):
            raise FileNotFoundError(path)
        try:
            return ctypes.string_at(buffer, gdal.VSIFReadL(buffer, 1, most, file))
        finally:
            gdal.VSIFCloseL(file)


@cache
def _gdal() -> Any:
    """rasterio opens nothing but rasters, so these come from the GDAL that it is linked with."""
    gdal, pointer, size = ctypes.CDLL(rasterio._base.__file__), ctypes.c_void_p, ctypes.c_size_t
    if not hasattr(gdal, "VSIFOpenL"):
        raise OSError("on this system it can be read only from a folder or a local zip")
    gdal.VSIFOpenL.argtypes, gdal.VSIFOpenL.restype = [ctypes.c_char_p] * 2, pointer
    gdal.VSIFReadL.argtypes, gdal.VSIFReadL.restype = [pointer, size, size, pointer], size
    gdal.VSIFCloseL.argtypes = [pointer]
    return gdal
