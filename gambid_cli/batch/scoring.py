"""Scoring one band, a tile at a time, whether it lies in a file or in an array."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.batch.pool import in_order
from gambid_cli.batch.resources import Tiling
from gambid_cli.batch.tiles import Shape, Tile
from gambid_cli.core.halo import interior
from gambid_cli.errors import InputError
from gambid_cli.metrics import fidelity, residual
from gambid_cli.metrics.pictures import View
from gambid_cli.metrics.regions import Box, Reader, Regions, compared, region_scores
from gambid_cli.metrics.report import MEASURES
from gambid_cli.metrics.similarity import HALO, VARIANT
from gambid_cli.rasters.units import convert

UNKNOWN = "unknown"
BYTES_PER_PIXEL = 40


@dataclass(frozen=True)
class Image:
    name: str
    shape: Shape
    unit: str
    read: Callable[[Tile], Pixels]
    """A fresh array of the values in `unit`, with NaN for nodata."""
    is_grey: bool = False
    """Whether the values are grey levels from 0 to 255."""

    def reader(self, unit: str = "intensity") -> Reader:
        """Reads any box, with NaN beyond the image. Values of an unknown unit stay as they are."""

        def read(box: Box) -> Pixels:
            row, col, height, width = box
            top, left = max(row, 0), max(col, 0)
            bottom, right = min(row + height, self.shape[0]), min(col + width, self.shape[1])
            pixels = self.read(Tile(top, left, bottom - top, right - left))
            pixels = pixels if UNKNOWN in (self.unit, unit) else convert(pixels, self.unit, unit)
            beyond = (top - row, row + height - bottom), (left - col, col + width - right)
            return np.pad(pixels, beyond, constant_values=np.nan) if np.any(beyond) else pixels

        return read


@dataclass(frozen=True)
class Scale:
    """What PSNR and SSIM are taken on."""

    domain: str
    peak: float

    @classmethod
    def of(cls, reference: Image, tiling: Tiling, domain: str | None, peak: float | None) -> "Scale":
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

    @classmethod
    def of(cls, noisy: Image, given: Regions, speckle: bool) -> "Survey":
        from gambid_cli.metrics.region_choice import choose_regions  # It loads SciPy.

        _check(given, noisy)
        regions = choose_regions(noisy.reader(), noisy.shape, given)
        scores = region_scores(noisy.reader(), regions)
        # Only under speckle does one flat region tell what to expect of the ratio at every other brightness.
        return cls(regions, scores if speckle else scores | {"flat_noise": math.nan})

    @classmethod
    def without_noisy(cls, result: Image, given: Regions) -> "Survey":
        """Nothing is chosen on a result, since each would then be measured where it looks best."""
        _check(given, result)
        return cls(given, region_scores(result.reader(), Regions()))


def _check(regions: Regions, image: Image) -> None:
    try:
        regions.check(image.shape, image.reader())
    except InputError as error:
        raise InputError(f"{image.name}: {error}") from None


@dataclass(frozen=True)
class Baseline:
    """What a result is held against."""

    reference: Image | None = None
    scale: Scale | None = None
    noisy: Image | None = None
    survey: Survey | None = None


def score(
    result: Image,
    baseline: Baseline,
    tiling: Tiling,
    views: Sequence[tuple[View, View]] = (),
    advance: Callable[[int], None] = lambda pixels: None,
) -> dict[str, Any]:
    """Every name in `MEASURES`, None where it does not apply. `views` are filled with the before and the after."""
    reference, scale, noisy, survey = vars(baseline).values()

    def tile_sums(tile: Tile) -> dict[str, Any]:
        sums: dict[str, Any] = {}
        if reference:
            halo, after, before = HALO, *_read_pair(result, reference, scale.domain, tile, HALO)
            sums |= fidelity.fidelity_sums(after, before, scale.peak)
        if noisy:
            halo, after, before = residual.HALO, *_read_pair(result, noisy, "intensity", tile, residual.HALO)
            sums |= residual.residual_sums(after, before)
        for pair in views:
            for view, pixels in zip(pair, (before, after), strict=True):
                view.add(tile.origin, interior(pixels, halo))
        advance(tile.pixels)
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
        scores |= residual.residual_scores(totals, survey.scores["flat_noise"])
    return scores


def _read_pair(result: Image, other: Image, unit: str, tile: Tile, halo: int) -> list[Pixels]:
    box = tile.row - halo, tile.col - halo, tile.height + 2 * halo, tile.width + 2 * halo
    return [image.reader(unit)(box) for image in (result, other)]


def _masked(result: Image, noisy: Image | None) -> Reader:
    """Other programs write zeros where the input had nodata."""
    if noisy is None:
        return result.reader()
    return lambda box: np.where(np.isnan(noisy.reader()(box)), np.float32("nan"), result.reader()(box))
