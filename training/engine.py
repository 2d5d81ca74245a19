"""Improve the Monte Carlo and Wiener stages' constants on simulated scenes: `python -m training.engine`."""

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from numpy.random import Generator

from gambid_cli.methods.gambid import parameters
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.simulation import Simulation, add_noise, speckle
from training import scenes
from training.engine_model import estimates

CROP, CROPS, NOISES_A_STEP = 48, 3, 2
LOOKS = (1, 1, 1, 2, 4, 4, 4, 4, 10, 10, 30, 150)
KINDS = {scenes.photograph: 0.5, scenes.collage: 0.22, scenes.pattern: 0.08, scenes.terrain: 0.17, scenes.flat: 0.03}
PHOTON_SHARE = 0.18
RATE = 0.008


class Example(NamedTuple):
    clean: np.ndarray
    noisy: np.ndarray
    power: float
    """The power of the values that is scored.

    That is 0 (decibels) for radar scenes, 1/2 for grey levels taken as amplitudes, as SAR papers do, and 1 for grey
    levels taken as they are, as in microscopy and in the thesis.
    """


def _correlation(rng: Generator, white_share: float) -> tuple[float, float]:
    typical = rng.choice([0, rng.uniform(0.1, 0.8)], p=[white_share, 1 - white_share])
    down, across = np.minimum(typical * rng.uniform(0.8, 1.2, 2), 0.88).tolist()
    return down, across


def _normal(rng: Generator, correlation: tuple[float, float]) -> np.ndarray:
    simulation = Simulation("gaussian", sigma=1.0, correlation=correlation)
    return add_noise(np.zeros((scenes.SIDE, scenes.SIDE), np.float32), simulation, int(rng.integers(2**31)))


def _random_noise(rng: Generator, looks: float) -> tuple[Variance, np.ndarray]:
    """A law, and fields of its speckle and of its additive noise. Beside speckle, that is white."""
    correlation = _correlation(rng, 0.45)
    additive = rng.choice([0, rng.uniform(0.1, 0.9), 1], p=[0.7, 0.22, 0.08]) if looks > 1 else 0
    noise = Variance((1 - additive) / looks, 0, additive / looks, correlation)
    if additive == 1:
        return noise, np.float32([np.ones((scenes.SIDE, scenes.SIDE)), _normal(rng, correlation)])
    field = speckle((scenes.SIDE, scenes.SIDE), noise.looks, correlation, int(rng.integers(2**31)))
    return noise, np.float32([field, _normal(rng, (0, 0))])


def _crop(rng: Generator, image: np.ndarray) -> np.ndarray:
    row, col = rng.integers(scenes.SIDE - CROP, size=2)
    return image[..., row : row + CROP, col : col + CROP]


def _speckled(rng: Generator, grounds: list[tuple[np.ndarray, bool]], noise: Variance, fields: np.ndarray) -> Example:
    ground, is_radar = grounds[rng.integers(len(grounds))]
    power = 0.0 if is_radar else 1.0 if rng.random() < (0.85 if noise.constant else 0.3 * (noise.looks > 2)) else 0.5
    clean = np.rot90(_crop(rng, ground), rng.integers(4)) ** (0.5 if power == 1 else 1)
    multiplied, added = _crop(rng, fields)
    return Example(clean, clean * multiplied + added * noise.constant**0.5, power)


def _counted(rng: Generator, specimens: list[np.ndarray], noise: Variance) -> Example:
    clean = np.rot90(_crop(rng, specimens[rng.integers(len(specimens))]), rng.integers(4))
    if any(noise.correlation):  # As in ultrasound.
        noisy = clean + np.sqrt(noise.at(clean)) * _crop(rng, _normal(rng, noise.correlation))
    else:
        noisy = noise.gain * rng.poisson(clean / noise.gain) + rng.normal(0, noise.constant**0.5, clean.shape)
    return Example(clean, np.float32(noisy), 1.0)


def _loss(estimates: torch.Tensor, examples: list[Example], noise: Variance) -> torch.Tensor:
    """The mean log squared error, with a floor so that smooth crops do not rule."""
    knee = noise.constant**0.5
    losses = []
    for whole, (truth, _, power) in zip(estimates, examples, strict=True):
        estimate, clean = whole[4:-4, 4:-4], torch.tensor(truth[4:-4, 4:-4].copy())
        if power < 1:
            estimate, clean = estimate.clamp_min(1e-6) + knee, clean + knee
        error = (estimate**power - clean**power) / (2 * power) if power else (estimate / clean).log() / 2
        losses.append((error.square().mean() + 0.004 * noise.at(1.0) ** 0.6).log())
    return torch.stack(losses).mean()


def fit(steps: int, scene_count: int, seed: int) -> dict[str, torch.Tensor]:
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(KINDS), scene_count, p=list(KINDS.values()))
    grounds = [(kind(rng), kind in (scenes.terrain, scenes.flat)) for kind in kinds]
    grounds = [(np.float32(ground / ground.mean()), is_radar) for ground, is_radar in grounds]
    specimens = [
        np.sqrt((scenes.fibres if number % 3 else scenes.photograph)(rng)) for number in range(scene_count // 4)
    ]
    specimens = [np.float32(specimen / np.median(specimen)) for specimen in specimens]
    noises = [_random_noise(rng, LOOKS[number % len(LOOKS)]) for number in range(scene_count // 3)]

    def draw() -> tuple[Variance, list[Example]]:
        if rng.random() < PHOTON_SHARE:
            gain = 1 / scenes.log_uniform(rng, 1, 100)
            noise = Variance(0, gain, rng.choice([0, rng.uniform(0, 0.5)]) * gain, _correlation(rng, 0.75))
            return noise, [_counted(rng, specimens, noise) for _ in range(CROPS)]
        noise, fields = noises[rng.integers(len(noises))]
        return noise, [_speckled(rng, grounds, noise, fields) for _ in range(CROPS)]

    constants = {
        name: torch.tensor(values, requires_grad=True) for name, values in parameters.fitted_constants().items()
    }
    optimiser = torch.optim.Adam([{"params": [values]} for values in constants.values()], betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.06, cycle_momentum=False)
    for _ in range(steps):
        optimiser.zero_grad()
        for _ in range(NOISES_A_STEP):
            noise, examples = draw()
            first, *_, last = estimates(torch.tensor(np.float32([each.noisy for each in examples])), noise, constants)
            # The first stage counts a little, since it is the result of --refine none.
            (_loss(last, examples, noise) + _loss(first, examples, noise) / 10).backward()
        torch.nn.utils.clip_grad_norm_(constants.values(), 0.6, error_if_nonfinite=True)
        optimiser.step()
        schedule.step()
    return constants


@click.command()
@click.option("--steps", default=1500, show_default=True)
@click.option("--scenes", "scene_count", default=600, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("-o", "--output", type=click.Path(path_type=Path), default=parameters.CONSTANTS)
def main(steps: int, scene_count: int, seed: int, output: Path) -> None:
    """Go on fitting the package's constants, and write them back."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    fitted = fit(steps, scene_count, seed)
    origin = f"python -m training.engine --steps {steps} --scenes {scene_count} --seed {seed}"
    output.write_text(
        parameters.as_json({name: values.detach().numpy().round(4) for name, values in fitted.items()}, origin)
    )


if __name__ == "__main__":
    main()
