"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# Not fastmath=True, which would drop the NaN tests that skip nodata.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz", "afn", "reassoc"}}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Kernels are serial and free the GIL: threads share out tiles."""
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No writable cache folder: a read-only install without a home.
        return cast(Function, njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A small helper of kernels, always merged into its caller so that loops around it vectorise."""
    return cast(Function, njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
