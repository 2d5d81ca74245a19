"""What a result inherits from its source, and what no longer holds for it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gambid_cli.formats.encoding import nodata_for
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.options import WriteOptions
from gambid_cli.formats.profile import Profile
from gambid_cli.formats.radar import labels
from gambid_cli.formats.tiff_pages.descriptions import shape_description
from gambid_cli.pipeline.layer_plan import LayerPlan

_STALE = ("STATISTICS_", "GAMBID_", "TIFFTAG_MINSAMPLEVALUE", "TIFFTAG_MAXSAMPLEVALUE", "OVR_RESAMPLING_ALG")
_STALE_ONCE_UNSCALED = ("scale_factor", "add_offset", "valid_range")
_STALE_ONCE_CONVERTED = ("unit", "units", labels.OPERA_TAG.lower())


def profile_like(source: ImageFile, target: Path, plans: Sequence[LayerPlan], options: WriteOptions) -> Profile:
    converted = any(plan.is_converted for plan in plans)
    keeps_type = target.suffix.lower() == ".png" and not converted
    dtype = np.dtype(options.dtype or (source.dtype if keeps_type else "float32"))
    declared = (source.band(r.layer).nodata for r in plans if not source.is_alpha(r.layer))
    nodata = nodata_for(dtype, next((value for value in declared if value is not None), None))
    bands = [_band(source, plan, dtype) for plan in plans]

    tags = _inherited(source.tags, converted)
    same_array = len(source.all_layers) == 1 and not source.options.crop
    if not same_array and shape_description(tags.get("TIFFTAG_IMAGEDESCRIPTION", "")):
        del tags["TIFFTAG_IMAGEDESCRIPTION"]
    if len(plans) != len(source.all_layers) or converted:
        tags.pop("NODATA_VALUES", None)
    if source.grid.gcps and "AREA_OR_POINT" in tags:
        tags["AREA_OR_POINT"] = "Area"  # Under "Point", GDAL 3.10 moves control points by a pixel at each rewrite.
    # A PNG has no tags for each band, so what all bands agree on is said of the file too.
    signals = [band.tags for band, plan in zip(bands, plans, strict=True) if plan.is_signal] or [{}]
    for key in (labels.UNIT_TAG, labels.REASON_TAG, labels.CALIBRATION_TAG, labels.THERMAL_NOISE_TAG):
        if key in signals[0] and all(band.get(key) == signals[0][key] for band in signals):
            tags[key] = signals[0][key]
    domains = {
        name: items for name, items in source.domains.items() if name != "GEOLOCATION" or not source.options.crop
    }
    return Profile(target, source.grid, dtype, bands, options, nodata, tags, domains, source.structure)


def _band(source: ImageFile, plan: LayerPlan, dtype: np.dtype) -> BandHeader:
    converted = plan.is_converted
    band = source.band(plan.layer)
    band = replace(band, dtype=dtype, tags=_inherited(band.tags, converted))
    if dtype.kind == "f" or converted:
        tags = {key: value for key, value in band.tags.items() if key not in _STALE_ONCE_UNSCALED}
        band = replace(band, scale=1.0, offset=0.0, tags=tags)
    if not plan.is_signal:
        return band
    unit = plan.out_unit
    band.tags[labels.UNIT_TAG] = unit
    if plan.why:
        band.tags[labels.REASON_TAG] = f"read as {plan.unit}: {plan.why}"
    if plan.calibration:
        band.tags[labels.CALIBRATION_TAG] = plan.calibration.quantity
        if plan.calibration.removes_noise:
            band.tags[labels.THERMAL_NOISE_TAG] = "removed"
    elif source.labels(plan.layer).is_uncalibrated():
        band.tags[labels.CALIBRATION_TAG] = "uncalibrated"
    else:
        lasting = labels.CALIBRATION_TAG, labels.THERMAL_NOISE_TAG
        band.tags.update({key: source.tags[key] for key in lasting if key in source.tags})
    return replace(band, unit="dB" if unit == "db" else unit) if converted else band


def _inherited(tags: dict[str, str], converted: bool) -> dict[str, str]:
    stale = _STALE_ONCE_CONVERTED if converted else ()
    return {key: value for key, value in tags.items() if not key.startswith(_STALE) and key.lower() not in stale}
