"""What the names of radar files and bands say: the product, the polarisation, and what is not backscatter.

Light enough for planning.
"""

import os
import re

from gambid_cli.formats.radar import snap
from gambid_cli.formats.radar.complex_parts import POLARISATION
from gambid_cli.formats.table import HDF5, PICTURES
from gambid_cli.urls import unsigned

HYP3 = re.compile(r"_RTC\d\d_[A-Z]_[gs]([pad])[uw]([nf])[ec][dm]_[0-9A-F]{4}", re.IGNORECASE)
_HYP3_INSAR = re.compile(r"_INT\d\d_([A-Z]_\w{3}_)?[0-9A-F]{4}", re.IGNORECASE)
OPERA = re.compile(r"OPERA_L2_RTC-S1", re.IGNORECASE)
_IN_HDF5 = re.compile(r"NISAR_[LS][12]_\w\w_(GCOV|[GR]SLC)_(?!.*_QA)|OPERA_L2_CSLC-S1_", re.IGNORECASE)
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


def polarisation_of(path: str) -> str | None:
    """VV, VH, HH or HV, if the file's name holds just one of them."""
    return polarisation_in(stem_of(path))


def polarisation_in(text: str) -> str | None:
    found = {word.upper() for word in POLARISATION.findall(text)}
    return found.pop() if len(found) == 1 else None


def without_polarisation(path: str) -> str:
    """What the files of one date's polarisations have in common."""
    return re.sub(r"-0\d\d(?=(-cog)?\.tiff$)", "", POLARISATION.sub("", unsigned(path)))  # Sentinel-1 numbers them too.


def auxiliary_band(name: str | None, unit: str | None = None) -> str | None:
    """What a band of this name and unit holds, if it is not backscatter."""
    for text, kinds in ((name, _AUXILIARY), (unit, _AUXILIARY_UNITS)):
        words = re.sub(r"[\s-]+", "_", (text or "").strip().lower())
        if kind := next((kind for kind, pattern in kinds.items() if re.fullmatch(pattern, words)), None):
            return kind
    return None


def auxiliary_file(path: str) -> tuple[str, str] | None:
    """For a name like X_dem.tif, what it suggests that the file holds, and X."""
    stem = stem_of(path)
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
    return _is_named_by_agency(stem_of(path)) or snap.is_in_product(path)


def is_hdf5_product(path: str) -> bool:
    """Whether it is named as one that holds images, and not only their metadata."""
    return path.lower().endswith(HDF5) and bool(_IN_HDF5.match(stem_of(path)))


def is_browse_picture(path: str) -> bool:
    """Whether it is named as a product's small picture, stretched for the eye."""
    is_picture = path.lower().endswith(PICTURES)
    is_products = _is_named_by_agency(stem := stem_of(path)) or stem.upper().startswith("NISAR_")
    return bool(_BROWSE.search(stem) or (is_picture and is_products)) and not path.lower().endswith(".zip")


def _is_named_by_agency(stem: str) -> bool:
    return bool(HYP3.search(stem) or _HYP3_INSAR.search(stem) or OPERA.match(stem))


def stem_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
