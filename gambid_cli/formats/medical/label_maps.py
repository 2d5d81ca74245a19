"""Telling a segmentation from a scan by its values."""

import numpy as np

from gambid_cli.core.arrays import Pixels

_MOST_LONE, _LEAST_INSIDE = 0.02, 0.5
"""As shares of the pixels on a border. Noise leaves a fifth or more alone, and enlarged pixels have little inside."""


def is_label_map(slices: Pixels) -> bool:
    """Whether (slice, row, column) holds solid regions of whole numbers, with hardly a pixel unlike its neighbours."""
    values = slices[np.isfinite(slices)]
    if not values.size or (values != np.rint(values)).any():
        return False
    centre = slices[:, 1:-1, 1:-1]
    neighbours = slices[:, :-2, 1:-1], slices[:, 2:, 1:-1], slices[:, 1:-1, :-2], slices[:, 1:-1, 2:]
    equals = np.sum([centre == each for each in neighbours], axis=0)
    labels, counts = np.unique(values, return_counts=True)
    is_labelled = np.isfinite(centre) & (centre != labels[counts.argmax()])
    lone, *others, inside = np.bincount(equals[is_labelled], minlength=5)
    border = lone + sum(others)
    return bool(border and lone <= _MOST_LONE * border and inside >= _LEAST_INSIDE * border)
