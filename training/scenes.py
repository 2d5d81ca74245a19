"""Clean scenes to learn from, all in linear power."""

from functools import cache
from pathlib import Path

import numpy as np
import tifffile
from numpy.random import Generator
from PIL import Image
from scipy import ndimage
from skimage import data

from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.shot import log_uniform

SIDE = 256

# Each is public domain or CC0 by its docstring in scikit-image, with how often it is drawn.
PHOTOGRAPHS = {
    "astronaut": 7,
    "coffee": 4,
    "chelsea": 3,
    "rocket": 3,
    "brick": 1.5,
    "grass": 1,
    "gravel": 1,
    "text": 1,
    "retina": 0.7,
    "hubble_deep_field": 0.7,
    "cell": 0.3,
}

_ROWS, _COLUMNS = np.mgrid[:SIDE, :SIDE].astype(np.float32)


def photograph(rng: Generator, file: Path | None = None) -> np.ndarray:
    """A random view of the file, or of one of scikit-image's photographs. Grey levels are taken as amplitudes."""
    grey = _view(rng, file)
    if rng.random() < 0.25:
        grey = 1 - grey
    return (np.clip(grey, 0, 1) ** log_uniform(rng, 0.7, 1.4) + log_uniform(rng, 0.004, 0.15)) ** 2


def collage(rng: Generator) -> np.ndarray:
    """Dead leaves of many shapes, shaded, striped or cut from photographs."""
    grey = _leaves(rng, smallest=log_uniform(rng, 3, 24), texture=rng.uniform(0.4, 1.3))
    grey = ndimage.gaussian_filter(grey, rng.uniform(0.2, 0.75))
    return (np.logaddexp(0, 12 * grey) / 12 + log_uniform(rng, 0.01, 0.2)) ** 2


def pattern(rng: Generator) -> np.ndarray:
    name = str(rng.choice(["dead-leaves", "structure", "texture"], p=[0.8, 0.1, 0.1]))
    return scene(name, SIDE, int(rng.integers(2**31))) ** 2


def terrain(rng: Generator) -> np.ndarray:
    """Radar ground: fields and roads, with relief, rough patches such as towns, and sometimes a shore."""
    if rng.random() < 0.25:
        decibels = 10 * np.log10(scene("sar", SIDE, int(rng.integers(2**31))))
    else:
        decibels = _leaves(rng, log_uniform(rng, 4, 40), rng.uniform(0, 0.6)) * log_uniform(rng, 3, 20)
    decibels += _field(rng, rng.uniform(0.9, 2)) * log_uniform(rng, 0.2, 3)
    roughness = np.clip(_field(rng, 1.7) + rng.uniform(-1.2, 0.8), 0, 1) + rng.uniform(0, 0.15)
    grain = _field(rng, rng.uniform(0, 0.9))
    decibels += roughness * (grain + rng.uniform(0, 0.3) * grain**2 + rng.uniform(0, 1)) * log_uniform(rng, 0.7, 5)
    for _ in range(rng.integers(0, 7)):  # Roads and ditches, and now and then a hedge.
        _, athwart = _turned(_ROWS - rng.uniform(0, SIDE), _COLUMNS - rng.uniform(0, SIDE), rng.uniform(0, np.pi))
        cover = np.clip(log_uniform(rng, 0.8, 2.5) - abs(athwart), 0, 1)
        decibels += cover * rng.uniform(2, 12) * (-1 if rng.random() < 0.75 else 0.6)
    if rng.random() < 0.3:
        water = _field(rng, rng.uniform(1.6, 2.4)) > rng.uniform(-0.3, 1)
        calm = np.median(decibels) - rng.uniform(6, 35) + _field(rng, 2) * rng.uniform(0, 1)
        decibels = np.where(water, calm, decibels)
    return ndimage.gaussian_filter(10 ** (decibels / 10), rng.uniform(0.2, 0.8))


