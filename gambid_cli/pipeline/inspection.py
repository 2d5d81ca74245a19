"""From an image's hints and a sample of its values to a plan for each layer: its unit, its fill and its noise."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.fill import Fill, find_far_fill, find_fill
from gambid_cli.core.image import Image, Layer, Trust, UnitClaim
from gambid_cli.core.unit_names import UNITS, UNKNOWN
from gambid_cli.core.units import decibel_scale, to_linear
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.methods.base import darkest_of
from gambid_cli.noise.measure import Measurement, measure
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.detector import ceiling_of
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.overlay import Overlay, find_overlay
from gambid_cli.pipeline.sampling import read_sample, typical_level

_COMMON_ZEROS = 0.02
_MOST_RADAR_LOOKS = 50
_POOLED_LAYERS = 16


@dataclass(frozen=True)
class Inspector:
    image: Image
    options: NoiseOptions = field(default_factory=NoiseOptions)
    number: int = 0
    """The image's place among a job's images."""
    keeps_samples: bool = False
    hot_pixels: bool = False
    is_ultrasound: bool = False
    """Whether the values have shown that, where the file does not say it."""
    _overlays: dict[int, Overlay | None] = field(default_factory=dict, compare=False, repr=False)

    @property
    def modality(self) -> str | None:
        return "ultrasound" if self.is_ultrasound or self.options.law == "ultrasound" else self.image.modality

    def inspect(self, layers: Sequence[Layer] | None = None, pools: bool = False) -> list[LayerPlan]:
        """A plan for each layer, in order. With `pools`, the slices of a volume are measured together."""
        image, layers = self.image, layers or self.image.layers
        if image.is_matrix:
            return self._inspect_matrix()
        if all(image.hints(layer).is_complex_part for layer in layers):
            raise InputError(
                f"{image.name}: holds the real or imaginary part of complex data, which smoothing would cancel; "
                "give it with its other part, or export the intensity, i² + q²"
            )
        pooled = self._pooled() if pools else {}
        pictures = (layer for layer in layers if image.hints(layer).is_picture)
        plans = {layer: self.inspect_layer(layer, found=pooled.get(layer)) for layer in pictures}
        laws = [plan.noise.law for plan in plans.values() if plan.noise]
        if self.modality != "ultrasound" and 2 * laws.count("ultrasound") >= max(len(laws), 1):
            return replace(self, is_ultrasound=True).inspect(layers, pools)
        pages: dict[int, list[LayerPlan]] = defaultdict(list)
        for plan in plans.values():
            if plan.is_signal:
                pages[plan.layer.page].append(plan)
        plans |= {plan.layer: plan for bands in pages.values() for plan in self._in_one_unit(bands)}
        return [plans.get(layer) or replace(passed_through(image, layer, plans), image=self.number) for layer in layers]

    def _in_one_unit(self, bands: Sequence[LayerPlan]) -> Iterator[LayerPlan]:
        """Bands of one page share a unit, so those that show it speak for the rest, unless they are a few guesses."""
        shown = [band for band in bands if band.unit in UNITS and not band.copied]
        unknown = [band for band in bands if band.unit == UNKNOWN]
        stray = [band for band in shown if band.is_guess and band.unit != "intensity"]
        if len(stray) == len(shown) and 2 * len(stray) < sum(not band.copied for band in unknown):
            yield from (self.inspect_as(band.layer, UNKNOWN, "like the other bands") for band in stray)
        elif len({band.unit for band in shown}) == 1:
            yield from (self.inspect_as(band.layer, shown[0].unit, "like the other bands") for band in unknown)

    def inspect_first(self) -> LayerPlan:
        """Of the first layer that is a picture. The rest of its page is looked at too, since bands share a unit."""
        first = self.image.pictures[0]
        page = [layer for layer in self.image.layers if layer.page == first.page]
        return self.inspect(page)[page.index(first)]

    def inspect_as(self, layer: Layer, unit: str, why: str) -> LayerPlan:
        """In a unit that something other than its own labels has shown."""
        return self.inspect_layer(layer, [UnitClaim(unit, why, Trust.CERTAIN)])

    def measure_together(self, layers: Sequence[Layer]) -> Measurement:
        """The unit and the noise that a sample of all these layers shows. They have one shape."""
        spread = layers[:: math.ceil(len(layers) / _POOLED_LAYERS)]
        windows, patches = zip(*map(self._sample, spread), strict=True)
        factors = self._factors(layers[0], [window for each in windows for window in each])
        stored = np.concatenate(patches)
        _, solid_zeros = self._find_fill(layers[0], stored)
        return measure(stored, _claims(self.image, layers[0]), self.options, solid_zeros, factors, self.modality)

    def inspect_layer(
        self, layer: Layer, claims: Sequence[UnitClaim] = (), found: Measurement | None = None
    ) -> LayerPlan:
        """`claims` take the place of the layer's own. What was `found` in other layers is taken as it is."""
        image, options, hints = self.image, self.options, self.image.hints(layer)
        plan = replace(LayerPlan.of(image, layer), image=self.number)
        windows, stored = self._sample(layer, found)
        if role := image.role_shown_by(stored):
            return replace(plan, copied=role, is_signal=False)
        if overlay := self._overlay(layer, found):
            plan, hints = replace(plan, overlay=overlay), replace(hints, notes=(*hints.notes, "tissue only"))
        (fill, solid_zeros), factors = self._find_fill(layer, stored), self._factors(layer, windows)
        low, high = np.fmin.reduce(stored, axis=None), np.fmax.reduce(stored, axis=None)
        if found is None or not low < high:
            found = measure(stored, claims or _claims(image, layer), options, solid_zeros, factors, self.modality)
        plan = replace(plan, unit=found.unit, why=found.why, is_guess=found.is_guess, scale=found.scale)
        plan, noise = replace(plan, linear=options.linear_unit, calibration=image.calibration(layer)), found.noise

        if fill:
            fill, may_be_zero = _with_zeros(fill, stored, solid_zeros, found)
            plan = replace(plan, fill=fill, may_be_zero=may_be_zero)
            if fill.has_zeros and solid_zeros is not None:
                stored[solid_zeros] = np.nan
        if found.unit == "db" and not decibel_scale(stored):
            raise InputError(f"{image.name}: its values, {low:.0f} to {high:.0f}, cannot be dB; correct or drop --unit")
        sample = to_linear(stored * np.float32(plan.scale), plan.unit, plan.linear, factors)
        if np.isinf(sample).any() or image.exceeds_float32(layer, windows[0]):
            raise InputError(f"{image.name}: its power lies beyond float32's range, 1e-37 to 3e38; rescale it first")

        level = typical_level(sample)
        if noise.law == "none":
            reason = "no valid pixel" if np.isnan(low) else "constant" if low == high else "no noise to measure"
            return replace(plan, level=level, working_level=level, copied=reason, is_empty=bool(np.isnan(low)))
        working, kept = noise.to_working(sample), sample if self.keeps_samples else None
        plan = replace(plan, level=level, working_level=level if working is sample else typical_level(working))
        plan = replace(plan, ceiling=ceiling_of(sample, noise), hot_pixels=self.hot_pixels)
        notes = hints.notes + ("thermal noise removed",) * bool(plan.calibration and plan.calibration.removes_noise)
        return replace(plan, noise=noise, darkest=darkest_of(working), sample=kept, notes=notes)

    def _inspect_matrix(self) -> list[LayerPlan]:
        """The first element is a power, and shows the looks and the fill for all. Most of the others are signed."""
        image, options = self.image, self.options
        is_speckle = options.law in ("auto", "gamma") and not (options.sigma or options.gain)
        if not is_speckle or image.unit not in (None, "intensity"):
            raise InputError(f"{image.name}: a polarimetric matrix holds powers under speckle; drop --noise and --unit")
        as_speckle = replace(self, options=replace(options, law="gamma"))
        first = as_speckle.inspect_as(image.layers[0], "intensity", "an element of a matrix")
        others = (replace(first, layer=each, name=image.hints(each).name, fill=None) for each in image.layers[1:])
        return [first, *others]

    def _pooled(self) -> dict[Layer, Measurement]:
        """A small slice shows too little of the noise, and measuring each would take longer than filtering it."""
        found: dict[Layer, Measurement] = {}
        for channel in (channel for volume in self.image.volumes for channel in zip(*volume, strict=True)):
            slices = [layer for layer in channel if self.image.hints(layer).is_picture]
            if len(slices) > 1 and (together := self.measure_together(slices)).noise.law != "none":
                found |= dict.fromkeys(slices, together)
        return found

    def _sample(self, layer: Layer, found: Measurement | None = None) -> tuple[list[Window], Pixels]:
        windows, stored = read_sample(self.image, layer)
        if overlay := self._overlay(layer, found):
            stored[np.stack([overlay.at(window) for window in windows])] = np.nan
        return windows, stored

    def _overlay(self, layer: Layer, found: Measurement | None) -> Overlay | None:
        if self.modality != "ultrasound" and not (found and found.noise.law == "ultrasound"):
            return None
        if layer.page not in self._overlays:
            self._overlays[layer.page] = find_overlay(self.image, layer.page)
        return self._overlays[layer.page]

    def _find_fill(self, layer: Layer, patches: Pixels) -> tuple[Fill | None, np.ndarray | None]:
        """The fill that lies far from the data, which becomes NaN in the patches, and their solid zeros."""
        if not self.image.hints(layer).may_hold_fill:
            return None, None
        fill, zeros = find_far_fill(patches), patches == 0
        for value in fill.values:
            patches[patches == value] = np.nan
        solid = np.stack(list(map(find_fill, patches, zeros, strict=True))) if zeros.any() else zeros
        return fill, solid if solid.any() else None

    def _factors(self, layer: Layer, windows: Sequence[Window]) -> Pixels | None:
        table = self.image.calibration(layer)
        return np.stack([table.at(window) for window in windows]) if table else None


