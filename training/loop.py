"""The training loop of both networks. Run it again to resume."""

import copy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from torch import Tensor, nn

from training.bank import Bank
from training.muon import Muon

SAVE_EVERY, WARM_UP = 250, 100
COOL_DOWN = 0.85
"""The share of the steps over which the rate falls to 0."""
WEIGHT_DECAY, AVERAGED_STEPS = 0.02, 500


class Recipe(NamedTuple):
    losses: Callable[[nn.Module, int], Tensor]
    """The parts of the loss, on the batch of a step."""
    is_hidden: Callable[[str, Tensor], bool]
    """Whether Muon trains these weights. Adam trains the rest."""
    muon_rate: float
    adam_rate: float
    allows_bfloat16: bool = False
    """Whether products may be taken in 16 bits where the processor has them, which nearly halves a step."""


def train(network: nn.Module, recipe: Recipe, steps: int, checkpoint: Path) -> nn.Module:
    """The running average of the network's weights, which is better than the latest until the rate is near 0."""
    torch.set_flush_denormal(True)
    network = network.to(memory_format=torch.channels_last)
    groups: dict[bool, list[Tensor]] = {True: [], False: []}
    for name, weights in network.named_parameters():
        groups[recipe.is_hidden(name, weights)].append(weights)
    muon, adam = Muon(groups[True], 0, WEIGHT_DECAY), torch.optim.Adam(groups[False], 0, (0.9, 0.99), fused=True)
    average = copy.deepcopy(network).requires_grad_(False)
    parts = {"network": network, "average": average, "muon": muon, "adam": adam}
    saved = torch.load(checkpoint) if checkpoint.exists() else {"step": 0, "seconds": 0.0}
    for name in parts.keys() & saved.keys():
        parts[name].load_state_dict(saved[name])
    start, history = time.process_time() - saved["seconds"], []
    is_short = recipe.allows_bfloat16 and torch.cpu._is_avx512_bf16_supported()
    precision = partial(torch.autocast, "cpu", torch.bfloat16, is_short)
    for step in range(saved["step"] + 1, steps + 1):
        with precision():
            losses = recipe.losses(network, step)
        network.zero_grad()
        losses.sum().backward()
        if nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True).isfinite():
            pace = min(step / WARM_UP, 1, (1 - (step - 1) / steps) / COOL_DOWN)
            for optimiser, rate in ((muon, recipe.muon_rate), (adam, recipe.adam_rate)):
                optimiser.param_groups[0]["lr"] = rate * pace
                with precision():
                    optimiser.step()
            for mean, latest in zip(average.parameters(), network.parameters(), strict=True):
                mean.lerp_(latest.detach(), 1 / min(step, AVERAGED_STEPS))
            history.append(losses.detach().numpy())
        if step % SAVE_EVERY == 0 or step == steps:
            seconds = time.process_time() - start
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({**state, "step": step, "seconds": seconds}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            mean_losses = np.mean(history, 0).round(4)
            click.echo(
                f"step {step} of {steps}: loss {mean_losses} from {len(history)}, {seconds:.0f} s of CPU", err=True
            )
            history.clear()
    return average


def command(name: str, steps: int, weights: Path, fit: Callable[..., dict[str, np.ndarray]]) -> click.Command:
    """`fit` takes a bank, the steps, a checkpoint and the arrays to start from, and gives the arrays to write."""

    @click.command(help=f"Train the {name}, or resume, and write its weights.", context_settings={"show_default": True})
    @click.option(
        "--corpus", type=click.Path(True, False, path_type=Path), help="Images to learn from: see docs/learned.md."
    )
    @click.option(
        "--folder", type=click.Path(path_type=Path), default="out/training", help="For scenes and checkpoints."
    )
    @click.option("--steps", type=click.IntRange(1), default=steps)
    @click.option("--scenes", type=click.IntRange(1), default=2600, help="How many scenes to paint.")
    @click.option(
        "--start", type=click.Path(True, dir_okay=False), help="Weights to go on from, such as the package's."
    )
    @click.option("--threads", type=click.IntRange(1), default=1)
    @click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default=weights)
    def main(corpus: Path, folder: Path, steps: int, scenes: int, start: str, threads: int, output: Path) -> None:
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        bank = Bank(scenes, corpus, folder / "scenes.npz")
        first = {key: torch.tensor(value).float() for key, value in np.load(start).items()} if start else {}
        np.savez(output, **fit(bank, steps, folder / f"{name}.pt", first))

    return main


def half_floats(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.contiguous().numpy().astype(np.float16) for name, value in network.state_dict().items()}
