"""Noise of every law, added to a clean image. Nothing is clipped."""

import math
from dataclasses import asdict, dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import Reader, read_mirrored
from gambid_cli.core.window import Shape, Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import PARAMETERS, NoiseOptions, correlation_pair
from gambid_cli.simulate import LEVELS
from gambid_cli.simulate.fields import (
    CELL,
    Seed,
    convolve,
    field,
    gaussian_taps,
    normal_field,
    substream,
    whole_cells,
    width_for,
)

MAX_PSF = 16
MAX_PHOTONS = 1e15
MAX_FIELDS = 32
"""Correlated speckle of more than 16 looks is mapped from this many real fields, so that its cost is bounded."""

_DEFAULTS = {"looks": 1.0, "gain": 1.0}
_THESIS_LEVELS = ((16, 0), (8, 0), (4, 0), (2, 0), (4, 0.01), (4, 0.05), (4, 0.1), (4, 0.2))
_THESIS_PSF = 0.5
_SPECKLE, _PHOTONS, _ADDITIVE, _QUADRATURE = range(4)


class SignalError(InputError):
    """The clean image holds values to which the law cannot apply."""


@dataclass(frozen=True)
class Simulation:
    """A law and its true parameters. Looks and gain are 1 unless given; sigma has no default."""

    law: str = "auto"
    """`auto` is the law that has just the parameters given, and gamma if there are none."""
    looks: float | None = None
    sigma: float | None = None
    gain: float | None = None
    correlation: float | tuple[float, float] = 0.0
    psf: float = 0.0
    """Deviation in pixels of a Gaussian blur, applied after the speckle and before the detector's noise."""

    def __post_init__(self) -> None:
        NoiseOptions(self.law, self.looks, self.sigma, self.gain)
        if self.law == "auto":
            object.__setattr__(self, "law", self._implied_law())
        object.__setattr__(self, "correlation", correlation_pair(self.correlation))
        for name in PARAMETERS[self.law]:
            if getattr(self, name) is None:
                if name not in _DEFAULTS:
                    raise UsageError(f"{self.law} noise needs its {name}; give --{name}")
                object.__setattr__(self, name, _DEFAULTS[name])
        if self.gain and self.correlation != (0, 0):
            raise UsageError("photon counts are independent from pixel to pixel; drop --correlation")
        if not 0 <= self.psf <= MAX_PSF:
            raise UsageError(f"psf must be from 0 to {MAX_PSF} pixels, not {self.psf:g}")

    def _implied_law(self) -> str:
        if self.looks and self.gain:
            raise UsageError("no law has both looks and a gain; drop --looks or --gain")
        names = [
            law for law, value in (("gamma", self.looks), ("poisson", self.gain), ("gaussian", self.sigma)) if value
        ]
        return "-".join(names) or "gamma"

    @classmethod
    def of_level(cls, level: str, psf: float | None = None) -> Simulation:
        """One of the thesis's noise levels, for grey levels from 0 to 255."""
        if level.upper() not in LEVELS:
            raise UsageError(f"unknown level {level!r}; choose from {LEVELS[0]} to {LEVELS[-1]}")
        looks, sigma = _THESIS_LEVELS[LEVELS.index(level.upper())]
        return cls("auto", looks, round(255 * sigma, 2) or None, psf=_THESIS_PSF if psf is None else psf)

    @classmethod
    def like(cls, noise: Noise, psf: float = 0.0) -> Simulation:
        """The noise that was found in an image. Photons are always drawn independently."""
        if noise.law not in PARAMETERS or noise.offset:
            raise UsageError(f"cannot simulate {noise.describe()}; name a law and its parameters")
        sigma = noise.sigma or (0.0 if "sigma" in PARAMETERS[noise.law] else None)
        return cls(noise.law, noise.looks, sigma, noise.gain, 0.0 if noise.gain else noise.correlation, psf)

    def as_settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def add_noise(clean: np.ndarray, simulation: Simulation, seed: Seed = 0) -> Pixels:
    """A noisy copy of a whole image. NaN stays NaN."""
    return noisy_window(
        lambda part: np.asarray(clean[part.slices], np.float32),
        clean.shape,
        Window.whole(clean.shape),
        simulation,
        seed,
    )


