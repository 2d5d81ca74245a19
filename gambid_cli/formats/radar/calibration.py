"""A Sentinel-1 product's own calibration: backscatter = (|DN|^2 - thermal noise) / A^2."""

from dataclasses import dataclass

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.window import Shape, Window
from gambid_cli.formats.radar.safe import Product, all_named, text_in
from gambid_cli.formats.radar.thermal import ThermalNoise, read_thermal_noise
from gambid_cli.formats.radar.vectors import Vector, Vectors

_ELEMENTS = {"sigma0": "sigmaNought", "gamma0": "gamma", "beta0": "betaNought"}


@dataclass(frozen=True)
class CalibrationTable:
    quantity: str
    factors: Vectors
    noise: ThermalNoise | None = None
    origin: tuple[int, int] = (0, 0)
    """Of the crop, from which windows count."""
    subtracts_first: bool = False
    """Whether values are read without their thermal noise, to be compared with a result and not to be filtered."""

    @property
    def removes_noise(self) -> bool:
        return self.noise is not None

    def at(self, window: Window) -> Pixels:
        return self.factors.at(window.shifted(*self.origin))

    def noise_floor(self, window: Window) -> Pixels:
        assert self.noise
        return self._calibrated(self.noise.at(window.shifted(*self.origin)), window)

    def lift(self, window: Window) -> Pixels | None:
        if self.noise and self.subtracts_first:
            return -self.noise_floor(window)
        lift = self.noise.lift(window.shifted(*self.origin)) if self.noise else None
        return None if lift is None else self._calibrated(lift, window)

    def _calibrated(self, power: Pixels, window: Window) -> Pixels:
        factors = self.at(window)
        power /= np.square(factors, out=factors)
        return power


def read_calibration(product: Product, shape: Shape, quantity: str, removes_noise: bool) -> CalibrationTable:
    with product.reading("calibration"):
        elements = all_named(product.table("calibration"), "calibrationVector")
        vectors = [Vector.of(each, "pixel", _ELEMENTS[quantity]) for each in elements]
        if not all(vector.values.all() for vector in vectors):
            raise ValueError("a value is not above zero")
        factors = Vectors([int(text_in(each, "line")) for each in elements], vectors)
    is_due = removes_noise and text_in(product.annotation, "thermalNoiseCorrectionPerformed").lower() not in (
        "true",
        "1",
    )
    return CalibrationTable(quantity, factors, read_thermal_noise(product, shape) if is_due else None)
