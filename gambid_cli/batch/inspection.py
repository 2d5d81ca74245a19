"""What a file's layers hold: for each, the unit and why, the fill and the noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.enums import ColorInterp

from gambid_cli.arrays import Pixels
from gambid_cli.batch.decibels import check_decibels
from gambid_cli.batch.sampling import read_sample
from gambid_cli.errors import InputError
from gambid_cli.methods.base import Band
from gambid_cli.noise.estimation import estimate
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.noise.unit import unit_and_noise, unit_from_values
from gambid_cli.rasters import labels
from gambid_cli.rasters.calibration import read_calibration
from gambid_cli.rasters.fill import find_fill
from gambid_cli.rasters.gdal import cover
from gambid_cli.rasters.options import Layer, Window
from gambid_cli.rasters.reading import Reading
from gambid_cli.rasters.source import Source

_KEPT_SAMPLES = 16
"""A file of more layers reads each sample again when it is needed, so that memory does not grow with its pages."""
_MAGNITUDE_LAWS = ("rayleigh", "rician")
_COMMON_ZEROS = 0.02
_MOST_RADAR_LOOKS = 50
_CLASSES = 16
_POOLED_LAYERS = 16

FROM_THE_VALUES = "from the values"

Key = tuple[Source, Layer]


@dataclass(frozen=True)
class Inspection:
    reading: Reading
    noise: Noise | None = None
    notes: tuple[str, ...] = ()
    make_band: Callable[[], Band] | None = None

    @property
    def layer(self) -> Layer:
        return self.reading.layer

    @property
    def key(self) -> Key:
        return self.reading.source, self.layer

    @property
    def name(self) -> str:
        source, (page, band) = self.reading.source, self.layer
        name = source.band(self.layer).name or f"band {band}"
        if len(source.headers) == 1:
            return name
        return f"page {page + 1}, {name}" if len(source.headers[page].bands) > 1 else f"page {page + 1}"

    @property
    def shape(self) -> tuple[int, int]:
        return self.reading.source.shape_of(self.layer)

    @property
    def unit(self) -> str:
        return self.reading.unit

    @property
    def why(self) -> str:
        return self.reading.why

    @property
    def copied(self) -> str | None:
        """Why the layer is not to be filtered. The sink writes such a layer itself."""
        return self.reading.copied

    @property
    def band(self) -> Band:
        assert self.make_band is not None, "a copied layer has no band"
        return self.make_band()

    def read(self, window: Window | None = None) -> Pixels:
        return self.reading.read(window)

    def describe(self) -> str:
        if self.noise is None:
            return f"copied ({self.copied})"
        unit = {"db": "dB", "unknown": "unit unknown"}.get(self.unit, self.unit)
        return ", ".join([f"{unit} ({self.why})", self.noise.describe(), *self.notes])


def inspect(source: Source, options: NoiseOptions | None = None, keep_samples: bool = True) -> list[Inspection]:
    """One inspection for each of the source's layers, in order."""
    options = options or NoiseOptions()
    if source.matrix_size:
        return _inspect_matrix(source, options)
    keep = keep_samples and len(source.layers) <= _KEPT_SAMPLES
    extras = {layer: reading for layer in source.layers if (reading := not_a_picture(source, layer))}
    if all(labels.is_complex_part(source, layer) for layer in source.layers):
        raise InputError(
            f"{source.path}: holds the real or imaginary part of complex data, which smoothing would cancel; "
            "give it with its other part, or export the intensity, i² + q²"
        )
    found = {layer: _inspect(source, layer, options, keep=keep) for layer in source.layers if layer not in extras}
    # Bands of one page share a unit, so those that show it speak for those that do not.
    shown: dict[int, set[str]] = {}
    for inspection in found.values():
        if inspection.unit in ("intensity", "amplitude", "db") and not inspection.copied:
            shown.setdefault(inspection.layer.page, set()).add(inspection.unit)
    for layer, inspection in found.items():
        if inspection.unit == "unknown" and inspection.reading.is_signal and len(shown.get(layer.page, ())) == 1:
            found[layer] = inspect_as(inspection, options, min(shown[layer.page]), "like the other bands")
    for layer, reading in extras.items():
        if reading.twin_of:
            reading = replace(
                found[reading.twin_of].reading, layer=layer, copied=reading.copied, twin_of=reading.twin_of
            )
        found[layer] = Inspection(reading)
    return [found[layer] for layer in source.layers]


def inspect_as(layer: Inspection, options: NoiseOptions, unit: str, why: str) -> Inspection:
    """Look again, in a unit that other layers have shown."""
    return _inspect(*layer.key, options, (unit, why))


