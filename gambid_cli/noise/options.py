"""What the user says about the noise. Nothing here imports NumPy, so that `--help` can use it."""

import math
from dataclasses import dataclass

from gambid_cli.errors import UsageError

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
SCENES = ("structure", "texture", "dead-leaves", "sar")
LEVELS = tuple(f"N{number}" for number in range(1, 9))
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
    def takes_magnitudes(self) -> bool:
        """Whether the law describes the values as they are stored, so that no unit should be guessed from them."""
        return self.law not in ("auto", "gamma", "gamma-gaussian")


def correlation_pair(correlation: float | tuple[float, ...]) -> tuple[float, float]:
    """One value for each axis, checked."""
    values = tuple(correlation) if hasattr(correlation, "__iter__") else (correlation,)
    if len(values) not in (1, 2) or not all(0 <= value <= MAX_CORRELATION for value in values):
        raise UsageError(f"correlation must be one number or ROWS,COLS, from 0 to {MAX_CORRELATION}, not {correlation}")
    return float(values[0]), float(values[-1])
