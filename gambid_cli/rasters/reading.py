"""How one layer's stored values become linear ones."""

from dataclasses import dataclass

import numpy as np

from gambid_cli.arrays import Pixels
from gambid_cli.rasters.calibration import Calibration
from gambid_cli.rasters.fill import FILL_REACH, find_fill, may_hold_fill
from gambid_cli.rasters.options import Layer, Window
from gambid_cli.rasters.source import Source
from gambid_cli.rasters.units import convert

FLOOR_DB = -50
"""Relative to a band's level: what a result that is not above zero becomes in dB."""


@dataclass(frozen=True)
class Reading:
    source: Source
    layer: Layer
    unit: str = "unknown"
    """Of the file: one of UNITS, "complex" or "unknown"."""
    why: str = ""
    linear: str = "intensity"
    """The unit that `read` gives. Values of an unknown unit stay as they are."""
    calibration: Calibration | None = None
    has_fill: bool = False
    """Whether solid zeros are fill."""
    may_be_zero: bool = False
    """Whether zero may be a valid result, and so must not be declared as nodata."""
    level: float = 1.0
    """A typical linear value, to which the dB floor is relative."""
    copied: str | None = None
    """Why the layer is not to be filtered."""
    is_signal: bool = True
    """False for alpha, angles and the like, whose numbers pass through whatever the output's unit."""
    twin_of: Layer | None = None
    """An identical layer, whose result serves for this one too."""

    @property
    def stored_unit(self) -> str:
        """That of `Source.read`, and by default of the result."""
        return "intensity" if self.unit == "complex" else self.unit

    def read(self, window: Window | None = None) -> Pixels:
        """Linear values, with NaN for nodata and fill. A pixel is the same in whichever window it is read."""
        window = Window(*(window or (0, 0, *self.source.shape_of(self.layer))))
        pixels = self.source.read(self.layer, window)
        if self.has_fill and may_hold_fill(pixels == 0):
            pixels[self._fill(window)] = np.nan
        return self.to_linear(pixels, window)

    def to_linear(self, stored: Pixels, window: Window) -> Pixels:
        """Convert in place what `Source.read` gave for the window."""
        if self.unit == "unknown":
            return stored
        if self.calibration is None:
            return convert(stored, self.stored_unit, self.linear)
        power = convert(stored, self.stored_unit, "intensity")
        power /= np.square(self.calibration.at(self.source.in_file(self.layer, window)))
        return convert(power, "intensity", self.linear)

    def from_linear(self, pixels: Pixels, unit: str) -> Pixels:
        """Convert a result in place."""
        if self.unit == "unknown":
            return pixels
        power = self.level**2 if self.linear == "amplitude" else self.level
        return convert(pixels, self.linear, unit, max(power * 10 ** (FLOOR_DB / 10), 1e-37))

    def _fill(self, window: Window) -> np.ndarray:
        rows, cols = self.source.shape_of(self.layer)
        top, left = max(window.row - FILL_REACH, 0), max(window.col - FILL_REACH, 0)
        bottom = min(window.row + window.height + FILL_REACH, rows)
        right = min(window.col + window.width + FILL_REACH, cols)
        zeros = self.source.read(self.layer, Window(top, left, bottom - top, right - left)) == 0
        return find_fill(zeros)[window.row - top :, window.col - left :][: window.height, : window.width]