def inspect_pooled(layers: Sequence[Inspection], options: NoiseOptions) -> list[Inspection]:
    """Look again at layers of one shape, with the unit and the noise that a sample of them all shows."""
    spread = layers[:: math.ceil(len(layers) / _POOLED_LAYERS)]
    samples = [read_sample(*layer.key) for layer in spread]
    unit, _ = _find_unit(*spread[0].key, np.concatenate([stored for _, stored in samples]), options)
    readings = (_reading(*layer.key, options, unit) for layer in spread)
    blocks = [reading.read(w) for reading, (windows, _) in zip(readings, samples, strict=True) for w in windows]
    noise = estimate(np.stack(blocks), options)
    return [_inspect(*layer.key, options, unit, known=noise) for layer in layers]


def _inspect_matrix(source: Source, options: NoiseOptions) -> list[Inspection]:
    """The first element is a power, and shows the looks and the fill for all. Most of the others are signed."""
    if (
        options.law not in ("auto", "gamma")
        or options.sigma
        or options.gain
        or source.options.unit not in (None, "intensity")
    ):
        raise InputError(f"{source.path}: a polarimetric matrix holds powers under speckle; drop --noise and --unit")
    unit = "intensity", "an element of a matrix"
    first = _inspect(source, source.layers[0], replace(options, law="gamma"), unit, keep=True)
    others = [replace(first.reading, layer=layer, has_fill=False) for layer in source.layers[1:]]
    return [first, *(replace(first, reading=reading) for reading in others)]


def not_a_picture(source: Source, layer: Layer) -> Reading | None:
    """How to copy a layer that is alpha, is named as not backscatter, or repeats a grey picture's first channel."""
    if source.is_alpha(layer):
        return Reading(source, layer, copied="alpha", is_signal=False)
    band = source.band(layer)
    if kind := band.role or labels.auxiliary_band(band.name, band.unit):
        return Reading(source, layer, copied=f"{kind}, not backscatter", is_signal=False)
    if labels.is_complex_part(source, layer):
        return Reading(source, layer, copied="a real or imaginary part", is_signal=False)
    red = Layer(layer.page, 1)
    if source.band(layer).colour in (ColorInterp.green, ColorInterp.blue) and red != layer and red in source.layers:
        windows = cover(source.shape_of(layer))
        alike = (np.array_equal(source.read(red, w), source.read(layer, w), equal_nan=True) for w in windows)
        if source.band(red).colour == ColorInterp.red and not not_a_picture(source, red) and all(alike):
            return Reading(source, layer, copied="equal to band 1, whose result it takes", twin_of=red)
    return None


def declared_unit(source: Source, layer: Layer, stored: Pixels) -> tuple[str, str] | None:
    """The (unit, reason) given by the flag, the type, a tag or a name, unless the `stored` values rule it out."""
    if source.band(layer).dtype.kind == "c":
        if source.options.unit not in (None, "intensity"):
            raise InputError(f"{source.path}: is complex, not {source.options.unit}; drop --unit, or use --out-unit")
        return "complex", "I and Q combined" if source.band(layer).other_part else "data type"
    if source.options.unit:
        return source.options.unit, "--unit"
    # Scripts that convert a file often keep its tags and part of its name.
    for unit, why in labels.unit_claims(source, layer):
        if why == labels.LOOSE_NAME and unit_from_values(stored) == "amplitude":
            continue
        negative, positive = np.count_nonzero(stored < 0), np.count_nonzero(stored > 0)
        if unit != "db" and negative <= 2 * positive:
            return unit, why
        if unit == "db" and not (stored > 200).any() and (negative > positive or not _looks_linear(stored)):
            return unit, why
    return None


def _looks_linear(stored: Pixels) -> bool:
    return unit_from_values(stored) in ("intensity", "amplitude")


def _inspect(
    source: Source,
    layer: Layer,
    options: NoiseOptions,
    unit: tuple[str, str] | None = None,
    keep: bool = False,
    known: Noise | None = None,
) -> Inspection:
    windows, stored = read_sample(source, layer)
    if kind := _auxiliary_file(source, stored):
        return Inspection(Reading(source, layer, copied=f"{kind}, not backscatter", is_signal=False))
    zeros = stored == 0
    may_fill = source.options.nodata is None and source.band(layer).nodata != 0
    fill = np.stack([find_fill(block) for block in zeros]) if may_fill and zeros.any() else np.zeros_like(zeros)
    measured = np.where(fill, np.float32(np.nan), stored) if fill.any() else stored
    unit, noise = (unit, None) if unit else _find_unit(source, layer, measured, options)
    reading = _reading(source, layer, options, unit)
    if reading.unit == "db":
        check_decibels(source.path, measured)

    def linear(blocks: Pixels) -> Pixels:
        return np.stack([reading.to_linear(b.copy(), w) for b, w in zip(blocks, windows, strict=True)])

    # The estimate leaves out solid zeros by itself, but in dB they do not stay zero.
    sample = linear(measured if reading.unit == "db" else stored)
    low, high = np.fmin.reduce(stored, axis=None), np.fmax.reduce(stored, axis=None)
    _check_range(source, layer, windows[0], sample)
    if not low < high:
        noise = Noise("none")
    elif known:
        noise = known
    elif noise is None or measured is not stored:
        noise = estimate(sample, options)
    if may_fill and (noise.is_speckle or (reading.unit != "unknown" and not noise.is_photon and options.law == "auto")):
        scattered = np.count_nonzero(zeros) - np.count_nonzero(fill)
        is_picture = reading.unit == "unknown" and (noise.looks or 0) > _MOST_RADAR_LOOKS  # Its black may be real.
        may_be_zero = is_picture or bool(scattered > _COMMON_ZEROS * np.count_nonzero(~fill))
        reading = replace(reading, has_fill=True, may_be_zero=may_be_zero)
        sample[fill] = np.nan
    reading = replace(reading, level=_level(sample))
    if noise.law == "none":
        reason = "no valid pixel" if np.isnan(low) else "constant" if low == high else "no noise to measure"
        return Inspection(replace(reading, copied=reason))

    def band(blocks: Pixels) -> Band:
        working = noise.to_working(blocks)
        level = reading.level if working is blocks else _level(working)
        return Band(noise.variance, working, level, source.shape_of(layer))

    def reread() -> Band:
        return band(np.stack([reading.read(window) for window in windows]))

    kept = band(sample) if keep else None
    return Inspection(reading, noise, _notes(reading), (lambda: kept) if kept else reread)


