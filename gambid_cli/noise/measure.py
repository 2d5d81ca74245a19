"""The one way to a band's unit and noise. Every command and every array function asks `measure`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Trust, UnitClaim
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.core.units import decibel_scale, to_linear
from gambid_cli.noise.estimate.law import fitted_noise
from gambid_cli.noise.estimate.network import Evidence, examine
from gambid_cli.noise.estimate.unit import holds, unit_odds, unit_shown
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import INTENSITIES, MODALITIES, PARAMETERS, NoiseOptions

_WORTH_A_FIT = 0.1
_RADAR_ODDS = 100
"""How much likelier speckle is in values that came as amplitude, dB or complex numbers."""


class Measurement(NamedTuple):
    unit: str
    """Of the stored values: that of a claim, one of UNITS, or UNKNOWN."""
    why: str
    noise: Noise
    """Of the values in `NoiseOptions.linear_unit`, or as they are stored if their unit is unknown."""
    is_guess: bool = False
    """Whether the unit rests on the values alone."""
    scale: float = 1.0
    """What turns the stored values into that unit, as for hundredths of a dB."""


def measure(
    patches: Pixels,
    claims: Sequence[UnitClaim],
    options: NoiseOptions | None,
    fill: np.ndarray | None = None,
    calibration: Pixels | None = None,
    modality: str | None = None,
) -> Measurement:
    """From stored values, as (patches, rows, columns) with NaN for nodata. What `options` gives is held fixed.

    Without `options` the image is taken to be clean: only a claim can give its unit, and it has no noise.
    `fill` marks solid zeros, which may be fill. `calibration` is each pixel's factor, as in `to_linear`.
    """
    valid = patches if fill is None else np.where(fill, np.float32(np.nan), patches)
    is_settled = bool(claims) and claims[0].trust is Trust.CERTAIN
    # The network knows masks, and a dark frame of few photons needs its zeros.
    evidence = _from_instrument(examine(patches), modality) if options and not is_settled else None
    odds = evidence and unit_odds(_as_flagged(evidence, options), valid)
    # Photon counts on a pedestal can look like amplitude, but their noise grows otherwise.
    if odds and odds["amplitude"] > _WORTH_A_FIT and not fitted_noise(evidence, NoiseOptions()).is_speckle:
        odds |= {"amplitude": 0.0, None: odds[None] + odds["amplitude"]}
    claim, is_guess = next((claim for claim in claims if holds(claim, valid, odds)), None), False
    if claim or options is None:
        unit, why = claim[:2] if claim else (UNKNOWN, "")
    elif options.takes_magnitudes:
        unit, why = UNKNOWN, f"--noise {options.law} takes the values as they are"
    else:
        unit = (evidence and odds and unit_shown(odds, evidence.shared_error, valid)) or UNKNOWN
        is_guess, why = unit != UNKNOWN, "from the values"
    deviation = float(np.median(evidence.deviation)) if evidence else None
    if unit == "db" and options and is_settled:  # Only the size of the noise tells tenths from hundredths near 0 dB.
        deviation = _rough_deviation(valid)
    scale = (decibel_scale(valid, deviation) or decibel_scale(valid) or 1.0) if unit == "db" else 1.0
    if options is None:
        return Measurement(unit, why, Noise("none"), is_guess, scale)

    if unit == "complex" and options == NoiseOptions(correlation=options.correlation):
        options = replace(options, law="gamma", looks=1.0)  # One complex number is one look.
    is_converted = unit not in (UNKNOWN, options.linear_unit)
    if options.known or _gives_all(options):
        evidence = None
    elif is_settled or is_converted or calibration is not None:
        stored = (valid if unit == "db" else patches) * np.float32(scale)
        evidence = examine(to_linear(stored, unit, options.linear_unit, calibration))
    if evidence and is_converted:
        speckles = {kind: _RADAR_ODDS * evidence.kinds[kind] + (kind == "intensity") / 10 for kind in INTENSITIES}
        evidence = _with_odds(evidence, evidence.kinds | speckles)
    noise = options.known or fitted_noise(evidence, options)
    if unit == UNKNOWN and not options.takes_magnitudes:
        why = "filtered as stored" + ("" if noise.is_magnitude else ", mean kept")
    return Measurement(unit, why, noise, is_guess, scale)


def _rough_deviation(patches: Pixels) -> float | None:
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(patches[:, ::4, 2:] - patches[:, ::4, :-2])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else None


def _gives_all(options: NoiseOptions) -> bool:
    return all(getattr(options, name) is not None for name in (*PARAMETERS[options.law], "correlation"))


def _from_instrument(evidence: Evidence | None, modality: str | None) -> Evidence | None:
    """A file that names its instrument leaves only the kinds of image which that gives."""
    if evidence is None or modality is None:
        return evidence
    allowed = MODALITIES[modality]
    return _with_odds(evidence, {kind: (odds + 0.01) * (kind in allowed) for kind, odds in evidence.kinds.items()})


def _as_flagged(evidence: Evidence, options: NoiseOptions | None) -> Evidence:
    """A flag that names speckle leaves only the kinds of image that have it."""
    if options is None or not (options.looks or options.law in ("gamma", "gamma-gaussian")):
        return evidence
    speckled = (*INTENSITIES, "amplitude", "logarithm")
    return _with_odds(evidence, {kind: odds * (kind in speckled or 0.05) for kind, odds in evidence.kinds.items()})


def _with_odds(evidence: Evidence, odds: dict[str, float]) -> Evidence:
    return evidence._replace(kinds={kind: each / sum(odds.values()) for kind, each in odds.items()})
