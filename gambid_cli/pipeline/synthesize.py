"""Adding simulated noise to an image, tile by tile."""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Hints, Image, Layer
from gambid_cli.core.unit_names import UNITS
from gambid_cli.core.units import convert
from gambid_cli.core.window import Shape, Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.noise.options import NoiseOptions
from gambid_cli.pipeline.resources import Resources
from gambid_cli.pipeline.threads import in_order
from gambid_cli.simulate import DAMAGE, INSTRUMENTS
from gambid_cli.simulate.fields import Seed
from gambid_cli.simulate.scenes import render
from gambid_cli.simulate.simulation import SignalError, Simulation, noisy_window

Store = Callable[[Layer, Window, Pixels, Pixels | None], None]
"""Takes the noisy values and, if they are no longer the image's own, the clean ones.

It is given the tiles in order, so that a file's bytes do not depend on the threads' timing.
"""
DEFAULT_SIZE = 512
MAX_SIDE = 200_000
MAX_IMAGING_SIDE = 2048
"""An instrument makes its image in one piece."""
_BYTES_PER_PIXEL = 80
_HALO = 128
"""Noise is drawn in whole cells, which reach about this far beyond a tile."""


@dataclass(frozen=True)
class Synthesis:
    """A noise, in a unit, from a seed."""

    simulation: Simulation
    unit: str | None = None
    """Of the clean values and of the result. Noise is always drawn on intensity."""
    seed: int = 0
    level: str | None = None
    imaging: str | None = None
    """An instrument that draws its own noise, in place of `simulation`."""
    damage: tuple[str, ...] = ()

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
    def of(
        cls,
        noise: NoiseOptions,
        level: str | None,
        psf: float | None,
        unit: str | None,
        seed: int,
        imaging: str | None = None,
        damage: Sequence[str] = (),
    ) -> Synthesis:
        if imaging or damage:
            if noise != NoiseOptions() or level or psf or unit:
                raise UsageError("--imaging and --damage draw their own noise and unit; drop the other noise flags")
            for name, known in ((imaging or "radar", INSTRUMENTS), *((step, DAMAGE) for step in damage)):
                if name not in known:
                    raise UsageError(f"unknown name {name!r}; choose from {', '.join(known)}")
            return cls(Simulation(), None, seed, None, imaging or "radar", tuple(damage))
        if level is None and noise.known:
            return cls(Simulation.like(noise.known, psf or 0.0), unit, seed)
        if level is None:
            parameters = noise.looks, noise.sigma, noise.gain, noise.correlation or 0.0, psf or 0.0
            return cls(Simulation(noise.law, *parameters), unit, seed)
        if noise != NoiseOptions():
            raise UsageError("--level sets the whole noise; drop it, or drop the other noise flags")
        return cls(Simulation.of_level(level, psf), unit, seed, level.upper())

    @property
    def label(self) -> str | None:
        """The unit to declare. Only speckle gives it a meaning."""
        return None if self.imaging else self.unit or ("intensity" if self.simulation.looks else None)

    def describe(self) -> str:
        if self.imaging:
            return ", ".join([self.imaging, *self.damage, f"seed {self.seed}"])
        settings = self.simulation.as_settings()
        parts = [self.level, settings.pop("law")]
        rows, cols = settings.pop("correlation")
        parts += [f"{name} {value:g}" for name, value in settings.items() if value]
        parts += [(rows or cols) and f"correlation {rows:g},{cols:g}", self.label, f"seed {self.seed}"]
        return ", ".join(filter(None, parts))

    def as_settings(self) -> dict[str, Any]:
        if self.imaging:
            return {"imaging": self.imaging, "damage": list(self.damage), "seed": self.seed}
        given = {"level": self.level, "unit": self.label, "seed": self.seed}
        return self.simulation.as_settings() | {name: value for name, value in given.items() if value is not None}


class Scene(Image):
    """A built-in scene, drawn as it is read. Grey levels serve as amplitudes as they are; backscatter is converted."""

    def __init__(self, name: str, size: int | tuple[int, ...] | None, synthesis: Synthesis) -> None:
        sides = [DEFAULT_SIZE] if size is None else list(size) if hasattr(size, "__iter__") else [size]
        are_whole = all(hasattr(side, "__index__") and 1 <= side <= MAX_SIDE for side in sides)
        if len(sides) not in (1, 2) or not are_whole:
            raise UsageError(f"size must be one whole number or ROWS,COLS, each from 1 to {MAX_SIDE}, not {size}")
        self.name, self.layers, self.unit, self._seed = name, [Layer(0, 1)], synthesis.unit, synthesis.seed
        self.shape = operator.index(sides[0]), operator.index(sides[-1])

    def shape_of(self, layer: Layer) -> Shape:
        return self.shape

    def hints(self, layer: Layer) -> Hints:
        return Hints("band 1")

    def read(self, layer: Layer, window: Window | None = None) -> Pixels:
        pixels = render(self.name, self.shape, window or Window.whole(self.shape), self._seed)
        is_converted = self.unit == "db" or self.name == "sar"
        return convert(pixels, "intensity", self.unit) if self.unit and is_converted else pixels


def synthesize(
    image: Image, layers: Mapping[Layer, tuple[Synthesis, Seed]], resources: Resources, store: Store
) -> None:
    """Add noise to each layer, with its own seed. A pixel does not depend on the tiles or the threads."""
    if any(synthesis.imaging for synthesis, _ in layers.values()):
        for layer, (synthesis, seed) in layers.items():
            store(layer, Window.whole(image.shape_of(layer)), *_through_instrument(image, layer, synthesis, seed))
        return
    cache = partial(image.cache_bytes, list(layers)[:1])
    shapes = {image.shape_of(layer) for layer in layers}
    tilings = {shape: resources.tiling(shape, _HALO, _BYTES_PER_PIXEL, cache, len(layers)) for shape in shapes}
    tasks = [(layer, tile) for layer in layers for tile in tilings[image.shape_of(layer)].tiles]

    def work(task: tuple[Layer, Window]) -> Pixels:
        (layer, tile), (synthesis, seed) = task, layers[task[0]]
        unit = synthesis.unit or "intensity"

        def intensity(window: Window) -> Pixels:
            return convert(image.read(layer, window), unit, "intensity")

        noisy = noisy_window(intensity, image.shape_of(layer), tile, synthesis.simulation, seed)
        return convert(noisy, "intensity", unit)

    tiling = min(tilings.values(), key=lambda each: each.threads)
    try:
        with image.caching(tiling.cache_bytes), closing(in_order(work, tasks, tiling.threads)) as results:
            for (layer, tile), noisy in zip(tasks, results, strict=True):
                store(layer, tile, noisy, None)
    except SignalError as error:
        raise InputError(f"{image.name}: {error}") from None


def _through_instrument(image: Image, layer: Layer, synthesis: Synthesis, seed: Seed) -> tuple[Pixels, Pixels]:
    from gambid_cli.simulate.files import simulated_pair  # It needs SciPy, which plain noise does without.

    shape = image.shape_of(layer)
    if not (min(shape) >= 16 and max(shape) <= MAX_IMAGING_SIDE):
        raise InputError(f"{image.name}: --imaging takes 16 to {MAX_IMAGING_SIDE} pixels a side; use another size")
    clean = convert(image.read(layer), synthesis.unit or "intensity", "intensity")
    if (clean < 0).any() or np.isnan(clean).all():
        raise InputError(f"{image.name}: --imaging needs clean values of 0 or more; convert them to power first")
    return simulated_pair(np.random.default_rng(seed), clean, synthesis.imaging or "radar", synthesis.damage)
