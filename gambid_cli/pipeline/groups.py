"""Which layers are filtered together: channels, the elements of a matrix, and dates or slices."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from gambid_cli.core.window import Shape
from gambid_cli.methods.table import METHODS
from gambid_cli.pipeline.agreement import under_one_law
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.settings import STACK_NEIGHBOURS, Settings

MOST_CHANNELS = 16
VOLUME_NEIGHBOURS = 4
_THICK_SLICE, _THICK_NEIGHBOURS = 0.75, 2
"""From so many pixels apart, only the next slice on either side shows the same things."""
_DATES_AT_ONCE, _SLICES_AT_ONCE = 32, 16

Series = Sequence[Sequence[LayerPlan]]
"""The dates of a stack or the slices of a volume, each with its channels."""


@dataclass(frozen=True)
class Group:
    kind: str
    """A key of `Method.together`, or "alone"."""
    dates: Series
    neighbours: Mapping[int, Sequence[int]] = field(default_factory=lambda: {0: ()})
    """Each date that is to be filtered, with those that it may borrow from."""

    @property
    def shape(self) -> Shape:
        return self.dates[0][0].canvas_shape

    @property
    def layers(self) -> list[LayerPlan]:
        return [layer for date in self.dates for layer in date]

    @property
    def wanted(self) -> list[LayerPlan]:
        return [layer for date in self.neighbours for layer in self.dates[date]]

    @property
    def notes(self) -> tuple[str, ...]:
        """For the summary line."""
        notes = ["joint"] if self.kind != "matrix" and len(self.dates[0]) > 1 else []
        if others := max(map(len, self.neighbours.values())):
            notes.append("with 1 other" if others == 1 else f"with {others} others")
        return tuple(notes)


def groups_of(
    series: Series, joint: bool, wanted: Collection[int], settings: Settings, spacing: float | None = None
) -> Iterator[Group]:
    """Split a series by channel. Only the layers of the `wanted` images are to be filtered.

    With `past`, that is only the last date. `spacing` is that of slices, in pixels, if it is known.

    A date that lacks one of the joint channels has each of the others filtered by itself.
    """
    present = [{number for number, layer in enumerate(date) if not layer.copied} for date in series]
    channels = sorted(set.union(*present))
    count = math.ceil(len(channels) / MOST_CHANNELS) if joint else len(channels)
    for part in range(count):
        together = channels[part * len(channels) // count : (part + 1) * len(channels) // count]
        for numbers in [together, *([number] for number in together if len(together) > 1)]:
            members = [at for at, has in enumerate(present) if has.issuperset(numbers)]
            to_filter = [
                index
                for index, at in enumerate(members)
                if (numbers is together or not present[at].issuperset(together))
                and (settings.past is None or at == len(series) - 1)
                and any(series[at][number].image in wanted for number in numbers)
            ]
            if to_filter:
                dates = [[series[at][number] for number in numbers] for at in members]
                yield from _parts(dates, to_filter, settings, spacing)


def nearest(date: int, count: int, neighbours: int) -> list[int]:
    """The dates that a date borrows from."""
    start = max(min(date - (neighbours + 1) // 2, count - neighbours - 1), 0)
    return [other for other in range(start, min(start + neighbours + 1, count)) if other != date]


def _parts(dates: Series, to_filter: list[int], settings: Settings, spacing: float | None) -> Iterator[Group]:
    """A long series goes a part at a time, so that memory does not grow with it."""
    method = METHODS[settings.method]
    if len(dates) == 1 and method.function:
        yield Group("joint" if len(dates[0]) > 1 else "alone", dates)
        return
    dates = list(zip(*(under_one_law(channel, settings.stack) for channel in zip(*dates, strict=True)), strict=True))
    most, at_once = (STACK_NEIGHBOURS, _DATES_AT_ONCE) if settings.stack else (VOLUME_NEIGHBOURS, _SLICES_AT_ONCE)
    if method.takes_every_date and settings.stack:
        most = at_once = len(dates)
    if not settings.stack:  # Slabs of even depth, since the last pass has no use for a thin one.
        most = _THICK_NEIGHBOURS if spacing and spacing >= _THICK_SLICE else most
        at_once = math.ceil(len(dates) / math.ceil(len(dates) / at_once))
    for number, part in groupby(to_filter, lambda at: at // at_once):
        neighbours = {at: nearest(at, len(dates), most) for at in part}
        # The part's dates all set its typical noise, so a date comes out the same whichever others are wanted.
        whole = neighbours if settings.past else range(number * at_once, min((number + 1) * at_once, len(dates)))
        needed = sorted({other for at in whole for other in (at, *nearest(at, len(dates), most))})
        place = {at: index for index, at in enumerate(needed)}
        neighbours = {place[at]: [place[other] for other in others] for at, others in neighbours.items()}
        yield Group("dates" if settings.stack else "slices", [dates[at] for at in needed], neighbours)
