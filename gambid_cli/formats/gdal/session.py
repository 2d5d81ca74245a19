"""How GDAL is set up, and how its failures become one line."""

import ctypes
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import get_gdal_config, getenv, hasenv, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.urls import is_remote, public_name, redact

Dataset = Any
"""An open rasterio dataset."""

_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # Else each of a folder's thousand chips lists the whole folder.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # Else the lost half of a truncated JPEG reads as grey.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # That decoder accepts a truncated PNG.
    "GDAL_TIFF_INTERNAL_MASK": "TRUE",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # Else reading a .gz leaves a file beside it.
}
"""Each gives way to the user's own setting."""
_SMALLEST_CACHE = 32 << 20
_PLAIN_PICTURES = ("ignore", None, NotGeoreferencedWarning, None, 0)
"""A warning filter: pictures without georeferencing are ordinary inputs here."""
_thread = threading.local()


class _Sessions:
    """GDAL's cache, the warning filters and the loggers belong to the process, which may be the user's program.

    The first session to open changes them, and the last to close puts them back.
    """

    def __init__(self) -> None:
        self._caches: list[int] = []
        self._lock = threading.Lock()
        self._undo = ExitStack()
        self._sizes_cache = False

    def open(self, cache_bytes: int) -> None:
        with self._lock:
            if not self._caches:
                self._begin()
            self._caches.append(cache_bytes)
            self._resize()

    def close(self, cache_bytes: int) -> None:
        with self._lock:
            self._caches.remove(cache_bytes)
            if self._caches:
                self._resize()
            else:
                self._undo.close()

    def _begin(self) -> None:
        self._sizes_cache = "GDAL_CACHEMAX" not in {*os.environ, *(getenv() if hasenv() else ())}
        if self._sizes_cache:
            self._undo.callback(set_gdal_config, "GDAL_CACHEMAX", get_gdal_config("GDAL_CACHEMAX"))
        # Not catch_warnings, which would also undo what the program's other threads set meanwhile.
        filters: Any = warnings.filters
        filters.insert(0, _PLAIN_PICTURES)
        self._undo.callback(lambda: _PLAIN_PICTURES in filters and filters.remove(_PLAIN_PICTURES))
        logger = logging.getLogger("tifffile")  # It would print its own words beside ours.
        self._undo.callback(setattr, logger, "disabled", logger.disabled)
        logger.disabled = True
        if set_handler := _libtiff_handler_setter():
            self._undo.callback(set_handler, set_handler(None))

    def _resize(self) -> None:
        if self._sizes_cache:
            set_gdal_config("GDAL_CACHEMAX", max(int(sum(self._caches)), _SMALLEST_CACHE))


_sessions = _Sessions()


@cache
def _libtiff_handler_setter() -> Callable[[int | None], int | None] | None:
    """From 4.5, libtiff reports to GDAL file by file, but still prints a line of its own for each failed write."""
    with suppress(OSError, AttributeError):
        linked = ctypes.CDLL(rasterio._base.__file__)
        if hasattr(linked, "TIFFOpenOptionsAlloc"):
            return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("TIFFSetErrorHandler", linked))
    return None


@cache
def _hdf5_handler_setter() -> Callable[[int, None, None], int] | None:
    """HDF5 prints its own call stack for a damaged file, unless each thread tells it not to."""
    with suppress(OSError, AttributeError):
        signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
        return signature(("H5Eset_auto2", ctypes.CDLL(rasterio._base.__file__)))
    return None


@contextmanager
def gdal_session(cache_bytes: int) -> Iterator[None]:
    """Set GDAL up, and bound its block cache, by default 5% of the machine's memory, to what the open sessions need."""
    with ExitStack() as undo:
        _sessions.open(cache_bytes)
        undo.callback(_sessions.close, cache_bytes)
        if not _in_session():
            unset = {name: value for name, value in _SETTINGS.items() if get_gdal_config(name) is None}
            undo.enter_context(rasterio.Env(**unset))
            if set_handler := _hdf5_handler_setter():
                set_handler(0, None, None)
            _thread.in_session = True
            undo.callback(setattr, _thread, "in_session", False)
        yield


def _in_session() -> bool:
    return getattr(_thread, "in_session", False)


def ignoring_sidecars() -> AbstractContextManager[object]:
    """A raster that is opened in this block shows only what its own file holds."""
    return rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_PAM_ENABLED="NO")


def with_sidecars() -> AbstractContextManager[object]:
    """For an output that needs its sidecar, whatever the user has set for reading inputs."""
    return rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE", GDAL_PAM_ENABLED="YES")


@contextmanager
def explained(path: object, what: str, way_out: str) -> Iterator[None]:
    """Call GDAL from any thread without it printing, and raise its failure as an InputError."""
    try:
        with nullcontext() if _in_session() else gdal_session(0):  # A session costs as much as reading a chip.
            yield
    except (RasterioError, CPLE_BaseError, UnicodeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        detail = " ".join(str(cause).replace(f"'{path}' ", "").split()).rstrip(".")
        if is_remote(name := str(path)):  # GDAL may name the file by what follows its last slash, signature and all.
            detail = redact(detail).replace(name.rpartition("/")[2] or name, public_name(name))
        raise InputError(f"{path}: {what} ({detail}); {way_out}") from error


@contextmanager
def complaints() -> Iterator[list[str]]:
    """Collect the warnings that GDAL gives this thread, which rasterio only logs."""
    messages: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                messages.append(record.getMessage())

    logger, collector = logging.getLogger("rasterio"), Collector(logging.WARNING)
    logger.addHandler(collector)
    try:
        yield messages
    finally:
        logger.removeHandler(collector)


class _Reader(DatasetReader):
    """For each read, rasterio goes through the mask flags of every band, so that n bands would take n^2 steps.

    It needs them only for masked arrays, which are never asked for here. This class lists the first band's alone.
    """

    @cached_property
    def mask_flag_enums(self) -> Any:
        return super().mask_flag_enums[:1]


def open_to_read(name: str | Path, **options: str) -> Dataset:
    dataset = rasterio.open(name, **options)
    dataset.__class__ = _Reader
    return dataset


def extent(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    """A window as rasterio takes it."""
    return (window.row, window.row + window.height), (window.col, window.col + window.width)
