"""What tags and names say about a layer: its unit, that it is not backscatter, that it was filtered before."""

import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gambid_cli.rasters import snap
from gambid_cli.rasters.complex_parts import MATRIX_PART, POLARISATION
from gambid_cli.rasters.formats import PICTURES
from gambid_cli.rasters.options import UNITS, Layer

if TYPE_CHECKING:
    from gambid_cli.rasters.source import Source

UNIT_TAG = "GAMBID_UNIT"
REASON_TAG = "GAMBID_UNIT_REASON"
CALIBRATION_TAG = "GAMBID_CALIBRATION"
OPERA_TAG = "PROCESSING_INFORMATION_OUTPUT_BACKSCATTER_EXPRESSION_CONVENTION"
LOOSE_NAME = "a word in the file name"
"""A claim that may be a mere word, as in power_plant.tif."""

_UNIT_WORDS = {
    "db": {"db", "decibel", "decibels"},
    "amplitude": {"amp", "amplitude"},
    "intensity": {"intensity", "power", "pwr"},
}
_BACKSCATTER_WORDS = {"sigma0", "gamma0", "beta0"}
_HYP3 = re.compile(r"_RTC\d\d_[A-Z]_[gs]([pad])[uw]([nf])[ec][dm]_[0-9A-F]{4}", re.IGNORECASE)
_HYP3_UNITS = {"p": "intensity", "a": "amplitude", "d": "db"}
_HYP3_INSAR = re.compile(r"_INT\d\d_([A-Z]_\w{3}_)?[0-9A-F]{4}", re.IGNORECASE)
_OPERA = re.compile(r"OPERA_L2_RTC-S1", re.IGNORECASE)
_SENTINEL = re.compile(r"s1[a-d]-(iw|ew|wv|s)\d?-(grd|slc)-[hv]{2}-", re.IGNORECASE)
_COMPLEX_PART = re.compile(r"[iq]_(\w+_)?[hv]{2}(_\w+)?", re.IGNORECASE)
PHASE, COHERENCE = "phase", "coherence"
AMBIGUOUS_KINDS = (PHASE, COHERENCE)
"""Microscopes and eye scanners use these words too, so in a file's name they count only if the values agree."""
_AUXILIARY = {
    "an angle": r"(local_?|projected_?local_?)?(inciden(ce|t)|look|elevation)_?angle(_?from_?ellipsoid)?"
    r"|angle|inc_map|lia",
    "a mask": r"(data_?|layover_?shadow_?|water_?)?mask|ls_map",
    "a height model": r"dem|elevation",
    "a coordinate": r"(orthorectified)?(latitude|longitude)|orthorectifiedl(at|on)|slant_range_time",
    "radar phase": r"(unw|unwrapped|wrapped|topo|flattening|carrier)_?phase(_\w+)?|phase_ifg(_\w+)?",
    PHASE: r"phase(?!_?contrast|_\d{1,3}$)(_\w+)?|[hv]{2}_phase",
    COHERENCE: r"coh(erence)?(?!_tomography)(_\w+)?|[hv]{2}_coh(erence)?",
}
_AUXILIARY_UNITS = {"an angle": r"deg(rees?)?", "radar phase": r"(abs_)?phase|rad(ians?)?", COHERENCE: "coherence"}
_PRODUCT_EXTRAS = r"area|rgb|number_of_looks|rtc_anf_\w+|corr|conncomp|(los|vert)_disp|lv_(theta|phi)|inc_map_ell"
_BROWSE = re.compile(r"^BRS-|^QL_|(?<![a-z])(browse(image)?|quick[-_]?look|qlk|thumb(nail)?)(?![a-z])", re.IGNORECASE)


def unit_claims(source: "Source", layer: Layer) -> Iterator[tuple[str, str]]:
    """Each (unit, reason) that the labels support, the most trusted first."""
    band, stem = source.band(layer), _stem(source.path)
    for tags in (band.tags, source.tags):
        if tags.get(UNIT_TAG) in UNITS:
            yield tags[UNIT_TAG], "gambid's tag"
    tagged = [v for tags in (band.tags, source.tags) for key, v in tags.items() if key.lower() in ("unit", "units")]
    for text in (band.unit or "", *tagged):
        if unit := _unit_in(text) or ("intensity" if text.lower() in ("linear", "m2/m2") else None):
            yield unit, "unit tag"
    if source.tags.get(OPERA_TAG, "").lower().startswith("linear"):
        yield "intensity", "OPERA tag"
    # Calibrated copies often keep the product's tags and name, but not its integers.
    if band.dtype == "uint16" and (product := _amplitude_product(source)):
        yield "amplitude", product
    if unit := _unit_in(band.name or ""):
        yield unit, "band name"
    if hyp3 := _HYP3.search(stem):
        yield _unit_in(stem[hyp3.end() :]) or _HYP3_UNITS[hyp3[1].lower()], "HyP3 name"
    if unit := _unit_in(stem):
        yield unit, LOOSE_NAME if "power" in _words(stem)[:-1] and unit == "intensity" else "file name"
    if _OPERA.match(stem):
        yield "intensity", "OPERA name"


