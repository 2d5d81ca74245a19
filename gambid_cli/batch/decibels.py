"""Telling dB from whole numbers that count fractions of a dB."""

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.errors import InputError

_FLOAT32_DB = 380
_WIDEST_QUARTILES_DB = 100
"""Single-look speckle has 7 dB between its quartiles, and a scene a few tens."""
_FEWEST_VALUES = 16


def check_decibels(path: str, sample: Pixels) -> None:
    """Each value counts once, so that an undeclared nodata value cannot decide."""
    values = np.unique(sample[..., ::4, :])
    values = values[np.isfinite(values)]
    if values.size >= _FEWEST_VALUES:
        low, middle, high = values[[values.size // 4, values.size // 2, 3 * values.size // 4]]
        if abs(middle) > _FLOAT32_DB or high - low > _WIDEST_QUARTILES_DB:
            raise InputError(
                f"{path}: its values, mostly {low:.0f} to {high:.0f}, cannot be dB; "
                "if they are hundredths of a dB, declare that with gdal_edit -scale 0.01"
            )
