"""What has been decided about one layer: how its stored values become linear ones, their noise, and the way back."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.fill import FILL_REACH, Fill, find_fill, may_hold_fill
from gambid_cli.core.halo import read_with_nan
from gambid_cli.core.image import Calibration, Image, Layer
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.core.units import convert, to_linear
from gambid_cli.core.window import Shape, Window
from gambid_cli.noise.model import Noise
from gambid_cli.pipeline.detector import without_stuck_pixels
from gambid_cli.pipeline.overlay import Overlay

FLOOR_DB = -50
"""Relative to a layer's level: what a result that is not above zero becomes in dB."""
_LEAST_OF_FLOOR = np.float32(0.01)
"""Backscatter that is 20 dB below the noise floor cannot be told from none, so no result is lower."""

Key = tuple[int, Layer]


@dataclass(frozen=True)
class LayerPlan:
    layer: Layer
    shape: Shape
    name: str = ""
    image: int = 0
    """Which of a job's images it belongs to. Only a stack has several."""
    canvas: Window | None = None
    """For dates whose extents differ: the area in which they are filtered together, in its own rows and columns."""
    unit: str = UNKNOWN
    """Of the image: one of UNITS, "complex" or UNKNOWN."""
    why: str = ""
    is_guess: bool = False
    """Whether the unit rests on the values alone."""
    scale: float = 1.0
    """What turns stored values into that unit."""
    linear: str = "intensity"
    """The unit that `read` gives. Values of an unknown unit stay as they are."""
    asked_unit: str | None = None
    """What the user wants the result in."""
    calibration: Calibration | None = None
    fill: Fill | None = None
    overlay: Overlay | None = None
    """Pixels that are read as NaN, and so come out as they went in."""
    hot_pixels: bool = False
    """Whether stuck pixels are replaced as they are read."""
    ceiling: float | None = None
    """A linear value that results pass only beside pixels that do."""
    may_be_zero: bool = False
    """Whether zero may be a valid result, and so must not be declared as nodata."""
    noise: Noise | None = None
    """None for a layer that is copied."""
    level: float = 1.0
    """A typical linear value."""
    working_level: float = 1.0
    """The same after `Noise.to_working`."""
    darkest: float = 0.0
    """See `Band.darkest`."""
    sample: Pixels | None = field(default=None, compare=False, repr=False)
    """Patches of linear values, if the method uses them and the image has few layers."""
    copied: str | None = None
    """Why the layer is not to be filtered."""
    is_empty: bool = False
    is_signal: bool = True
    """False for alpha, angles and the like, whose numbers pass through whatever the output's unit."""
    twin_of: Layer | None = None
    """An identical layer, whose result serves for this one too."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, image: Image, layer: Layer, unit: str = UNKNOWN, linear: str = "intensity") -> LayerPlan:
        """For a layer that is only to be read."""
        return cls(layer, image.shape_of(layer), image.hints(layer).name, unit=unit, linear=linear)

    @property
    def key(self) -> Key:
        return self.image, self.layer

    @property
    def canvas_shape(self) -> Shape:
        return self.canvas.shape if self.canvas else self.shape

    @property
    def extent(self) -> Window:
        """Where it lies on its canvas."""
        return Window(-self.canvas.row, -self.canvas.col, *self.shape) if self.canvas else Window.whole(self.shape)

    @property
    def has_fill(self) -> bool:
        """Whether solid zeros, or a value that the sample showed, are fill."""
        return self.fill is not None and (self.fill.has_zeros or bool(self.fill.values))

    @property
    def stored_unit(self) -> str:
        """That of `Image.read`."""
        return "intensity" if self.unit == "complex" else self.unit

    @property
    def out_unit(self) -> str:
        if self.asked_unit and self.unit != UNKNOWN:
            return self.asked_unit
        return "intensity" if self.calibration else self.stored_unit  # Sigma0 is a power.

    @property
    def is_converted(self) -> bool:
        """Whether even an unfiltered copy would hold other numbers."""
        is_rescaled = self.scale != 1 and self.asked_unit is not None
        return self.is_signal and (self.out_unit != self.unit or self.calibration is not None or is_rescaled)

    def read(self, image: Image, window: Window | None = None) -> Pixels:
        """Linear values, with NaN for nodata and fill. A pixel is the same in whichever window it is read."""
        whole = Window.whole(self.shape)
        window = window or whole
        if self.hot_pixels and self.noise:
            as_stored = partial(replace(self, hot_pixels=False).read, image)
            return without_stuck_pixels(as_stored, window, self.shape, self.noise)
        pixels = image.read(self.layer, window)
        if self.fill:
            for value in self.fill.values:
                pixels[pixels == value] = np.nan
            if (suspects := self.fill.suspects(pixels)) is not None and may_hold_fill(suspects):
                around = window.grown(FILL_REACH).clipped(whole)
                wider = pixels if around == window else image.read(self.layer, around)
                if (suspects := self.fill.suspects(wider)) is not None:
                    pixels[find_fill(wider, suspects)[window.within(around)]] = np.nan
        if self.overlay:
            pixels[self.overlay.at(window)] = np.nan
        if self.scale != 1:
            pixels *= np.float32(self.scale)
        if self.calibration is None:
            return to_linear(pixels, self.unit, self.linear)
        power = to_linear(pixels, self.unit, "intensity", self.calibration.at(window))
        if (lift := self.calibration.lift(window)) is not None:
            power += lift
        return convert(power, "intensity", self.linear)

    def read_canvas(self, image: Image, window: Window) -> Pixels:
        """As `read`, for a window of the canvas. Beyond the layer's own extent there is NaN."""
        if self.canvas is None:
            return self.read(image, window)
        if window.clipped(self.extent).is_empty:
            return np.full(window.shape, np.nan, np.float32)
        return read_with_nan(partial(self.read, image), window.shifted(*self.canvas.origin), self.shape)

    def without_noise_floor(self, pixels: Pixels, window: Window) -> Pixels:
        """Filtered linear values, less their thermal noise, in place. Taken off first, it would leave negatives."""
        if not (self.calibration and self.calibration.removes_noise):
            return pixels
        power, floor = convert(pixels, self.linear, "intensity"), self.calibration.noise_floor(window)
        if (lift := self.calibration.lift(window)) is not None:
            power -= lift
        power -= floor
        floor *= _LEAST_OF_FLOOR
        return convert(np.maximum(power, floor, out=power), "intensity", self.linear)

    def to_output(self, pixels: Pixels) -> Pixels:
        """Convert linear values to `out_unit`, in place."""
        if self.unit == UNKNOWN:
            return pixels
        power = self.level**2 if self.linear == "amplitude" else self.level
        pixels = convert(pixels, self.linear, self.out_unit, max(power * 10 ** (FLOOR_DB / 10), 1e-37))
        if self.scale != 1 and not self.is_converted:
            pixels /= np.float32(self.scale)
        return pixels

    def describe(self) -> str:
        if self.noise is None:
            return f"copied ({self.copied})"
        unit = {"db": "dB", UNKNOWN: "unit unknown"}.get(self.unit, self.unit)
        unit = {0.1: "tenths of a dB", 0.01: "hundredths of a dB"}.get(self.scale, unit)
        return ", ".join([f"{unit} ({self.why})", self.noise.describe(), *self.notes])
