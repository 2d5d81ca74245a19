"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

SCATTERER_WEIGHT = 8
CHANGE_WEIGHT = 3
"""A stack is there to show change, so a change that is lost costs more than a faint false one."""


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


def _box_mean(images: Tensor, radius: int) -> Tensor:
    side, (rows, columns) = 2 * radius + 1, images.shape[-2:]
    padded = functional.pad(images, (radius,) * 4, "replicate")
    sums = sum(padded[..., at : at + rows, :] for at in range(side))
    return sum(sums[..., at : at + columns] for at in range(side)) / side**2
