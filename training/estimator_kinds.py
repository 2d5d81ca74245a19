"""The estimator's last phase: its judgement of an image's kind is fitted again, on many files at once.

A file gives many blocks but only one kind. In the main loop that judgement therefore leans on the latest few files.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gambid_cli.noise.estimate.blocks import cut, describe
from gambid_cli.noise.options import KINDS
from training.bank import Bank
from training.estimator_examples import kind_of, simulated_file
from training.estimator_network import Estimator

EPOCHS, BATCH, RATE, DROPOUT = 40, 256, 0.002, 0.25
ENOUGH_FILES = 10_000
"""With fewer the rate is lowered, so that a short run does not forget what the weights knew."""


def refit_kinds(network: Estimator, bank: Bank, files: int) -> None:
    fit_kinds(network, *examples(network, bank, files))


@torch.no_grad()
def examples(network: Estimator, bank: Bank, files: int) -> list[Tensor]:
    """The arguments of `Estimator.kind` for each file, with its blocks chosen as in use, and last its true kind."""
    rng, rows = np.random.default_rng(3), []
    while len(rows) < files:
        shot, _ = simulated_file(rng, bank, most_draws=1)
        if len(blocks := cut(np.float32(shot.draws))):
            seen = describe(blocks)
            _, *found = network.measure(*(torch.from_numpy(each)[None] for each in seen[:3]))
            if all(each.isfinite().all() for each in found):
                rows.append([*found, torch.tensor([KINDS.index(kind_of(shot))])])
    return [torch.cat(column) for column in zip(*rows, strict=True)]


def fit_kinds(network: Estimator, summary: Tensor, votes: Tensor, context: Tensor, kind: Tensor) -> None:
    weights = [each.requires_grad_() for part in (network.classify, network.weigh) for each in part.parameters()]
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(kind)).split(BATCH)]
    optimiser = torch.optim.AdamW(weights, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE * min(len(kind) / ENOUGH_FILES, 1), len(batches))
    for batch in batches:
        # The summary rests on physics, and so carries over to real files better than what was learned.
        learned = (functional.dropout(each[batch], DROPOUT) for each in (votes, context))
        optimiser.zero_grad()
        functional.cross_entropy(network.kind(summary[batch], *learned), kind[batch], label_smoothing=0.002).backward()
        optimiser.step()
        schedule.step()
