"""What the user says about the noise. Nothing here imports NumPy, so that `--help` can use it."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gambid_cli.errors import UsageError

if TYPE_CHECKING:
    from gambid_cli.noise.model import Noise

PARAMETERS = {
    "auto": ("looks", "gain", "sigma"),
    "gamma": ("looks",),
    "gaussian": ("sigma",),
    "poisson": ("gain",),
    "poisson-gaussian": ("gain", "sigma"),
    "gamma-gaussian": ("looks", "sigma"),
    "rayleigh": (),
    "rician": ("sigma",),
    "ultrasound": ("sigma",),
}
LAWS = tuple(PARAMETERS)
SPECKLE_LAWS = ("gamma", "gamma-gaussian", "rayleigh")
INTENSITIES = ("intensity", "intensity less a floor", "intensity and white noise")
KINDS = (*INTENSITIES, "amplitude", "logarithm", "b-mode", "photons", "gaussian", "magnitude")
"""The kinds of image that the estimator tells apart. The first five are speckle."""
MODALITIES = {
    "mri": ("magnitude", "gaussian"),
    "ultrasound": ("b-mode",),
    "x-ray": ("gaussian", "photons"),
    "microscopy": ("photons", "gaussian"),
}
"""The kinds that each instrument gives."""
MAX_CORRELATION = 0.99


@dataclass(frozen=True)
class NoiseOptions:
    """The noise flags. What is None is estimated; `sigma` and `gain` are in the image's linear unit."""

    law: str = "auto"
    looks: float | None = None
    sigma: float | None = None
    gain: float | None = None
    correlation: tuple[float, float] | None = None
    """Between adjacent rows and between adjacent columns. One number stands for both."""
    known: Noise | None = None
    """A whole estimate, which is taken as it is."""

    @classmethod
    def of(
        cls,
        noise: str | Noise,
        looks: float | None,
        sigma: float | None,
        gain: float | None,
        correlation: float | tuple[float, float] | None,
    ) -> NoiseOptions:
        """From the name of a law and its parameters, or from an earlier estimate alone."""
        if isinstance(noise, str) or not hasattr(noise, "law"):
            return cls(str(noise), looks, sigma, gain, None if correlation is None else correlation_pair(correlation))
        if any(value is not None for value in (looks, sigma, gain, correlation)):
            raise UsageError("an estimate sets the whole noise; drop looks, sigma, gain and correlation, or name a law")
        return cls(noise.law if noise.law in LAWS else "auto", known=noise)

    def __post_init__(self) -> None:
        if self.law not in LAWS:
            raise UsageError(f"unknown noise law {self.law!r}; choose from {', '.join(LAWS)}")
        for name in PARAMETERS["auto"]:
            self._check(name, getattr(self, name))
        if self.correlation is not None:
            object.__setattr__(self, "correlation", correlation_pair(self.correlation))

    def _check(self, name: str, value: float | None) -> None:
        if value is None:
            return
        if name not in PARAMETERS[self.law]:
            takers = [law for law in LAWS[1:] if name in PARAMETERS[law]]
            raise UsageError(f"{self.law} noise has no {name}; drop --{name} or use --noise {' or '.join(takers)}")
        may_be_zero = name == "sigma" and len(PARAMETERS[self.law]) > 1
        if not (0 < value < math.inf or (may_be_zero and value == 0)):
            raise UsageError(f"{name} must be a finite number above 0, not {value:g}; correct --{name} or leave it out")

    @property
    def linear_unit(self) -> str:
        """The unit whose values the law describes."""
        return "amplitude" if self.law in ("rayleigh", "rician") else "intensity"

    @property
    def takes_magnitudes(self) -> bool:
        """Whether the law describes the values as they are stored, so that no unit should be guessed from them."""
        return self.law not in ("auto", "gamma", "gamma-gaussian")


def correlation_pair(correlation: float | tuple[float, ...]) -> tuple[float, float]:
    """One value for each axis, checked."""
    values = tuple(correlation) if hasattr(correlation, "__iter__") else (correlation,)
    if len(values) not in (1, 2) or not all(0 <= value <= MAX_CORRELATION for value in values):
        raise UsageError(f"correlation must be one number or ROWS,COLS, from 0 to {MAX_CORRELATION}, not {correlation}")
    return float(values[0]), float(values[-1])
