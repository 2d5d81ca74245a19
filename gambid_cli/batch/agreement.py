"""What the dates of a stack, or the slices of a volume, must have in common: a grid, a unit and a noise."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from gambid_cli.batch.inspection import FROM_THE_VALUES, Inspection, inspect, inspect_as, inspect_pooled
from gambid_cli.errors import InputError
from gambid_cli.methods.base import Band
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.rasters.source import Source

Item = TypeVar("Item", bound=Hashable)

_WAY_OUT = "leave it out, or"
# Amplitude taken for intensity has half the contrast, and another level. Weather moves only the level.
_ODD_CONTRAST, _ODD_LEVEL, _ABSURD_LEVEL = 1.6, 1.4, 100


def inspect_dates(sources: Sequence[Source], options: NoiseOptions) -> list[list[Inspection]]:
    """Each date's layers. A date that is unlike most others is refused by name."""
    check_grids(sources)
    _check_alike(sources, _band_difference, "choose the same bands in all with --bands")
    files = [inspect(source, options, keep_samples=False) for source in sources]
    bands = [_in_one_unit(dates, options) for dates in zip(*files, strict=True)]
    return [list(layers) for layers in zip(*bands, strict=True)]


def check_grids(sources: Sequence[Source]) -> None:
    _check_alike(sources, lambda one, other: one.grid.difference(other.grid), "resample it to their grid with gdalwarp")


def in_agreement(slices: Sequence[Inspection], options: NoiseOptions) -> Sequence[Inspection]:
    """One slice may hold too little to show the unit or the law. If they disagree, all are judged as one."""
    pictures = [each for each in slices if each.noise]
    if len({(each.unit, each.noise.law) for each in pictures if each.noise}) <= 1:
        return slices
    pooled = {each.key: each for each in inspect_pooled(pictures, options)}
    return [pooled.get(each.key, each) for each in slices]


def with_typical_noise(dates: Sequence[Inspection]) -> list[Inspection]:
    """One channel's dates, all under the commonest law, with the parameters of its middle date."""
    law = _commonest(date.noise.law for date in dates if date.noise)
    found = [(date, date.noise) for date in dates if date.noise and date.noise.law == law]
    level = found[0][1].to_working(np.median([date.reading.level for date in dates]))
    middle, noise = sorted(found, key=lambda pair: pair[1].variance.at(level))[len(found) // 2]
    down, across = np.median([each.correlation for _, each in found], axis=0).tolist()
    noise = replace(noise, correlation=(down, across))

    @cache
    def band() -> Band:
        return replace(middle.band, noise=noise.variance, level=float(level))

    return [replace(date, noise=noise, make_band=band) for date in dates]


def _commonest(items: Iterable[Item]) -> Item:
    return Counter(items).most_common(1)[0][0]


def _check_alike(sources: Sequence[Source], difference: Callable[[Source, Source], str | None], cure: str) -> None:
    # The first may be the odd one, so the model is whichever of the first three has most dates like it.
    model = max(sources[:3], key=lambda each: sum(difference(other, each) is None for other in sources))
    for source in sources:
        if what := difference(source, model):
            raise InputError(f"{source.path}: differs from other dates in its {what}; {_WAY_OUT} {cure}")


def _band_difference(one: Source, other: Source) -> str | None:
    if len(one.layers) != len(other.layers):
        return f"number of bands ({len(one.layers)} against {len(other.layers)})"
    names, others = ([source.band(layer).name or "" for layer in source.layers] for source in (one, other))
    # Names often hold the date, so only the same names in another order are a fault.
    if names != others and sorted(names) == sorted(others):
        return f"order of bands ({', '.join(names)} against {', '.join(others)})"
    return None


def _in_one_unit(dates: Sequence[Inspection], options: NoiseOptions) -> list[Inspection]:
    shown = [date for date in dates if not date.copied and date.unit != "unknown"]
    if not shown:
        return list(dates)
    unit = _commonest(date.reading.stored_unit for date in shown)
    typical = np.median([_traits(date) for date in shown if date.reading.stored_unit == unit], axis=0)

    def in_unit(date: Inspection) -> Inspection:
        own = date.reading.stored_unit
        is_guess = own == "unknown" or date.why == FROM_THE_VALUES
        if date.copied or (own == unit and not is_guess):
            return date
        # The values of a small image can mislead, so its level and its contrast have the last word.
        if is_guess and (own in (unit, "unknown") or "db" not in (own, unit)):
            alike = date if own == unit else inspect_as(date, options, unit, "like the other dates")
            level, contrast = np.exp(abs(_traits(alike) - typical))
            is_odd = contrast > _ODD_CONTRAST and (level > _ODD_LEVEL or own not in (unit, "unknown"))
            if not is_odd and level < _ABSURD_LEVEL:
                return alike
        found = "not theirs, by its level and noise" if own in (unit, "unknown") else f"{own} ({date.why})"
        raise InputError(
            f"{date.reading.source.path}: other dates are in {unit}, and its unit is {found}; "
            f"{_WAY_OUT} convert it, or pass --unit if they are alike"
        )

    return list(map(in_unit, dates))


def _traits(date: Inspection) -> np.ndarray:
    """The logarithms of its level, and of its noise's deviation over that level."""
    level = date.reading.level
    variance = date.noise.variance.at(level) if date.noise else 0
    return np.log([level, max(variance / level**2, 1e-12) ** 0.5])
