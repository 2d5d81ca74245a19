"""From images to the series of a stack: which layers are its dates and its channels, and where they lie."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from gambid_cli.core.image import Image
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.pipeline.agreement import as_dates, check_bands, check_grids
from gambid_cli.pipeline.groups import Series
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.settings import Settings


def stacks_of(
    inspectors: Sequence[Inspector], settings: Settings, joint: bool, wanted: Collection[int]
) -> Iterator[Series]:
    """With `past`, each date ends a series of its own, so that nothing about it is decided by a later date."""
    images, (first, *others) = [each.image for each in inspectors], inspectors
    if others or settings.images_are_dates:
        found = _of_images(inspectors, joint)
    else:
        found = [[first.inspect(date) for date in series] for series in first.image.time_series]
    for series in found:
        if settings.past is None:
            yield _agreed(inspectors, _on_one_canvas(images, series))
            continue
        for at, date in enumerate(series):
            start = max(at - settings.past, 0) if any(layer.image in wanted for layer in date) else at
            yield _agreed(inspectors, _on_one_canvas(images, series[start : at + 1], around_last=True))


def as_channels(inspectors: Sequence[Inspector]) -> Series:
    """One date, whose channels are in several images."""
    check_grids(images := [each.image for each in inspectors])
    return _on_one_canvas(images, [[layer for each in inspectors for layer in each.inspect()]])


def _of_images(inspectors: Sequence[Inspector], joint: bool) -> list[Series]:
    """Files that are named for different polarisations are different channels, not dates of each other."""
    named: dict[str | None, list[Inspector]] = {}
    dates: dict[str, dict[str | None, Inspector]] = {}
    for inspector in inspectors:
        polarisation, date = inspector.image.polarisation or (None, inspector.image.name)
        named.setdefault(polarisation, []).append(inspector)
        dates.setdefault(date, {})[polarisation] = inspector
    for stack in named.values():
        check_grids([date.image for date in stack])
        check_bands([date.image for date in stack])
    if not joint or len(named) == 1:
        return [[date.inspect() for date in stack] for stack in named.values()]
    check_grids([each.image for each in inspectors])
    for channels in dates.values():
        if len(channels) < len(named):
            name = next(iter(channels.values())).image.name
            raise InputError(f"{name}: --joint finds no file of that name for another polarisation; leave it out")
    return [[[layer for each in named for layer in channels[each].inspect()] for channels in dates.values()]]


def _agreed(inspectors: Sequence[Inspector], series: Series) -> Series:
    return list(zip(*(as_dates(inspectors, channel) for channel in zip(*series, strict=True)), strict=True))


def _on_one_canvas(images: Sequence[Image], series: Series, around_last: bool = False) -> Series:
    """The canvas just holds every date, or only the last."""
    model = images[series[-1][0].image]
    extents = {
        number: Window(*images[number].corner_in(model), *images[number].shape_of(images[number].layers[0]))
        for number in {layer.image for date in series for layer in date}
    }
    if len(set(extents.values())) == 1:
        return series
    canvas = Window.around([extents[layer.image] for date in series[-1 if around_last else 0 :] for layer in date])
    own = {number: canvas.shifted(-extent.row, -extent.col) for number, extent in extents.items()}
    return [[replace(layer, canvas=own[layer.image]) for layer in date] for date in series]