def is_uncalibrated(source: "Source", layer: Layer) -> bool:
    """Whether the values are a Sentinel-1 product's raw digital numbers."""
    if source.tags.get(CALIBRATION_TAG) == "uncalibrated":
        return True
    in_safe = re.search(r"\.SAFE/measurement/[^/]+$", source.path, re.IGNORECASE)
    return source.band(layer).dtype.kind != "f" and bool(in_safe or _is_sentinel(source))


def filtered_before(source: "Source", layer: Layer) -> str | None:
    """What shows that the layer has been despeckled already."""
    stem = _stem(source.path)
    if REASON_TAG in source.tags or REASON_TAG in source.band(layer).tags:
        return "gambid's tags"
    if (hyp3 := _HYP3.search(stem)) and hyp3[2].lower() == "f":
        return "HyP3 name"
    product = os.path.basename(os.path.dirname(source.path))
    names = [stem, source.band(layer).name or "", product if product.endswith(".data") else ""]
    return "_Spk in its name" if any("spk" in _words(name) for name in names) else None


def polarisation_of(path: str) -> str | None:
    """VV, VH, HH or HV, if the file's name holds just one of them."""
    found = {word.upper() for word in POLARISATION.findall(_stem(path))}
    return found.pop() if len(found) == 1 else None


def without_polarisation(path: str) -> str:
    """What the files of one date's polarisations have in common."""
    return re.sub(r"-00\d(?=\.tiff$)", "", POLARISATION.sub("", path))  # Sentinel-1 also numbers them.


def is_complex_part(source: "Source", layer: Layer) -> bool:
    """Whether it is a real or imaginary part that is not read with its other half, such as a lone i_VV."""
    band = source.band(layer)
    if band.dtype.kind == "c" or REASON_TAG in band.tags:
        return False
    names = band.name or "", _stem(source.path)
    is_named = any(form.fullmatch(name) for name in names for form in (_COMPLEX_PART, MATRIX_PART))
    return is_named or band.unit in ("real", "imaginary")


def auxiliary_band(name: str | None, unit: str | None = None) -> str | None:
    """What a band of this name and unit holds, if it is not backscatter."""
    for text, kinds in ((name, _AUXILIARY), (unit, _AUXILIARY_UNITS)):
        words = re.sub(r"[\s-]+", "_", (text or "").strip().lower())
        if kind := next((kind for kind, pattern in kinds.items() if re.fullmatch(pattern, words)), None):
            return kind
    return None


def auxiliary_file(path: str) -> tuple[str, str] | None:
    """For a name like X_dem.tif, what it suggests that the file holds, and X."""
    stem = _stem(path)
    if snap.is_tie_point_grid(path):
        return "a tie-point grid", ""
    if snap.is_in_product(path):
        band = snap.band_of_file(path)
        if kind := (band and band.role) or auxiliary_band(stem, band.unit if band else None):
            return kind, ""
    kinds = {**_AUXILIARY, "a product's extra layer": _PRODUCT_EXTRAS} if _is_named_by_agency(stem) else _AUXILIARY
    for kind, pattern in kinds.items():
        if suffix := re.search(f"(^|[_.-])({pattern})$", stem, re.IGNORECASE):
            return kind, stem[: suffix.start()]
    return None


def is_known_product(path: str) -> bool:
    """Whether the name follows a convention that leaves no doubt about its suffix."""
    return _is_named_by_agency(_stem(path)) or snap.is_in_product(path)


def is_browse_picture(path: str) -> bool:
    """Whether it is named as a product's small picture, stretched for the eye."""
    is_picture = path.lower().endswith(PICTURES)
    return bool(_BROWSE.search(_stem(path)) or (is_picture and _is_named_by_agency(_stem(path))))


def _is_named_by_agency(stem: str) -> bool:
    return bool(_HYP3.search(stem) or _HYP3_INSAR.search(stem) or _OPERA.match(stem))


def _is_sentinel(source: "Source") -> bool:
    description = source.tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
    return bool(re.match(r"Sentinel-1\w? \w+ (GRD|SLC)", description) or _SENTINEL.match(_stem(source.path)))


def _amplitude_product(source: "Source") -> str | None:
    stem, description = _stem(source.path).upper(), source.tags.get("TIFFTAG_IMAGEDESCRIPTION", "")
    if _is_sentinel(source) or re.search(r"\.SAFE/measurement/", source.path, re.IGNORECASE):
        return "Sentinel-1 GRD"
    if re.match(r"ICEYE_.*GRD", stem):
        return "ICEYE GRD"
    if re.match(r"CAPELLA_.*_GE[OC]_", stem) or ("capella" in description.lower() and "product_type" in description):
        return "Capella product"
    return None


def _unit_in(text: str) -> str | None:
    """Later words win, as each tool appends its own: Amplitude_VV_db is in dB."""
    words = _words(text)
    units = [unit for word in words for unit, names in _UNIT_WORDS.items() if word in names]
    if units:
        return units[-1]
    return "intensity" if _BACKSCATTER_WORDS.intersection(words) else None


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
