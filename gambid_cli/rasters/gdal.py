"""How GDAL is set up, and how its failures become one line."""

import ctypes
import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import getenv, hasenv, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from gambid_cli.errors import InputError
from gambid_cli.rasters.options import Window

Dataset = Any
"""An open rasterio dataset."""

# Plain pictures are ordinary inputs here.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # Else each of a folder's thousand chips lists the whole folder.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # Else the lost half of a truncated JPEG reads as grey.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # That decoder accepts a truncated PNG.
    "GDAL_TIFF_INTERNAL_MASK": "TRUE",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # Else reading a .gz leaves a file beside it.
}
_SMALLEST_CACHE = 32 << 20
_sessions: list[int] = []
_sessions_lock = threading.Lock()


def _silence_libtiff() -> None:
    """From 4.5, libtiff reports to GDAL file by file, but still prints a line of its own for each failed write."""
    with suppress(OSError, AttributeError):
        linked = ctypes.CDLL(rasterio._base.__file__)
        if hasattr(linked, "TIFFOpenOptionsAlloc"):
            linked.TIFFSetErrorHandler(None)


_silence_libtiff()


@contextmanager
def gdal_session(cache_bytes: int) -> Iterator[None]:
    """Bound the process's block cache, by default 5% of the machine's memory, to what the open sessions need."""

    def resize(change: Callable[[int], None]) -> None:
        with _sessions_lock:
            change(cache_bytes)
            set_gdal_config("GDAL_CACHEMAX", max(int(sum(_sessions)), _SMALLEST_CACHE))

    resize(_sessions.append)
    try:
        with _configured():
            yield
    finally:
        resize(_sessions.remove)


@contextmanager
def _configured() -> Iterator[None]:
    """Apply the settings, unless this thread has them: doing so costs as much as reading a chip."""
    if hasenv() and _SETTINGS.items() <= getenv().items():
        yield
    else:
        with rasterio.Env(**_SETTINGS):
            yield


@contextmanager
def explained(path: object, what: str, way_out: str) -> Iterator[None]:
    """Call GDAL from any thread without it printing, and raise its failure as an InputError."""
    try:
        with _configured():
            yield
    except (RasterioError, CPLE_BaseError, UnicodeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        detail = " ".join(str(cause).replace(f"'{path}' ", "").split()).rstrip(".")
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


def extent(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    """A window as rasterio takes it."""
    return (window.row, window.row + window.height), (window.col, window.col + window.width)


def cover(shape: tuple[int, int], height: int = 256, width: int = 32768) -> Iterator[Window]:
    """Windows that cover an image once, in reading order and in bounded memory."""
    for row in range(0, shape[0], height):
        for col in range(0, shape[1], width):
            yield Window(row, col, min(height, shape[0] - row), min(width, shape[1] - col))
