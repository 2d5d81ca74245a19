"""Stand-ins for the zeros and negatives that have no logarithm."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import kernel

LIFT_REACH = 2


def positive_template(template: np.ndarray) -> np.ndarray:
    """Values of 0 or less, such as the background of a drawn shape, go to 20 dB or more below the others."""
    template = np.asarray(template, np.float64)
    above = template > 0
    smallest = np.min(template, (-2, -1), keepdims=True, where=above, initial=1e300)
    mean = np.sum(template, (-2, -1), keepdims=True, where=above) / np.maximum(above.sum((-2, -1), keepdims=True), 1)
    return np.where(template <= 0, np.where(mean > 0, np.minimum(smallest, mean / 100), 1.0), template)


def lifted(image: Pixels) -> Pixels:
    """Each value of 0 or less becomes a tenth of the geometric mean of those near it, or NaN if there are none.

    One floor for the whole scene would be a deep outlier on bright ground, and would flatten dark ground.
    """
    return _lifted(np.ascontiguousarray(image, np.float32)) if (image <= 0).any() else image


@kernel
def _lifted(image: Pixels) -> Pixels:
    rows, columns = image.shape
    result = image.copy()
    for row in range(rows):
        for col in range(columns):
            if not image[row, col] <= 0:
                continue
            logs, count = 0.0, 0
            for near_row in range(max(row - LIFT_REACH, 0), min(row + LIFT_REACH + 1, rows)):
                for near_col in range(max(col - LIFT_REACH, 0), min(col + LIFT_REACH + 1, columns)):
                    if image[near_row, near_col] > 0:
                        logs, count = logs + np.log(image[near_row, near_col]), count + 1
            result[row, col] = max(np.exp(logs / count) / 10, 1e-37) if count else np.nan
    return result
