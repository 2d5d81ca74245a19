"""A Sentinel-1 product's own calibration: backscatter = |DN|^2 / A^2.

For measurement/NAME.tiff, A is in annotation/calibration/calibration-NAME.xml: a list of vectors, each for one image
line, with values at listed pixels. Lines and pixels count from 0, the outer vectors may lie beyond the image, and A
between them is interpolated linearly.
"""

import posixpath
from dataclasses import dataclass

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.formats.archives import open_bytes

_ELEMENTS = {"sigma0": "sigmaNought", "gamma0": "gamma", "beta0": "betaNought"}
MAX_TABLE_BYTES = 32 << 20
"""Real tables hold about 1 MB."""


@dataclass(frozen=True)
class CalibrationTable:
    quantity: str
    lines: np.ndarray
    vectors: list[tuple[np.ndarray, np.ndarray]]
    """For each line, its pixels and their values of A."""
    origin: tuple[int, int] = (0, 0)
    """Of the crop, from which windows count."""

    def at(self, window: Window) -> Pixels:
        """A for every pixel of a window."""
        window = window.shifted(*self.origin)
        rows = np.arange(window.row, window.row + window.height)
        cols = np.arange(window.col, window.col + window.width)
        position = np.interp(rows, self.lines, np.arange(len(self.lines)))
        above = position.astype(int)
        first = above[0]
        near = [np.interp(cols, *vector) for vector in self.vectors[first : above[-1] + 2]]
        table = np.array([*near, near[-1]], np.float32)
        values = np.diff(table, axis=0)[above - first]
        values *= (position - above).astype(np.float32)[:, None]
        values += table[above - first]
        return values


def read_calibration(path: str, quantity: str) -> CalibrationTable:
    """The table that belongs to a measurement raster in a SAFE folder or zip."""
    from xml.etree import ElementTree

    folder, name = posixpath.split(path if path.startswith("/vsi") else posixpath.abspath(path))
    table = f"{posixpath.dirname(folder)}/annotation/calibration/calibration-{posixpath.splitext(name)[0]}.xml"
    try:
        with open_bytes(table) as stream:
            text = stream.read(MAX_TABLE_BYTES + 1)
        if len(text) > MAX_TABLE_BYTES:
            raise ValueError(f"it is above the limit of {MAX_TABLE_BYTES >> 20} MiB")
        elements = ElementTree.fromstring(text).findall(".//{*}calibrationVector")
        rows = [[e.findtext(f"{{*}}{key}", "") for key in ("line", "pixel", _ELEMENTS[quantity])] for e in elements]
        return _table(quantity, rows)
    except FileNotFoundError:
        raise InputError(
            f"{path}: --calibrate needs its Sentinel-1 table, {table}; give the whole SAFE folder or zip"
        ) from None
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise InputError(f"{table}: is not a usable calibration table ({error}); download the product again") from error


def _table(quantity: str, rows: list[list[str]]) -> CalibrationTable:
    lines = np.array([int(line) for line, _, _ in rows])
    vectors = [(np.array(pixels.split(), float), np.array(values.split(), float)) for _, pixels, values in rows]
    if not rows or (np.diff(lines) <= 0).any():
        raise ValueError("its vectors are missing or out of order")
    for pixels, values in vectors:
        if not 0 < len(pixels) == len(values) or not (np.diff(pixels) > 0).all():
            raise ValueError(f"a vector's pixels and {_ELEMENTS[quantity]} values do not pair up")
        if not (np.isfinite(values) & (values > 0)).all():
            raise ValueError("a value is not above zero")
    return CalibrationTable(quantity, lines, vectors)
