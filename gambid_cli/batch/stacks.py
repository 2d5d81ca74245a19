"""Which files are filtered together: a download sorted into its bursts, tracks, places and polarisations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from gambid_cli.errors import GambidError, OutsideBox, UsageError
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.radar.names import polarisation_of, without_polarisation
from gambid_cli.formats.radar.passes import Pass
from gambid_cli.formats.table import open_image

MOST_DATES = 1000
OUTSIDE = "it lies outside --bbox"
_DUAL = 2


class Company(NamedTuple):
    files: tuple[str, ...]
    """The earliest first."""
    files_are_dates: bool = False
    """See `Settings.images_are_dates`."""


@dataclass
class _Date:
    files: list[str]
    """One, or one for each polarisation."""
    taken: Pass
    grid: Grid | None = None
    pictures: int = 1


def joint_files(paths: Sequence[str]) -> dict[str, Company]:
    """For each file that has other polarisations beside it."""
    return {path: Company(tuple(files)) for files in _by_date(paths) if len(files) > 1 for path in files}


def sorted_stacks(paths: Sequence[str], read: ReadOptions, joint: bool, past: int | None) -> dict[str, Company | None]:
    """For each file, those that it is filtered with. None if it lies outside the box."""
    dates = [_Date(files, Pass.of(files[0])) for files in _by_date(paths)]
    dates = [date for date in dates if _look_at(date, read)]
    if all(date.taken.time for date in dates):
        dates.sort(key=lambda date: date.taken.time or datetime.min)
    companies: dict[str, Company | None] = dict.fromkeys(paths)
    for place in _by_place(dates):
        for stack in [[date.files for date in place]] if joint else _by_polarisation(place):
            if past is None and len(stack) > MOST_DATES:
                raise UsageError(
                    f"--stack takes at most {MOST_DATES} dates, not {len(stack)}; split them, or add --past"
                )
            # On its first night, a growing stack is one file, whose bands may be VV and VH without saying so.
            are_dates = len(stack) > 1 or (past is not None and place[0].pictures <= _DUAL)
            every_file = _flat(stack)
            for at, files in enumerate(stack):
                lenders = every_file if past is None else _flat(stack[max(at - past, 0) : at + 1])
                companies |= dict.fromkeys(files, Company(lenders, are_dates))
    return companies


def _flat(dates: Sequence[Sequence[str]]) -> tuple[str, ...]:
    return tuple(path for files in dates for path in files)


def _by_date(paths: Sequence[str]) -> Iterator[list[str]]:
    """Files whose names differ only in the polarisation, in the order of the polarisations."""
    alike: dict[str, list[str]] = {}
    for path in paths:
        alike.setdefault(without_polarisation(path) if polarisation_of(path) else path, []).append(path)
    for files in alike.values():
        named = {polarisation_of(path) or "": path for path in files}
        yield from [[named[each] for each in sorted(named)]] if len(named) == len(files) else ([path] for path in files)


def _look_at(date: _Date, read: ReadOptions) -> bool:
    """Note its grid, and say whether it reaches the box. A file that cannot be read stays, to fail with its stack."""
    try:
        with open_image(date.files[0], read) as image:
            date.grid, date.pictures = image.grid, len(image.pictures)
    except OutsideBox:
        return False
    except GambidError, OSError:
        pass
    return True


def _by_place(dates: Sequence[_Date]) -> list[list[_Date]]:
    """Each date is placed by those before it alone, so that a new one moves no other."""
    places: list[list[_Date]] = []
    for date in dates:
        fits = [_fit(date, place) for place in places]
        if any(fits):
            places[fits.index(max(fits))].append(date)
        else:
            places.append([date])
    return places


def _fit(date: _Date, place: Sequence[_Date]) -> float:
    """0 if it does not belong there. A date on another grid belongs where nothing fits better, to be refused."""
    if not date.taken.shares_track(place[0].taken) or date.taken.is_same(place[-1].taken):
        return 0
    grid = next((each.grid for each in place if each.grid), None)
    overlap = date.grid.overlap(grid) if date.grid and grid and not date.taken.is_burst else None
    return 1e-12 if overlap is None else overlap


def _by_polarisation(place: Sequence[_Date]) -> list[list[list[str]]]:
    stacks: dict[str | None, list[list[str]]] = {}
    for path in _flat([date.files for date in place]):
        stacks.setdefault(polarisation_of(path), []).append([path])
    return list(stacks.values())
