"""A small U-Net on 2x2 pixel blocks. It sees only differences from the local level, so scale cannot matter.

It is also the slow twin of the package's kernels, which the tests hold to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gambid_cli.methods.network.schedule import CELL

LARGEST_CONTRAST = 32.0


class Block(nn.Module):
    def __init__(self, width: int, inner: int, second_kernel: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, inner, 3, padding=1)
        self.second = nn.Conv2d(inner, width, second_kernel, padding=second_kernel // 2, bias=False)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


class UNet(nn.Module):
    def __init__(self, fine: int = 32, middle: int = 64, coarse: int = 96) -> None:
        super().__init__()
        self.head = nn.Conv2d(22, fine, 3, padding=1)
        self.fine_in = Block(fine, fine, 3)
        self.to_middle = nn.Conv2d(fine, middle, 2, stride=2, bias=False)
        self.middle_in = Block(middle, middle, 3)
        self.to_coarse = nn.Conv2d(middle, coarse, 2, stride=2, bias=False)
        self.coarse = nn.Sequential(Block(coarse, 160, 1), Block(coarse, 160, 1))
        self.from_coarse = nn.ConvTranspose2d(coarse, middle, 2, stride=2, bias=False)
        self.middle_out = Block(middle, middle, 3)
        self.from_middle = nn.ConvTranspose2d(middle, fine, 2, stride=2, bias=False)
        self.fine_out = Block(fine, fine, 3)
        self.tail = nn.Conv2d(fine, 16, 3, padding=1)
        self.tail.weight.data *= 0.1

    def forward(self, blocks: Tensor) -> Tensor:
        fine = self.fine_in(self.head(blocks))
        middle = self.middle_in(self.to_middle(fine))
        middle = self.middle_out(self.from_coarse(self.coarse(self.to_coarse(middle))) + middle)
        return self.tail(self.fine_out(self.from_middle(middle) + fine))


def local_level(image: Tensor) -> Tensor:
    """The mean over 3x3 cells, for each cell."""
    return functional.avg_pool2d(functional.pad(functional.avg_pool2d(image, CELL), (1,) * 4, "replicate"), 3, 1)


def _contrast(image: Tensor, level: Tensor) -> Tensor:
    contrast = image - functional.interpolate(level, scale_factor=CELL, mode="bilinear")
    return functional.pixel_unshuffle(contrast.clamp(-LARGEST_CONTRAST, LARGEST_CONTRAST), 2)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.body = UNet()

    def forward(self, own: Tensor, guide: Tensor, law: Tensor, others: Tensor, worth: Tensor) -> Tensor:
        """The stabilised clean image, from stabilised planes.

        `law` has, for each cell, the noise's curvature, its two correlations, and how uncertain its size is.
        `others` is the mean of the other dates, bands or slices, and `worth` how many such images it is worth.
        """
        level, others_level = local_level(own), local_level(others)
        contrast, borrowed = _contrast(own, level), _contrast(others, others_level)
        worth = worth[..., ::2, ::2]
        is_there = (worth > 0).float()
        borrowed = borrowed * is_there
        cells = torch.cat([law, (others_level - level).clamp(-8, 8)], 1)
        curvature, correlation, uncertainty, step = functional.interpolate(cells, scale_factor=CELL // 2).split(
            [1, 2, 1, 1], 1
        )
        # Linear in the power of dark pixels, where the logarithm of few-look speckle has a long, idle tail.
        power = torch.sigmoid(contrast * curvature - 1) * 4 - 1
        parts = [contrast * 0.5, power, curvature * 2 - 0.7, correlation * 2 - 0.7, uncertainty.sqrt() * 3]
        parts += [_contrast(guide, level) * 0.5, borrowed * 0.5, torch.log1p(worth) * 0.7, step * 0.3 * is_there]
        blocks = torch.cat(parts, 1).contiguous(memory_format=torch.channels_last)
        gate, share, detail, loan = self.body(blocks).float().contiguous().chunk(4, 1)
        # A full share removes all of a pixel's own noise, and a shut gate passes a bright scatterer exactly.
        change = torch.sigmoid(gate * 2 + 3) * (detail - torch.sigmoid(share * 2 + 1) * contrast + loan * borrowed)
        return own + functional.pixel_shuffle(change, 2)
