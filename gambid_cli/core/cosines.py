"""The basis of the discrete cosine transform, without the 0.2 s that importing SciPy costs."""

from functools import cache

import numpy as np


@cache
def cosine_basis(size: int) -> np.ndarray:
    """The orthonormal DCT-II matrix, a frequency to a row."""
    basis = np.cos(np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.5))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)
