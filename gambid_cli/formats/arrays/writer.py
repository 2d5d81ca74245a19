"""Writing the results of an ArrayFile as arrays with the same axes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np

from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import ArrayFile
from gambid_cli.formats.arrays.variable import Region, Variable, regions
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.profile import Hidden, Profile
from gambid_cli.formats.scratch import Scratch


class ArrayWriter(ABC):
    """Tiles come in any order and cut across chunks, so they wait on disk. `_save` then takes them block by block."""

    def __init__(self, path: Path, profile: Profile, source: ArrayFile) -> None:
        self.path, self.profile, self.source = path, profile, source
        self._indexes = {source.places[layer]: index for index, layer in enumerate(source.layers)}
        self.windows = {source.places[layer][0]: source.in_file(layer) for layer in source.layers}
        """The variables that have results, each with the part that the crop leaves of it."""
        shapes = [source.shape_of(layer) for layer in source.layers]
        self._scratch = Scratch(path.with_name(f"{path.name}.layers"), shapes, profile.dtype)

    @abstractmethod
    def _save(self) -> None:
        """Make the file or folder at `path`, with the profile's tags and nodata value."""

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        self._scratch.write(index, window.row, window.col, stored)

    def finish(self, hidden: Hidden | None) -> None:
        if hidden:
            raise InputError(f"{self.source.path}: its gaps cannot be marked in {self.profile.dtype}; pass --nodata")
        self._save()

    def close(self) -> None:
        with suppress(OSError):
            self._scratch.close()

    def shape_of(self, variable: Variable) -> tuple[int, ...]:
        return variable.sized(self.windows[variable].shape)

    def bands_of(self, variable: Variable) -> list[BandHeader]:
        """What the output says of each of its planes."""
        return [self.profile.bands[index] for (each, _), index in self._indexes.items() if each is variable]

    def results(self, variable: Variable, chunks: tuple[int, ...] | None = None) -> Iterator[tuple[Region, np.ndarray]]:
        """All of a variable's result, in C order, a few whole chunks at a time."""
        for region in regions(self.shape_of(variable), chunks):
            yield region, self.result(variable, region)

    def result(self, variable: Variable, region: Region) -> np.ndarray:
        values = np.empty([part.stop - part.start for part in region], self.profile.dtype)
        window = variable.window(region)
        spans = [[0] if axis in "yx" else range(p.start, p.stop) for axis, p in zip(variable.axes, region, strict=True)]
        for plane in product(*spans):
            local = tuple(at - span[0] for at, span in zip(plane, spans, strict=True))
            part = variable.upright(values[variable.region(local, Window.whole(window.shape))])
            part[...] = self._scratch.read_window(self._indexes[variable, plane], window)
        return values


def check_layout_kept(source: ArrayFile, profile: Profile) -> None:
    """Refuse the flags that an output in the source's own format cannot follow."""
    chosen = {source.places[layer][0] for layer in source.layers}
    in_part = sum(variable in chosen for variable, _ in source.places.values()) > len(source.layers)
    for flag, given in {"--cog": profile.options.cog, "--co": profile.creation, "--bands": in_part}.items():
        if given:
            raise InputError(
                f"{source.path}: {profile.target.name} keeps its layout, which {flag} would change; "
                "drop the flag, or name the output .tif"
            )
