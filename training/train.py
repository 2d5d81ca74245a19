"""Train the network: `python -m training.train`. Run it again to resume."""

import time
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor

from training.examples import Examples
from training.loss import amplitude_loss
from training.muon import Muon
from training.network import Network

STEPS = 90_000
SCENES = 2400
CHECKPOINT = Path("out/training/checkpoint.pt")
SAVE_EVERY = 500

WARM_UP, PLATEAU = 100, 5000
"""The steps at which the learning rate reaches its peak, and starts to fall as 1 / sqrt(step)."""
COOL_DOWN = 0.5
"""The share of the steps over which the rate falls to 0. Until then, a run can be resumed with more or fewer steps."""
MUON_RATE, ADAM_RATE, WEIGHT_DECAY = 0.009, 0.003, 0.02


def _optimisers(network: Network) -> list[torch.optim.Optimizer]:
    ends = (network.body.head.weight, network.body.tail.weight)
    hidden, others = [], []
    for weights in network.parameters():
        (hidden if weights.ndim == 4 and not any(weights is end for end in ends) else others).append(weights)
    return [Muon(hidden, MUON_RATE, WEIGHT_DECAY), torch.optim.Adam(others, ADAM_RATE, (0.9, 0.99), fused=True)]


def _learn(network: Network, optimisers: list[torch.optim.Optimizer], batch: dict[str, Tensor], pace: float) -> float:
    clean = batch.pop("clean")
    with torch.autocast("cpu", torch.bfloat16):
        estimate = network(**batch)
    loss = amplitude_loss(estimate, clean, batch["stabilised"], batch["law"])
    network.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True, foreach=True)
    for optimiser, rate in zip(optimisers, (MUON_RATE, ADAM_RATE), strict=True):
        optimiser.param_groups[0]["lr"] = rate * pace
        optimiser.step()
    return loss.item()


def train(checkpoint: Path, steps: int, examples: Examples, seed: int) -> None:
    """Each batch depends on the seed and the step alone, so a resumed run ends as an unbroken one would."""
    torch.manual_seed(seed)
    network = Network().to(memory_format=torch.channels_last)
    optimisers = _optimisers(network)
    parts = {"network": network, "muon": optimisers[0], "adam": optimisers[1]}
    saved = torch.load(checkpoint) if checkpoint.exists() else {"step": 0, "seconds": 0.0}
    for name in parts.keys() & saved.keys():
        parts[name].load_state_dict(saved[name])
    start, losses = time.process_time() - saved["seconds"], []
    for step in range(saved["step"], steps):
        left = 1 - step / steps
        # Larger crops at the end teach what the borders of small ones hide.
        count, side = (16, 64) if left > 0.15 else (8, 96)
        # More flat ground at the end takes out the last traces of invented structure.
        extras = count // 8 if left < 0.35 else 0
        arrays = examples.batch(np.random.default_rng([seed, step]), count, side, extras)
        batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
        pace = min((step + 1) / WARM_UP, 1, (PLATEAU / (step + 1)) ** 0.5) * min(1, left / COOL_DOWN)
        losses.append(_learn(network, optimisers, batch, pace))
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            seconds = time.process_time() - start
            state = {name: part.state_dict() for name, part in parts.items()}
            _save({**state, "step": step + 1, "seconds": seconds}, checkpoint)
            click.echo(f"step {step + 1} of {steps}: loss {np.mean(losses):.4f}, {seconds:.0f} s of CPU", err=True)
            losses.clear()


def _save(state: dict, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    torch.save(state, draft)
    draft.replace(path)


@click.command(context_settings={"show_default": True})
@click.option("--checkpoint", type=click.Path(dir_okay=False, path_type=Path), default=CHECKPOINT)
@click.option("--steps", type=click.IntRange(1), default=STEPS)
@click.option("--scenes", type=click.IntRange(1), default=SCENES, help="How many scenes to paint.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--threads", type=click.IntRange(1), default=1)
def main(checkpoint: Path, steps: int, scenes: int, seed: int, threads: int) -> None:
    """Train the network of --method learned, or resume from the checkpoint."""
    torch.set_num_threads(threads)
    train(checkpoint, steps, Examples(scenes, seed), seed)


if __name__ == "__main__":
    main()
