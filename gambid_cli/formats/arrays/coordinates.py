"""From the coordinates of pixels' centres to a map transform."""

import numpy as np
from affine import Affine

_EVEN = 0.05
"""In pixels: how far coordinates may lie from an even grid, beyond the rounding of their type."""


def transform_of(ys: np.ndarray, xs: np.ndarray) -> Affine | None:
    """None unless both are evenly spaced."""
    rows, cols = _even_steps(ys), _even_steps(xs)
    return Affine(cols[1], 0, cols[0], 0, rows[1], rows[0]) if rows and cols else None


def _even_steps(stored: np.ndarray) -> tuple[float, float] | None:
    """The first pixel's outer edge, and the step."""
    if stored.ndim != 1 or len(stored) < 2 or stored.dtype.kind not in "iuf":
        return None
    centres = stored.astype(float)
    step = float(centres[-1] - centres[0]) / (len(centres) - 1)
    rounding = float(np.spacing(abs(stored).max())) if stored.dtype.kind == "f" else 0
    error = abs(centres - np.linspace(centres[0], centres[-1], len(centres))).max()
    return (float(centres[0]) - step / 2, step) if step and error < _EVEN * abs(step) + rounding else None
