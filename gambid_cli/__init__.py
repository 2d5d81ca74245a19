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

_HOMES = {
    "denoise": "batch.array_api",
    "estimate_noise": "batch.array_noise",
    "synthesize": "batch.array_noise",
    "match": "batch.array_match",
    "evaluate": "batch.array_scores",
}

if TYPE_CHECKING:
    from gambid_cli.batch.array_api import denoise
    from gambid_cli.batch.array_match import match
    from gambid_cli.batch.array_noise import estimate_noise, synthesize
    from gambid_cli.batch.array_scores import evaluate
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
