"""Denoising of images whose noise depends on the signal.

The array functions load on first use, so that the command line starts without NumPy and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from gambid_cli.errors import GambidError, InputError, UsageError
from gambid_cli.version import __version__

__all__ = [
    "GambidError",
    "InputError",
    "UsageError",
    "__version__",
    "denoise",
    "estimate_noise",
    "evaluate",
    "match",
    "synthesize",
]


if TYPE_CHECKING:
    from gambid_cli.api import denoise, estimate_noise, evaluate, match, synthesize
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.api"), name)

    def __dir__() -> list[str]:
        return __all__
