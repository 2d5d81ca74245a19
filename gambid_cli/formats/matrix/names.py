"""The names of a matrix's elements and of their files. Light enough for planning."""

import os
import re
from collections.abc import Iterable

RECORD = "gambid.json"
"""In an output folder: the tags that a raster would hold. The elements stay bare pixels."""

_ELEMENT = re.compile(r"([CT])([1-4])([1-4])(_real|_imag)?\.(bin|img|tif|tiff)", re.IGNORECASE)


def element_names(letter: str, size: int) -> list[str]:
    """In PolSARpro's order: the upper triangle, row by row."""
    places = [(row, col) for row in range(1, size + 1) for col in range(row, size + 1)]
    return [f"{letter}{i}{j}{part}" for i, j in places for part in ([""] if i == j else ["_real", "_imag"])]


def size_of_matrix(band_names: Iterable[str | None]) -> int | None:
    """2 or 3, if bands of these names are a whole matrix in order."""
    names = [(name or "").lower() for name in band_names]
    return next((size for size in (2, 3) for letter in "ct" if names == element_names(letter, size)), None)


def element_files(names: Iterable[str]) -> dict[str, str]:
    """Among a folder's entries, each element's file. There are none unless a signed element shows a matrix."""
    matches = [match for name in sorted(names, reverse=True) if (match := _ELEMENT.fullmatch(name))]
    found = {f"{m[1].upper()}{m[2]}{m[3]}{(m[4] or '').lower()}": m[0] for m in matches}
    return found if any("_" in element for element in found) else {}


def description_of(folder: str | os.PathLike[str]) -> list[str]:
    """The NAME.dim that belongs with SNAP's NAME.data, whether or not it exists; none for any other folder."""
    stem, suffix = os.path.splitext(folder)
    return [f"{stem}.dim"] if suffix == ".data" else []


def elements_in(folder: str | os.PathLike[str]) -> dict[str, str]:
    """Each element's path; none if this is no matrix folder."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return {element: os.path.join(folder, name) for element, name in element_files(names).items()}


def is_matrix_folder(path: str) -> bool:
    """A result that has lost its elements still has its record."""
    return os.path.isdir(path) and (bool(elements_in(path)) or os.path.isfile(os.path.join(path, RECORD)))
