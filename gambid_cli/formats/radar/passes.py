"""What names say of when, and from which orbit, a radar image was taken. Light enough for planning."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from gambid_cli.core.image import Layer, Volume
from gambid_cli.formats.radar.names import polarisation_in
from gambid_cli.urls import redact

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_]?)(\d\d)\2(\d\d)(?:t?(\d\d)(\d\d)(\d\d))?(?!\d)")
_AS_IN_SNAP = re.compile(rf"(?<!\d)(\d\d)({'|'.join(_MONTHS)})(\d{{4}})(?!\d)")
_BURST = re.compile(r"(?<![a-z0-9])(?:t\d{3}|s1)[-_](\d{6})[-_](iw\d)|nisar_l\d_\w\w_\w{4}_\d{3}_(\d{3}_[ad]_\d{3})")
"""OPERA's and ASF's numbers for a burst, and NISAR's for a track and frame."""
_TRACK = re.compile(r"(?<![a-z0-9])(?:(asc)(?:ending)?|(des)c(?:ending)?|track[-_]?0*(\d+)|([ie]w[1-5]))(?![a-z0-9])")
_SENTINEL_TIME = re.compile(r"(?<![a-z0-9])s1[a-d][-_].*\d{8}t\d{6}")
_SAME_PASS = timedelta(minutes=3)
"""Sentinel-1 flies each track at one time of day, and no two tracks are less than 8 minutes apart in that."""
_DAY = timedelta(days=1)


class Pass(NamedTuple):
    time: datetime | None
    track: tuple[str, ...]
    """What the name says outright: a burst, a track, a sub-swath or a direction."""
    is_burst: bool
    """Whether that settles the place too."""
    is_timed: bool
    """Whether the time of day tells the track."""

    @classmethod
    def of(cls, path: str) -> Pass:
        """By the file's name, and failing that by those of its two nearest folders."""
        names = re.split(r"[/\\]", redact(path).lower())[:-4:-1]
        time = next(filter(None, map(time_in, names)), None)
        if burst := next(filter(None, map(_BURST.search, names)), None):
            return cls(time, tuple(filter(None, burst.groups())), True, False)
        track = {"".join(words) for name in names for words in _TRACK.findall(name)}
        timed = next(filter(None, map(_SENTINEL_TIME.search, names)), None)
        exact = time_in(timed[0]) if timed else None
        return cls(exact or time, tuple(sorted(track)), False, exact is not None)

    def shares_track(self, other: Pass) -> bool:
        if self.track != other.track:
            return False
        apart = self._apart(other)
        return apart is None or min(apart % _DAY, -apart % _DAY) < _SAME_PASS

    def is_same(self, other: Pass) -> bool:
        """Whether the two are frames of one overflight."""
        apart = self._apart(other)
        return apart is not None and apart < _SAME_PASS

    def _apart(self, other: Pass) -> timedelta | None:
        return abs(self.time - other.time) if self.is_timed and other.is_timed and self.time and other.time else None


def time_in(name: str) -> datetime | None:
    """The first date, as in 20240131T052624, 2024-01-31 or 31Jan2024."""
    for year, _, month, day, *clock in _YEAR_FIRST.findall(name.lower()):
        with suppress(ValueError):
            hour, minute, second = (int(each or 0) for each in clock)
            return datetime(int(year), int(month), int(day), hour, minute, second)
    for day, month, year in _AS_IN_SNAP.findall(name.lower()):
        with suppress(ValueError):
            return datetime(int(year), _MONTHS.index(month) + 1, int(day))
    return None


def bands_as_dates(names: Mapping[Layer, str]) -> list[Volume]:
    """By the dates in their names, if all have one. Polarisations are channels, if they have the same dates."""
    layers, times = list(names), {layer: time_in(name) for layer, name in names.items()}
    if all(times.values()):
        layers.sort(key=lambda layer: times[layer] or datetime.min)
    channels: dict[str | None, list[Layer]] = {}
    for layer in layers:
        channels.setdefault(polarisation_in(names[layer]), []).append(layer)
    if len({tuple(times[layer] for layer in channel) for channel in channels.values()}) == 1:
        return [[list(date) for date in zip(*channels.values(), strict=True)]]
    return [[[layer] for layer in channel] for channel in channels.values()]