def _find_unit(
    source: Source, layer: Layer, stored: Pixels, options: NoiseOptions
) -> tuple[tuple[str, str], Noise | None]:
    """The unit with its reason, and the noise if finding the unit has shown that too."""
    if declared := declared_unit(source, layer, stored):
        return declared, None
    if source.options.calibrate:
        return ("amplitude", "Sentinel-1 GRD"), None
    if options.takes_magnitudes:
        return ("unknown", f"--noise {options.law} takes the values as they are"), None
    unit, noise = unit_and_noise(stored)
    still_holds = unit in (None, "intensity") and options == NoiseOptions()
    why = FROM_THE_VALUES if unit else "filtered as stored" + ", mean kept" * (not noise.is_magnitude)
    return (unit or "unknown", why), noise if still_holds else None


def _reading(source: Source, layer: Layer, options: NoiseOptions, unit: tuple[str, str]) -> Reading:
    quantity = source.options.calibrate
    calibration = read_calibration(source.path, quantity) if quantity else None
    linear = "amplitude" if options.law in _MAGNITUDE_LAWS else "intensity"
    return Reading(source, layer, *unit, linear, calibration)


def _check_range(source: Source, layer: Layer, window: Window, sample: Pixels) -> None:
    """Filtering is in float32, where such values would turn into zeros or infinities."""
    beyond = bool(np.isinf(sample).any())
    if source.band(layer).dtype in ("float64", "complex128"):
        raw = source.raw(layer, window)
        declared = source.declared_nodata(layer, raw)
        sizes = np.abs(raw if declared is None else raw[~declared])
        sizes = sizes[(sizes > 0) & (sizes < 1e300)]
        beyond |= bool(sizes.size and (sizes.max() < 1e-37 or np.median(sizes) > 3.5e38))
    if beyond:
        raise InputError(f"{source.path}: its power lies beyond float32's range, 1e-37 to 3e38; rescale it first")


def _auxiliary_file(source: Source, stored: Pixels) -> str | None:
    """A name like X_mask.tif is believed when the values agree: a few classes, a smooth surface, or their range."""
    named = labels.auxiliary_file(source.path)
    if named is None or source.options.unit:
        return None
    valid = stored[~np.isnan(stored)]
    if labels.is_known_product(source.path) or named[0] == "radar phase" or len(np.unique(valid)) <= _CLASSES:
        return named[0]
    if named[0] == labels.PHASE:
        is_wrapped = abs(valid).max() < 2.001 * math.pi and np.ptp(valid) > math.pi
        return named[0] if is_wrapped or 0.1 < np.mean(valid < 0) < 0.9 else None
    if named[0] == labels.COHERENCE:
        return named[0] if valid.min() >= 0 and valid.max() < 1.001 else None
    bends = np.abs(np.diff(stored, 2, axis=-1))
    bends = bends[bends > 0]
    return named[0] if not bends.size or np.median(bends) < 0.05 * np.median(np.abs(valid)) else None


def _level(sample: Pixels) -> float:
    """The median magnitude of a few thousand values that are neither zero nor nodata."""
    for step in (max(sample.size // 4096, 1) | 1, 1):
        magnitudes = np.abs(sample.ravel()[::step])
        if (magnitudes := magnitudes[magnitudes > 0]).size:
            middle = magnitudes.size // 2
            return float(np.partition(magnitudes, middle)[middle])
    return 1.0


def _notes(reading: Reading) -> tuple[str, ...]:
    notes = []
    if reading.calibration:
        notes.append(f"calibrated to {reading.calibration.quantity}")
    elif labels.is_uncalibrated(reading.source, reading.layer):
        notes.append("uncalibrated")
    if evidence := labels.filtered_before(reading.source, reading.layer):
        notes.append(f"already filtered ({evidence})")
    return tuple(notes)