def passed_through(image: Image, layer: Layer, pictures: dict[Layer, LayerPlan]) -> LayerPlan:
    """The plan of a layer that is no picture of its own, given those of the layers that are."""
    hints = image.hints(layer)
    if hints.twin_of is None:
        return replace(LayerPlan.of(image, layer), copied=hints.role, is_signal=False)
    copied = f"equal to band {hints.twin_of.band}, whose result it takes"
    twin = replace(pictures[hints.twin_of], noise=None, sample=None, notes=())
    return replace(twin, layer=layer, name=hints.name, copied=copied, twin_of=hints.twin_of)


def stated_unit(image: Image, layer: Layer, stored: Pixels | None = None) -> Measurement:
    """Clean and filtered values say nothing of their own unit, so only the flag, the type and the labels count."""
    claims = _claims(image, layer)
    if stored is None:
        is_settled = not claims or claims[0].trust is Trust.CERTAIN
        stored = np.empty((0, 0, 0), np.float32) if is_settled else read_sample(image, layer)[1]
    return measure(stored, claims, None)


def _claims(image: Image, layer: Layer) -> Sequence[UnitClaim]:
    own = image.hints(layer).claims
    if own and own[0].unit == "complex":
        if image.unit not in (None, "intensity"):
            raise InputError(f"{image.name}: is complex, not {image.unit}; drop --unit, or use --out-unit")
        return own
    return [UnitClaim(image.unit, "--unit", Trust.CERTAIN)] if image.unit else own


def _with_zeros(fill: Fill, stored: Pixels, solid: np.ndarray | None, found: Measurement) -> tuple[Fill, bool]:
    """The fill, with solid zeros unless they are a dark frame's own; and whether a result may be zero."""
    others, noise = stored if solid is None else stored[~solid], found.noise
    if noise.is_photon:
        # Where few photons fall, zeros lie solid by chance, beside counts of one or two.
        is_dark = np.count_nonzero(np.abs(others) < 2 * (noise.gain or 0)) > _COMMON_ZEROS * others.size
        return fill._replace(has_zeros=not is_dark), True
    is_radar = found.unit != UNKNOWN or (noise.is_speckle and (noise.looks or 0) <= _MOST_RADAR_LOOKS)
    are_common = bool(np.count_nonzero(others == 0) > _COMMON_ZEROS * others.size)
    return fill._replace(has_zeros=True), are_common or not is_radar
