"""What the dates of a stack, or the slices of a volume, must have in common: a grid, a unit and a law of noise."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from gambid_cli.core.image import Image
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.errors import InputError
from gambid_cli.noise.differences import corrected, deviation_ratio
from gambid_cli.noise.model import Noise
from gambid_cli.noise.sampling import sample_windows
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.layer_plan import LayerPlan

_PAIRS = 4
_WAY_OUT = "leave it out, or"
# Amplitude taken for intensity has half the contrast, and another level. Weather and looks each move only a part.
_ODD_CONTRAST, _ODD_LEVEL, _ABSURD_LEVEL = 1.5, 1.4, 100
_COMPARED_DATES, _BLOCK = 7, 8


def as_dates(inspectors: Sequence[Inspector], dates: Sequence[LayerPlan]) -> list[LayerPlan]:
    """One channel's dates in one unit, given each image's inspector. One that is unlike most others is refused."""
    in_one_unit = _in_one_unit([inspectors[date.image] for date in dates], dates)
    return _with_differences([inspectors[date.image].image for date in dates], in_one_unit)


def _with_differences(images: Sequence[Image], dates: list[LayerPlan]) -> list[LayerPlan]:
    """One band's dates, with their noise put right by what a few differences between neighbours show."""
    pairs = [
        (at, [one.noise, other.noise])
        for at, (one, other) in enumerate(pairwise(dates))
        if one.noise and other.noise and one.noise.confidence is not None and one.noise.law == other.noise.law
        if not one.extent.clipped(other.extent).is_empty
    ]
    ratios = []
    for at, noises in pairs[:: math.ceil(len(pairs) / _PAIRS) or 1]:
        shared = dates[at].extent.clipped(dates[at + 1].extent)
        windows = [window.shifted(*shared.origin) for window in sample_windows(shared.shape)]
        samples = [np.stack([dates[n].read_canvas(images[n], window) for window in windows]) for n in (at, at + 1)]
        if ratio := deviation_ratio(samples, noises, dates[at].working_level):
            ratios.append(ratio)
    if not ratios:
        return dates
    return [replace(date, noise=date.noise and corrected(date.noise, float(np.median(ratios)))) for date in dates]


def check_grids(images: Sequence[Image]) -> None:
    _check_alike(images, lambda one, other: one.misalignment(other), "resample it to their grid with gdalwarp")


def check_bands(images: Sequence[Image]) -> None:
    _check_alike(images, _band_difference, "choose the same bands in all with --bands")


def in_agreement(inspector: Inspector, slices: Sequence[LayerPlan]) -> Sequence[LayerPlan]:
    """One slice may hold too little to show the unit or the law. If they disagree, all are judged as one."""
    laws, units = {each.noise.law for each in slices if each.noise}, {each.unit for each in slices if each.noise}
    if len(laws) <= 1 and len(units) <= 1:
        return slices
    if len(laws) == 1 and len(shown := units - {UNKNOWN}) == 1:
        unsure = {each.layer for each in slices if each.noise and each.unit == UNKNOWN}
        like = {layer: inspector.inspect_as(layer, min(shown), "like the other slices") for layer in unsure}
        return [like.get(each.layer, each) for each in slices]
    found = inspector.measure_together([each.layer for each in slices if each.noise])
    return [inspector.inspect_layer(each.layer, found=found) if each.noise else each for each in slices]


