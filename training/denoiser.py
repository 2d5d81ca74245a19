"""Train the engine's network: `python -m training.denoiser`."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from gambid_cli.methods.network.layers import LAYERS, WEIGHTS
from gambid_cli.pipeline.limits import allowed_cores
from training import loop
from training.bank import Bank
from training.denoiser_examples import Examples
from training.denoiser_loss import amplitude_loss, shift_loss, with_shifted
from training.denoiser_network import Network
from training.pool import pooled

STEPS, SIDE = 50_000, 96
BATCH = 16 if loop.DEVICE == "cpu" else 128
MUON_RATE, ADAM_RATE = 0.0024, 0.0012
HEADROOM = 1.25


def fit(bank: Bank, run: loop.Run, first: dict[str, Tensor]) -> dict[str, np.ndarray]:
    make, network = partial(Examples(bank).batch, side=SIDE), Network()
    network.body.load_state_dict(first, strict=False)

    def is_hidden(name: str, weights: Tensor) -> bool:
        return weights.ndim == 4 and not name.startswith(("body.head", "body.tail"))

    with pooled(make, 4 * BATCH, max(allowed_cores() - 1, 1), loop.DEVICE) as draw:

        def batch(step: int) -> loop.Batch:
            return with_shifted(turned(draw(BATCH), step))

        recipe = loop.Recipe(batch, _loss, is_hidden, MUON_RATE, ADAM_RATE, loop.DEVICE, allows_bfloat16=True)
        trained = loop.train(network, recipe, run)
    arrays = make(np.random.default_rng(0), min(8 * run.steps, 200))
    return exported(trained, {name: torch.from_numpy(array) for name, array in arrays.items()})


def turned(batch: loop.Batch, step: int) -> loop.Batch:
    """One of the eight flips and turns, so that an example that is drawn again is new to the network."""
    if step & 4:
        curvature, down, across, uncertainty = batch["law"].unbind(1)
        batch = batch | {"law": torch.stack([curvature, across, down, uncertainty], 1)}
        batch = {name: part.mT for name, part in batch.items()}
    axes = [2 + bit for bit in range(2) if step >> bit & 1]
    return {name: part.flip(axes).contiguous() for name, part in batch.items()}


def _loss(network: nn.Module, batch: loop.Batch) -> Tensor:
    estimate = _estimate(network, batch)
    error = amplitude_loss(estimate, *(batch[name] for name in ("clean", "own", "law", "changed")))
    return torch.stack([error, shift_loss(estimate)])


def _estimate(network: nn.Module, batch: loop.Batch) -> Tensor:
    return network(*(batch[name] for name in ("own", "guide", "law", "others", "worth")))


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
    _estimate(network, batch)
    for layer, hook in zip(LAYERS, hooks, strict=True):
        hook.remove()
        outputs[layer.name] += outputs[layer.skip] if layer.skip else 0
        sizes = outputs[layer.name] if layer.is_rectified else outputs[layer.name].abs()
        arrays[f"{layer.name}.largest"] = np.float32(HEADROOM * sizes.max())
    return arrays


main = loop.command("denoiser", STEPS, WEIGHTS, fit)

if __name__ == "__main__":
    main()
