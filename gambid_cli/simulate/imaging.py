"""How instruments make images. Each function draws its own settings, and takes a scene with a mean of about 1."""

import math

import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.damage import blur
from gambid_cli.simulate.shot import Shot, correlated_normal, log_uniform, one_side, point_response, smooth_field

_MOST_FIELDS = 12
"""Speckle of more than six looks is mapped from this many real fields, so that its cost is bounded."""
_NORMAL_QUANTILES = special.ndtr(np.linspace(-5.5, 5.5, 111))


def any_looks(rng: Generator) -> float:
    choices = [1, log_uniform(rng, 1, 14), rng.uniform(3, 5), log_uniform(rng, 8, 200), rng.uniform(0.4, 1)]
    return float(choices[rng.choice(5, p=[0.3, 0.35, 0.24, 0.09, 0.02])])


def any_correlation(rng: Generator) -> tuple[float, float]:
    kind = rng.random()
    if kind < 0.34:
        return 0.0, 0.0
    first = round(rng.uniform(0.05, 0.65) if rng.random() < 0.85 else rng.uniform(0.6, 0.92), 2)
    second = first if kind < 0.72 else round(float(np.clip(first + rng.normal(0, 0.25), 0, 0.88)), 2)
    return (first, second) if rng.random() < 0.5 else (second, first)


def any_weighting(rng: Generator) -> float | None:
    return (None, None, None, 0.6, 0.75, 0.75, 1.0)[rng.integers(7)]


def _of_the_field(correlation: tuple[float, float]) -> tuple[float, float]:
    """A point response acts on the complex field, whose correlation is the root of the intensity's."""
    return math.sqrt(correlation[0]), math.sqrt(correlation[1])


def speckle(
    rng: Generator, shape: tuple[int, ...], looks: float, correlation: tuple[float, float], weighting: float | None
) -> Pixels:
    if not any(correlation):
        return rng.standard_gamma(looks, shape, np.float32) / np.float32(looks)
    count = min(math.ceil(2 * looks), _MOST_FIELDS)
    power = np.square(correlated_normal(rng, (count, *shape), _of_the_field(correlation), weighting)).mean(0)
    if count == 2 * looks:
        return power.astype(np.float32, copy=False)
    before, after = (special.gammaincinv(each, _NORMAL_QUANTILES) / each for each in (count / 2, looks))
    return np.interp(power, before, after).astype(np.float32)


def radar(
    rng: Generator,
    scene: Pixels,
    draws: int = 1,
    steady: Pixels | None = None,
    looks: float | None = None,
    correlation: tuple[float, float] | None = None,
) -> Shot:
    """Intensity under speckle. `steady` is the power of scatterers that rule their pixels, and so do not fade."""
    looks, correlation = looks or any_looks(rng), correlation or any_correlation(rng)
    noise, shape = Variance(speckle=1 / looks, correlation=correlation), (draws, *scene.shape)
    weighting = any_weighting(rng)
    if steady is not None and rng.random() < 0.25:  # Where several share a pixel, they fade as the ground does.
        scene, steady = scene + ndimage.gaussian_filter(steady, rng.uniform(0, 1)), None
    shot = Shot(scene * speckle(rng, shape, looks, correlation, weighting), scene, noise, "intensity")
    return shot if steady is None else with_echo(rng, shot, echo_of(rng, steady, correlation, weighting))


def echo_of(rng: Generator, steady: Pixels, correlation: tuple[float, float], weighting: float | None) -> Pixels:
    """Scatterers add up as waves, through the speckle's own point response. Some products show them sharper."""
    phase = rng.random(steady.shape, np.float32) * np.float32(2 * np.pi)
    waves = np.sqrt(steady) * np.stack([np.cos(phase), np.sin(phase)])
    for axis, value in enumerate(_of_the_field(correlation) if rng.random() < 0.8 else ()):
        taps = point_response(value, weighting)
        waves = ndimage.convolve1d(waves, taps / taps.max(), axis + 1)
    return np.square(waves).sum(0)


