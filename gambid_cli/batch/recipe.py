"""What `synth` makes, for files and arrays alike: a noise, in a unit, from a seed."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gambid_cli.arrays import Pixels
from gambid_cli.core.window import Window
from gambid_cli.errors import UsageError
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.rasters.options import UNITS
from gambid_cli.rasters.units import convert
from gambid_cli.simulate.fields import Seed
from gambid_cli.simulate.scenes import render
from gambid_cli.simulate.simulation import Simulation, noisy_window

Shape = tuple[int, int]
DEFAULT_SIZE = 512
MAX_SIDE = 200_000


@dataclass(frozen=True)
class Recipe:
    simulation: Simulation
    unit: str | None = None
    """Of the clean values and of the result. Noise is always drawn on intensity."""
    seed: int = 0
    level: str | None = None

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise UsageError(f"seed must be 0 or more, not {self.seed}")
        if self.unit not in (None, *UNITS):
            raise UsageError(f"unknown unit {self.unit!r}; choose from {', '.join(UNITS)}")
        if self.unit == "amplitude" and self.simulation.law in ("rayleigh", "rician"):
            object.__setattr__(self, "unit", None)  # These laws describe amplitudes already.
        if self.unit in ("amplitude", "db") and self.simulation.law != "gamma":
            raise UsageError(
                f"{self.simulation.law} noise gives values of 0 or less, which {self.unit} cannot hold; "
                "use --unit intensity or --noise gamma"
            )

    @classmethod
    def of(cls, noise: NoiseOptions, level: str | None, psf: float | None, unit: str | None, seed: int) -> "Recipe":
        if level is None:
            parameters = noise.looks, noise.sigma, noise.gain, noise.correlation or 0.0, psf or 0.0
            return cls(Simulation(noise.law, *parameters), unit, seed)
        if noise != NoiseOptions():
            raise UsageError("--level sets the whole noise; drop it, or drop the other noise flags")
        return cls(Simulation.of_level(level, psf), unit, seed, level.upper())

    @property
    def label(self) -> str | None:
        """The unit to declare. Only speckle gives it a meaning."""
        return self.unit or ("intensity" if self.simulation.looks else None)

    def describe(self) -> str:
        settings = self.simulation.as_settings()
        parts = [self.level, settings.pop("law")]
        rows, cols = settings.pop("correlation")
        parts += [f"{name} {value:g}" for name, value in settings.items() if value]
        parts += [(rows or cols) and f"correlation {rows:g},{cols:g}", self.label, f"seed {self.seed}"]
        return ", ".join(filter(None, parts))

    def as_settings(self) -> dict[str, Any]:
        given = {"level": self.level, "unit": self.label, "seed": self.seed}
        return self.simulation.as_settings() | {name: value for name, value in given.items() if value is not None}

    def noisy(self, read: Callable[[Window], Pixels], shape: Shape, window: Window, seed: Seed) -> Pixels:
        """A window of the noisy image. `read` gives fresh arrays of clean values, in the recipe's unit."""
        unit = self.unit or "intensity"
        noisy = noisy_window(lambda part: convert(read(part), unit, "intensity"), shape, window, self.simulation, seed)
        return convert(noisy, "intensity", unit)

    def clean_scene(self, name: str, shape: Shape, window: Window) -> Pixels:
        """Grey levels serve as amplitudes as they are. Backscatter is converted."""
        pixels = render(name, shape, window, self.seed)
        return convert(pixels, "intensity", self.unit) if self.unit and (name == "sar" or self.unit == "db") else pixels


def scene_shape(size: int | tuple[int, ...] | None) -> Shape:
    sides = [DEFAULT_SIZE] if size is None else list(size) if hasattr(size, "__iter__") else [size]
    if len(sides) > 2 or not sides or not all(hasattr(side, "__index__") and 1 <= side <= MAX_SIDE for side in sides):
        raise UsageError(f"size must be one whole number or ROWS,COLS, each from 1 to {MAX_SIDE}, not {size}")
    return operator.index(sides[0]), operator.index(sides[-1])
