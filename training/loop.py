"""The training loop of both networks. Run it again to resume."""

import copy
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from torch import Tensor, nn

from training.bank import Bank
from training.muon import Muon

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SAVE_EVERY, WARM_UP = 250 if DEVICE == "cpu" else 4000, 100
COOL_DOWN = 0.85
"""The share of the run over which the rate falls to 0."""
WEIGHT_DECAY, AVERAGED_STEPS = 0.02, 500

Batch = dict[str, Tensor]


class Recipe(NamedTuple):
    batch: Callable[[int], Batch]
    """That of a step."""
    losses: Callable[[nn.Module, Batch], Tensor]
    """The parts of the loss."""
    is_hidden: Callable[[str, Tensor], bool]
    """Whether Muon trains these weights. Adam trains the rest."""
    muon_rate: float
    adam_rate: float
    device: str = "cpu"
    allows_bfloat16: bool = False
    """Whether products may be taken in 16 bits where the processor has them, which nearly halves a step."""


class Run(NamedTuple):
    steps: int
    checkpoint: Path
    minutes: float = float("inf")
    """If these pass sooner than the steps, they set the pace instead."""


class Learner:
    """A network with its optimisers. A step never waits for the device, so a graphics card can replay it."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self.network, self._recipe = network.to(recipe.device, memory_format=torch.channels_last), recipe
        groups: dict[bool, list[Tensor]] = {True: [], False: []}
        for name, weights in network.named_parameters():
            groups[recipe.is_hidden(name, weights)].append(weights)
        self.pace, unset = torch.zeros((), device=recipe.device), torch.zeros((), device=recipe.device)
        self.muon = Muon(groups[True], unset, WEIGHT_DECAY)
        self.adam = torch.optim.Adam(groups[False], unset, (0.9, 0.99), fused=True, capturable=self.pace.is_cuda)
        self.average, self.averaged_share = copy.deepcopy(network).requires_grad_(False), torch.ones_like(self.pace)
        self._losses = torch.compile(recipe.losses) if self.pace.is_cuda else recipe.losses

    def step(self, batch: Batch) -> Tensor:
        recipe = self._recipe
        is_short = recipe.allows_bfloat16 and (self.pace.is_cuda or torch.cpu._is_avx512_bf16_supported())
        precision = torch.autocast(recipe.device, torch.bfloat16, is_short, cache_enabled=False)
        with precision:
            losses = self._losses(self.network, batch)
        self.network.zero_grad()
        losses.sum().backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        for weights in self.network.parameters():
            weights.grad.nan_to_num_(0, 0, 0)
        for optimiser, rate in ((self.muon, recipe.muon_rate), (self.adam, recipe.adam_rate)):
            for group in optimiser.param_groups:
                group["lr"] = rate * self.pace
            with precision:
                optimiser.step()
        for mean, latest in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(latest.detach(), self.averaged_share)
        return losses.detach()


def replayed(step: Callable[[Batch], Tensor], first: Batch) -> Callable[[Batch], Tensor]:
    """As a CUDA graph, since launching so many small kernels takes longer than running them."""
    inputs, graph, stream = (
        {name: part.clone() for name, part in first.items()},
        torch.cuda.CUDAGraph(),
        torch.cuda.Stream(),
    )
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step(inputs)
    with torch.cuda.graph(graph, stream=stream):
        losses = step(inputs)

    def replay(batch: Batch) -> Tensor:
        for name, part in batch.items():
            inputs[name].copy_(part)
        graph.replay()
        return losses.clone()

    return replay


def train(network: nn.Module, recipe: Recipe, run: Run) -> nn.Module:
    """The running average of the network's weights, which is better than the latest until the rate is near 0."""
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    learner = Learner(network, recipe)
    parts = {name: getattr(learner, name) for name in ("network", "average", "muon", "adam")}
    saved = torch.load(run.checkpoint, recipe.device) if run.checkpoint.exists() else {"step": 0, "seconds": 0.0}
    for name in parts.keys() & saved.keys():
        parts[name].load_state_dict(saved[name])
    step, seconds, history = saved["step"], saved["seconds"], []
    learner.averaged_share.fill_(0)
    learn = learner.step if recipe.device == "cpu" else replayed(learner.step, recipe.batch(step + 1))
    start = time.monotonic() - seconds

    def done() -> float:
        return max(step / run.steps, seconds / 60 / run.minutes)

    while done() < 1:
        learner.pace.fill_(min((step + 1) / WARM_UP, 1, (1 - done()) / COOL_DOWN))
        learner.averaged_share.fill_(1 / min(step + 1, AVERAGED_STEPS))
        history.append(learn(recipe.batch(step + 1)))
        step, seconds = step + 1, time.monotonic() - start
        if step % SAVE_EVERY == 0 or done() >= 1:
            run.checkpoint.parent.mkdir(parents=True, exist_ok=True)
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({**state, "step": step, "seconds": seconds}, run.checkpoint.with_suffix(".part"))
            run.checkpoint.with_suffix(".part").replace(run.checkpoint)
            mean_losses = torch.stack(history).nanmean(0).cpu().numpy().round(4)
            click.echo(f"step {step}, {done():.0%} done after {seconds:.0f} s: loss {mean_losses}", err=True)
            history.clear()
    return learner.average.cpu()


def command(name: str, steps: int, weights: Path, fit: Callable[..., dict[str, np.ndarray]]) -> click.Command:
    """`fit` takes a bank, a run and the arrays to start from, and gives the arrays to write."""

    @click.command(help=f"Train the {name}, or resume, and write its weights.", context_settings={"show_default": True})
    @click.option(
        "--corpus", type=click.Path(True, False, path_type=Path), help="Images to learn from: see docs/learned.md."
    )
    @click.option(
        "--folder", type=click.Path(path_type=Path), default="out/training", help="For scenes and checkpoints."
    )
    @click.option("--steps", type=click.IntRange(1), default=steps)
    @click.option("--minutes", type=click.FloatRange(0, min_open=True), default="inf", help="Finish within this time.")
    @click.option("--scenes", type=click.IntRange(1), default=2600, help="How many scenes to paint.")
    @click.option(
        "--start", type=click.Path(True, dir_okay=False), help="Weights to go on from, such as the package's."
    )
    @click.option("--threads", type=click.IntRange(1), default=1)
    @click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default=weights)
    def main(
        corpus: Path, folder: Path, steps: int, minutes: float, scenes: int, start: str, threads: int, output: Path
    ) -> None:
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        bank = Bank(scenes, corpus, folder / "scenes.npz")
        first = {key: torch.tensor(value).float() for key, value in np.load(start).items()} if start else {}
        np.savez(output, **fit(bank, Run(steps, folder / f"{name}.pt", minutes), first))

    return main


def half_floats(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.contiguous().numpy().astype(np.float16) for name, value in network.state_dict().items()}
