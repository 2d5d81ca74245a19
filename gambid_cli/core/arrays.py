"""Names for the array types that pass between packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
"""Linear values, with NaN for nodata. The last two axes are rows and columns."""


def singles(*values: float) -> tuple[Any, ...]:
    """Constants for a kernel, in which a double would widen the arithmetic around it."""
    return tuple(map(np.float32, values))
