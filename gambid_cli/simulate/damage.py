"""What happens to images between the instrument and the user. Each function draws how much."""

import io
import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage, special

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.fields import gaussian_taps
from gambid_cli.simulate.shot import Shot, log_uniform, one_side, smooth_field


def _deviation(shot: Shot) -> Pixels:
    return np.sqrt(np.maximum(shot.noise.at(shot.mean), 1e-20))


def thermal(rng: Generator, shot: Shot) -> Shot:
    """Take the radar's own noise power out of an intensity, in steps for sub-swaths. Negatives stay or are clipped."""
    # The darkest ground is part thermal noise, so the floor lies below it.
    typical = float(np.quantile(shot.mean, 0.02)) * rng.uniform(0.25, 0.9)
    is_stepped = rng.random() < 0.4
    floor = typical * np.where(one_side(rng, shot.mean.shape) & is_stepped, rng.uniform(0.3, 0.8), 1).astype(np.float32)
    speckle = shot.noise.speckle
    noise = replace(shot.noise, gain=2 * speckle * typical, constant=speckle * typical**2)
    shot = Shot(shot.draws - floor, shot.mean - floor, noise, shot.kind, shot.is_even and not is_stepped)
    return clip_below(shot, 1e-4 * float(np.median(shot.mean))) if rng.random() < 0.42 else shot


def clip_below(shot: Shot, floor: float) -> Shot:
    deviation = _deviation(shot)
    z = (shot.mean - floor) / deviation
    lifted = floor + deviation * (z * special.ndtr(z) + np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi))
    # That is the mean of clipped Gaussian noise. Speckle has no such dark tail: its clipping adds less than the floor.
    mean = (
        np.minimum(lifted, shot.mean + np.float32(abs(floor) + shot.noise.constant**0.5))
        if shot.noise.speckle
        else lifted
    )
    return replace(shot, draws=np.maximum(shot.draws, np.float32(floor)), mean=mean.astype(np.float32), is_even=False)


def floor(rng: Generator, shot: Shot) -> Shot:
    return clip_below(shot, float(np.quantile(shot.draws[0], log_uniform(rng, 0.005, 0.35))))


def ceiling(rng: Generator, shot: Shot) -> Shot:
    top = np.float32(np.quantile(shot.draws[0], 1 - log_uniform(rng, 0.002, 0.35)))
    return replace(shot, draws=np.minimum(shot.draws, top), mean=np.minimum(shot.mean, top), is_even=False)


def resample(rng: Generator, shot: Shot, order: int) -> Shot:
    """Onto a finer, stretched or turned grid of the same size, as a reprojection does."""
    step = 1 / (
        rng.choice([2, 3], p=[0.8, 0.2])
        if rng.random() < 0.3
        else log_uniform(rng, 1, 1.2 if rng.random() < 0.4 else 2.6)
    )
    angle = rng.uniform(-0.3, 0.3) * (rng.random() < 0.4)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = step * turn * rng.permutation([1, rng.uniform(0.6, 1.15) if rng.random() < 0.4 else 1])
    centre = np.array(shot.mean.shape) / 2
    corner = centre - matrix @ centre + rng.random(2)

    def moved(image: Pixels) -> Pixels:
        result = ndimage.affine_transform(image, matrix, corner, order=order, mode="mirror")
        return np.maximum(result, image.min())

    return replace(shot, draws=np.stack([moved(draw) for draw in shot.draws]), mean=moved(shot.mean), is_even=False)


def nearest(rng: Generator, shot: Shot) -> Shot:
    return resample(rng, shot, 0)


def interpolate(rng: Generator, shot: Shot) -> Shot:
    return resample(rng, shot, 1 if rng.random() < 0.75 else 3)


def blur(rng: Generator, shot: Shot, widest: float = 0.9) -> Shot:
    """White noise comes out with a known size and correlation."""
    taps = gaussian_taps(rng.uniform(0.35, widest))
    draws, mean = (ndimage.convolve1d(ndimage.convolve1d(each, taps, -1), taps, -2) for each in (shot.draws, shot.mean))
    if any(shot.noise.correlation):
        return replace(shot, draws=draws, mean=mean, is_even=False)
    energy, correlation = float(taps @ taps), float(taps[1:] @ taps[:-1] / (taps @ taps))
    noise = replace(shot.noise.times(energy**2), correlation=(correlation, correlation))
    return replace(shot, draws=draws, mean=mean, noise=noise)


def rounding(rng: Generator, shot: Shot) -> Shot:
    """Whole numbers, with a step of up to the noise of the darker ground."""
    deviation = float(np.quantile(np.abs(shot.draws[0] - shot.mean), 0.4)) + 1e-12
    step = np.float32(deviation * log_uniform(rng, 0.05, 1.5))
    return replace(shot, draws=np.rint(shot.draws / step) * step)


