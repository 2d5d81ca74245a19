"""A NetCDF file, classic or of version 4."""

import math
import os
import posixpath
import threading
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import netCDF4
import numpy as np

from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import decoding
from gambid_cli.formats.arrays.variable import regions
from gambid_cli.formats.arrays.writer import check_layout_kept
from gambid_cli.formats.checksums import CHECKSUM_TAG
from gambid_cli.formats.cubes.conventions import Stored, as_tags
from gambid_cli.formats.cubes.file import Cube
from gambid_cli.formats.cubes.writer import CubeWriter
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.parts import digest
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.formats.table import NETCDF

_LOCK = threading.RLock()
"""The library takes one thread at a time."""
_CHUNK_CACHE = 1 << 20
"""Chunks are read and written whole, and the library's own cache would take 16 MB or more for each variable."""


class NetcdfCube(Cube):
    def __init__(self, path: str, options: ReadOptions, dataset: Any) -> None:
        self.dataset = dataset
        if dataset.data_model.startswith("NETCDF3") and os.path.getsize(path) < _classic_size(dataset):
            raise InputError(f"{path}: is truncated (its header points past its end); copy or download it again")
        super().__init__(path, options, _variables(dataset), _attrs(dataset), _LOCK)

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if profile.target.suffix.lower() not in NETCDF:
            return super().own_writer(profile)
        check_layout_kept(self, profile)
        if profile.dtype.kind == "u" and self.dataset.data_model not in ("NETCDF4", "NETCDF3_64BIT_DATA"):
            raise InputError(f"{self.path}: is classic NetCDF, which has no {profile.dtype}; pass another --dtype")
        return partial(NetcdfWriter, source=self)


class NetcdfWriter(CubeWriter):
    source: NetcdfCube

    def _save(self) -> None:
        old = self.source.dataset
        try:
            with _LOCK, netCDF4.Dataset(self.path.absolute(), "w", format=old.data_model, auto_complex=True) as new:
                # All is defined first, since a classic file moves its data whenever its header grows.
                for group in _groups(old):
                    self._define_group(group, new)
                variables = {stored: self._define(stored, new) for stored in self.source.stored.values()}
                for stored, variable in variables.items():
                    for region, values in self.contents(stored, self.new_chunks(stored)):
                        variable[region or ...] = values
        except RuntimeError as error:
            raise InputError(f"{self.profile.target}: could not be written ({error}); check the free space") from error

    def _define_group(self, old: Any, root: Any) -> None:
        new = root.createGroup(old.path) if old.parent else root
        new.setncatts(_attrs(old) if old.parent else self.root_attrs())
        for name, dim in old.dimensions.items():
            part = self.cuts.get((name, len(dim)), slice(0, len(dim)))
            new.createDimension(name, None if dim.isunlimited() else part.stop - part.start)

    def _define(self, stored: Stored, root: Any) -> Any:
        old, attrs = stored.array, self.new_attrs(stored)
        group = root[old.group().path] if old.group().parent else root
        if stored.path in self.filtered:
            kind, fill = self.profile.dtype, self.profile.nodata
        else:
            kind, fill = _type_in(group, old), attrs.pop("_FillValue", None)
        layout = {"chunksizes": self.new_chunks(stored), **_compression(old.filters() or {})}
        new = group.createVariable(stored.name, kind, stored.dims, fill_value=fill, **layout)
        new.setncatts(attrs)
        return _as_stored(new)


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[NetcdfCube]:
    with _opened(path) as dataset:
        with _LOCK, decoding(path):
            cube = NetcdfCube(path, options, dataset)
        with closing(cube):
            yield cube


def read_tags(path: str) -> dict[str, str]:
    with suppress(InputError), _LOCK, _opened(path) as dataset:
        return as_tags(_attrs(dataset))
    return {}


