"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

SCATTERER_WEIGHT = 8
CHANGE_WEIGHT = 3
"""A stack is there to show change, so a change that is lost costs more than a faint false one."""
SHIFT_WEIGHT = 0.3
_SHIFTS = (1, 2), (-2, 3)
"""Repeated, these two lead to every place in a cell."""
_CROPS_A_PAIR, _RIM = 8, 12


def amplitude_loss(estimate: Tensor, clean: Tensor, noisy: Tensor, law: Tensor, changed: Tensor) -> Tensor:
    """Each crop's root mean square error of amplitude, in deviations of the noise. The images are stabilised.

    Only `changed` weighs by the truth. Elsewhere the best answer stays the posterior mean.
    """
    rate = (law[:, :1].mean((2, 3), keepdim=True) / 2).clamp(min=0.01)  # Amplitude goes as exp(rate x value).
    fixed = estimate.detach()
    error = (estimate - fixed) - torch.expm1((rate * (clean - fixed)).clamp(max=3)) / rate
    squares = functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=3.0)
    weights = torch.exp(1.5 * rate * (fixed - fixed.mean((2, 3), keepdim=True)).clamp(-20, 20)).clamp(0.3, 3)
    total = weights.sum((1, 2, 3))
    # Scatterers are too rare to matter to a plain mean, yet they hold much of a radar scene's power.
    is_peak = (rate * (noisy - _box_mean(noisy, 2)) > 1.6).float()
    weights = (
        weights
        + SCATTERER_WEIGHT * is_peak
        + (_box_mean(is_peak, 2) > 0)
        + CHANGE_WEIGHT * changed * weights.clamp(max=1)
    )
    return ((squares * weights).sum((1, 2, 3)) / total + 0.002).sqrt().mean()


def with_shifted(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """The last few crops give way to the first few, moved against the network's grid. The law is one value a cell."""
    count = len(batch["own"]) // _CROPS_A_PAIR

    def moved(name: str, crops: Tensor) -> list[Tensor]:
        parts = zip(crops[:count].chunk(2), _SHIFTS, strict=True)
        return [part if name == "law" else part.roll(shift, (2, 3)) for part, shift in parts]

    return {name: torch.cat([crops[:-count], *moved(name, crops)]) for name, crops in batch.items()}


def shift_loss(estimate: Tensor) -> Tensor:
    """How much moving a crop changed its result. It keeps a chip close to the scene that it is cut from."""
    count = len(estimate) // _CROPS_A_PAIR
    parts = zip(estimate[-count:].chunk(2), _SHIFTS, strict=True)
    back = torch.cat([part.roll((-down, -across), (2, 3)) for part, (down, across) in parts])
    gaps = (back - estimate[:count])[..., _RIM:-_RIM, _RIM:-_RIM].clamp(-3, 3)
    return SHIFT_WEIGHT * (gaps.square().mean((1, 2, 3)) + 1e-4).sqrt().mean()


def _box_mean(images: Tensor, radius: int) -> Tensor:
    side, (rows, columns) = 2 * radius + 1, images.shape[-2:]
    padded = functional.pad(images, (radius,) * 4, "replicate")
    sums = sum(padded[..., at : at + rows, :] for at in range(side))
    return sum(sums[..., at : at + columns] for at in range(side)) / side**2
