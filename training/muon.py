"""Muon (Jordan et al. 2024): momentum made orthogonal. It needs far fewer steps than Adam on hidden layers."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.93


class Muon(torch.optim.Optimizer):
    """For matrices, and convolution kernels taken as matrices. PyTorch's own accepts only two axes."""

    def __init__(self, kernels: Iterable[Tensor], lr: Tensor, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        super().__init__([{"params": each} for each in by_shape.values()], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            kernels, state = group["params"], self.state[group["params"][0]]
            gradients = torch.stack([kernel.grad for kernel in kernels])
            if not state:
                state["velocity"] = torch.zeros_like(gradients)
            ahead = gradients.lerp(state["velocity"].lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
            updates = _orthogonal(ahead.flatten(2)).reshape(ahead.shape) + group["weight_decay"] * torch.stack(kernels)
            for kernel, update in zip(kernels, updates * group["lr"], strict=True):
                kernel.sub_(update)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices
