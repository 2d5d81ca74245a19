"""What the dates of a stack, or the slices of a volume, must have in common: a grid, a unit and a noise."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from gambid_cli.batch.inspection import FROM_THE_VALUES, Inspection, inspect, inspect_as
from gambid_cli.errors import InputError
from gambid_cli.methods.base import Band
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.rasters.source import Source

Item = TypeVar("Item", bound=Hashable)

_WAY_OUT = "leave it out, or"


def inspect_dates(sources: Sequence[Source], options: NoiseOptions) -> list[list[Inspection]]:
    """Each date's layers. A date that is unlike most others is refused by name."""
    _check_alike(sources, lambda one, other: one.grid.difference(other.grid), "resample it to their grid with gdalwarp")
    _check_alike(sources, _band_difference, "choose the same bands in all with --bands")
    files = [inspect(source, options, keep_samples=False) for source in sources]
    bands = [_in_one_unit(dates, options) for dates in zip(*files, strict=True)]
    return [list(layers) for layers in zip(*bands, strict=True)]


def in_commonest_unit(files: Sequence[Sequence[Inspection]], options: NoiseOptions) -> list[list[Inspection]]:
    """One slice may be too small to show the unit, so all take the one that most of them show."""
    unit = _commonest([layer.unit for layers in files for layer in layers if not layer.copied] or ["unknown"])

    def in_unit(layer: Inspection) -> Inspection:
        return layer if layer.copied or layer.unit == unit else inspect_as(layer, options, unit, "like most slices")

    return [list(map(in_unit, layers)) for layers in files]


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
    level = np.median([date.reading.level for date in shown if date.reading.stored_unit == unit])

    def in_unit(date: Inspection) -> Inspection:
        if date.copied or date.reading.stored_unit == unit:
            return date
        alike = inspect_as(date, options, unit, "like the other dates")
        # The values of a small image can mislead. Then its level fits the others' better in their unit.
        fits = abs(np.log(alike.reading.level / level)) < abs(np.log(date.reading.level / level))
        if date.unit == "unknown" or (date.why == FROM_THE_VALUES and fits and "db" not in (unit, date.unit)):
            return alike
        raise InputError(
            f"{date.reading.source.path}: its unit is {date.reading.stored_unit} ({date.why}), and that of other "
            f"dates is {unit}; {_WAY_OUT} convert it, or pass --unit if they are alike"
        )

    return list(map(in_unit, dates))
