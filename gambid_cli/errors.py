"""The failures that users see: one line with the cause and the way out."""

import os
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from gambid_cli.urls import redact


class GambidError(ValueError):
    """Base of every expected failure."""


class UsageError(GambidError):
    """The settings make no sense, so nothing was started (exit code 2)."""


class InputError(GambidError):
    """One input cannot be processed; others still can (exit code 1)."""


class OutsideBox(InputError):
    """An input has no pixel in the area that was asked for."""


def cause_of(error: Exception) -> str:
    """Any failure as one line. Under GAMBID_TRACEBACK, one that we did not foresee is raised again."""
    if isinstance(error, GambidError):
        return str(error)
    if os.environ.get("GAMBID_TRACEBACK"):
        raise error
    if isinstance(error, MemoryError):
        return "out of memory; lower --memory or --threads"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    detail = " ".join(redact(str(error)).split())[:300]
    return f"unexpected {type(error).__name__} ({detail}); set GAMBID_TRACEBACK=1 to see where, and report it"


def check_keys(keys: Iterable[str], valid: Collection[str], where: object) -> None:
    """Refuse the first unknown key, and name the nearest valid one."""
    for key in keys:
        if key not in valid:
            nearest = get_close_matches(key[:80].lower(), valid, n=1, cutoff=0)
            raise UsageError(f"{where}: unknown key {key[:80]!r}; the nearest valid one is {nearest[0]!r}")
