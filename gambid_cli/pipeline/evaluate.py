"""Scoring one band, a tile at a time, whether it lies in a file or in an array."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import Reader, interior, read_with_nan
from gambid_cli.core.image import Image, Layer, Trust, UnitClaim
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.metrics import faults, fidelity, residual
from gambid_cli.metrics.block_noise import BlockNoise
from gambid_cli.metrics.names import MEASURES
from gambid_cli.metrics.regions import Regions, compared, region_scores
from gambid_cli.metrics.similarity import HALO, VARIANT
from gambid_cli.noise.measure import measure
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.noise.stabilise import Stabiliser
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.resources import Resources, Tiling
from gambid_cli.pipeline.sampling import read_sample, typical_level
from gambid_cli.pipeline.threads import in_order

_BYTES_PER_PIXEL = 56


@dataclass(frozen=True)
class Reading:
    """A layer to be scored, or to score against."""

    image: Image
    plan: LayerPlan
    is_grey: bool = False
    """Whether the values are grey levels from 0 to 255."""

    @property
    def name(self) -> str:
        return self.image.name

    @property
    def unit(self) -> str:
        return self.plan.stored_unit

    @property
    def is_speckle(self) -> bool:
        return bool(self.plan.noise and self.plan.noise.is_speckle)

    def reader(self, unit: str = "intensity") -> Reader:
        """Reads any window, with NaN beyond the image. If either unit is unknown, the values stay as they are."""
        plan = replace(self.plan, linear=self.unit if unit == UNKNOWN else unit)
        return partial(read_with_nan, partial(plan.read, self.image), shape=plan.shape)

    def remeasured(self) -> Reading:
        """With the noise of its intensities, for a layer that was inspected in another unit or uncalibrated."""
        windows, _ = read_sample(self.image, self.plan.layer)
        patches = np.stack(list(map(self.reader(), windows)))
        noise = measure(patches, [UnitClaim("intensity", "converted", Trust.CERTAIN)], NoiseOptions()).noise
        level = typical_level(noise.to_working(patches))
        return replace(self, plan=replace(self.plan, noise=None if noise.law == "none" else noise, working_level=level))

    def block_noise(self) -> BlockNoise | None:
        if (noise := self.plan.noise) is None:
            return None
        variance = noise.working_variance
        curve = Stabiliser(variance, self.plan.working_level)
        return BlockNoise(
            noise.to_working,
            curve.forward,
            lambda means: noise.to_working(noise.from_working(means)),
            curve.correlation,
            is_positive=bool(variance.speckle) and not (variance.gain or variance.constant),
        )


def tiling_for(layers: Sequence[tuple[Image, Layer]], resources: Resources) -> Tiling:
    """For a result, and the layers that it is held against."""

    def cache_bytes(rows: int) -> int:
        return sum(image.cache_bytes([layer], rows) for image, layer in layers)

    return resources.tiling(layers[0][0].shape_of(layers[0][1]), HALO, _BYTES_PER_PIXEL, cache_bytes)


@dataclass(frozen=True)
class Scale:
    """What PSNR and SSIM are taken on."""

    domain: str
    peak: float

    @classmethod
    def of(cls, reference: Reading, tiling: Tiling, domain: str | None, peak: float | None) -> Scale:
        """By default, the reference's unit, and 255 for grey levels or else its range, from 0 unless in dB."""
        if domain and reference.unit == UNKNOWN:
            raise InputError(
                f"{reference.name}: its unit is unknown, so it cannot be turned into {domain}; give --unit"
            )
        domain = domain or reference.unit
        if peak is None and reference.is_grey and domain == reference.unit:
            peak = 255.0
        if peak is None:
            parts = map(reference.reader(domain), tiling.tiles)
            ends = np.array([(np.fmin.reduce(part, None), np.fmax.reduce(part, None)) for part in parts], float)
            low, high = np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])
            peak = float(high - (low if domain == "db" else min(low, 0)))
        if not 0 < peak < math.inf:
            raise InputError(f"{reference.name}: is constant or all nodata, so it has no peak; give --peak")
        return cls(domain, peak)


