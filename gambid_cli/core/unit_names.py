"""The units of values. Nothing here imports NumPy, so that `--help` can use it."""

UNITS = ("intensity", "amplitude", "db")
UNKNOWN = "unknown"
"""Such values are filtered as they are stored."""