def fibres(rng: Generator) -> np.ndarray:
    """Cells under a microscope: bundles of bent filaments and some spots, on a dark field, blurred by the optics."""
    inside = np.clip(4 * (_field(rng, 2) + rng.uniform(0, 1.5)), 0, 1)
    grey = np.exp(0.4 * _field(rng, 1.5))
    for _ in range(3):
        streaks = ndimage.gaussian_filter(rng.standard_normal(grey.shape), (log_uniform(rng, 3, 25), 0.6), mode="wrap")
        places = np.array(_turned(_ROWS, _COLUMNS, rng.uniform(0, np.pi))) + _field(rng, 3) * log_uniform(rng, 2, 20)
        bundle = ndimage.map_coordinates(streaks / streaks.std(), places, order=1, mode="grid-wrap")
        grey += np.exp(bundle * rng.uniform(0.4, 1.1)) * np.clip(_field(rng, 2), 0, 2)
    grey += (rng.random(grey.shape) < log_uniform(rng, 1e-4, 1e-2)) * rng.exponential(20, grey.shape)
    return ndimage.gaussian_filter(grey * inside + log_uniform(rng, 0.03, 0.5), rng.uniform(0.6, 1.6)) ** 2


def cells(rng: Generator) -> np.ndarray:
    """Membranes, a mesh of filaments or crowded puncta, at the optics' limit: texture that could pass for noise."""
    inside = np.clip(log_uniform(rng, 2, 20) * (_field(rng, 2.2) + rng.uniform(-0.3, 2)), 0, 1)
    grey = np.exp(rng.uniform(0.1, 0.6) * _field(rng, rng.uniform(0.6, 1.6)))
    for _ in range(rng.integers(0, 4)):
        field = ndimage.gaussian_filter(_field(rng, rng.uniform(1, 2.5)), log_uniform(rng, 1.5, 8))
        distance = field / (np.hypot(*np.gradient(field)) + 1e-6)
        strength = np.exp(0.7 * _field(rng, 1.2)) * log_uniform(rng, 0.5, 6)
        grey += np.exp(-((distance / log_uniform(rng, 0.5, 2)) ** 2)) * strength
    grey += (rng.random(grey.shape) < log_uniform(rng, 1e-4, 0.1)) * rng.exponential(
        log_uniform(rng, 2, 40), grey.shape
    )
    return ndimage.gaussian_filter(grey * inside + log_uniform(rng, 0.003, 0.5), log_uniform(rng, 0.5, 2)) ** 2


def spots(rng: Generator) -> np.ndarray:
    """Single molecules or stars on an even background."""
    points = (rng.random((SIDE, SIDE)) < log_uniform(rng, 1e-4, 5e-3)) * rng.lognormal(0, 0.5, (SIDE, SIDE))
    width = rng.uniform(0.7, 2.5)
    glow = ndimage.gaussian_filter(points, width) * 6 * width**2 * log_uniform(rng, 1, 30)
    return (np.exp(_field(rng, 2.5) * rng.uniform(0, 0.2)) + glow) ** 2


def anatomy(rng: Generator) -> np.ndarray:
    """A slice through a body in air: nested and folded tissues, some with a fine weave, as bone has."""
    along, athwart = _turned(_ROWS - SIDE / 2, _COLUMNS - SIDE / 2, rng.uniform(0, np.pi))
    depth = rng.uniform(70, 170) - np.hypot(along, athwart * rng.uniform(1, 1.4)) + 5 * _field(rng, 2.8)
    folds = ndimage.gaussian_filter(_field(rng, rng.uniform(0.5, 1.8)), log_uniform(rng, 1.5, 7))
    tissue = np.digitize(folds / folds.std() + 0.8 * _field(rng, 2.2), np.sort(rng.normal(0, 1, 4)))
    layers = np.cumsum(rng.uniform(1.5, 9, 3))
    tissue = np.where(depth < layers[-1], 5 + np.digitize(depth, layers[:-1]), tissue)
    weave = ndimage.gaussian_filter(_field(rng, rng.uniform(0, 1)), rng.uniform(0.3, 1.2))
    roughness = rng.uniform(0, 1, 8) ** 3 * 0.3 / weave.std()
    grey = rng.uniform(0.08, 1, 8)[tissue] * np.exp(roughness[tissue] * weave + 0.15 * _field(rng, 2))
    return ndimage.gaussian_filter(grey * (depth > 0) + 1e-4, rng.uniform(0.5, 1.3)) ** 2


