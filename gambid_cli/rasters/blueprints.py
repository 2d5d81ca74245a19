"""What a result inherits from its source, and what no longer holds for it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.rasters import labels
from gambid_cli.rasters.drafts import Blueprint
from gambid_cli.rasters.encoding import nodata_for
from gambid_cli.rasters.header import BandHeader
from gambid_cli.rasters.options import WriteOptions
from gambid_cli.rasters.pages import shape_description
from gambid_cli.rasters.reading import Reading
from gambid_cli.rasters.source import Source

_STALE = ("STATISTICS_", "GAMBID_", "TIFFTAG_MINSAMPLEVALUE", "TIFFTAG_MAXSAMPLEVALUE", "OVR_RESAMPLING_ALG")
_STALE_ONCE_UNSCALED = ("scale_factor", "add_offset", "valid_range")
_STALE_ONCE_CONVERTED = ("unit", "units", labels.OPERA_TAG.lower())


def output_unit(reading: Reading, options: WriteOptions) -> str:
    if options.unit and reading.unit != "unknown":
        return options.unit
    return "intensity" if reading.calibration else reading.stored_unit  # Sigma0 is a power.


def blueprint_like(source: Source, target: Path, readings: Sequence[Reading], options: WriteOptions) -> Blueprint:
    if options.unit and any(reading.unit == "unknown" and not reading.copied for reading in readings):
        raise InputError(f"{source.path}: --out-unit needs the input's unit, which it does not show; pass --unit")
    converted = any(_is_converted(reading, options) for reading in readings)
    keeps_type = target.suffix.lower() == ".png" and not converted
    dtype = np.dtype(options.dtype or (source.dtype if keeps_type else "float32"))
    declared = (source.band(r.layer).nodata for r in readings if not source.is_alpha(r.layer))
    nodata = nodata_for(dtype, next((value for value in declared if value is not None), None))
    bands = [_band(reading, dtype, options) for reading in readings]

    tags = _inherited(source.tags, converted)
    same_array = len(source.all_layers) == 1 and not source.options.crop
    if not same_array and shape_description(tags.get("TIFFTAG_IMAGEDESCRIPTION", "")):
        del tags["TIFFTAG_IMAGEDESCRIPTION"]
    if len(readings) != len(source.all_layers) or converted:
        tags.pop("NODATA_VALUES", None)
    if source.grid.gcps and "AREA_OR_POINT" in tags:
        tags["AREA_OR_POINT"] = "Area"  # Under "Point", GDAL 3.10 moves control points by a pixel at each rewrite.
    # A PNG has no tags for each band, so what all bands agree on is said of the file too.
    signals = [band.tags for band, reading in zip(bands, readings, strict=True) if reading.is_signal] or [{}]
    for key in (labels.UNIT_TAG, labels.REASON_TAG, labels.CALIBRATION_TAG):
        if key in signals[0] and all(band.get(key) == signals[0][key] for band in signals):
            tags[key] = signals[0][key]
    domains = {
        name: items for name, items in source.domains.items() if name != "GEOLOCATION" or not source.options.crop
    }
    return Blueprint(target, source.grid, dtype, bands, options, nodata, tags, domains, source.structure)


def _is_converted(reading: Reading, options: WriteOptions) -> bool:
    return reading.is_signal and (output_unit(reading, options) != reading.unit or reading.calibration is not None)


def _band(reading: Reading, dtype: np.dtype, options: WriteOptions) -> BandHeader:
    source, converted = reading.source, _is_converted(reading, options)
    band = source.band(reading.layer)
    band = replace(band, dtype=dtype, tags=_inherited(band.tags, converted))
    if dtype.kind == "f" or converted:
        tags = {key: value for key, value in band.tags.items() if key not in _STALE_ONCE_UNSCALED}
        band = replace(band, scale=1.0, offset=0.0, tags=tags)
    if not reading.is_signal:
        return band
    unit = output_unit(reading, options)
    band.tags[labels.UNIT_TAG] = unit
    if reading.why:
        band.tags[labels.REASON_TAG] = f"read as {reading.unit}: {reading.why}"
    if reading.calibration:
        band.tags[labels.CALIBRATION_TAG] = reading.calibration.quantity
    elif labels.is_uncalibrated(source, reading.layer):
        band.tags[labels.CALIBRATION_TAG] = "uncalibrated"
    elif labels.CALIBRATION_TAG in source.tags:
        band.tags[labels.CALIBRATION_TAG] = source.tags[labels.CALIBRATION_TAG]
    return replace(band, unit="dB" if unit == "db" else unit) if converted else band


def _inherited(tags: dict[str, str], converted: bool) -> dict[str, str]:
    stale = _STALE_ONCE_CONVERTED if converted else ()
    return {key: value for key, value in tags.items() if not key.startswith(_STALE) and key.lower() not in stale}