def content_checksum(path: str, quick: bool) -> int:
    """Of every group and variable. `quick` leaves out the values."""
    with _LOCK, _opened(path) as dataset, decoding(path):
        facts: list[object] = [[group.path, _listed(_attrs(group))] for group in _groups(dataset)]
        for each in _variables(dataset):
            total = 0
            for region in () if quick else regions(each.array.shape, each.chunks):
                values = np.asarray(each.array[region or ...])
                total = zlib.crc32(
                    repr(values.tolist()).encode() if values.dtype.hasobject else values.tobytes(), total
                )
            facts.append([each.path, each.dims, each.array.shape, each.dtype.name, _listed(each.attrs), total])
    return int(digest(facts)[:16], 16)


def store_checksum(path: str, text: str) -> None:
    with _LOCK, _opened(path, "a") as dataset:
        dataset.setncattr(CHECKSUM_TAG, text)


@contextmanager
def _opened(path: str, mode: str = "r") -> Iterator[Any]:
    with _LOCK, decoding(path):
        dataset = netCDF4.Dataset(os.path.abspath(path), mode, auto_complex=True)  # type: ignore[arg-type]
    try:
        yield dataset
    finally:
        with _LOCK:
            dataset.close()


def _groups(group: Any) -> Iterator[Any]:
    yield group
    for each in group.groups.values():
        yield from _groups(each)


def _variables(dataset: Any) -> list[Stored]:
    return [
        Stored(
            posixpath.join(group.path, name).lstrip("/"),
            variable.dimensions,
            _as_stored(variable),
            _attrs(variable),
            tuple(chunks) if isinstance(chunks := variable.chunking(), list) else None,
            float(netCDF4.default_fillvals["f4"]) if variable.dtype in ("f4", "f8") else None,
        )
        for group in _groups(dataset)
        for name, variable in group.variables.items()
    ]


def _as_stored(variable: Any) -> Any:
    variable.set_auto_maskandscale(False)
    variable.set_auto_chartostring(False)
    if isinstance(variable.chunking(), list):
        variable.set_var_chunk_cache(_CHUNK_CACHE)
    return variable


def _attrs(owner: Any) -> dict[str, Any]:
    return {name: owner.getncattr(name) for name in owner.ncattrs()}


def _listed(attrs: Any) -> dict[str, str]:
    return {name: repr(np.ravel(value).tolist()) for name, value in attrs.items() if name != CHECKSUM_TAG}


def _type_in(group: Any, variable: Any) -> Any:
    """A type that the file itself defines has to be defined again."""
    old = variable.datatype
    if variable.dtype is str:
        return str
    if variable.dtype.kind == "c" or isinstance(old, np.dtype):
        return variable.dtype.newbyteorder("=")
    if known := (group.enumtypes | group.vltypes | group.cmptypes).get(old.name):
        return known
    if isinstance(old, netCDF4.EnumType):
        return group.createEnumType(old.dtype, old.name, old.enum_dict)
    create = group.createVLType if isinstance(old, netCDF4.VLType) else group.createCompoundType
    return create(old.dtype, old.name)


def _compression(filters: dict[str, Any]) -> dict[str, Any]:
    """Any codec becomes Deflate, which every build of the library has."""
    if not any(filters.get(codec) for codec in ("zlib", "zstd", "szip", "bzip2", "blosc")):
        return {}
    level = filters["complevel"] if filters["zlib"] else 1
    return {"compression": "zlib", "complevel": level, "shuffle": filters["shuffle"]}


def _classic_size(dataset: Any) -> int:
    """The least that a whole file takes. The library gives zeros for a missing end."""

    def padded(size: int) -> int:
        return -(-size // 4) * 4

    def named(name: str) -> int:
        return 4 + padded(len(name.encode()))

    def attributes(owner: Any) -> int:
        sizes = {
            name: len(value) if isinstance(value, str) else np.asarray(value).nbytes
            for name, value in _attrs(owner).items()
        }
        return 8 + sum(named(name) + 8 + padded(size) for name, size in sizes.items())

    header = 24 + sum(named(name) + 4 for name in dataset.dimensions) + attributes(dataset)
    offset = 4 if dataset.data_model == "NETCDF3_CLASSIC" else 8
    return header + sum(
        named(name) + 12 + offset + 4 * each.ndim + attributes(each) + math.prod(each.shape) * each.dtype.itemsize
        for name, each in dataset.variables.items()
    )