@dataclass(frozen=True)
class Survey:
    """The regions of a noisy image, and its scores in them. All its results are measured in the same places."""

    regions: Regions
    scores: dict[str, float]
    noise: BlockNoise | None = None

    @classmethod
    def of(cls, noisy: Reading, given: Regions) -> Survey:
        from gambid_cli.metrics.region_choice import choose_regions, search_windows  # It loads SciPy.

        _check(given, noisy)
        regions = choose_regions(noisy.reader(), noisy.plan.shape, given)
        if noise := noisy.block_noise():
            noise = noise.fitted_to(map(noisy.reader(), search_windows(noisy.plan.shape)))
        return cls(regions, region_scores(noisy.reader(), regions), noise)

    @classmethod
    def without_noisy(cls, result: Reading, given: Regions) -> Survey:
        """Nothing is chosen on a result, since each would then be measured where it looks best."""
        _check(given, result)
        return cls(given, region_scores(result.reader(), Regions()))


def _check(regions: Regions, image: Reading) -> None:
    try:
        regions.check(image.plan.shape, image.reader())
    except InputError as error:
        raise InputError(f"{image.name}: {error}") from None


@dataclass(frozen=True)
class Baseline:
    """What a result is held against."""

    reference: Reading | None = None
    scale: Scale | None = None
    noisy: Reading | None = None
    survey: Survey | None = None


def score(
    result: Reading,
    baseline: Baseline,
    tiling: Tiling,
    watch: Callable[[Window, Pixels | None], None] = lambda tile, fault_map: None,
) -> dict[str, Any]:
    """Every name in `MEASURES`, None where it does not apply. Any thread may tell `watch` of a tile."""
    reference, scale, noisy, survey = vars(baseline).values()
    noise = survey.noise if survey else None

    def tile_sums(tile: Window) -> dict[str, Any]:
        sums: dict[str, Any] = {}
        fault_map = None
        if reference:
            after, before = _read_pair(result, reference, scale.domain, tile, HALO)
            sums |= fidelity.fidelity_sums(after, before, scale.peak)
        if noisy:
            pair = _read_pair(result, noisy, "intensity", tile, residual.HALO)
            sums |= residual.residual_sums(*pair)
            if noise:
                after, before = (interior(pixels, residual.HALO) for pixels in pair)
                fault_sums, fault_map = faults.fault_sums(after, before, noise)
                sums |= fault_sums
        watch(tile, fault_map)
        return sums

    scores: dict[str, Any] = dict.fromkeys(MEASURES) | {"unit": result.unit}
    if survey:
        scores |= compared(region_scores(_masked(result, noisy), survey.regions), survey.scores)
        scores["regions"] = survey.regions.as_settings()
    totals: dict[str, Any] = {}
    if reference or noisy:
        with closing(in_order(tile_sums, tiling.tiles, tiling.threads)) as tiles:
            for sums in tiles:
                totals = {name: totals[name] + part if totals else part for name, part in sums.items()}
    for other, name in ((noisy, "levels"), (reference, "error")):
        if other:
            scores["pixels"] = int(totals[name].count)
            if not scores["pixels"]:
                raise InputError(f"{result.name}: has no valid pixel in common with {other.name}; check its nodata")
    if reference:
        scores |= fidelity.fidelity_scores(totals, scale.peak) | vars(scale) | {"ssim_window": VARIANT}
    if noisy:
        scores |= residual.residual_scores(totals)
    if noise:
        scores |= faults.fault_scores(totals) | {"noise": noisy.plan.noise.describe()}
    return scores


def _read_pair(result: Reading, other: Reading, unit: str, tile: Window, halo: int) -> list[Pixels]:
    return [image.reader(unit)(tile.grown(halo)) for image in (result, other)]


def _masked(result: Reading, noisy: Reading | None) -> Reader:
    """Other programs write zeros where the input had nodata."""
    if noisy is None:
        return result.reader()
    return lambda box: np.where(np.isnan(noisy.reader()(box)), np.float32("nan"), result.reader()(box))