def speckle(
    shape: tuple[int, int], looks: float, correlation: float | tuple[float, float] = 0.0, seed: Seed = 0
) -> Pixels:
    """Gamma speckle of unit mean, with this correlation between the intensities of adjacent pixels."""
    return np.ascontiguousarray(
        _speckle(Window(0, 0, *shape), looks, correlation_pair(correlation), substream(seed, _SPECKLE))
    )


def noisy_window(clean: Reader, shape: Shape, window: Window, simulation: Simulation, seed: Seed) -> Pixels:
    """One window of the noisy image: the same pixels however the image is cut up."""
    read = partial(read_mirrored, clean, shape=shape)
    law, sigma = simulation.law, np.float32(simulation.sigma or 0)
    if simulation.gain:
        values = _photons(_blurred_signal(read, whole_cells(window), simulation, seed), window, simulation.gain, seed)
    else:
        values = _blurred_signal(read, window, simulation, seed)
    if not sigma:
        return np.ascontiguousarray(values)
    # Beside speckle, which takes the correlation, the additive term is the detector's own and white.
    rows, cols = correlation_pair(0 if simulation.looks else simulation.correlation)
    widths = width_for(rows), width_for(cols)
    noise = sigma * normal_field(window, substream(seed, _ADDITIVE), widths)
    if law == "rician":
        return np.hypot(values + noise, sigma * normal_field(window, substream(seed, _QUADRATURE), widths))
    return values + (np.sqrt(values) * noise if law == "ultrasound" else noise)


def _blurred_signal(read: Reader, window: Window, simulation: Simulation, seed: Seed) -> Pixels:
    """The scene with its speckle, if any, seen through the PSF."""
    taps = gaussian_taps(simulation.psf)
    reach = len(taps) // 2
    outer = window.grown(reach, reach)
    values = read(outer)
    if simulation.law != "gaussian" and (values < 0).any():
        raise SignalError(f"{simulation.law} noise needs clean values of 0 or more; if they are in dB, give --unit db")
    if simulation.looks or simulation.law == "rayleigh":
        factor = _speckle(
            outer, simulation.looks or 1, correlation_pair(simulation.correlation), substream(seed, _SPECKLE)
        )
        values = values * (factor if simulation.looks else np.sqrt(2 * factor))
    if not reach:
        return values
    valid = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        blurred = convolve(np.where(valid, values, 0), taps, taps) / convolve(valid.astype(np.float32), taps, taps)
    return np.where(valid[window.within(outer)], blurred, np.float32(np.nan))


def _speckle(window: Window, looks: float, correlation: tuple[float, float], seed: Seed) -> Pixels:
    if correlation == (0, 0):
        return field(window, seed, lambda generator, _: generator.standard_gamma(looks, (CELL, CELL)) / looks)
    # A radar's PSF acts on the complex field, whose correlation is the root of the intensity's.
    widths = width_for(math.sqrt(correlation[0])), width_for(math.sqrt(correlation[1]))
    count = min(math.ceil(2 * looks), MAX_FIELDS)
    power = np.zeros((window.height, window.width), np.float32)
    for index in range(count):
        power += np.square(normal_field(window, substream(seed, index), widths))
    power /= count
    if count == 2 * looks:
        return power
    return np.interp(power, _gamma_quantiles(count / 2), _gamma_quantiles(looks)).astype(np.float32)


@cache
def _gamma_quantiles(looks: float) -> np.ndarray:
    from scipy.special import expit, gammaincinv  # Slow to import, and whole looks do without it.

    return gammaincinv(looks, expit(np.linspace(-25, 25, 1001))) / looks


def _photons(signal: Pixels, window: Window, gain: float, seed: Seed) -> Pixels:
    """Counts times the gain. The signal covers whole cells, since each draw moves the generator by its own amount."""
    cover = whole_cells(window)
    rates = np.where(np.isnan(signal), 0, signal).astype(np.float64) / gain
    if rates.max() > MAX_PHOTONS:
        raise SignalError(f"a gain of {gain:g} means more than {MAX_PHOTONS:g} photons in a pixel; raise --gain")
    values = field(window, substream(seed, _PHOTONS), lambda rng, cell: gain * rng.poisson(rates[cell.within(cover)]))
    return np.where(np.isnan(signal[window.within(cover)]), np.float32(np.nan), values)
