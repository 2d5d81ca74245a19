"""The one way to a band's unit and noise. Every command and every array function asks `measure`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Trust, UnitClaim
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.core.units import to_linear
from gambid_cli.noise.estimation import estimate
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.noise.unit import unit_and_noise, unit_from_values


class Measurement(NamedTuple):
    unit: str
    """Of the stored values: that of a claim, one of UNITS, or UNKNOWN."""
    why: str
    noise: Noise
    """Of the values in `NoiseOptions.linear_unit`, or as they are stored if their unit is unknown."""
    is_guess: bool = False
    """Whether the unit rests on the values alone."""


def measure(
    patches: Pixels,
    claims: Sequence[UnitClaim],
    options: NoiseOptions | None,
    fill: np.ndarray | None = None,
    calibration: Pixels | None = None,
) -> Measurement:
    """From stored values, as (patches, rows, columns) with NaN for nodata. What `options` gives is held fixed.

    Without `options` the image is taken to be clean: only a claim can give its unit, and it has no noise.
    `fill` marks the pixels that may be undeclared fill. `calibration` is each pixel's factor, as in `to_linear`.
    """
    valid = patches if fill is None else np.where(fill, np.float32(np.nan), patches)
    claim = next((claim for claim in claims if _holds(claim, valid)), None)
    noise, is_guess = None, False
    if claim or options is None:
        unit, why = claim[:2] if claim else (UNKNOWN, "")
    elif options.takes_magnitudes:
        unit, why = UNKNOWN, f"--noise {options.law} takes the values as they are"
    else:
        found, as_stored = unit_and_noise(valid)
        unit, is_guess = found or UNKNOWN, bool(found)
        why = "from the values" if found else "filtered as stored" + ("" if as_stored.is_magnitude else ", mean kept")
        if found in (None, "intensity") and options == NoiseOptions() and fill is None:
            noise = as_stored

    if options is None:
        noise = Noise("none")
    elif not (noise := options.known or noise):
        # The estimate leaves out solid zeros by itself, but in dB they do not stay zero.
        linear = to_linear((valid if unit == "db" else patches).copy(), unit, options.linear_unit, calibration)
        with np.errstate(all="ignore"):  # Values beyond float32's range are the caller's to refuse.
            noise = estimate(linear, options)
    return Measurement(unit, why, noise, is_guess)


def _holds(claim: UnitClaim, stored: Pixels) -> bool:
    if claim.trust is Trust.CERTAIN:
        return True
    if claim.trust is Trust.WORD and unit_from_values(stored) == "amplitude":
        return False
    negative, positive = np.count_nonzero(stored < 0), np.count_nonzero(stored > 0)
    if claim.unit != "db":
        return bool(negative <= 2 * positive)
    if (stored > 200).any():
        return False
    return bool(negative > positive) or unit_from_values(stored) not in ("intensity", "amplitude")
