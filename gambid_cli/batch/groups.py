"""Which layers are filtered together: channels, the elements of a matrix, and dates or slices."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from rasterio.enums import ColorInterp

from gambid_cli.batch.agreement import check_grids, in_agreement, inspect_dates, with_typical_noise
from gambid_cli.batch.inspection import Inspection, inspect
from gambid_cli.batch.settings import Settings
from gambid_cli.errors import InputError
from gambid_cli.methods.table import METHODS
from gambid_cli.rasters.labels import polarisation_of, without_polarisation
from gambid_cli.rasters.source import Source

MOST_CHANNELS = 16
STACK_NEIGHBOURS, VOLUME_NEIGHBOURS = 24, 4
_DATES_AT_ONCE, _SLICES_AT_ONCE = 32, 16

Channels = Sequence[Inspection]
Run = Sequence[Channels]
"""The dates of a stack, or the slices of a volume."""


@dataclass(frozen=True)
class Group:
    kind: str
    """A key of `Method.together`, or "alone"."""
    dates: Run
    lenders: Mapping[int, Sequence[int]] = field(default_factory=lambda: {0: ()})
    """Each date that is to be filtered, with those that it may borrow from."""

    @property
    def layers(self) -> list[Inspection]:
        return [layer for date in self.dates for layer in date]

    @property
    def wanted(self) -> list[Inspection]:
        return [layer for date in self.lenders for layer in self.dates[date]]

    @property
    def notes(self) -> tuple[str, ...]:
        """For the summary line."""
        others = max(map(len, self.lenders.values()))
        joint = self.kind != "matrix" and len(self.dates[0]) > 1
        return ("joint",) * joint + (f"with {others} other{'s' * (others > 1)}",) * bool(others)


def plan_groups(
    sources: Sequence[Source], wanted: Sequence[Source], settings: Settings
) -> tuple[list[list[Inspection]], list[Group]]:
    """Inspect one image, or one a date or slice. Gives the layers of each `wanted` one, and the groups to filter."""
    source = sources[0]
    joint = settings.joint or (settings.joint is None and _is_colour_picture(source, settings))
    if source.matrix_size:
        layers = inspect(source, settings.noise)
        return [layers], list(_matrix(source, layers, settings))
    runs = list(_stacks(sources, settings, joint) if settings.stack else _volumes(sources, settings, joint))
    _check_axes(source, runs, settings)
    found = {layer.key: layer for run in runs for image in run for layer in image}
    if not (settings.stack or settings.volume):
        runs = [[image] for run in runs for image in run]
    chosen = set(wanted)
    groups = [group for run in runs for series in _series(run, joint, chosen) for group in _parts(*series, settings)]
    found |= {layer.key: replace(layer, notes=layer.notes + group.notes) for group in groups for layer in group.wanted}
    return [[found[source, layer] for layer in source.layers] for source in wanted], groups


def nearest(date: int, count: int, neighbours: int) -> list[int]:
    """The dates that a date borrows from."""
    start = max(min(date - (neighbours + 1) // 2, count - neighbours - 1), 0)
    return [other for other in range(start, min(start + neighbours + 1, count)) if other != date]


def _check_axes(source: Source, runs: Sequence[Run], settings: Settings) -> None:
    """Refuse a flag that finds nothing to filter together."""
    images = max(map(len, runs))
    channels = max(sum(layer.reading.is_signal for layer in image) for run in runs for image in run)
    if settings.stack and images == 1:
        several = len(source.layers) > 1
        way_out = "if its bands or pages are the dates, use --volume" if several else "give the other dates, or drop it"
        raise InputError(f"{source.path}: is the only date, and --stack takes a file for each; {way_out}")
    if settings.volume and images == 1:
        cause = "with --joint, its bands are channels" if settings.joint else "it has one slice"
        raise InputError(f"{source.path}: --volume would do nothing, since {cause}; drop the flag")
    if settings.joint and channels < 2:
        raise InputError(
            f"{source.path}: --joint would do nothing, since it has one channel; drop the flag, or join "
            "separate files first: gdalbuildvrt -separate both.vrt VV.tif VH.tif"
        )


def _is_colour_picture(source: Source, settings: Settings) -> bool:
    is_colour = source.driver in ("PNG", "JPEG") and source.headers[0].bands[0].colour == ColorInterp.red
    return is_colour and "joint" in METHODS[settings.method].together


def _matrix(source: Source, elements: Sequence[Inspection], settings: Settings) -> Iterator[Group]:
    faults = {
        f"--method {settings.method} would spoil it; use gambid or boxcar": (
            "matrix" not in METHODS[settings.method].together
        ),
        "--stack and --volume cannot take it; drop the flag": settings.stack or settings.volume,
        "its elements always share their weights; drop --no-joint": settings.joint is False,
        "it has no refinement stage; drop --refine": "refine" in settings.tuning,
        "its elements have no other unit; drop --out-unit": settings.write.unit not in (None, "intensity"),
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(f"{source.path}: is a polarimetric matrix, and {fault}")
    if not elements[0].copied:
        yield Group("matrix", [elements])


def _stacks(sources: Sequence[Source], settings: Settings, joint: bool) -> list[Run]:
    """Files that are named for different polarisations are different channels, not dates of each other."""
    named: dict[str | None, list[Source]] = {}
    for source in sources:
        named.setdefault(polarisation_of(source.path) if len(source.layers) == 1 else None, []).append(source)
    stacks: list[Run] = [inspect_dates(dates, settings.noise) for dates in named.values()]
    if not joint or len(stacks) == 1:
        return stacks
    check_grids(sources)
    dates: dict[str, list[Inspection | None]] = {}
    for number, stack in enumerate(stacks):
        for layer, *_ in stack:
            dates.setdefault(without_polarisation(layer.key[0].path), [None] * len(stacks))[number] = layer
    for channels in dates.values():
        if None in channels:
            path = next(layer.key[0].path for layer in channels if layer)
            raise InputError(f"{path}: --joint finds no file of that name for another polarisation; leave it out")
    return [[[layer for layer in channels if layer] for channels in dates.values()]]


def _volumes(sources: Sequence[Source], settings: Settings, joint: bool) -> Iterator[Run]:
    """Runs of slices, which agree on their unit and law. An ordinary image is a run of one."""
    files = [inspect(source, settings.noise, keep_samples=len(sources) == 1) for source in sources]
    pages = {page: list(bands) for page, bands in groupby(files[0], lambda each: each.layer.page)}
    runs: list[Run] = [files]
    if len(pages) > 1 and (book := sources[0].book):  # ImageJ and OME keep an image's channels on several pages.
        runs = [[[layer for page in image for layer in pages[page]] for image in volume] for volume in book.volumes]
    elif settings.volume and len(files) == 1 and not joint:  # GDAL's tools keep the slices of a volume as bands.
        runs = [[[layer] for layer in files[0]]]
    for run in runs:
        yield list(zip(*(in_agreement(slices, settings.noise) for slices in zip(*run, strict=True)), strict=True))


def _series(run: Run, joint: bool, wanted: Collection[Source]) -> Iterator[tuple[Run, list[int]]]:
    """Split a run by channel, and say which images of each part are to be filtered.

    An image that lacks one of the joint channels has each of the others filtered by itself.
    """
    present = [{number for number, layer in enumerate(image) if not layer.copied} for image in run]
    channels = sorted(set.union(*present))
    count = math.ceil(len(channels) / MOST_CHANNELS) if joint else len(channels)
    for part in range(count):
        together = channels[part * len(channels) // count : (part + 1) * len(channels) // count]
        for numbers in [together, *([number] for number in together if len(together) > 1)]:
            members = [at for at, has in enumerate(present) if has.issuperset(numbers)]
            due = [
                index
                for index, at in enumerate(members)
                if (numbers is together or not present[at].issuperset(together))
                and any(run[at][number].key[0] in wanted for number in numbers)
            ]
            if due:
                yield [[run[at][number] for number in numbers] for at in members], due


def _parts(dates: Run, due: list[int], settings: Settings) -> Iterator[Group]:
    """A long series goes a part at a time, so that memory does not grow with it."""
    method = METHODS[settings.method]
    if len(dates) == 1 and method.function:
        yield Group("joint" if len(dates[0]) > 1 else "alone", dates)
        return
    dates = list(zip(*map(with_typical_noise, zip(*dates, strict=True)), strict=True))
    neighbours, at_once = (STACK_NEIGHBOURS, _DATES_AT_ONCE) if settings.stack else (VOLUME_NEIGHBOURS, _SLICES_AT_ONCE)
    if method.takes_every_date and settings.stack:
        neighbours = at_once = len(dates)
    for _, part in groupby(due, lambda at: at // at_once):
        lenders = {at: nearest(at, len(dates), neighbours) for at in part}
        needed = sorted({other for at, others in lenders.items() for other in (at, *others)})
        place = {at: index for index, at in enumerate(needed)}
        lenders = {place[at]: [place[other] for other in others] for at, others in lenders.items()}
        yield Group("dates", [dates[at] for at in needed], lenders)
