"""OME-Zarr, up to version 0.5. Each image's finest level is filtered, and its other levels are made from the result."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import zarr

from gambid_cli.errors import InputError
from gambid_cli.formats.arrays.file import decoding
from gambid_cli.formats.arrays.variable import Variable, regions
from gambid_cli.formats.arrays.writer import ArrayWriter, check_layout_kept
from gambid_cli.formats.cubes.zarr_store import content_checksum, open_store, store_checksum
from gambid_cli.formats.encoding import cast
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.medical.names import multiscale_of
from gambid_cli.formats.medical.scan import Geometry, Scan
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.profile import Profile, WriterClass
from gambid_cli.formats.tiff_pages.descriptions import described_anew

__all__ = ["content_checksum", "open_file", "read_tags", "store_checksum"]

_LETTERS = {"time": "t", "channel": "c"}
_UNITS = {"micrometer": "um", "nanometer": "nm", "millimeter": "mm"}
_SECONDS = {"second": 1, "millisecond": 1e-3, "minute": 60, "hour": 3600}
_OME_XML = "OME/METADATA.ome.xml"


class OmeZarr(Scan):
    modality = "microscopy"

    def __init__(self, path: str, options: ReadOptions) -> None:
        root = open_store(path)
        self.nodes: dict[str, Any] = {"": root, **dict(sorted(root.members(max_depth=None)))}
        self.levels: dict[Variable, list[str]] = {}
        """The paths of each image's arrays, finest first."""
        geometries = []
        for name, node in self.nodes.items():
            attrs = node.attrs.asdict()
            if (pyramid := multiscale_of(attrs)) and "image-label" not in attrs.get("ome", attrs):
                if "labels" in name.split("/"):
                    continue
                levels = [str(PurePosixPath(name, level["path"])) for level in pyramid["datasets"]]
                variable = _variable(self.nodes[levels[0]], pyramid, name, options.nodata)
                self.levels[variable] = levels
                geometries.append(_geometry(pyramid, variable.axes))
        if not self.levels:
            raise InputError(f"{path}: holds labels or nothing, and no image; give the image that they belong to")
        super().__init__(path, options, list(self.levels), read_tags(path))
        self.set_geometry(geometries[0])

    def own_writer(self, profile: Profile) -> WriterClass | None:
        if profile.target.suffix.lower() != ".zarr":
            return super().own_writer(profile)
        check_layout_kept(self, profile)
        if self.options.crop or self.layers != self.all_layers:
            raise InputError(f"{self.path}: an OME-Zarr is written whole; drop --crop and --bands, or name a .tif")
        return partial(OmeZarrWriter, source=self)


class OmeZarrWriter(ArrayWriter):
    source: OmeZarr

    def _save(self) -> None:
        source = self.source
        rewritten = {level for levels in source.levels.values() for level in levels}
        with warnings.catch_warnings(action="ignore"):
            for name, node in source.nodes.items():
                if isinstance(node, zarr.Group):
                    attrs = {key: value for key, value in node.attrs.items() if not key.startswith("GAMBID_")}
                    attrs |= {} if name else self.profile.tags
                    zarr.create_group(self.path / name, zarr_format=node.metadata.zarr_format, attributes=attrs)
                elif name not in rewritten:
                    shutil.copytree(Path(source.path, name), self.path / name, copy_function=shutil.copyfile)
            for variable, levels in source.levels.items():
                arrays = list(map(self._like, levels))
                for region, values in self.results(variable, arrays[0].shards or arrays[0].chunks):
                    arrays[0][region] = values
                for finer, coarser in pairwise(arrays):
                    _shrink(finer, coarser)
        if (xml := Path(source.path, _OME_XML)).is_file():
            (self.path / _OME_XML).parent.mkdir(exist_ok=True)
            text = described_anew(xml.read_text("utf-8"), source.shape, self.profile.dtype, False)
            (self.path / _OME_XML).write_text(text, "utf-8")

    def _like(self, name: str) -> Any:
        old = self.source.nodes[name]
        if (version := old.metadata.zarr_format) == 3:
            layout = {"dimension_names": old.metadata.dimension_names, "shards": old.shards}
        else:
            layout = {"chunk_key_encoding": {"name": "v2", "separator": old.metadata.dimension_separator}}
        return zarr.create_array(
            self.path / name,
            shape=old.shape,
            dtype=self.profile.dtype,
            chunks=old.chunks,
            compressors=old.compressors or None,
            fill_value=0,
            attributes=old.attrs.asdict(),
            zarr_format=version,
            **layout,
        )


@contextmanager
def open_file(path: str, options: ReadOptions) -> Iterator[OmeZarr]:
    with decoding(path), warnings.catch_warnings(action="ignore"):
        file = OmeZarr(path, options)
    with closing(file):
        yield file


def read_tags(path: str) -> dict[str, str]:
    try:
        return {key: str(value) for key, value in open_store(path).attrs.items() if key.startswith("GAMBID_")}
    except InputError:
        return {}


def _variable(array: Any, pyramid: dict[str, Any], name: str, nodata: float | None) -> Variable:
    """The standard puts the axes of space last, whatever their names."""
    letters = [
        _LETTERS.get(axis.get("type"), axis["name"] if axis["name"] in "tc" else "o") for axis in pyramid["axes"]
    ]
    space = [
        at for at, axis in enumerate(pyramid["axes"]) if letters[at] == "o" and axis.get("type", "space") == "space"
    ]
    for at, letter in zip(reversed(space), "xyz", strict=False):
        letters[at] = letter
    channels = array.shape[letters.index("c")] if "c" in letters else 1
    bands = (BandHeader(array.dtype.newbyteorder("="), nodata),) * channels
    return Variable(array, "".join(letters), bands, array.chunks, name)


def _geometry(pyramid: dict[str, Any], letters: str) -> Geometry:
    steps = [
        *pyramid["datasets"][0].get("coordinateTransformations", ()),
        *pyramid.get("coordinateTransformations", ()),
    ]
    if not (scales := [step["scale"] for step in steps if "scale" in step]):
        return Geometry()
    sizes = dict(zip(letters, np.prod(scales, axis=0).tolist(), strict=True))
    units = {letter: axis.get("unit") for letter, axis in zip(letters, pyramid["axes"], strict=True)}
    seconds = sizes.get("t", 0) * _SECONDS.get(units.get("t") or "", 0)
    return Geometry((sizes.get("z", 1.0), sizes["y"], sizes["x"]), _UNITS.get(units["x"], "pixel"), seconds)


def _shrink(finer: Any, coarser: Any) -> None:
    """Fill a level with the means of blocks of the one before."""
    factors = [max(round(old / new), 1) for old, new in zip(finer.shape, coarser.shape, strict=True)]
    for region in regions(coarser.shape, coarser.chunks):
        places = []
        for part, factor, old, new in zip(region, factors, finer.shape, coarser.shape, strict=True):
            step = factor if abs(old - new * factor) < factor else old / new
            starts = (np.arange(part.start, part.stop) * step).astype(int)
            places.append(np.minimum(starts[:, None] + np.arange(factor), old - 1))
        values = finer[tuple(slice(each.min(), each.max() + 1) for each in places)]
        for axis, each in enumerate(places):
            values = values.take(each - each.min(), axis).mean(axis + 1, np.float32)
        coarser[region] = cast(values, coarser.dtype)