def under_one_law(dates: Sequence[LayerPlan], keeps_sizes: bool) -> list[LayerPlan]:
    """One channel's dates, all under the law of its middle date. With `keeps_sizes`, each keeps its own variance."""
    law = _commonest(date.noise.law for date in dates if date.noise)
    noises = [date.noise for date in dates if date.noise and date.noise.law == law]
    level = float(np.median([date.level for date in dates]))
    working_level = float(np.median([date.working_level for date in dates if date.noise and date.noise.law == law]))

    def size(noise: Noise) -> float:
        return max(noise.variance.at(working_level if noise.is_magnitude else level), 0)

    middle = sorted(noises, key=size)[len(noises) // 2]
    down, across = np.median([noise.correlation for noise in noises], axis=0).tolist()
    typical = replace(middle, correlation=(down, across))

    def noise_of(date: LayerPlan) -> Noise:
        own = date.noise
        if not (keeps_sizes and own and own.is_magnitude == typical.is_magnitude and size(own) and size(typical)):
            return typical
        return replace(own, origin=typical.origin) if own.law == law else typical.times(size(own) / size(typical))

    return [replace(date, noise=noise_of(date), working_level=working_level) for date in dates]


def _commonest[Item: Hashable](items: Iterable[Item]) -> Item:
    return Counter(items).most_common(1)[0][0]


def _check_alike(images: Sequence[Image], difference: Callable[[Image, Image], str | None], cure: str) -> None:
    # The first may be the odd one, so the model is whichever of the first three has most dates like it.
    model = max(images[:3], key=lambda each: sum(difference(other, each) is None for other in images))
    for image in images:
        if what := difference(image, model):
            raise InputError(f"{image.name}: differs from other dates in its {what}; {_WAY_OUT} {cure}")


def _band_difference(one: Image, other: Image) -> str | None:
    if len(one.layers) != len(other.layers):
        return f"number of bands ({len(one.layers)} against {len(other.layers)})"
    names, others = ([image.hints(layer).label or "" for layer in image.layers] for image in (one, other))
    # Names often hold the date, so only the same names in another order are a fault.
    if names != others and sorted(names) == sorted(others):
        return f"order of bands ({', '.join(names)} against {', '.join(others)})"
    return None


def _in_one_unit(inspectors: Sequence[Inspector], dates: Sequence[LayerPlan]) -> list[LayerPlan]:
    shown = [date for date in dates if not date.copied and date.unit != UNKNOWN]
    unknown = [date for date in dates if not date.copied and date.unit == UNKNOWN]
    # Radar whose unit shows nowhere may still hold a date in another. Other images may differ as they like.
    if not shown and not (len(unknown) > 2 and all(date.noise and date.noise.law == "gamma" for date in unknown)):
        return list(dates)
    unit = _commonest(date.stored_unit for date in shown or unknown)
    like_it = [date for date in shown or unknown if date.stored_unit == unit]
    # Unknown values are filtered as intensity is, so they count against a guess of amplitude.
    if unit == "amplitude" and all(date.is_guess for date in like_it) and 2 * len(like_it) < len(unknown):
        unit, like_it = UNKNOWN, unknown
    typical_level = np.median([date.level for date in like_it])
    images = {date.key: inspector.image for date, inspector in zip(dates, inspectors, strict=True)}

    @cache
    def typical_contrasts() -> np.ndarray:
        spread = like_it[:: math.ceil(len(like_it) / _COMPARED_DATES)]
        return np.median([_contrasts(images[date.key], date) for date in spread], axis=0)

    def in_unit(inspector: Inspector, date: LayerPlan) -> LayerPlan:
        own = date.stored_unit
        is_unsure = own == UNKNOWN or date.is_guess
        if date.copied or (own == unit and not is_unsure):
            return date
        # The values of a small image can mislead, so its level and its contrast have the last word.
        if is_unsure and (own in (unit, UNKNOWN) or "db" not in (own, unit)):
            alike = date if own == unit else inspector.inspect_as(date.layer, unit, "like the other dates")
            level = max(alike.level / typical_level, typical_level / alike.level)
            is_odd = level > _ODD_LEVEL or own not in (unit, UNKNOWN)
            if is_odd:
                ratios = _contrasts(inspector.image, alike) / typical_contrasts()
                is_odd = ratios.min() > _ODD_CONTRAST or ratios.max() < 1 / _ODD_CONTRAST
            if not is_odd and level < _ABSURD_LEVEL:
                return replace(alike, canvas=date.canvas)
        theirs = "one unit" if unit == UNKNOWN else unit
        found = "not theirs, by its level and noise" if own in (unit, UNKNOWN) else f"{own} ({date.why})"
        band = f", {date.name}" if len(inspector.image.layers) > 1 and inspectors[0] is inspectors[-1] else ""
        raise InputError(
            f"{inspector.image.name}{band}: other dates are in {theirs}, and its unit is {found}; "
            f"{_WAY_OUT} convert it, or pass --unit if they are alike"
        )

    return list(map(in_unit, inspectors, dates, strict=True))


def _contrasts(image: Image, date: LayerPlan) -> np.ndarray:
    """How much the logarithm varies from pixel to pixel, which is mostly noise, and from block to block."""
    patches = np.stack([date.read(image, window) for window in sample_windows(date.shape)])
    logs = np.log(np.where(patches > 0, patches, np.nan))
    block = min(_BLOCK, *logs.shape[1:])
    rows, columns = (side // block for side in logs.shape[1:])
    blocks = logs[:, : rows * block, : columns * block].reshape(-1, block, columns, block).mean((1, 3))
    parts = (each[np.isfinite(each)] for each in (np.diff(logs), blocks))
    return np.array([each.std() + 1e-6 if each.size else 1.0 for each in parts])
