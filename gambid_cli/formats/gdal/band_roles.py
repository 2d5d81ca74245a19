"""What a radar file's bands are, where GDAL shows only numbers: SNAP's labels, I and Q, amplitude and phase."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gambid_cli.formats.archives import open_bytes
from gambid_cli.formats.gdal.session import Dataset
from gambid_cli.formats.gdal.truncation import has_tiff_tag
from gambid_cli.formats.header import BandHeader, Header
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.radar import snap
from gambid_cli.formats.radar.complex_parts import MATRIX_PART, part_in_file, part_named

_NITF_TAG = "NITF_ISUBCAT"
_NITF_NAMES = {"I": "I", "Q": "Q", "M": "Amplitude", "P": "Phase"}
_ICEYE_SLC = re.compile(r"ICEYE_.*(SLC|CPX)", re.IGNORECASE)
_SIDE, _FEWEST_PIXELS = 64, 1000
_TURNS = (2 * math.pi, 360, 65535)
"""A whole turn of phase, in radians, degrees and 16-bit integers."""


def with_roles(header: Header, dataset: Dataset, path: str, options: ReadOptions, description: str = "") -> Header:
    """Name the bands, and make one complex band of each pair of parts. `description` is SNAP's, from a GeoTIFF."""
    bands = [_with_nitf_name(band) for band in header.bands]
    if described := _snap_bands(dataset, path, description):
        bands = [_with_snap_facts(*pair) for pair in zip(bands, described, strict=True)]
    is_unnamed = not any(re.sub(r"(?i)band[ _]?\d+", "", band.name or "") for band in bands)
    if len(bands) == 2 and is_unnamed and not header.alpha and (names := _shown_names(dataset, path, options)):
        bands = [replace(band, name=name) for band, name in zip(bands, names, strict=True)]
    return replace(header, bands=_with_pairs_joined(bands, options.bands))


def with_other_file(header: Header, path: str) -> Header:
    """For a file of one band, whose other part is another file's only band."""
    part = part_in_file(path)
    assert part is not None
    return replace(header, bands=(_complex(header.bands[0], part.intensity_name, 1),))


def _with_nitf_name(band: BandHeader) -> BandHeader:
    return replace(band, name=band.name or _NITF_NAMES.get(band.tags.get(_NITF_TAG, "")))


def snap_description(dataset: Dataset, path: str) -> str:
    """The header in a GeoTIFF that SNAP exported, if it is of these bands. Otherwise it is empty."""
    # Looking into a zip may mean inflating the whole image, which a single band is not worth.
    is_near = os.path.isfile(path) or (path.startswith("/vsizip/") and dataset.count > 1)
    if dataset.driver != "GTiff" or not is_near or not has_tiff_tag(path, snap.TIFF_TAG):
        return ""
    import tifffile

    with open_bytes(path) as stream, tifffile.TiffFile(stream) as tiff:
        description = str(tiff.pages.first.tags.valueof(snap.TIFF_TAG))
    return description if _snap_bands(dataset, path, description) else ""


def _snap_bands(dataset: Dataset, path: str, description: str) -> list[snap.SnapBand]:
    if dataset.count == 1 and (band := snap.band_of_file(path)):
        return [band]
    listed = snap.bands_in(description)
    stored = [band for band in listed if not band.is_virtual]
    return next((bands for bands in (listed, stored) if len(bands) == dataset.count), [])


def _with_snap_facts(band: BandHeader, facts: snap.SnapBand) -> BandHeader:
    # SNAP's usual nodata value is 0, which a matrix's signed element may really be.
    nodata = facts.nodata if band.nodata is None and not MATRIX_PART.fullmatch(facts.name) else band.nodata
    if (band.scale, band.offset) == (1, 0):
        band = replace(band, scale=facts.scale, offset=facts.offset)
    return replace(band, name=facts.name or band.name, unit=band.unit or facts.unit, nodata=nodata, role=facts.role)


def _shown_names(dataset: Dataset, path: str, options: ReadOptions) -> tuple[str | None, str] | None:
    """What the values or the product's name show two unnamed bands to be."""
    if "complex" in dataset.dtypes[0] or dataset.dtypes[0] == "uint8":
        return None
    sample = _sample(dataset)
    if sample is not None and not options.unit and _are_parts(sample):
        return "I", "Q"
    if _ICEYE_SLC.match(os.path.basename(path)):
        return "Amplitude", "Phase"
    if sample is not None and sample[0].min() >= 0 and _is_phase(sample[1]) and not _is_phase(sample[0]):
        return None, "Phase"
    return None


def _sample(dataset: Dataset) -> np.ndarray | None:
    """Both bands' valid pixels in the first block that has enough, from the centre outwards along the diagonal."""
    for share in (0.5, 0.25, 0.75, 0, 1):
        starts = [int(share * max(side - _SIDE, 0)) for side in dataset.shape]
        window = tuple((start, min(start + _SIDE, side)) for start, side in zip(starts, dataset.shape, strict=True))
        pixels = dataset.read(window=window).reshape(2, -1).astype(np.float64)
        valid = (abs(pixels) < 1e30).all(axis=0) & pixels.any(axis=0) & (pixels != dataset.nodata).any(axis=0)
        if np.count_nonzero(valid) >= _FEWEST_PIXELS:
            return pixels[:, valid]
    return None


def _are_parts(sample: np.ndarray) -> bool:
    """Under speckle, I and Q have one spread, and signs that are even, independent, and soon change along a row."""
    signs = np.sign(sample)
    if max(abs(signs.mean(axis=1)).max(), abs(signs.prod(axis=0).mean())) > 0.12:
        return False
    low, high = np.sort(np.quantile(abs(sample), 0.75, axis=1))
    return bool(high < 1.25 * low and (signs[:, 1:] * signs[:, :-1]).mean() < 0.75)


def _is_phase(values: np.ndarray) -> bool:
    """Speckle's phase is spread evenly over a whole turn."""
    spread = np.ptp(values)
    if not any(0.98 * turn < spread < 1.001 * turn for turn in _TURNS):
        return False
    return bool(abs(np.histogram(values, 8)[0] * 8 / values.size - 1).max() < 0.3)


def _with_pairs_joined(bands: Sequence[BandHeader], chosen: Sequence[int | str] | None) -> tuple[BandHeader, ...]:
    numbers = {(band.name or "").lower(): number for number, band in enumerate(bands, 1)}
    # With a Y they are a colour space, and with a U they are Stokes parameters.
    if {"i", "q"} <= set(numbers) and {"y", "u"} & set(numbers):
        return tuple(bands)
    taken = {numbers.get(str(each).lower(), str(each)) for each in chosen or numbers}
    joined = list(bands)
    for index, band in enumerate(bands):
        part = part_named(band.name or "")
        if not part or not part.is_real or band.dtype.kind == "c":
            continue
        other = next(filter(None, (numbers.get(name.lower()) for name in part.other_names)), None)
        intensity = numbers.get(part.intensity_name.lower())
        if other and intensity and {intensity, str(intensity)} & taken:  # That is filtered, and they are copied.
            for at in (index, other - 1):
                joined[at] = replace(bands[at], role="a real or imaginary part")
        elif other:
            joined[index] = _complex(band, part.intensity_name, other)
    return tuple(joined)


def _complex(band: BandHeader, name: str, other_part: int) -> BandHeader:
    dtype = np.dtype("complex128" if band.dtype == "float64" else "complex64")
    tags = {key: value for key, value in band.tags.items() if key != _NITF_TAG}
    return replace(band, dtype=dtype, name=name, unit=None, tags=tags, other_part=other_part, part_name=band.name)