def flat(rng: Generator) -> np.ndarray:
    """Nothing to find, so that finding something is punished."""
    return np.exp(_field(rng, 2.5) * rng.choice([0, 0.1]))


def scatterers(rng: Generator, ground: np.ndarray) -> np.ndarray:
    """The power of boats, houses and walls, from as bright as the ground to 55 dB above it, and crowded in towns."""
    town = np.clip(2 * (_field(rng, 2) + rng.uniform(-2, 1.5)), 0, 1) * log_uniform(rng, 0.004, 0.12)
    decibels = rng.exponential(rng.uniform(3, 12), ground.shape).clip(0, 45)
    power = ground * (rng.random(ground.shape) < town) * 10 ** (decibels / 10)
    for _ in range(int(log_uniform(rng, 30, 300))):
        steps = np.arange(rng.choice([1, 2, rng.integers(3, 20)], p=[0.55, 0.33, 0.12]))
        angle, (row, column) = rng.uniform(0, 2 * np.pi), rng.integers(SIDE, size=2)
        rows = np.rint(row + steps * np.sin(angle)).astype(int) % SIDE
        columns = np.rint(column + steps * np.cos(angle)).astype(int) % SIDE
        decibels = 3 + 52 * rng.random() ** 3 + rng.normal(0, 1.5, steps.size)
        power[rows, columns] = ground[row, column] * 10 ** (decibels / 10)
    return power


def real_town(rng: Generator, file: Path) -> tuple[np.ndarray, np.ndarray]:
    """The ground and the scatterers of a real single-look complex image: its streets, without its speckle."""
    power = np.abs(tifffile.imread(file)).astype(np.float32) ** 2 + 1
    power = np.pad(power, [(0, max(SIDE - side, 0)) for side in power.shape], "symmetric")
    row, column = (rng.integers(side - SIDE + 1) for side in power.shape)
    power = power[row : row + SIDE, column : column + SIDE]
    ground = np.exp(ndimage.gaussian_filter(np.log(ndimage.uniform_filter(power, 2)), rng.uniform(1.5, 2.5)))
    is_peak = (power == ndimage.maximum_filter(power, 2)) & (power > 6 * ground)
    return ground, power * is_peak


@cache
def _photograph(name: str) -> np.ndarray:
    return np.atleast_3d(getattr(data, name)()).astype(np.float32) / 255


def _view(rng: Generator, file: Path | None = None) -> np.ndarray:
    if file:
        grey = np.asarray(Image.open(file).convert("L"), np.float32) / 255
    else:
        shares = np.array(list(PHOTOGRAPHS.values()))
        colours = _photograph(str(rng.choice(list(PHOTOGRAPHS), p=shares / shares.sum())))
        grey = colours @ rng.dirichlet(np.ones(colours.shape[2])).astype(np.float32)
    step = log_uniform(rng, 0.85, 2.4 if min(grey.shape) > SIDE else 1.2)
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else 0
    turn = step * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    corner = rng.uniform(0.2, 0.8, 2) * grey.shape - turn @ [SIDE / 2, SIDE / 2]
    grey = ndimage.gaussian_filter(grey, 0.3 * step * (step > 1.3))
    return ndimage.affine_transform(grey, turn, corner, (SIDE, SIDE), order=3, mode="mirror")


