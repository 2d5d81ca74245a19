"""Muon (Jordan et al. 2024): momentum made orthogonal. It needs far fewer steps than Adam on hidden layers."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.93


class Muon(torch.optim.Optimizer):
    """For matrices, and convolution kernels taken as matrices. PyTorch's own accepts only two axes."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for kernel in group["params"]:
                state = self.state[kernel]
                if not state:
                    state["velocity"] = torch.zeros_like(kernel)
                ahead = kernel.grad.lerp(state["velocity"].lerp_(kernel.grad, 1 - MOMENTUM), MOMENTUM)
                update = _orthogonal(ahead.flatten(1)).reshape(ahead.shape)
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