def amplitude(rng: Generator, shot: Shot) -> Shot:
    """The root of an intensity, or of MRI's squared magnitude."""
    contrast = np.minimum(shot.noise.at(shot.mean) / np.maximum(shot.mean, 1e-12) ** 2, 2)
    mean = np.sqrt(np.maximum(shot.mean, 0)) * (1 - contrast / 8 + contrast**2 / 128)
    noise = Variance(shot.noise.speckle / 4, 0.0, shot.noise.gain / 4, shot.noise.correlation)
    kind = "amplitude" if shot.kind == "intensity" else "magnitude"
    return Shot(np.sqrt(np.maximum(shot.draws, 0)), mean, noise, kind, is_even=False)


def decibels(rng: Generator, shot: Shot) -> Shot:
    """Of backscatter or of raw counts. Power of zero or less gets a very low value, as exports give it."""
    least = (
        np.float32(np.median(shot.mean) * log_uniform(rng, 1e-5, 1e-2)) if shot.draws.min() <= 0 else np.float32(1e-30)
    )
    looks = shot.noise.looks
    bias, variance = float(special.digamma(looks)) - math.log(looks), float(special.polygamma(1, looks))
    scale = 10 / math.log(10)
    draws, mean = (np.log(np.maximum(each, least)) * np.float32(scale) for each in (shot.draws, shot.mean))
    calibration = np.float32(rng.uniform(-28, -3) if rng.random() < 0.6 else rng.uniform(-3, 90))
    draws, mean = draws + calibration, mean + calibration
    noise = Variance(constant=variance * scale**2, correlation=shot.noise.correlation)
    return Shot(draws, mean + np.float32(scale * bias), noise, "logarithm", shot.is_even and not shot.noise.constant)


def picture(rng: Generator, shot: Shot) -> Shot:
    """Stretched to 8 bits, clipped at both ends, and often saved as JPEG."""
    low, high = np.quantile(
        shot.draws[0],
        [
            log_uniform(rng, 1e-4, 0.2) if shot.kind != "b-mode" else rng.uniform(0, 0.6) ** 2,
            1 - log_uniform(rng, 1e-4, 0.02),
        ],
    ).tolist()
    span = high - low + 1e-12
    low, high = low - span * rng.uniform(0, 0.6) * (rng.random() < 0.4), high + span * rng.uniform(0, 1) ** 2
    shot, scale = clip_below(shot, low), 255 / (high - low + 1e-12)
    grey = np.rint((shot.draws - low) * scale).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        quality = int(rng.integers(60, 98))
        grey = np.stack([_as_jpeg(draw, quality) for draw in grey])
    noise, shift = shot.noise, low * scale
    gain = noise.gain * scale + 2 * noise.speckle * shift
    noise = Variance(noise.speckle, gain, noise.at(low) * scale**2, noise.correlation)
    return Shot(grey.astype(np.float32), ((shot.mean - low) * scale).clip(0, 255), noise, shot.kind, is_even=False)


def _as_jpeg(grey: np.ndarray, quality: int) -> np.ndarray:
    with io.BytesIO() as file:
        Image.fromarray(grey).save(file, "JPEG", quality=quality)
        return np.asarray(Image.open(file))


def offset(rng: Generator, shot: Shot) -> Shot:
    """A camera's pedestal, or a background that was subtracted too generously."""
    shift = float(np.median(_deviation(shot))) * log_uniform(rng, 0.5, 1000) * (1 if rng.random() < 0.75 else -1)
    noise = replace(shot.noise, constant=shot.noise.constant - shot.noise.gain * shift)
    return replace(shot, draws=shot.draws + shift, mean=shot.mean + shift, noise=noise)


def mask(rng: Generator, shot: Shot) -> Shot:
    """Part of the image set to its lowest value, as outside a fan, a swath or a skull."""
    shape = shot.mean.shape
    hidden = one_side(rng, shape) if rng.random() < 0.5 else smooth_field(rng, shape, 30) > 0.5
    return _overlaid(shot, hidden if hidden.mean() < 0.6 else ~hidden, min(float(shot.draws.min()), 0))


def text(rng: Generator, shot: Shot) -> Shot:
    """Burnt-in labels and calipers."""
    sheet = Image.new("1", shot.mean.shape[::-1])
    for _ in range(rng.integers(1, 5)):
        letters = "".join(rng.choice(list("+++0123456789cmHzRL. "), rng.integers(1, 9)))
        ImageDraw.Draw(sheet).text(tuple(rng.random(2) * sheet.size), letters, 1)
    return _overlaid(shot, np.asarray(sheet), float(shot.draws.max()))


def _overlaid(shot: Shot, where: np.ndarray, value: float) -> Shot:
    draws, mean = (np.where(where, np.float32(value), each) for each in (shot.draws, shot.mean))
    return replace(shot, draws=draws, mean=mean, is_even=False)
