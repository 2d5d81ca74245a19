"""What a band's tags and names say of it: its unit, its role, and whether it was calibrated or filtered before."""

import math
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Trust, UnitClaim
from gambid_cli.core.unit_names import UNITS
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.radar.complex_parts import MATRIX_PART
from gambid_cli.formats.radar.names import (
    COHERENCE,
    HYP3,
    OPERA,
    PHASE,
    auxiliary_band,
    auxiliary_file,
    is_known_product,
    stem_of,
)

UNIT_TAG = "GAMBID_UNIT"
REASON_TAG = "GAMBID_UNIT_REASON"
CALIBRATION_TAG = "GAMBID_CALIBRATION"
THERMAL_NOISE_TAG = "GAMBID_THERMAL_NOISE"
OPERA_TAG = "PROCESSING_INFORMATION_OUTPUT_BACKSCATTER_EXPRESSION_CONVENTION"

_UNIT_WORDS = {
    "db": {"db", "decibel", "decibels"},
    "amplitude": {"amp", "amplitude"},
    "intensity": {"intensity", "power", "pwr"},
}
_BACKSCATTER_WORDS = {"sigma0", "gamma0", "beta0"}
_HYP3_UNITS = {"p": "intensity", "a": "amplitude", "d": "db"}
_SENTINEL = re.compile(r"s1[a-d]-(iw|ew|wv|s)\d?-(grd|slc)-[hv]{2}-", re.IGNORECASE)
_COMPLEX_PART = re.compile(r"[iq]_(\w+_)?[hv]{2}(_\w+)?", re.IGNORECASE)
_CLASSES = 16


class Labels(NamedTuple):
    path: str
    tags: dict[str, str]
    """Of the file."""
    band: BandHeader

    def unit_claims(self, calibrate: str | None) -> Iterator[UnitClaim]:
        """The most trusted first."""
        band, stem = self.band, stem_of(self.path)
        if band.dtype.kind == "c":
            yield UnitClaim("complex", "I and Q combined" if band.other_part else "data type", Trust.CERTAIN)
        for tags in (band.tags, self.tags):
            if tags.get(UNIT_TAG) in UNITS:
                yield UnitClaim(tags[UNIT_TAG], "gambid's tag")
        tagged = [v for tags in (band.tags, self.tags) for key, v in tags.items() if key.lower() in ("unit", "units")]
        for text in (band.unit or "", *tagged):
            if unit := _unit_in(text) or ("intensity" if text.lower() in ("linear", "m2/m2") else None):
                yield UnitClaim(unit, "unit tag")
        if self.tags.get(OPERA_TAG, "").lower().startswith("linear"):
            yield UnitClaim("intensity", "OPERA tag")
        # Calibrated copies often keep the product's tags and name, but not its integers.
        if band.dtype == "uint16" and (product := self._amplitude_product()):
            yield UnitClaim("amplitude", product)
        if unit := _unit_in(band.name or ""):
            yield UnitClaim(unit, "band name")
        if hyp3 := HYP3.search(stem):
            yield UnitClaim(_unit_in(stem[hyp3.end() :]) or _HYP3_UNITS[hyp3[1].lower()], "HyP3 name")
        if unit := _unit_in(stem):
            yield UnitClaim(unit, "file name", Trust.WORD)
        if OPERA.match(stem):
            yield UnitClaim("intensity", "OPERA name")
        if calibrate:
            yield UnitClaim("amplitude", "Sentinel-1 GRD", Trust.CERTAIN)

    def role(self) -> str | None:
        if kind := self.band.role or auxiliary_band(self.band.name, self.band.unit):
            return f"{kind}, not backscatter"
        return "a real or imaginary part" if self.is_complex_part() else None

    def notes(self, calibrate: str | None) -> Iterator[str]:
        if calibrate or self.is_uncalibrated():
            yield f"calibrated to {calibrate}" if calibrate else "uncalibrated"
        if evidence := self._filtered_before():
            yield f"already filtered ({evidence})"

    def is_complex_part(self) -> bool:
        """Whether it is a real or imaginary part that is not read with its other half, such as a lone i_VV."""
        if self.band.dtype.kind == "c" or REASON_TAG in self.band.tags:
            return False
        names = self.band.name or "", stem_of(self.path)
        is_named = any(form.fullmatch(name) for name in names for form in (_COMPLEX_PART, MATRIX_PART))
        return is_named or self.band.unit in ("real", "imaginary")

    def is_uncalibrated(self) -> bool:
        """Whether the values are a Sentinel-1 product's raw digital numbers."""
        if self.tags.get(CALIBRATION_TAG) == "uncalibrated":
            return True
        in_safe = re.search(r"\.SAFE/measurement/[^/]+$", self.path, re.IGNORECASE)
        return self.band.dtype.kind != "f" and bool(in_safe or self._is_sentinel())

    def _filtered_before(self) -> str | None:
        stem = stem_of(self.path)
        if REASON_TAG in self.tags or REASON_TAG in self.band.tags:
            return "gambid's tags"
        if (hyp3 := HYP3.search(stem)) and hyp3[2].lower() == "f":
            return "HyP3 name"
        product = os.path.basename(os.path.dirname(self.path))
        names = [stem, self.band.name or "", product if product.endswith(".data") else ""]
        return "_Spk in its name" if any("spk" in _words(name) for name in names) else None

    def _is_sentinel(self) -> bool:
        description = self.tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
        return bool(re.match(r"Sentinel-1\w? \w+ (GRD|SLC)", description) or _SENTINEL.match(stem_of(self.path)))

    def _amplitude_product(self) -> str | None:
        stem, description = stem_of(self.path).upper(), self.tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
        if self._is_sentinel() or re.search(r"\.SAFE/measurement/", self.path, re.IGNORECASE):
            return "Sentinel-1 GRD"
        if re.match(r"ICEYE_.*GRD", stem):
            return "ICEYE GRD"
        is_described = "capella" in description.lower() and "product_type" in description
        return "Capella product" if is_described or re.match(r"CAPELLA_.*_GE[OC]_", stem) else None


def auxiliary_kind(path: str, stored: Pixels) -> str | None:
    """A name like X_mask.tif is believed when the values agree: a few classes, a smooth surface, or their range."""
    named = auxiliary_file(path)
    if named is None:
        return None
    valid = stored[~np.isnan(stored)]
    if is_known_product(path) or named[0] == "radar phase" or len(np.unique(valid)) <= _CLASSES:
        return named[0]
    if named[0] == PHASE:
        is_wrapped = abs(valid).max() < 2.001 * math.pi and np.ptp(valid) > math.pi
        return named[0] if is_wrapped or 0.1 < np.mean(valid < 0) < 0.9 else None
    if named[0] == COHERENCE:
        return named[0] if valid.min() >= 0 and valid.max() < 1.001 else None
    bends = np.abs(np.diff(stored, 2, axis=-1))
    bends = bends[bends > 0]
    return named[0] if not bends.size or np.median(bends) < 0.05 * np.median(np.abs(valid)) else None


def _unit_in(text: str) -> str | None:
    """Later words win, as each tool appends its own: Amplitude_VV_db is in dB."""
    words = _words(text)
    units = [unit for word in words for unit, names in _UNIT_WORDS.items() if word in names]
    if units:
        return units[-1]
    return "intensity" if _BACKSCATTER_WORDS.intersection(words) else None


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())
