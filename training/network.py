"""A small U-Net on 2x2 pixel blocks. It sees only differences from the local level, so scale cannot matter."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gambid_cli.methods.learned.inputs import STRIDE

LARGEST_CONTRAST = 32.0
"""In deviations of the noise. Clipping there keeps any input, however bright, inside the trained range."""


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
        self.head = nn.Conv2d(11, fine, 3, padding=1)
        self.fine_in = Block(fine, fine, 3)
        self.to_middle = nn.Conv2d(fine, middle, 2, stride=2, bias=False)
        self.middle_in = Block(middle, middle, 3)
        self.to_coarse = nn.Conv2d(middle, coarse, 2, stride=2, bias=False)
        self.coarse = nn.Sequential(Block(coarse, 160, 1), Block(coarse, 160, 1))
        self.from_coarse = nn.ConvTranspose2d(coarse, middle, 2, stride=2, bias=False)
        self.middle_out = Block(middle, middle, 3)
        self.from_middle = nn.ConvTranspose2d(middle, fine, 2, stride=2, bias=False)
        self.fine_out = Block(fine, fine, 3)
        self.tail = nn.Conv2d(fine, 12, 3, padding=1)
        self.tail.weight.data *= 0.1

    def forward(self, blocks: Tensor) -> Tensor:
        fine = self.fine_in(self.head(blocks))
        middle = self.middle_in(self.to_middle(fine))
        middle = self.middle_out(self.from_coarse(self.coarse(self.to_coarse(middle))) + middle)
        return self.tail(self.fine_out(self.from_middle(middle) + fine))


class Network(nn.Module):
    """Maps the arrays of `network_inputs` to the stabilised clean image."""

    def __init__(self) -> None:
        super().__init__()
        self.body = UNet()

    def forward(self, stabilised: Tensor, level: Tensor, law: Tensor) -> Tensor:
        contrast = stabilised - functional.interpolate(level, scale_factor=STRIDE, mode="bilinear")
        contrast = functional.pixel_unshuffle(contrast.clamp(-LARGEST_CONTRAST, LARGEST_CONTRAST), 2)
        law = functional.interpolate(law, scale_factor=STRIDE // 2)
        # Linear in the power of dark pixels, where the logarithm of few-look speckle has a long, idle tail.
        power = torch.sigmoid(contrast * law[:, :1] - 1) * 4 - 1
        blocks = torch.cat([contrast * 0.5, power, law * 2 - 0.7], 1)
        if self.training:
            blocks = blocks.contiguous(memory_format=torch.channels_last)
        gate, share, detail = self.body(blocks).float().contiguous().chunk(3, 1)
        # A full share removes all of a pixel's own noise, and a shut gate passes a bright scatterer exactly.
        change = torch.sigmoid(gate * 2 + 3) * (detail - torch.sigmoid(share * 2 + 1) * contrast)
        return stabilised + functional.pixel_shuffle(change, 2)
