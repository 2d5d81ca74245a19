"""The files that GDAL reads along with a raster, when that raster is replaced.

What the user put in them stays. What describes the old pixels (statistics, overviews) must not.
"""

import os
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

from gambid_cli.errors import InputError
from gambid_cli.formats.gdal.session import explained, ignoring_sidecars

SIDECARS = (".aux.xml", ".msk", ".ovr")
_CONTAINERS = ("PAMRasterBand", "Metadata")
_WRITTEN_OF_FILE = {"SRS", "GeoTransform", "GCPList"}
_WRITTEN_OF_BAND = {"Description", "NoDataValue", "Scale", "Offset", "UnitType", "ColorInterp"}
_WRITTEN_DOMAINS = {"IMAGE_STRUCTURE", "RPC", "GEOLOCATION"}


def carry_over(target: Path, draft: Path) -> list[str]:
    """Put beside the draft the sidecars that must change. Gives the suffixes of those that must go."""
    if os.path.isfile(f"{target}.ovr"):
        _rebuild_overviews(target, draft)
    old = _parse(f"{target}.aux.xml")
    if old is None:
        return []
    before, obsolete = ElementTree.tostring(old), []
    _drop_statistics(old)
    if any(item.get("key", "").startswith("GAMBID_") for item in old.iter("MDI")):  # It came with the old result.
        _drop_written(old, _own_tags(target))
        obsolete = [".aux.xml", ".msk"]
    if (new := _parse(f"{draft}.aux.xml")) is not None:
        _merge(old, new)
    elif ElementTree.tostring(old) == before or (obsolete and not len(old)):
        return obsolete
    ElementTree.ElementTree(old if new is None else new).write(f"{draft}.aux.xml", "utf-8")
    return obsolete


def lasting_metadata(path: str) -> str:
    """What an .aux.xml says apart from statistics; empty if that is nothing."""
    root = _parse(path)
    if root is None:
        return ""
    _drop_statistics(root)
    return ElementTree.canonicalize(ElementTree.tostring(root, "unicode"), strip_text=True) if len(root) else ""


def _parse(path: str) -> Element | None:
    with suppress(OSError, ElementTree.ParseError):
        return ElementTree.parse(path).getroot()
    return None


def _drop_statistics(parent: Element) -> None:
    for child in list(parent):
        _drop_statistics(child)
        if child.tag == "Histograms" or child.get("key", "").startswith("STATISTICS_") or _is_empty(child):
            parent.remove(child)


def _drop_written(parent: Element, tags: dict[str, str]) -> None:
    for child in list(parent):
        _drop_written(child, tags)
        key = child.get("key", "")
        is_written = child.tag in _WRITTEN_OF_FILE | _WRITTEN_OF_BAND or child.get("domain") in _WRITTEN_DOMAINS
        if is_written or key.startswith("GAMBID_") or (key in tags and tags[key] == child.text) or _is_empty(child):
            parent.remove(child)


def _is_empty(element: Element) -> bool:
    return element.tag in _CONTAINERS and not len(element) and not element.get("format")


def _own_tags(path: Path) -> dict[str, str]:
    with suppress(InputError), explained(path, "is unreadable", ""), ignoring_sidecars(), rasterio.open(path) as old:
        return old.tags()
    return {}


def _merge(old: Element, new: Element) -> None:
    """Add to the new what only the old has."""

    def place(element: Element) -> tuple[str | None, ...]:
        return element.tag, element.get("band"), element.get("domain"), element.get("key")

    present = {place(child): child for child in new}
    for child in old:
        if place(child) not in present:
            new.append(child)
        elif child.tag in _CONTAINERS:
            _merge(child, present[place(child)])


def _rebuild_overviews(target: Path, draft: Path) -> None:
    """At the same levels. They are built on a view of the draft, so that its own bytes stay as they are."""
    try:
        with explained(target, "is unreadable", ""), rasterio.open(f"{target}.ovr") as old:
            width, further, method = old.width, old.overviews(1), old.tags(1).get("RESAMPLING", "").lower()
    except InputError:
        return  # It holds no overviews, so it cannot show old pixels.
    view = f"{draft}.vrt"
    with explained(f"{target}.ovr", "could not be built again", "check the free space, or remove it"):
        rasterio.shutil.copy(draft, view, driver="VRT")
        with rasterio.Env(COMPRESS_OVERVIEW="DEFLATE"), rasterio.open(view, "r+") as new:
            first = max(round(new.width / width), 2)
            factors = [first * factor for factor in (1, *further) if first * factor < 2 * max(new.shape)]
            new.build_overviews(factors or [2], Resampling.__members__.get(method, Resampling.average))
    os.replace(f"{view}.ovr", f"{draft}.ovr")
