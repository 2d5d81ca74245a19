"""Train the engine's network: `python -m training.denoiser`."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gambid_cli.methods.network.layers import LAYERS, WEIGHTS
from training import loop
from training.bank import Bank
from training.denoiser_examples import Examples
from training.denoiser_loss import amplitude_loss
from training.denoiser_network import Network

STEPS = 50_000
MUON_RATE, ADAM_RATE = 0.0024, 0.0012
HEADROOM = 1.25


def fit(bank: Bank, steps: int, checkpoint: Path, first: dict[str, Tensor]) -> dict[str, np.ndarray]:
    """Each batch depends on the step alone, so a resumed run ends as an unbroken one would."""
    examples, network = Examples(bank), Network()
    network.body.load_state_dict(first, strict=False)

    def batch(step: int, count: int, side: int) -> dict[str, Tensor]:
        arrays = examples.batch(np.random.default_rng([1, step]), count, side)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def losses(network: nn.Module, step: int) -> Tensor:
        # Larger crops at the end teach what the borders of small ones hide.
        inputs = batch(step, 32, 64) if step < 0.75 * steps else batch(step, 14, 96)
        clean, changed = inputs.pop("clean"), inputs.pop("changed")
        return amplitude_loss(network(**inputs), clean, inputs["own"], inputs["law"], changed)

    def is_hidden(name: str, weights: Tensor) -> bool:
        return weights.ndim == 4 and not name.startswith(("body.head", "body.tail"))

    recipe = loop.Recipe(losses, is_hidden, MUON_RATE, ADAM_RATE, allows_bfloat16=True)
    trained = loop.train(network, recipe, steps, checkpoint)
    return exported(trained, batch(0, min(8 * steps, 200), 64))


@torch.no_grad()
def exported(network: nn.Module, batch: dict[str, Tensor]) -> dict[str, np.ndarray]:
    """The weights, and for each layer a bound on its output, from what the batch drives it to."""
    arrays, modules, outputs = loop.half_floats(network.body), dict(network.body.named_modules()), {}
    hooks = [
        modules[layer.name].register_forward_hook(
            lambda _, __, out, name=layer.name: outputs.update({name: out.clone()})
        )
        for layer in LAYERS
    ]
    network(**{name: value for name, value in batch.items() if name not in ("clean", "changed")})
    for layer, hook in zip(LAYERS, hooks, strict=True):
        hook.remove()
        outputs[layer.name] += outputs[layer.skip] if layer.skip else 0
        sizes = outputs[layer.name] if layer.is_rectified else outputs[layer.name].abs()
        arrays[f"{layer.name}.largest"] = np.float32(HEADROOM * sizes.max())
    return arrays


main = loop.command("denoiser", STEPS, WEIGHTS, fit)

if __name__ == "__main__":
    main()
