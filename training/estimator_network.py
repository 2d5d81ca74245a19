"""The estimator's network: each block is encoded alone, and then judged in the light of them all."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from gambid_cli.noise.estimate.blocks import HEIGHTS, TRAITS
from gambid_cli.noise.estimate.network import LEAST_ERROR, OUTPUT_RANGE, error_of
from gambid_cli.noise.estimate.summary import SUMMARIES, summarised
from gambid_cli.noise.options import KINDS


class Estimator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second, self.third = nn.Conv2d(3, 24, 4, 2), nn.Conv2d(24, 32, 4, 2), nn.Conv2d(32, 48, 3)
        self.encode = _layers(24 + 32 + 48 + TRAITS, 128, 96)
        self.gather = _layers(96, 96, 64)
        self.judge = _layers(96 + TRAITS + 128, 128, 96, 4)
        self.vote = _layers(96 + TRAITS + HEIGHTS, 96, 48)
        self.classify = _layers(96 + 128, 96, len(KINDS))
        self.weigh = _layers(SUMMARIES + 96, 96, 64, len(KINDS))
        self.doubt = _layers(128, 32, 1)

    def forward(self, planes: Tensor, traits: Tensor, heights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (image, block, ...): blocks' log size, log error and correlations; images' kind and error."""
        blocks, summary, votes, context = self.measure(planes, traits, heights)
        return blocks, self.kind(summary, votes, context), self.doubt(context.detach())[:, 0]

    def kind(self, summary: Tensor, votes: Tensor, context: Tensor) -> Tensor:
        return self.classify(torch.cat([votes, context], -1)) + self.weigh(torch.cat([summary, votes], -1))

    def measure(self, planes: Tensor, traits: Tensor, heights: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The blocks' outputs, and the arguments of `kind`."""
        features, energies = planes.flatten(0, 1).permute(0, 3, 1, 2), []
        for layer in (self.first, self.second, self.third):
            features = layer(features).relu()
            energies.append((features.mean((2, 3)) + 0.01).log() * 0.5 + 0.7)
        own = self.encode(torch.cat([torch.cat(energies, 1).unflatten(0, traits.shape[:2]), traits], -1))
        context = _pooled(self.gather(own))
        blocks = self.judge(torch.cat([own, traits, context[:, None].expand(-1, own.shape[1], -1)], -1))
        votes = _pooled(self.vote(torch.cat([own, traits, heights], -1)))
        found = blocks.detach().numpy().clip(-OUTPUT_RANGE, OUTPUT_RANGE)
        summary = torch.from_numpy(summarised(found[..., 0], error_of(found), traits.numpy(), heights.numpy()))
        return blocks, summary, votes, context


def _layers(*widths: int) -> nn.Sequential:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def _pooled(features: Tensor) -> Tensor:
    """The plain mean over the blocks, and a mean in which the blocks that show a feature most count for most."""
    return torch.cat([features.mean(1), (features * features.softmax(1)).sum(1)], -1)


def estimator_loss(outputs: tuple[Tensor, Tensor, Tensor], size: Tensor, correlation: Tensor, kind: Tensor) -> Tensor:
    """Its parts. Errors are taken as Laplace-distributed, with widths that the network must give too."""
    blocks, logits, shared = outputs
    miss, error = blocks[..., 0] - size, blocks[..., 1].exp() * 0.1 + LEAST_ERROR
    weights = error.detach() ** -2
    weights = weights / weights.sum(1, keepdim=True)
    common, common_error = (miss.detach() * weights).sum(1), shared.exp() * 0.05 + LEAST_ERROR / 2
    # Scaling by the root of the error keeps hard blocks from being given up.
    sizes = (miss.abs() / error + error.log()) * (error.detach() / 0.05).sqrt().clamp(max=3)
    parts = [
        sizes.mean(),
        8 * ((blocks[..., 2:] - correlation).abs().mean(-1) * (0.7 * weights + 0.3 / miss.shape[1])).sum(1).mean(),
        2 * functional.cross_entropy(logits, kind, label_smoothing=0.005),
        0.2 * (common.abs() / common_error + common_error.log()).mean(),
    ]
    return torch.stack(parts)
