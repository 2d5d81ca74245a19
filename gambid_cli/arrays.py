"""Names for the array types that pass between packages."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
"""Linear values, with NaN for nodata. The last two axes are rows and columns."""
