"""An array that lies in a file as it would in memory."""

import gzip
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import IO, Literal

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.formats.archives import open_bytes
from gambid_cli.formats.arrays.variable import Region

GZIP_MAGIC = b"\x1f\x8b"


class BareArray:
    """Each read maps the file anew, so that what has been read does not stay in the process's memory."""

    def __init__(
        self, path: str, offset: int, shape: tuple[int, ...], dtype: np.dtype, order: Literal["C", "F"] = "C"
    ) -> None:
        if dtype.kind not in "iufc" or len(shape) < 2:
            raise InputError(f"{path}: holds {dtype} of shape {shape}; give plain numbers in rows and columns")
        self.shape, self.dtype, self.end = shape, dtype, offset + math.prod(shape) * dtype.itemsize
        self._path, self._offset, self._order, self._opened = path, offset, order, ExitStack()

    def __getitem__(self, region: Region) -> np.ndarray:
        return np.array(np.memmap(self._file, self.dtype, "r", self._offset, self.shape, self._order)[region])

    def close(self) -> None:
        self._opened.close()

    @cached_property
    def _file(self) -> IO[bytes]:
        """A compressed file cannot be read out of order, so it is inflated once, into a file with no name."""
        stream = self._opened.enter_context(inflated(self._path))
        if isinstance(stream, gzip.GzipFile) or not os.path.isfile(self._path):
            copy = self._opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (closed by `close`)
            shutil.copyfileobj(stream, copy, 1 << 20)
            stream = copy
        if (size := stream.seek(0, os.SEEK_END)) < self.end:
            raise EOFError(f"it has {size} of {self.end} bytes")
        return stream


@contextmanager
def inflated(path: str) -> Iterator[IO[bytes]]:
    with open_bytes(path) as stream:
        is_compressed = stream.read(2) == GZIP_MAGIC
        stream.seek(0)
        yield gzip.GzipFile(fileobj=stream) if is_compressed else stream  # type: ignore[misc]
