"""The failures that users see: one line with the cause and the way out."""


class GambidError(ValueError):
    """Base of every expected failure."""


class UsageError(GambidError):
    """The settings make no sense, so nothing was started (exit code 2)."""


class InputError(GambidError):
    """One input cannot be processed; others still can (exit code 1)."""
