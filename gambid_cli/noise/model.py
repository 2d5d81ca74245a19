"""A band's noise under the name and parameters that users know."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.options import SPECKLE_LAWS

_UNEVEN = 0.2


@dataclass(frozen=True)
class Noise:
    """A law and its parameters. Those that the law lacks are None."""

    law: str
    """A value of `--noise`; or "mixed", which has looks, gain and sigma together; or "none" for a noise-free image."""
    looks: float | None = None
    sigma: float | None = None
    gain: float | None = None
    correlation: tuple[float, float] = (0.0, 0.0)
    offset: float | None = None
    """What a photon detector reads in the dark, when that outweighs its read noise."""
    origin: float | None = None
    """The value that filters take as zero, so that a detector's offset cannot change what they do."""
    uncertainty: float | None = None
    """How far the logarithm of the true deviation strays from the law's, over the image."""
    confidence: float | None = None
    """The chance that the law is of the right kind and its deviation within 15%. None if flags gave its size."""

    @property
    def variance(self) -> Variance:
        """The noise of the linear values or, for magnitudes, of their squares."""
        power, gain, speckle = (self.sigma or 0.0) ** 2, self.gain or 0.0, 1 / self.looks if self.looks else 0.0
        if self.law == "rayleigh":
            speckle = 1.0
        elif self.law == "rician":
            gain, power = 4 * power, -4 * power**2
        elif self.law == "ultrasound":
            gain, power = power, 0.0
        return Variance(speckle, gain, power - gain * (self.offset or 0.0), self.correlation, self.uncertainty or 0.0)

    @property
    def working_variance(self) -> Variance:
        variance = self.variance
        if not self.origin:
            return variance
        constant = variance.at(self.origin)
        return replace(variance, constant=constant if abs(constant) > 1e-9 * abs(variance.constant) else 0.0)

    def times(self, factor: float) -> Noise:
        """With that many times the variance."""
        looks, gain = self.looks and self.looks / factor, self.gain and self.gain * factor
        return replace(self, looks=looks, gain=gain, sigma=self.sigma and self.sigma * factor**0.5)

    @property
    def is_speckle(self) -> bool:
        return self.law in SPECKLE_LAWS or self.law == "mixed"

    @property
    def is_magnitude(self) -> bool:
        return self.law in ("rayleigh", "rician")

    @property
    def is_photon(self) -> bool:
        return self.law in ("poisson", "poisson-gaussian")

    def to_working(self, pixels: Pixels) -> Pixels:
        """The values to filter. Rayleigh and Rician magnitudes are squared: their bias is then a scale or a shift."""
        if self.origin:
            return pixels - np.float32(self.origin)
        return np.square(pixels) if self.is_magnitude else pixels

    def from_working(self, pixels: Pixels) -> Pixels:
        """The clean signal, given the filtered working values."""
        if self.law == "rayleigh":
            return np.sqrt(np.maximum(pixels, 0) / 2)
        if self.law == "rician":
            return np.sqrt(np.maximum(pixels - 2 * (self.sigma or 0.0) ** 2, 0))
        return pixels + np.float32(self.origin) if self.origin else pixels

    def describe(self) -> str:
        if self.law == "none":
            return "no noise"
        parts = [self.law]
        if self.looks:
            looks = f"{self.looks:.3g}" if self.looks < 999 else f"{self.looks:.0f}"
            parts.append("1 look" if looks == "1" else f"{looks} looks")
        parts += [f"{name} {value:.3g}" for name in ("gain", "sigma", "offset") if (value := getattr(self, name))]
        parts.append("correlation {:.2f},{:.2f}".format(*self.correlation))
        if (self.uncertainty or 0) > _UNEVEN:
            parts.append("uneven")
        if self.confidence is not None:
            parts.append(f"confidence {self.confidence:.0%}")
        return ", ".join(parts)

    def as_settings(self) -> dict[str, Any]:
        settings = asdict(self) | {"correlation": list(self.correlation)}
        return {name: value for name, value in settings.items() if value is not None}