def _field(rng: Generator, slope: float) -> np.ndarray:
    """A Gaussian field of variance 1, stretched along some direction, whose amplitude falls as frequency^-slope."""
    down, across = np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE)
    along, athwart = _turned(down, across, rng.uniform(0, np.pi))
    spectrum = (along**2 + (athwart * log_uniform(rng, 1, 3)) ** 2 + SIDE**-2) ** (-slope / 2)
    field = np.fft.irfft2(spectrum * np.fft.rfft2(rng.standard_normal((SIDE, SIDE))))
    return ((field - field.mean()) / field.std()).astype(np.float32)


def _turned(rows: np.ndarray, columns: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return rows * cos + columns * sin, columns * cos - rows * sin


def _leaves(rng: Generator, smallest: float, texture: float) -> np.ndarray:
    """Overlapping shapes with values of about 0 to 1. Sizes follow a power law, as objects do in photographs."""
    bend = rng.choice([0, log_uniform(rng, 1, 10)], p=[0.35, 0.65])
    rows, columns = (axis + float(bend) * _field(rng, rng.uniform(2, 3)) for axis in (_ROWS, _COLUMNS))
    fabrics = [_view(rng) * 4 - 2, _field(rng, rng.uniform(0.5, 1.3)) * 0.5, _field(rng, 2)]
    grain = rng.choice([0, rng.uniform(0, np.pi)])
    image = 0.5 + 0.1 * fabrics[2]
    radii = np.minimum(smallest * rng.random(int(rng.uniform(600, 2400) / smallest**1.2) + 6) ** -0.8, 150)
    for radius in radii[np.argsort(-radii * rng.lognormal(0, 0.8, radii.size))].tolist():
        row, column = rng.uniform(0, SIDE, 2).tolist()
        box = tuple(slice(max(int(at - 1.5 * radius - 12), 0), int(at + 1.5 * radius + 12)) for at in (row, column))
        angle = grain + rng.integers(2) * np.pi / 2 if rng.random() < 0.5 else rng.uniform(0, np.pi)
        along, athwart = _turned(rows[box] - row, columns[box] - column, angle)
        cover = np.clip(0.5 + _depth(rng, along, athwart, radius) / max(1, rng.lognormal(-0.3, 0.9)), 0, 1)
        shade = rng.normal(0, 0.12) * along / radius + rng.normal(0, 0.12) * athwart / radius
        if rng.random() < 0.2:
            shade = shade + _stripes(rng, along, athwart)
        else:
            shade = shade + np.rot90(fabrics[rng.integers(3)], rng.integers(4))[box] * log_uniform(rng, 0.02, 0.3)
        image[box] += cover * (rng.uniform(0.03, 1) + texture * shade - image[box])
    return image


def _depth(rng: Generator, along: np.ndarray, athwart: np.ndarray, radius: float) -> np.ndarray:
    """About how far each pixel lies inside an ellipse, a box, a wedge or a thin line."""
    width, kind = radius * log_uniform(rng, 0.2, 1), rng.random()
    if kind < 0.4:
        return width - np.hypot(along * (width / radius), athwart)
    if kind < 0.6:
        return np.minimum(radius - abs(along), width - abs(athwart))
    if kind < 0.8:
        return np.minimum(radius - along, (along + radius) * (width / radius / 2) - abs(athwart))
    return np.minimum(1.4 * radius - abs(along), log_uniform(rng, 0.35, 2) - abs(athwart))


def _stripes(rng: Generator, along: np.ndarray, athwart: np.ndarray) -> np.ndarray:
    period = log_uniform(rng, 2.6, 16)
    wave = np.sin(athwart * (2 * np.pi / period))
    if rng.random() < 0.25:
        wave = wave * np.sin(along * (2 * np.pi / period / log_uniform(rng, 0.7, 2)))
    if period > 6:
        wave = np.tanh((wave + rng.uniform(-0.8, 0.8)) * rng.uniform(0.7, 3))
    return wave * log_uniform(rng, 0.05, 0.3)
