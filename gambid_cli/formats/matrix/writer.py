"""Writing a matrix folder with the layout of another: its files' names, formats, byte order and headers."""

import json
import shutil
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from gambid_cli.core.window import Window
from gambid_cli.formats.gdal.writer import GdalWriter
from gambid_cli.formats.matrix.elements import Element, header_of
from gambid_cli.formats.matrix.names import RECORD
from gambid_cli.formats.profile import VERSION_TAG, Hidden, Profile
from gambid_cli.formats.scratch import Scratch

_POLSARPRO_EXTRAS = ("config*.txt", "mask_valid_pixels.*")
"""What else such a folder holds was derived from the noisy matrix, and would mislead."""


class MatrixWriter:
    def __init__(self, path: Path, profile: Profile, folder: Path, elements: list[Element]) -> None:
        self._path, self._profile, self._folder, self._elements = path, profile, folder, elements
        path.mkdir()
        with ExitStack() as opened:
            self._files = [self._create(index, element, opened) for index, element in enumerate(elements)]
            self._opened = opened.pop_all()

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        file = self._files[index]
        if isinstance(file, GdalWriter):
            file.write(0, window, stored)
        else:
            file.write(0, window.row, window.col, stored.astype(self._elements[index].dtype))

    def finish(self, hidden: Hidden | None) -> None:
        for file in self._files:
            if isinstance(file, GdalWriter):
                file.finish(None)
        self._opened.close()
        self._copy_companions()
        (self._path / RECORD).write_text(json.dumps(self._profile.tags, indent=1))

    def close(self) -> None:
        with suppress(OSError):
            self._opened.close()

    def _create(self, index: int, element: Element, opened: ExitStack) -> GdalWriter | Scratch:
        path = self._path / element.path.name
        file: GdalWriter | Scratch
        if element.offset is None:
            tags = {VERSION_TAG: self._profile.tags[VERSION_TAG]}
            file = GdalWriter(
                path, replace(self._profile, grid=element.grid, bands=[self._profile.bands[index]], tags=tags)
            )
        else:
            file = Scratch(path, [element.grid.shape], element.dtype, element.offset)
        opened.callback(file.close)
        return file

    def _copy_companions(self) -> None:
        folder, elements = self._folder, self._elements
        companions = [header for element in elements if (header := header_of(element.path))]
        companions += [path for pattern in _POLSARPRO_EXTRAS for path in folder.glob(pattern)]
        if folder.suffix == ".data":  # SNAP's description lists every other band and grid, so all must be there.
            companions = [path for path in folder.iterdir() if not (self._path / path.name).exists()]
            if (dim := folder.with_suffix(".dim")).is_file() and self._path.suffix == ".data":
                text = dim.read_bytes().replace(f'"{folder.name}/'.encode(), f'"{self._path.name}/'.encode())
                self._path.with_suffix(".dim").write_bytes(text)
        for path in companions:
            if path.is_dir():
                shutil.copytree(path, self._path / path.name, copy_function=shutil.copyfile)
            else:
                shutil.copyfile(path, self._path / path.name)
