"""A Zarr store of version 2 or 3: one array, or a group of variables as xarray writes it."""

import base64
import os
import shutil
import struct
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import zarr

from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import decoding
from gambid_cli.formats.arrays.writer import check_layout_kept
from gambid_cli.formats.checksums import CHECKSUM_TAG, file_checksum
from gambid_cli.formats.cubes.conventions import Stored, as_tags
from gambid_cli.formats.cubes.file import Cube
from gambid_cli.formats.cubes.writer import CubeWriter
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.parts import digest
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.formats.stores import files_in, is_zarr

_DIMENSIONS = "_ARRAY_DIMENSIONS"
_ROOT_FILES = (".zattrs", ".zmetadata", "zarr.json")
"""They hold the checksum itself, or only repeat the other metadata."""
_METADATA = (".zarray", ".zattrs", ".zgroup", "zarr.json")


class ZarrCube(Cube):
    def __init__(self, path: str, options: ReadOptions) -> None:
        self.root = open_store(path)
        self.nodes: dict[str, Any] = {"": self.root}
        if isinstance(self.root, zarr.Group):
            self.nodes |= sorted(self.root.members(max_depth=None))
        stored = [_stored(name, node) for name, node in self.nodes.items() if isinstance(node, zarr.Array)]
        super().__init__(path, options, stored, self.root.attrs.asdict())

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if profile.target.suffix.lower() != ".zarr":
            return super().own_writer(profile)
        check_layout_kept(self, profile)
        return partial(ZarrWriter, source=self)


class ZarrWriter(CubeWriter):
    source: ZarrCube

    def _save(self) -> None:
        source, version = self.source, self.source.root.metadata.zarr_format
        with _quietly():
            for name, node in source.nodes.items():
                if isinstance(node, zarr.Group):
                    attrs = node.attrs.asdict() if name else self.root_attrs()
                    zarr.create_group(self.path / name, zarr_format=version, attributes=attrs)
                else:
                    self._save_array(source.stored[name])
            if isinstance(source.root, zarr.Group):
                zarr.consolidate_metadata(self.path)

    def _save_array(self, stored: Stored) -> None:
        old, attrs, target = stored.array, self.new_attrs(stored), self.path / stored.path
        is_result, version = stored.path in self.filtered, old.metadata.zarr_format
        if not is_result and self.new_shape(stored) == old.shape:
            shutil.copytree(Path(self.source.path, stored.path), target, copy_function=shutil.copyfile)
            if attrs.get("GeoTransform") != stored.attrs.get("GeoTransform"):
                zarr.open_array(target, mode="r+").attrs["GeoTransform"] = attrs["GeoTransform"]
            return
        layout = {"dtype": old.dtype, "fill_value": old.fill_value, "filters": old.filters}
        if is_result:
            layout = {"dtype": self.profile.dtype, "fill_value": self.profile.nodata, "filters": None}
            attrs |= self._nodata_attrs(version) | ({} if stored.path else self.own_attrs())
        else:
            attrs = old.attrs.asdict()
        if version == 3:
            layout |= {"dimension_names": old.metadata.dimension_names, "shards": old.shards}
        new = zarr.create_array(
            target,
            shape=self.new_shape(stored),
            chunks=old.chunks,
            compressors=old.compressors or None,
            attributes=attrs,
            zarr_format=version,
            # With no fill value, version 2 leaves the content of a missing chunk undefined.
            config={"write_empty_chunks": layout["fill_value"] is None},
            **layout,
        )
        for region, values in self.contents(stored, old.shards or old.chunks):
            new[region] = values

    def _nodata_attrs(self, version: int) -> dict[str, Any]:
        """In version 3, xarray keeps the nodata value in an attribute, and a float as Base64."""
        nodata = self.profile.nodata
        if nodata is None or version == 2:
            return {}
        is_float = self.profile.dtype.kind == "f"
        return {"_FillValue": base64.b64encode(struct.pack("<d", nodata)).decode() if is_float else int(nodata)}


def open_store(path: str, mode: str = "r") -> Any:
    """Consolidated metadata may be out of date, and a local store has no need of it."""
    if not is_zarr(path):
        way_out = "copy it again" if os.path.isdir(path) else "give a store's folder on this machine"
        raise InputError(f"{path}: is not a Zarr store, since it has no zarr.json, .zgroup or .zarray; {way_out}")
    with decoding(path), _quietly():
        with suppress(zarr.errors.ContainsArrayError, zarr.errors.GroupNotFoundError):
            return zarr.open_group(Path(path), mode=mode, use_consolidated=False)  # type: ignore[arg-type]
        return zarr.open_array(Path(path), mode=mode)


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[ZarrCube]:
    with decoding(path), _quietly():
        cube = ZarrCube(path, options)
    with closing(cube):
        yield cube


def read_tags(path: str) -> dict[str, str]:
    with suppress(InputError):
        return as_tags(open_store(path).attrs.asdict())
    return {}


def content_checksum(path: str, quick: bool) -> int:
    """Of every file in the store. `quick` takes only the sizes of the chunks."""
    attrs = {key: value for key, value in open_store(path).attrs.asdict().items() if key != CHECKSUM_TAG}
    files = {
        Path(name).as_posix(): os.path.getsize(file)
        if quick and os.path.basename(file) not in _METADATA
        else file_checksum(file)
        for file in files_in(path)
        if (name := os.path.relpath(file, path)) not in _ROOT_FILES and os.path.basename(file) != ".DS_Store"
    }
    return int(digest([attrs, files])[:16], 16)


def store_checksum(path: str, text: str) -> None:
    with _quietly():
        root = open_store(path, "r+")
        root.attrs[CHECKSUM_TAG] = text
        if isinstance(root, zarr.Group):
            zarr.consolidate_metadata(path)


def _stored(name: str, array: Any) -> Stored:
    attrs = array.attrs.asdict()
    dims = getattr(array.metadata, "dimension_names", None) or attrs.get(_DIMENSIONS) or [None] * array.ndim
    named = tuple(dim or f"dim_{at - array.ndim}" for at, dim in enumerate(dims))
    return Stored(name, named, array, attrs | _nodata(array, attrs), array.chunks)


def _nodata(array: Any, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """In a store that xarray did not write, the fill value is only the content of missing chunks, most often 0."""
    if array.dtype.kind not in "iuf":
        return {}
    if isinstance(coded := attrs.get("_FillValue"), str):
        with suppress(ValueError, struct.error):
            return {"_FillValue": struct.unpack("<d", base64.b64decode(coded))[0]}
    is_declared = array.metadata.zarr_format == 2 and (_DIMENSIONS in attrs or array.fill_value)
    return {"_FillValue": array.fill_value} if is_declared and array.fill_value is not None else {}


@contextmanager
def _quietly() -> Iterator[None]:
    """Zarr warns of each stray file, and of each feature that its standard lacks so far."""
    with warnings.catch_warnings(action="ignore"):
        yield