def with_echo(rng: Generator, shot: Shot, echo: Pixels) -> Shot:
    """A steady echo beats against the ground's."""
    power, noise = shot.draws, shot.noise
    beat = correlated_normal(rng, power.shape, _of_the_field(noise.correlation)).clip(-2, 2)
    total = power + echo + np.sqrt(noise.speckle * echo * power) * beat
    return Shot(np.maximum(total, 0.05 * power), shot.mean + echo, noise, shot.kind)


def radar_mosaic(rng: Generator, scene: Pixels, draws: int = 1) -> Shot:
    """Two products side by side, or looks that change with the terrain."""
    first = radar(rng, scene, draws)
    looks = float(np.clip(first.noise.looks * log_uniform(rng, 1 / 6, 6), 1, 60))
    second = radar(rng, scene, draws, None, looks, first.noise.correlation if rng.random() < 0.6 else None)
    if rng.random() < 0.7:
        share = one_side(rng, scene.shape).astype(np.float32)
    else:
        share = special.expit(3 * smooth_field(rng, scene.shape, log_uniform(rng, 10, 50)))
    return Shot(first.draws * (1 - share) + second.draws * share, scene, first.noise, "intensity", is_even=False)


def infrared(rng: Generator, scene: Pixels, draws: int = 1) -> Shot:
    """Speckle, often blurred after detection, and a detector's white noise."""
    shot = radar(rng, scene, draws, None, log_uniform(rng, 1, 40))
    if rng.random() < 0.4:
        shot = blur(rng, radar(rng, scene, draws, None, log_uniform(rng, 1, 20), (0.0, 0.0)))
    sigma = log_uniform(rng, 0.05, 0.8) * float(np.median(scene))
    noise = Variance(shot.noise.speckle, 0.0, sigma**2, shot.noise.correlation)
    return Shot(shot.draws + sigma * rng.standard_normal(shot.draws.shape, np.float32), shot.mean, noise, "intensity")


def camera(rng: Generator, scene: Pixels, draws: int = 1) -> Shot:
    """Photon counts with read noise, sometimes through an electron multiplier, which doubles their variance."""
    gain = 1 / (log_uniform(rng, 0.1, 100) if rng.random() < 0.75 else log_uniform(rng, 100, 20_000))
    counts = rng.poisson(scene / gain, (draws, *scene.shape)).astype(np.float32)
    is_multiplied = rng.random() < 0.3
    if is_multiplied:
        counts = rng.standard_gamma(counts, dtype=np.float32)
    sigma = gain * log_uniform(rng, 0.1, 5) * (rng.random() < 0.7)
    values = gain * counts + sigma * rng.standard_normal(counts.shape, np.float32)
    shot = Shot(values, scene, Variance(gain=gain * (1 + is_multiplied), constant=sigma**2), "photons")
    # A scanner's amplifier, or charge that spreads, shares a little of each pixel with the next.
    return blur(rng, shot, 0.46) if rng.random() < 0.35 else shot


def additive(rng: Generator, scene: Pixels, draws: int = 1) -> Shot:
    sigma = log_uniform(rng, 0.02, 1)
    correlation = any_correlation(rng) if rng.random() < 0.5 else (0.0, 0.0)
    noise = correlated_normal(rng, (draws, *scene.shape), correlation, any_weighting(rng))
    return Shot(scene + sigma * noise, scene, Variance(constant=sigma**2, correlation=correlation), "gaussian")


