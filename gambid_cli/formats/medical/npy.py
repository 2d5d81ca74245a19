"""NumPy's own file. An output's tags follow its values, where `numpy.load` does not look."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from numpy.lib import format as npy

from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import decoding
from gambid_cli.formats.arrays.variable import Variable
from gambid_cli.formats.arrays.writer import ArrayWriter, check_layout_kept
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.medical.bare_array import BareArray, inflated
from gambid_cli.formats.medical.scan import Scan
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass

_MOST_COLOURS, _LONGEST_TAGS = 4, 1 << 20


class NpyFile(Scan):
    """The last two axes are rows and columns, unless the last is short enough to hold colours."""

    def __init__(self, path: str, options: ReadOptions, array: BareArray, tags: dict[str, str]) -> None:
        has_colours = len(array.shape) > 2 and array.shape[-1] <= _MOST_COLOURS < min(array.shape[-3:-1])
        axes = ("yxc" if has_colours else "yx").rjust(len(array.shape), "o")
        if (last := axes.rfind("o")) >= 0:
            axes = f"{axes[:last]}z{axes[last + 1 :]}"
        bands = (BandHeader(array.dtype.newbyteorder("="), options.nodata),) * (array.shape[-1] if has_colours else 1)
        super().__init__(path, options, [Variable(array, axes, bands)], tags)

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if profile.target.suffix.lower() != ".npy":
            return super().own_writer(profile)
        check_layout_kept(self, profile)
        return partial(NpyWriter, source=self)


class NpyWriter(ArrayWriter):
    def _save(self) -> None:
        (variable,) = self.source.variables
        header = {"descr": self.profile.dtype.str, "fortran_order": False, "shape": self.shape_of(variable)}
        with open(self.path, "wb") as file:
            npy.write_array_header_1_0(file, header)
            file.writelines(values.tobytes() for _, values in self.results(variable))
            file.write(json.dumps(self.profile.tags).encode())


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[NpyFile]:
    array, tags = _read_head(path)
    with closing(array), closing(NpyFile(path, options, array, tags)) as file:
        yield file


def read_tags(path: str) -> dict[str, str]:
    with suppress(InputError):
        return _read_head(path)[1]
    return {}


def _read_head(path: str) -> tuple[BareArray, dict[str, str]]:
    with decoding(path), inflated(path) as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
        array = BareArray(path, stream.tell(), shape, dtype, "F" if is_fortran else "C")
        stream.seek(array.end)
        if (rest := stream.read(_LONGEST_TAGS)).startswith(npy.MAGIC_PREFIX):
            raise InputError(f"{path}: holds several arrays, one after another; save each as a file of its own")
    with suppress(ValueError, AttributeError):
        return array, {key: str(value) for key, value in json.loads(rest).items()}
    return array, {}
