"""The posterior mean of noisy patches over a dictionary: every atom's fit, weighted by its likelihood ratio.

Sixteen patches share a vector, so a patch's result does not depend on which others are computed with it.
"""

import math
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, Vector, aligned_zeros, exp, is_nan, load, log, maximum, splat, store, where
from gambid_cli.matching.power_fit import PowerLaw, fit_power

BATCH = 8
"""Atoms, and pixels of a patch, are taken this many at a time; `Atoms.of` pads both."""
_RUN = 64  # Atoms that are used together while they are in the first-level cache.


class Atoms(NamedTuple):
    shapes: Pixels
    """(atoms, pixels), each with a mean of 0 and a length of 1, or all 0 if flat."""
    number: int
    """How many are real."""
    pixels: int

    @classmethod
    def of(cls, shapes: np.ndarray) -> Atoms:
        flat = shapes.reshape(len(shapes), -1)
        centred = flat - flat.mean(1, keepdims=True)
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        unit = centred / np.where(lengths > 1e-6 * np.abs(flat).max(1, keepdims=True), lengths, np.inf)
        padded = np.pad(unit, ((0, -len(unit) % _RUN), (0, -unit.shape[1] % BATCH)))
        return cls(padded.astype(np.float32), *unit.shape)


class Weighting(NamedTuple):
    sharpness: float
    """Weights are the likelihood ratio to this power."""
    knows_noise: bool
    """If not, the noise variance is fitted too, and the likelihood ratio is a function of the correlation."""


@inlined
def _log_weight(product: Vector, energy: Vector, pixels: int, weighting: Weighting) -> Vector:
    if weighting.knows_noise:
        return product * product * (weighting.sharpness / 2)
    return log(maximum(1.0 - product * product / energy, 1e-6)) * (weighting.sharpness * (2 - pixels) / 2)


@kernel
def _weigh(lanes: Pixels, atoms: Atoms, weighting: Weighting, products: Pixels, weights: Pixels) -> None:
    """Each atom's product with the centred patches in `lanes`, and its weight, the largest being 1."""
    shapes = atoms.shapes
    for at in range(0, len(shapes), BATCH):
        a = b = c = d = e = f = g = h = splat(0.0)
        rows = shapes[at : at + BATCH]
        for k in range(shapes.shape[1]):
            x = load(lanes, k, 0)
            a, b, c, d = a + x * rows[0, k], b + x * rows[1, k], c + x * rows[2, k], d + x * rows[3, k]
            e, f, g, h = e + x * rows[4, k], f + x * rows[5, k], g + x * rows[6, k], h + x * rows[7, k]
        _store_batch(products, at, (a, b, c, d, e, f, g, h))
    energy, largest = splat(1e-30), splat(0.0)
    for k in range(atoms.pixels):
        energy += load(lanes, k, 0) * load(lanes, k, 0)
    for at in range(atoms.number):
        log_weight = _log_weight(load(products, at, 0), energy, atoms.pixels, weighting)
        largest = maximum(log_weight, largest)
        store(weights, at, 0, log_weight)
    for at in range(atoms.number):
        store(weights, at, 0, exp(maximum(load(weights, at, 0) - largest, -40.0)))


@inlined
def _store_batch(array: Pixels, row: int, vectors: tuple[Vector, ...]) -> None:
    for step in range(BATCH):
        store(array, row + step, 0, vectors[step])


@inlined
def _gather(patches: Pixels, first: int, lanes: Pixels, means: Pixels) -> None:
    for lane in range(LANES):
        patch = min(first + lane, len(patches) - 1)
        summed = 0.0
        for k in range(patches.shape[1]):
            summed += patches[patch, k]
        means[lane] = summed / patches.shape[1]
        for k in range(patches.shape[1]):
            lanes[k, lane] = patches[patch, k] - means[lane]


@inlined
def _buffers(atoms: Atoms) -> tuple[Pixels, Pixels, Pixels, Pixels]:
    count, size = atoms.shapes.shape
    return _vectors(size), np.zeros(LANES, np.float32), _vectors(count), _vectors(count)