def mri(rng: Generator, scene: Pixels, draws: int = 1) -> Shot:
    """The squared magnitude, from one coil or several. Parallel imaging makes the noise vary across the picture."""
    sigma, is_even = (
        log_uniform(rng, 0.005, 0.06) if rng.random() < 0.25 else log_uniform(rng, 0.03, 0.5),
        rng.random() < 0.5,
    )
    unevenness = 0 if is_even else rng.uniform(0.1, 0.5) * smooth_field(rng, scene.shape, log_uniform(rng, 25, 80))
    sigmas, coils = (
        np.float32(sigma) * np.exp(unevenness, dtype=np.float32),
        int(rng.choice([1, 2, 4, 8], p=[0.72, 0.1, 0.1, 0.08])),
    )
    # Filters and zeros in k-space correlate the noise, often along one axis alone.
    correlation = tuple((rng.uniform(0, 0.8, 2) ** rng.choice([1, 3], 2) * (rng.random() < 0.55)).round(2).tolist())
    if rng.random() < 0.3:  # A ghost, half a field of view away.
        scene = scene + np.roll(scene, len(scene) // 2, rng.integers(2)) * np.float32(log_uniform(rng, 0.005, 0.05))
    parts = sigmas * correlated_normal(rng, (2 * coils, draws, *scene.shape), correlation, any_weighting(rng))
    parts[0] += scene
    mean = scene**2 + np.float32(2 * coils) * sigmas**2
    noise = Variance(gain=4 * sigma**2, constant=-4 * sigma**4, correlation=correlation)
    return Shot(np.square(parts).sum(0), mean, noise, "squared magnitude", is_even and coils == 1)


def b_mode(rng: Generator, scene: Pixels, draws: int = 1) -> Shot:
    """Ultrasound as a scanner shows it: compressed and smoothed speckle, with time gain, on the arcs of a fan."""
    axial, zoom = log_uniform(rng, 0.6, 1.6), log_uniform(rng, 1, 3) if rng.random() < 0.6 else 1
    widths = axial, axial * log_uniform(rng, 1.3, 3.5)
    down, along = (round(math.exp(-0.25 / width**2), 2) for width in widths)
    looks = int(rng.choice([1, 2, 3], p=[0.6, 0.2, 0.2]))  # Compounded frames.
    rows, columns = np.indices(scene.shape) - np.reshape(scene.shape, (2, 1, 1)) / 2
    if rng.random() < 0.6:
        depth = len(scene) * log_uniform(rng, 1.2, 6)
        aside = depth * rng.uniform(-0.7, 0.7)
        rows, columns = np.hypot(rows + depth, columns + aside), np.arctan2(columns + aside, rows + depth) * depth
    places = np.array([rows - rows.min(), columns - columns.min()]) / zoom + 1
    shape = (places.max((1, 2)) // 16 + 2).astype(int) * 16
    fields = correlated_normal(rng, (2 * looks, draws, *shape.tolist()), (down, along), any_weighting(rng))
    # The grey map is a power so small that it is nearly the logarithm, or one that shows bright echoes better.
    exponent = 0.02 if rng.random() < 0.45 else rng.uniform(0.05, 0.3)
    grain = np.square(fields).mean(0) ** np.float32(exponent)
    grain /= np.float32(math.exp(math.lgamma(looks + exponent) - math.lgamma(looks)) / looks**exponent)
    if rng.random() < 0.6:
        grain = ndimage.gaussian_filter(grain, np.multiply(widths, rng.uniform(0.2, 1)), axes=(1, 2))
    grain = np.stack([ndimage.map_coordinates(each, places, order=1) for each in grain])
    echo = ndimage.gaussian_filter(scene, np.multiply(widths, 0.6 * zoom)) + np.float32(1e-3)
    echo = (echo * np.geomspace(1, rng.lognormal(0, 0.7), len(scene), dtype=np.float32)[:, None]) ** np.float32(
        exponent
    )
    return Shot(echo * grain, echo, Variance(constant=float(np.var(echo * (grain - 1)))), "b-mode", is_even=False)


def noiseless(rng: Generator, scene: Pixels, draws: int = 1) -> Shot:
    """No more noise than a good photograph has."""
    sigma = log_uniform(rng, 0.001, 0.015)
    values = scene + sigma * rng.standard_normal((draws, *scene.shape), np.float32)
    return Shot(values, scene, Variance(constant=sigma**2), "gaussian")
