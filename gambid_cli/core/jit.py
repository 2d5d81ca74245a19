"""The one way that kernels are compiled."""

import logging
import os
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_njit: Any = numba.njit
# Not fastmath=True, which would drop the NaN tests that skip nodata.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz", "afn", "reassoc"}}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels are serial and free the GIL: threads share out tiles."""
    dispatcher = _njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No writable cache folder: a read-only install without a home.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A small helper of kernels, always merged into its caller so that loops around it vectorise."""
    return cast(Function, _njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


class _Cache(FunctionCache):
    """What `cache=True` sets up, with four changes."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Numba watches only the kernel's own file, and would keep a stale copy of a helper from another.
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, _stamps(function.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler, which takes a third of a short run.
        rtsys.initialize(target_context)
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            logging.getLogger(__name__).info("compiling %s", self._py_func.__name__)
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk under the cache need not fail the run.
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """Numba saves the index before the code, so after a failed write it points at an earlier version's code.

    Here the code says itself what it was compiled from. A file that is stale or damaged counts as missing.
    """

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((self._version, self._source_stamp, key, data))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Unpickling a damaged file can raise anything.
            checksum, content = super().load(key)
            if checksum == zlib.crc32(content):
                *origin, data = pickle.loads(content)
                return data if origin == [self._version, self._source_stamp, key] else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


@cache
def _stamps(module: str) -> frozenset[tuple[str, int, int]]:
    """The time and size of a module's file, and of those in this package from which it takes functions."""
    names = vars(sys.modules[module])
    status = os.stat(names["__file__"])
    homes = {getattr(value, "__module__", None) or "" for value in names.values() if callable(value)} - {module}
    others = (_stamps(home) for home in homes if home.startswith("gambid_cli."))
    return frozenset({(module, status.st_mtime_ns, status.st_size)}.union(*others))
