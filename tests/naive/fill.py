"""The rule for undeclared fill, by SciPy's morphology."""

import numpy as np
from scipy import ndimage


def fill(zeros):
    rows, cols = zeros.shape
    shapes = [(8, 8)] + [(1, min(32, cols))] * (cols >= 8) + [(min(32, rows), 1)] * (rows >= 8)
    solid = np.any([ndimage.binary_opening(zeros, np.ones(shape)) for shape in shapes], axis=0)
    return ndimage.binary_dilation(solid, iterations=32, mask=zeros)
