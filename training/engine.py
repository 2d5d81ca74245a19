"""Fit the default method's constants on simulated scenes: `python -m training.engine`."""

import json
from pathlib import Path

import click
import numpy as np
import torch
from numpy.random import Generator

from gambid_cli.methods.gambid import recipe
from gambid_cli.noise.simulation import speckle
from training import scenes
from training.engine_model import estimates

CROP, CROPS, NOISES_A_STEP = 48, 3, 2
LOOKS = (1, 1, 1, 2, 4, 4, 4, 4, 10, 10, 30, 150)
KINDS = {scenes.photograph: 0.5, scenes.collage: 0.22, scenes.pattern: 0.08, scenes.terrain: 0.17, scenes.flat: 0.03}


def first_guess() -> dict[str, torch.Tensor]:
    """Non-local means and plain Wiener filters, the same for every noise."""
    guess = {"weighting": np.array([1.5, 0.9, 0, 0, 0, -3])}
    for number in range(len(recipe.PASSES)):
        guess[f"pass-{number}"] = np.array([0, 0, 0.25, -2, -1, 0.7, 0, 0, 0.1, 0.8, 0.1, 0.2, 0.6, 0.1, 0, 0])
        guess[f"table-{number}"] = np.outer([1, 0, 0, 0], [0, -1, 1, 0, 0, 0.2, 0, 0, 0, 0, 0])
    return {name: torch.tensor(np.stack([row, 0 * row, 0 * row]), requires_grad=True) for name, row in guess.items()}


def _random_noise(rng: Generator, looks: float) -> tuple[recipe.Grain, np.ndarray]:
    typical = rng.choice([0, rng.uniform(0.1, 0.72)], p=[0.4, 0.6])
    down, across = np.minimum(typical * rng.uniform(0.8, 1.2, 2), 0.78).tolist()
    field = speckle((scenes.SIDE, scenes.SIDE), looks, (down, across), int(rng.integers(2**31)))
    return recipe.Grain(looks**-0.5, looks**-0.5, (down, across)), field


def _crop(rng: Generator, image: np.ndarray) -> np.ndarray:
    row, col = rng.integers(scenes.SIDE - CROP, size=2)
    return image[row : row + CROP, col : col + CROP]


def _loss(estimate: torch.Tensor, clean: torch.Tensor, is_radar: torch.Tensor, contrast: float) -> torch.Tensor:
    """Log squared error: of amplitudes, as papers score photographs, or in decibels, as users see radar scenes."""
    error = torch.where(is_radar[:, None, None], (estimate / clean).log() / 2, estimate.sqrt() - clean.sqrt())
    return (error[:, 4:-4, 4:-4].square().mean((1, 2)) + 0.004 * contrast**1.2).log().mean()


def fit(steps: int, scene_count: int, seed: int) -> dict[str, torch.Tensor]:
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(KINDS), scene_count, p=list(KINDS.values()))
    grounds = [(kind(rng), kind in (scenes.terrain, scenes.flat)) for kind in kinds]
    grounds = [(np.float32(ground / ground.mean()), is_radar) for ground, is_radar in grounds]
    noises = [_random_noise(rng, LOOKS[number % len(LOOKS)]) for number in range(scene_count // 3)]
    constants = first_guess()
    optimiser = torch.optim.Adam(constants.values(), betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.025, steps, pct_start=0.1, cycle_momentum=False)
    for _ in range(steps):
        optimiser.zero_grad()
        for _ in range(NOISES_A_STEP):
            grain, field = noises[rng.integers(len(noises))]
            chosen = [grounds[number] for number in rng.integers(scene_count, size=CROPS)]
            clean = torch.tensor(np.array([np.rot90(_crop(rng, ground), rng.integers(4)) for ground, _ in chosen]))
            noisy = clean * torch.tensor(np.array([_crop(rng, field) for _ in chosen]))
            is_radar = torch.tensor([is_radar for _, is_radar in chosen])
            first, *_, last = estimates(noisy, grain, constants)
            # The first stage counts a little, since it is the result of --refine none.
            (
                _loss(last, clean, is_radar, grain.contrast) + _loss(first, clean, is_radar, grain.contrast) / 10
            ).backward()
        torch.nn.utils.clip_grad_norm_(constants.values(), 0.6, error_if_nonfinite=True)
        optimiser.step()
        schedule.step()
    return constants


@click.command()
@click.option("--steps", default=3000, show_default=True)
@click.option("--scenes", "scene_count", default=300, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("-o", "--output", type=click.Path(path_type=Path), default=recipe.CONSTANTS)
def main(steps: int, scene_count: int, seed: int, output: Path) -> None:
    """Fit the constants of --method gambid, and write them into the package."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    fitted = fit(steps, scene_count, seed)
    lines = [f'"{name}": {json.dumps(values.detach().numpy().round(4).tolist())}' for name, values in fitted.items()]
    output.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
