"""What a cube's output holds, in either format: the results, and everything else of the input."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.formats.arrays.file import decoding
from gambid_cli.formats.arrays.variable import Region, regions
from gambid_cli.formats.arrays.writer import ArrayWriter
from gambid_cli.formats.cubes.conventions import ENCODING, RANGES, Stored
from gambid_cli.formats.cubes.file import Cube
from gambid_cli.formats.profile import Profile
from gambid_cli.formats.radar.labels import REASON_TAG, UNIT_TAG

_OWN = "GAMBID_"


class CubeWriter(ArrayWriter):
    source: Cube

    def __init__(self, path: Path, profile: Profile, source: Cube) -> None:
        super().__init__(path, profile, source)
        self.filtered = {variable.name: variable for variable in self.windows}
        self.cuts: dict[tuple[str, int], slice] = {}
        """What the crop leaves of each dimension that it cuts, by that dimension's name and size."""
        for variable, window in self.windows.items():
            for axis, part, size in zip("yx", window.slices, variable.shape, strict=True):
                if part != slice(0, size):
                    self.cuts[source.stored[variable.name].dims[variable.axes.index(axis)], size] = part

    def root_attrs(self) -> dict[str, Any]:
        return _inherited(self.source.attrs) | self.own_attrs()

    def own_attrs(self) -> dict[str, str]:
        return _own(self.profile.tags)

    def extent(self, stored: Stored) -> Region:
        dims = zip(stored.dims, stored.array.shape, strict=True)
        return tuple(self.cuts.get((dim, size), slice(0, size)) for dim, size in dims)

    def new_shape(self, stored: Stored) -> tuple[int, ...]:
        return tuple(part.stop - part.start for part in self.extent(stored))

    def new_chunks(self, stored: Stored) -> tuple[int, ...] | None:
        if stored.chunks is None or not self.cuts:
            return stored.chunks
        return tuple(max(min(side, size), 1) for side, size in zip(stored.chunks, self.new_shape(stored), strict=True))

    def new_attrs(self, stored: Stored) -> dict[str, Any]:
        """A result's nodata value is not among them, since each format keeps that in its own way."""
        if stored.path not in self.filtered:
            return self._with_origin_moved(stored)
        bands = self.bands_of(self.filtered[stored.path])
        attrs = {key: value for key, value in _inherited(stored.attrs).items() if key not in (*ENCODING, *RANGES)}
        if (bands[0].scale, bands[0].offset) != (1, 0):
            attrs |= {"scale_factor": bands[0].scale, "add_offset": bands[0].offset}
        # An empty date shows no unit, and channels may differ in theirs.
        shown = [band for band in bands if band.tags.get(UNIT_TAG, UNKNOWN) != UNKNOWN] or bands
        if len({band.tags.get(UNIT_TAG) for band in shown}) == 1:
            attrs |= _own(shown[0].tags) | ({"units": shown[0].unit} if shown[0].unit else {})
        elif shown[0].unit != stored.text("units"):
            attrs |= {"units": shown[0].unit, REASON_TAG: shown[0].tags.get(REASON_TAG, "")}
        return attrs

    def contents(self, stored: Stored, chunks: tuple[int, ...] | None) -> Iterator[tuple[Region, np.ndarray]]:
        """A variable of the output, block by block."""
        if stored.path in self.filtered:
            yield from self.results(self.filtered[stored.path], chunks)
            return
        corner = [part.start for part in self.extent(stored)]
        for region in regions(self.new_shape(stored), chunks):
            there = tuple(slice(part.start + by, part.stop + by) for part, by in zip(region, corner, strict=True))
            with decoding(self.source.path):
                values = stored.array[there or ...]
            yield region, values

    def _with_origin_moved(self, stored: Stored) -> dict[str, Any]:
        """GDAL and rioxarray repeat the transform in an attribute."""
        attrs, group = dict(stored.attrs), posixpath.dirname(stored.path)
        windows = [window for variable, window in self.windows.items() if variable.name.startswith(group)]
        if self.cuts and windows:
            with suppress(ValueError):
                x, a, b, y, d, e = map(float, (stored.text("GeoTransform") or "").split())
                row, col = windows[0].origin
                attrs["GeoTransform"] = f"{x + a * col + b * row} {a} {b} {y + d * col + e * row} {d} {e}"
        return attrs


def _inherited(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attrs.items() if not key.startswith((_OWN, "STATISTICS_"))}


def _own(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if key.startswith(_OWN)}
