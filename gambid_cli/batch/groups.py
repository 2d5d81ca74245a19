"""Which layers are filtered together: channels, the elements of a matrix, and dates or slices."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from rasterio.enums import ColorInterp

from gambid_cli.batch.agreement import in_commonest_unit, inspect_dates, with_typical_noise
from gambid_cli.batch.inspection import Inspection, inspect
from gambid_cli.batch.settings import Settings
from gambid_cli.errors import InputError
from gambid_cli.methods.table import METHODS
from gambid_cli.rasters.source import Source

MOST_CHANNELS = 16
STACK_NEIGHBOURS, VOLUME_NEIGHBOURS = 24, 4
_DATES_AT_ONCE, _SLICES_AT_ONCE = 32, 16

Channels = Sequence[Inspection]


@dataclass(frozen=True)
class Group:
    kind: str
    """A key of `Method.together`, or "alone"."""
    dates: Sequence[Channels]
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
    if settings.stack:
        files = inspect_dates(sources, settings.noise)
    else:
        files = [inspect(source, settings.noise, keep_samples=len(sources) == 1) for source in sources]
    if settings.volume:
        files = in_commonest_unit(files, settings.noise)
    groups = _groups(files, settings, set(wanted))
    grouped = {layer.key: replace(layer, notes=layer.notes + group.notes) for group in groups for layer in group.wanted}
    layers = dict(zip(sources, files, strict=True))
    return [[grouped.get(layer.key, layer) for layer in layers[source]] for source in wanted], groups


def _groups(files: Sequence[Sequence[Inspection]], settings: Settings, wanted: Collection[Source]) -> list[Group]:
    source = files[0][0].reading.source
    if source.matrix_size:
        return list(_matrix(source, files[0], settings))
    joint = settings.joint or (settings.joint is None and _is_colour_picture(source, settings))
    runs: Iterable[Sequence[Channels]]
    if settings.stack or len(files) > 1:
        runs = [files]
    elif settings.volume:
        runs = _volumes(source, files[0], joint)
    else:
        runs = ([channels] for channels in _images(source, files[0], joint))
    return [group for run in runs for series in _series(run, joint) for group in _parts(series, settings, wanted)]


def nearest(date: int, count: int, neighbours: int) -> list[int]:
    """The dates that a date borrows from."""
    start = max(min(date - (neighbours + 1) // 2, count - neighbours - 1), 0)
    return [other for other in range(start, min(start + neighbours + 1, count)) if other != date]


def _is_colour_picture(source: Source, settings: Settings) -> bool:
    is_colour = source.driver in ("PNG", "JPEG") and source.headers[0].bands[0].colour == ColorInterp.red
    return is_colour and "joint" in METHODS[settings.method].together


def _matrix(source: Source, elements: Sequence[Inspection], settings: Settings) -> Iterator[Group]:
    faults = {
        f"--method {settings.method} would spoil it; use gambid or boxcar": (
            "matrix" not in METHODS[settings.method].together
        ),
        "--stack and --volume cannot take it; drop the flag": settings.stack or settings.volume,
        "its elements have no other unit; drop --out-unit": settings.write.unit not in (None, "intensity"),
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(f"{source.path}: is a polarimetric matrix, and {fault}")
    if not elements[0].copied:
        yield Group("matrix", [elements])


def _by_page(layers: Sequence[Inspection]) -> dict[int, list[Inspection]]:
    return {page: list(bands) for page, bands in groupby(layers, lambda each: each.layer.page)}


def _images(source: Source, layers: Sequence[Inspection], joint: bool) -> Iterator[Channels]:
    """Each page's bands. ImageJ and OME keep an image's channels on several pages."""
    pages = _by_page(layers)
    if joint and source.book:
        slices = (channels for volume in source.book.volumes for channels in volume)
        yield from ([layer for page in channels for layer in pages[page]] for channels in slices)
    else:
        yield from pages.values()


def _volumes(source: Source, layers: Sequence[Inspection], joint: bool) -> Iterator[list[Channels]]:
    pages = _by_page(layers)
    if source.book and len(pages) > 1:
        for volume in source.book.volumes:
            yield [[layer for page in channels for layer in pages[page]] for channels in volume]
    else:  # GDAL's tools keep the slices of a volume as bands.
        yield [layers] if joint else [[layer] for layer in layers]


def _series(run: Sequence[Channels], joint: bool) -> Iterator[list[Channels]]:
    """Split a run of images by channel. An image whose channels are not all there joins those that lack the same."""
    alike: dict[tuple[int, ...], list[Channels]] = {}
    for image in run:
        present = [number for number, layer in enumerate(image) if not layer.copied]
        count = math.ceil(len(present) / MOST_CHANNELS) if joint else len(present)
        for part in range(count):
            numbers = tuple(present[part * len(present) // count : (part + 1) * len(present) // count])
            alike.setdefault(numbers, []).append([image[number] for number in numbers])
    return iter(alike.values())


def _parts(dates: list[Channels], settings: Settings, wanted: Collection[Source]) -> Iterator[Group]:
    """A long series goes a part at a time, so that memory does not grow with it."""
    due = [at for at, date in enumerate(dates) if date[0].reading.source in wanted]
    method = METHODS[settings.method]
    if len(dates) == 1 and method.function:
        yield from (Group("joint" if len(dates[0]) > 1 else "alone", dates) for _ in due)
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