@kernel
def line_means(patches: Pixels, atoms: Atoms, weighting: Weighting) -> Pixels:
    """Under Gaussian noise of variance 1, over all the atoms. Patches are rows."""
    lanes, means, products, weights = _buffers(atoms)
    shapes, result = atoms.shapes, np.empty_like(patches)
    for first in range(0, len(patches), LANES):
        _gather(patches, first, lanes, means)
        _weigh(lanes, atoms, weighting, products, weights)
        mass = splat(0.0)
        for at in range(atoms.number):
            mass += load(weights, at, 0)
        for at in range(atoms.number):
            store(products, at, 0, load(products, at, 0) * load(weights, at, 0) / mass)
        lanes[:] = 0.0
        for run in range(0, len(shapes), _RUN):
            rows = shapes[run : run + _RUN]
            for k in range(0, shapes.shape[1], BATCH):
                a, b, c, d = load(lanes, k, 0), load(lanes, k + 1, 0), load(lanes, k + 2, 0), load(lanes, k + 3, 0)
                e, f, g, h = load(lanes, k + 4, 0), load(lanes, k + 5, 0), load(lanes, k + 6, 0), load(lanes, k + 7, 0)
                for at in range(_RUN):
                    x, row = load(products, run + at, 0), rows[at, k : k + BATCH]
                    a, b, c, d = a + x * row[0], b + x * row[1], c + x * row[2], d + x * row[3]
                    e, f, g, h = e + x * row[4], f + x * row[5], g + x * row[6], h + x * row[7]
                _store_batch(lanes, k, (a, b, c, d, e, f, g, h))
        for lane in range(min(LANES, len(patches) - first)):
            for k in range(atoms.pixels):
                result[first + lane, k] = lanes[k, lane] + means[lane]
    return result


@kernel
def power_means(
    patches: Pixels, atoms: Atoms, weighting: Weighting, exact: Pixels, logs: Pixels, law: PowerLaw, draws: int
) -> Pixels:
    """Under `law`, for the same patches and the atoms' logarithms as `fit_power` takes them.

    The exact fit has no closed form, so atoms are drawn by their stabilised weights, evenly along the running total,
    and each is reweighted by its exact likelihood. Keeping only the best few would fit the noise on flat ground.
    """
    lanes, means, products, weights = _buffers(atoms)
    totals = _vectors(len(weights) // _RUN + 1)
    size = exact.shape[1]
    work, result = np.empty((3, size), np.float32), np.zeros_like(exact)
    drawn, fits = np.empty(draws, np.int64), np.empty((draws, 3))
    for first in range(0, len(patches), LANES):
        _gather(patches, first, lanes, means)
        _weigh(lanes, atoms, weighting, products, weights)
        for run in range(len(totals) - 1):
            mass = splat(0.0)
            for at in range(run * _RUN, (run + 1) * _RUN):
                mass += load(weights, at, 0)
            store(totals, run + 1, 0, load(totals, run, 0) + mass)
        for patch in range(first, min(first + LANES, len(patches))):
            lane = patch - first
            count = _draw(weights, totals, lane, drawn, fits[:, 2])
            for at in range(count):
                alpha, log_beta, misfit, _, _ = fit_power(exact, patch, logs, drawn[at], law, work)
                log_weight = math.log(fits[at, 2] / weights[drawn[at], lane]) - misfit * weighting.sharpness
                fits[at, 0], fits[at, 1], fits[at, 2] = alpha, log_beta, log_weight
            largest, summed = fits[:count, 2].max(), 0.0
            for at in range(count):
                fits[at, 2] = math.exp(max(fits[at, 2] - largest, -20.0))
                summed += fits[at, 2]
            for at in range(count):
                log_share = fits[at, 1] + math.log(fits[at, 2] / summed)
                for k in range(0, size, LANES):
                    shape = load(logs, drawn[at], k)
                    fitted = exp(where(is_nan(shape), 0.0, shape) * fits[at, 0] + log_share)
                    store(result, patch, k, load(result, patch, k) + fitted)
    return result


@inlined
def _draw(weights: Pixels, totals: Pixels, lane: int, drawn: np.ndarray, times: np.ndarray) -> int:
    """Systematic resampling: fill in the atoms and how often each was drawn, and return how many there are."""
    count, run = 0, 0
    for draw in range(len(drawn)):
        target = totals[-1, lane] * (draw + 0.5) / len(drawn)
        while totals[run + 1, lane] < target and run < len(totals) - 2:
            run += 1
        atom, passed = run * _RUN, totals[run, lane] + weights[run * _RUN, lane]
        while passed < target and atom + 1 < (run + 1) * _RUN and weights[atom + 1, lane] > 0:
            atom += 1
            passed += weights[atom, lane]
        if count and drawn[count - 1] == atom:
            times[count - 1] += 1
        else:
            drawn[count], times[count] = atom, 1
            count += 1
    return count


@inlined
def _vectors(count: int) -> Pixels:
    return aligned_zeros(count * LANES).reshape((count, LANES))
