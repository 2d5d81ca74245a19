"""A draft that keeps a matrix folder's layout: its files' names, formats, byte order and headers."""

import json
import shutil
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.rasters.drafts import VERSION_TAG, Blueprint, GdalDraft, Hidden
from gambid_cli.rasters.matrices import RECORD
from gambid_cli.rasters.matrix_view import Element, header_of
from gambid_cli.rasters.options import Window
from gambid_cli.rasters.pages import Scratch
from gambid_cli.rasters.source import Source

_POLSARPRO_EXTRAS = ("config*.txt", "mask_valid_pixels.*")
"""What else such a folder holds was derived from the noisy matrix, and would mislead."""


class MatrixDraft:
    def __init__(self, path: Path, plan: Blueprint, source: Source) -> None:
        self._path, self._plan, self._source = path, plan, source
        path.mkdir()
        with ExitStack() as opened:
            self._files = [self._create(index, element, opened) for index, element in enumerate(source.elements)]
            self._opened = opened.pop_all()

    def write(self, index: int, window: Window, stored: np.ndarray) -> None:
        """Not for two threads at once."""
        file = self._files[index]
        if isinstance(file, GdalDraft):
            file.write(0, window, stored)
        else:
            file.write(0, window.row, window.col, stored.astype(self._source.elements[index].dtype))

    def finish(self, hidden: Hidden | None) -> None:
        for file in self._files:
            if isinstance(file, GdalDraft):
                file.finish(None)
        self._opened.close()
        self._copy_companions()
        (self._path / RECORD).write_text(json.dumps(self._plan.tags, indent=1))

    def close(self) -> None:
        with suppress(OSError):
            self._opened.close()

    def _create(self, index: int, element: Element, opened: ExitStack) -> GdalDraft | Scratch:
        path = self._path / element.path.name
        file: GdalDraft | Scratch
        if element.offset is None:
            tags = {VERSION_TAG: self._plan.tags[VERSION_TAG]}
            file = GdalDraft(path, replace(self._plan, grid=element.grid, bands=[self._plan.bands[index]], tags=tags))
        else:
            file = Scratch(path, [element.grid.shape], element.dtype, element.offset)
        opened.callback(file.close)
        return file

    def _copy_companions(self) -> None:
        folder, elements = Path(self._source.path).absolute(), self._source.elements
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

    @staticmethod
    def check(plan: Blueprint, source: Source) -> None:
        options, read = plan.options, source.options
        bare = source.elements[0].offset is not None
        given = {"--crop": read.crop, "--dtype": options.dtype, "--cog": options.cog, "--co": bare and options.creation}
        for flag, value in given.items():
            if value:
                raise InputError(
                    f"{source.path}: a matrix folder keeps its layout, which {flag} would change; "
                    "drop the flag, or name the output .tif"
                )
