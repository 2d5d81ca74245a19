"""A matrix folder as one image, with a band for each element."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from gambid_cli.errors import InputError
from gambid_cli.formats.foreign import names_a_format
from gambid_cli.formats.gdal.file import GdalFile
from gambid_cli.formats.gdal.header import read_header
from gambid_cli.formats.gdal.reader import UNREADABLE, open_dataset
from gambid_cli.formats.gdal.session import Dataset, explained, gdal_session
from gambid_cli.formats.matrix.elements import Element, read_elements, view_of
from gambid_cli.formats.matrix.names import RECORD
from gambid_cli.formats.matrix.writer import MatrixWriter
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass


class MatrixFolder(GdalFile):
    def __init__(self, path: str, options: ReadOptions, view: Dataset, elements: list[Element]) -> None:
        super().__init__(path, options, view, [read_header(view, path, options.nodata)])
        self._elements = elements
        if not self.is_matrix:
            raise InputError(f"{path}: the elements of a matrix stay together; drop --bands, or name their files")

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if names_a_format(profile.target.name):
            return None
        options, is_bare = profile.options, self._elements[0].offset is not None
        given = {"--crop": self.options.crop, "--dtype": options.dtype, "--cog": options.cog}
        for flag, value in (given | {"--co": is_bare and options.creation}).items():
            if value:
                raise InputError(
                    f"{self.path}: a matrix folder keeps its layout, which {flag} would change; "
                    "drop the flag, or name the output .tif"
                )
        return partial(MatrixWriter, folder=Path(self.path).absolute(), elements=self._elements)


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[MatrixFolder]:
    with gdal_session(0):
        elements = read_elements(path)
        with closing(open_dataset(path, view_of(elements), ROOT_PATH=str(Path(path).absolute()))) as view:
            with explained(path, *UNREADABLE):
                folder = MatrixFolder(path, options, view, elements)
            with closing(folder):
                yield folder


def read_tags(path: str) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return dict(json.loads(Path(path, RECORD).read_bytes()))
    return {}
