"""From an image's hints and a sample of its values to a plan for each layer: its unit, its fill and its noise."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.fill import find_fill
from gambid_cli.core.image import Image, Layer, Trust, UnitClaim
from gambid_cli.core.unit_names import UNITS, UNKNOWN
from gambid_cli.core.units import check_decibels, to_linear
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.noise.measure import Measurement, measure
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.layer_plan import LayerPlan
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

    def inspect(self, layers: Sequence[Layer] | None = None) -> list[LayerPlan]:
        """A plan for each layer, in order."""
        image, layers = self.image, layers or self.image.layers
        if image.is_matrix:
            return self._inspect_matrix()
        if all(image.hints(layer).is_complex_part for layer in layers):
            raise InputError(
                f"{image.name}: holds the real or imaginary part of complex data, which smoothing would cancel; "
                "give it with its other part, or export the intensity, i² + q²"
            )
        plans = {layer: self.inspect_layer(layer) for layer in layers if image.hints(layer).is_picture}
        # Bands of one page share a unit, so those that show it speak for those that do not.
        shown = defaultdict(set)
        for plan in plans.values():
            if plan.unit in UNITS and not plan.copied:
                shown[plan.layer.page].add(plan.unit)
        for layer, plan in plans.items():
            if plan.unit == UNKNOWN and plan.is_signal and len(shown[layer.page]) == 1:
                plans[layer] = self.inspect_as(layer, min(shown[layer.page]), "like the other bands")
        return [plans.get(layer) or replace(passed_through(image, layer, plans), image=self.number) for layer in layers]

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
        windows, patches = zip(*(read_sample(self.image, layer) for layer in spread), strict=True)
        factors = self._factors(layers[0], [window for each in windows for window in each])
        stored = np.concatenate(patches)
        fill = _fill_in(stored) if self.image.hints(layers[0]).may_hold_fill else None
        return measure(stored, _claims(self.image, layers[0]), self.options, fill, factors)

    def inspect_layer(
        self, layer: Layer, claims: Sequence[UnitClaim] = (), found: Measurement | None = None
    ) -> LayerPlan:
        """`claims` take the place of the layer's own. What was `found` in other layers is taken as it is."""
        image, options, hints = self.image, self.options, self.image.hints(layer)
        plan = replace(LayerPlan.of(image, layer), image=self.number)
        windows, stored = read_sample(image, layer)
        if role := image.role_shown_by(stored):
            return replace(plan, copied=role, is_signal=False)
        fill = _fill_in(stored) if hints.may_hold_fill else None
        factors = self._factors(layer, windows)
        found = found or measure(stored, claims or _claims(image, layer), options, fill, factors)
        low, high = np.fmin.reduce(stored, axis=None), np.fmax.reduce(stored, axis=None)
        noise, is_db = found.noise if low < high else Noise("none"), found.unit == "db"
        plan = replace(plan, unit=found.unit, why=found.why, is_guess=found.is_guess)
        plan = replace(plan, linear=options.linear_unit, calibration=image.calibration(layer))

        is_radar = noise.is_speckle or (found.unit != UNKNOWN and not noise.is_photon and options.law == "auto")
        if hints.may_hold_fill and is_radar:
            plan = replace(plan, has_fill=True, may_be_zero=_may_be_zero(stored, fill, found.unit, noise))
        if fill is not None and (plan.has_fill or is_db):
            stored[fill] = np.nan
        if is_db:
            check_decibels(image.name, stored)
        sample = to_linear(stored, plan.unit, plan.linear, factors)
        if np.isinf(sample).any() or image.exceeds_float32(layer, windows[0]):
            raise InputError(f"{image.name}: its power lies beyond float32's range, 1e-37 to 3e38; rescale it first")

        level = typical_level(sample)
        if noise.law == "none":
            reason = "no valid pixel" if np.isnan(low) else "constant" if low == high else "no noise to measure"
            return replace(plan, level=level, working_level=level, copied=reason, is_empty=bool(np.isnan(low)))
        working_level = typical_level(noise.to_working(sample)) if noise.is_magnitude else level
        kept = sample if self.keeps_samples else None
        return replace(plan, noise=noise, level=level, working_level=working_level, sample=kept, notes=hints.notes)

    def _inspect_matrix(self) -> list[LayerPlan]:
        """The first element is a power, and shows the looks and the fill for all. Most of the others are signed."""
        image, options = self.image, self.options
        is_speckle = options.law in ("auto", "gamma") and not (options.sigma or options.gain)
        if not is_speckle or image.unit not in (None, "intensity"):
            raise InputError(f"{image.name}: a polarimetric matrix holds powers under speckle; drop --noise and --unit")
        as_speckle = replace(self, options=replace(options, law="gamma"))
        first = as_speckle.inspect_as(image.layers[0], "intensity", "an element of a matrix")
        others = (replace(first, layer=each, name=image.hints(each).name, has_fill=False) for each in image.layers[1:])
        return [first, *others]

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


def _fill_in(patches: Pixels) -> np.ndarray | None:
    fill = np.stack([find_fill(patch) for patch in patches]) if (patches == 0).any() else None
    return fill if fill is not None and fill.any() else None


def _may_be_zero(stored: Pixels, fill: np.ndarray | None, unit: str, noise: Noise) -> bool:
    if unit == UNKNOWN and (noise.looks or 0) > _MOST_RADAR_LOOKS:  # A picture, whose black may be real.
        return True
    filled = 0 if fill is None else np.count_nonzero(fill)
    return bool(np.count_nonzero(stored == 0) - filled > _COMMON_ZEROS * (stored.size - filled))
