"""The files that describe one raster of a Sentinel-1 product, wherever the product lies.

For measurement/NAME.tiff they are manifest.safe, annotation/NAME.xml, and the tables calibration-NAME.xml and
noise-NAME.xml in annotation/calibration.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from gambid_cli.core.window import Shape
from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.virtual_files import read_bytes
from gambid_cli.formats.grid import Grid
from gambid_cli.urls import redact

MAX_TABLE_BYTES = 32 << 20
"""Real tables hold about 1 MB."""
_PATH = re.compile(r"(.*[/!])([^/!]*)/([^/?&]+)(\.tiff?)([?&].*)?", re.IGNORECASE)
_IN_MEASUREMENT = re.compile(r"(^|[/\\!])measurement[/\\][^/\\?&]+([?&].*)?$")
_PROCESSOR = re.compile(rb"""<[^<>]*\bname=["']Sentinel-1 IPF["'][^<>]*>""")


def is_measurement(path: str) -> bool:
    return bool(_IN_MEASUREMENT.search(os.path.abspath(path) if os.path.exists(path) else path))


@dataclass
class Product:
    raster: str

    @cached_property
    def version(self) -> float | None:
        """Of the processor (IPF) that made it. A manifest lists the last step first."""
        with self.reading("manifest"), suppress(FileNotFoundError):
            software = _PROCESSOR.search(self._read("manifest"))
            found = software and re.search(rb"""version=["'](\d+\.\d+)""", software[0])
            return float(found[1]) if found else None
        return None

    @cached_property
    def annotation(self) -> Element:
        """Empty if there is none."""
        with self.reading("annotation"), suppress(FileNotFoundError):
            return ElementTree.fromstring(self._read("annotation"))
        return Element("product")

    def grid(self, shape: Shape) -> Grid:
        """The annotation's control points, for a raster that a tool has saved without its own copy of them."""
        names = "line", "pixel", "longitude", "latitude", "height"
        with self.reading("annotation"):
            points = [
                [float(text_in(each, name)) for name in names]
                for each in all_named(self.annotation, "geolocationGridPoint")
            ]
        gcps = tuple(GroundControlPoint(*point, id=str(number)) for number, point in enumerate(points, 1))
        return Grid(shape, CRS.from_epsg(4326) if gcps else None, gcps=gcps)

    def table(self, kind: str, way_out: str = "") -> Element:
        """Call it within `reading`."""
        try:
            return ElementTree.fromstring(self._read(kind))
        except FileNotFoundError:
            raise InputError(
                f"{self.raster}: --calibrate needs its Sentinel-1 {kind} table, {redact(self.path_of(kind))}; "
                f"give the whole SAFE folder or zip{way_out}"
            ) from None

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        """Blame that file for whatever goes wrong."""
        try:
            yield
        except InputError:
            raise
        except (OSError, ValueError, OverflowError, ElementTree.ParseError) as error:
            what = kind if kind in ("manifest", "annotation") else f"{kind} table"
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"{self.path_of(kind)}: is not a usable {what} ({cause}); download the product again"
            ) from error

    @property
    def co_polarised(self) -> str:
        """The name that a GRD's VV or HH raster has. That is always its first."""
        root, folder, name, suffix, query = self._parts
        name = re.sub(r"(?<=-)([hv])[hv](?=-|$)", r"\1\1", name)
        return f"{root}{folder}/{re.sub(r'-002(?=(-cog)?$)', '-001', name)}{suffix}{query}"

    def path_of(self, kind: str) -> str:
        root, _, name, _, query = self._parts
        places = {"manifest": "manifest.safe", "annotation": f"annotation/{name}.xml"}
        return root + places.get(kind, f"annotation/calibration/{kind}-{name}.xml") + query

    @cached_property
    def _parts(self) -> tuple[str, ...]:
        """The query of a signed address serves for the other files too."""
        if os.path.exists(self.raster):
            folder, name = os.path.split(os.path.abspath(self.raster))
            return os.path.join(os.path.dirname(folder), ""), os.path.basename(folder), *os.path.splitext(name), ""
        parts = _PATH.fullmatch(self.raster)
        return parts.groups("") if parts else ("", "", self.raster, "", "")

    def _read(self, kind: str) -> bytes:
        text = read_bytes(self.path_of(kind), MAX_TABLE_BYTES + 1)
        if len(text) > MAX_TABLE_BYTES:
            raise ValueError(f"it is above the limit of {MAX_TABLE_BYTES >> 20} MiB")
        return text


def all_named(parent: Element, name: str) -> list[Element]:
    return parent.findall(f".//{{*}}{name}")


def text_in(parent: Element, name: str) -> str:
    return parent.findtext(f".//{{*}}{name}", "").strip()


def numbers_in(parent: Element, name: str) -> np.ndarray:
    return np.array(text_in(parent, name).split(), float)
