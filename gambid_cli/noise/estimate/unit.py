"""Intensity, amplitude or dB, from the kind of image that the network sees and from what the values allow."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Trust, UnitClaim
from gambid_cli.core.units import decibel_scale
from gambid_cli.noise.estimate.network import Evidence
from gambid_cli.noise.options import INTENSITIES

_SURE = {"db": 0.5, "intensity": 0.75, "amplitude": 0.5}
"""A wrong unit moves the mean, and an unknown one does not, so a unit must be this likely."""
_CLEAR_ERROR, _LEAST_DOUBT = 0.04, 0.07
"""Texture skews intensity as amplitude is skewed. Beyond this shared error, amplitude must be ever surer."""
_COST_OF_SQUARING = 3.5
"""Intensity that is taken for amplitude is harmed more than the reverse."""
_ODDS_OF_A_WORD = 0.2
"""A word in a name settles what the pixels leave open: its unit must be at least this likely beside the likeliest."""
_SHARE_OF_SMOOTH_DECIBELS = 0.9
"""Backscatter lies below 0 dB, and filtered or many-look speckle is nearly Gaussian there."""
_CAUTION_ABOVE_0_DB = 6
"""Any scan or photograph has values such as uncalibrated dB has, and would be ruined as power."""


def unit_odds(evidence: Evidence, stored: Pixels) -> dict[str | None, float]:
    """How likely each unit is. None stands for values that are not radar's, or whose scale is lost."""
    kinds, decibels = evidence.kinds, 0.0
    scale = decibel_scale(stored, float(np.median(evidence.deviation)))
    if scale and np.mean(evidence.level < -2 * evidence.deviation) > 0.5:
        decibels = kinds["logarithm"] + _SHARE_OF_SMOOTH_DECIBELS * (1 - kinds["logarithm"] - kinds["photons"])
    elif scale == 1 or (scale and _is_whole(stored)):
        decibels = kinds["logarithm"] ** _CAUTION_ABOVE_0_DB
    odds: dict[str | None, float] = {"db": decibels, "amplitude": kinds["amplitude"]}
    odds["intensity"] = sum(kinds[kind] for kind in INTENSITIES)
    return odds | {None: 1 - sum(odds.values())}


def unit_shown(odds: dict[str | None, float], shared_error: float, stored: Pixels) -> str | None:
    unit = max(odds, key=odds.__getitem__)
    doubt, texture = 1 - odds[unit], max(shared_error / _CLEAR_ERROR, 1)
    if unit == "amplitude":
        doubt = max(doubt, _COST_OF_SQUARING * odds["intensity"])
        # Products hold amplitude as whole numbers, and calibrated backscatter mostly as power.
        doubt = doubt * texture**0.5 if _is_whole(stored) else max(doubt, _LEAST_DOUBT) * texture**3
    return unit if unit and doubt <= 1 - _SURE[unit] else None


def _is_whole(stored: Pixels) -> bool:
    return bool(((stored == np.rint(stored)) | np.isnan(stored)).all())


def holds(claim: UnitClaim, stored: Pixels, odds: dict[str | None, float] | None) -> bool:
    """Whether the values allow a claim. A clean image has no `odds`, and only its signs and its range can speak."""
    if claim.trust is Trust.CERTAIN:
        return True
    if odds and claim.trust is Trust.WORD and odds[claim.unit] < _ODDS_OF_A_WORD * max(odds.values()):
        return False
    negative, positive = np.count_nonzero(stored < 0), np.count_nonzero(stored > 0)
    if claim.unit != "db":
        return bool(negative <= 2 * positive)
    is_linear = odds and negative <= positive and odds["intensity"] + odds["amplitude"] >= _SURE["intensity"]
    return not is_linear and (scale := decibel_scale(stored)) is not None and bool(negative > positive or scale == 1)
