"""Train the noise estimator: `python -m training.estimator`."""

from collections import deque
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gambid_cli.noise.estimate.network import WEIGHTS
from training import loop
from training.bank import Bank
from training.estimator_examples import Truth, simulated_file
from training.estimator_kinds import refit_kinds
from training.estimator_network import Estimator, estimator_loss

STEPS = 25_000
MUON_RATE, ADAM_RATE = 0.005, 0.0015
BATCH, NEW_FILES, KEPT_FILES = 24, 2, 5000
"""A file costs far more than its blocks do, so each serves in about a dozen batches."""


def fit(bank: Bank, steps: int, checkpoint: Path, first: dict[str, Tensor]) -> dict[str, np.ndarray]:
    network, files = Estimator(), deque(maxlen=KEPT_FILES)
    network.load_state_dict(first, strict=False)

    def losses(network: nn.Module, step: int) -> Tensor:
        rng, examples = np.random.default_rng([2, step]), []
        files.extend(Truth(*simulated_file(rng, bank)) for _ in range(NEW_FILES if files else min(8 * steps, 600)))
        while len(examples) < BATCH:
            example = files[rng.integers(len(files))].example(rng)
            if example and all(np.isfinite(part).all() for part in example.values()):
                examples.append(example)
        batch = {name: torch.from_numpy(np.stack([each[name] for each in examples])) for name in examples[0]}
        return estimator_loss(network(*map(batch.pop, ("planes", "traits", "heights"))), **batch)

    recipe = loop.Recipe(losses, lambda _, weights: weights.ndim > 1 and len(weights) >= 32, MUON_RATE, ADAM_RATE)
    trained = loop.train(network, recipe, steps, checkpoint)
    refit_kinds(trained, bank, 2 * steps)
    return loop.half_floats(trained)


main = loop.command("estimator", STEPS, WEIGHTS, fit)

if __name__ == "__main__":
    main()
