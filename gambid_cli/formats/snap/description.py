"""SNAP's XML header, put right for a result."""

import re
from collections.abc import Collection
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gambid_cli.errors import InputError
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.header import BandHeader
from gambid_cli.formats.profile import Profile
from gambid_cli.formats.radar.labels import REASON_TAG, UNIT_TAG

_UNITS = {"db": "intensity_db", "intensity": "intensity", "amplitude": "amplitude"}
_COMPUTED = ("VIRTUAL_BAND", "EXPRESSION", "Filter_Band_Info")
_ELSEWHERE = ("Data_Access", "Image_Display", ".")
"""Where other elements refer to a band by its index."""


def parse(text: str | bytes, path: str) -> Element:
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: SNAP's header is truncated or damaged ({error}); export it again") from error


def as_text(root: Element) -> bytes:
    return b'<?xml version="1.0" encoding="ISO-8859-1"?>\n' + ElementTree.tostring(root, "us-ascii") + b"\n"


def describe_results(
    root: Element, source: ImageFile, profile: Profile, dropped: Collection[str] = (), has_files: bool = False
) -> None:
    """Give the results their type, unit and nodata value, and remove the `dropped` bands.

    A pair's intensity takes the place of its first part. Bands that SNAP computes from others follow the results,
    unless those are gone or in another unit.
    """
    infos, gone, converted = _infos(root), set(dropped), set()
    for layer, new in zip(source.layers, profile.bands, strict=True):
        old = source.band(layer)
        if (info := infos.get(old.part_name or old.name or "")) is None:
            continue
        if old.part_name:
            _remove(root, infos.pop(str(new.name), None))
            converted.add(old.part_name)
            _set(info, "BAND_NAME", str(new.name))
        if new.unit != old.unit and new.tags.get(UNIT_TAG) in _UNITS:
            converted.add(str(old.part_name or old.name))
            _set(info, "PHYSICAL_UNIT", _UNITS[new.tags[UNIT_TAG]])
        _store_as(info, new, profile.nodata)
        if REASON_TAG in new.tags:
            _remove_indexed(root, info, "Band_Statistics")
        if has_files:
            _name_file(root, info)
    _remove_with_dependants(root, gone, converted)
    _renumber(root)


def move_files(root: Element, name: str) -> None:
    """Point the header at NAME.data."""
    root.set("name", f"{name}.dim")
    for element in root.iterfind("Dataset_Id/DATASET_NAME"):
        element.text = name
    for element in root.iterfind("Data_Access/*/*[@href]"):
        element.set("href", f"{name}.data/{element.attrib['href'].partition('/')[2]}")


def _infos(root: Element) -> dict[str, Element]:
    return {info.findtext("BAND_NAME", "").strip(): info for info in root.iter("Spectral_Band_Info")}


def _store_as(info: Element, band: BandHeader, nodata: float | None) -> None:
    facts = {"DATA_TYPE": band.dtype.name, "SCALING_FACTOR": repr(band.scale), "SCALING_OFFSET": repr(band.offset)}
    if nodata is not None:
        facts |= {"NO_DATA_VALUE_USED": "true", "NO_DATA_VALUE": repr(float(nodata)).replace("nan", "NaN")}
    for key, text in facts.items():
        _set(info, key, text)
    for element in [each for each in info if each.tag in _COMPUTED]:
        info.remove(element)


def _name_file(root: Element, info: Element) -> None:
    for file in root.iterfind("Data_Access/Data_File"):
        if file.findtext("BAND_INDEX") == info.findtext("BAND_INDEX"):
            for link in file.iterfind("*[@href]"):
                link.set("href", f"{link.attrib['href'].partition('/')[0]}/{info.findtext('BAND_NAME')}.hdr")


def _remove_with_dependants(root: Element, gone: set[str], converted: set[str]) -> None:
    infos = _infos(root)
    while dependants := {name for name, info in infos.items() if _sources(info) & (gone | converted)} - gone:
        gone |= dependants
    for name in gone & set(infos):
        _remove(root, infos.pop(name))
    for info in infos.values():
        for term in info.findall("VALID_MASK_TERM"):
            if _names_in(term.text) & (gone | converted):
                info.remove(term)
    if converted and not any(info.findtext("PHYSICAL_UNIT") in ("real", "imaginary") for info in infos.values()):
        for attribute in root.iterfind(".//MDElem[@name='Abstracted_Metadata']/MDATTR[@name='SAMPLE_TYPE']"):
            attribute.text = "DETECTED"


def _sources(info: Element) -> set[str]:
    return _names_in(info.findtext("EXPRESSION")) | {info.findtext("Filter_Band_Info/FILTER_SOURCE", "")} - {""}


def _names_in(expression: str | None) -> set[str]:
    return {quoted or bare for quoted, bare in re.findall(r"'([^']*)'|(\w+)", expression or "")}


def _remove(root: Element, info: Element | None) -> None:
    if info is not None:
        _remove_indexed(root, info)
        next(parent for parent in (root, *root) if info in parent).remove(info)


def _indexed(root: Element) -> list[tuple[Element, Element]]:
    """With their parents."""
    parents = (parent for path in _ELSEWHERE for parent in root.findall(path))
    return [(parent, each) for parent in parents for each in parent if each.find("BAND_INDEX") is not None]


def _remove_indexed(root: Element, info: Element, tag: str | None = None) -> None:
    for parent, each in _indexed(root):
        if each is not info and each.findtext("BAND_INDEX") == info.findtext("BAND_INDEX") and tag in (None, each.tag):
            parent.remove(each)


def _renumber(root: Element) -> None:
    infos = _infos(root).values()
    numbers = {info.findtext("BAND_INDEX"): str(number) for number, info in enumerate(infos)}
    for each in {*infos, *(each for _, each in _indexed(root))}:
        for index in each.iterfind("BAND_INDEX"):
            index.text = numbers.get(index.text, index.text)
    for count in root.iterfind("Raster_Dimensions/NBANDS"):
        count.text = str(len(infos))


def _set(parent: Element, key: str, text: str) -> None:
    element = parent.find(key)
    (ElementTree.SubElement(parent, key) if element is None else element).text = text
