"""The U-Net's layers, and their trained weights in the form that the kernels take."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.simd import LANES, aligned_array
from gambid_cli.methods.network.kernels import FAR, NEAR, into_winograd
from gambid_cli.methods.network.pairs import LARGEST, PART_SCALE, pairs_of

WEIGHTS = Path(__file__).with_name("weights.npz")
INPUTS = 2 * LANES
"""The first layer's channels, of which the last few are unused."""
LARGEST_INPUT = 16.0
BLOCK_CHANNELS = (0, 4, 12, 16)
"""Where each group of inputs starts that holds the four pixels of a block."""
CORRELATION_CHANNEL = 9


class Layer(NamedTuple):
    name: str
    scale: int
    """The side of its output's pixels, in the image's."""
    kind: str = "3x3"
    """Or "1x1", "down" or "up"."""
    skip: str | None = None
    """The earlier layer whose output is added."""

    @property
    def is_rectified(self) -> bool:
        return self.name.endswith("first")


def _block(name: str, scale: int, after: str, second: str = "3x3") -> tuple[Layer, Layer]:
    return Layer(f"{name}.first", scale), Layer(f"{name}.second", scale, second, after)


LAYERS = (
    Layer("head", 2),
    *_block("fine_in", 2, "head"),
    Layer("to_middle", 4, "down"),
    *_block("middle_in", 4, "to_middle"),
    Layer("to_coarse", 8, "down"),
    *_block("coarse.0", 8, "to_coarse", "1x1"),
    *_block("coarse.1", 8, "coarse.0.second", "1x1"),
    Layer("from_coarse", 4, "up", "middle_in.second"),
    *_block("middle_out", 4, "from_coarse"),
    Layer("from_middle", 2, "up", "fine_in.second"),
    *_block("fine_out", 2, "from_middle"),
    Layer("tail", 2),
)
"""Each reads the one before it."""


class Weights(NamedTuple):
    pairs: Pixels
    """(position, group of outputs, pair of inputs, output)."""
    scales: Pixels
    """For each position: what keeps its inputs within 16 bits, and what turns their sums into the output's integers."""
    bias: Pixels
    largest: float
    """The value of the output's largest integer. Outputs are clipped there, above any that training met."""
    skip_scale: float
    """What turns a `part_of` the skipped map into the output's integers."""


class Turn(NamedTuple):
    """One of the eight ways to lay a square down. Turning the weights is the same as turning the image."""

    flips_rows: bool = False
    flips_columns: bool = False
    transposes: bool = False

    def of(self, kernels: np.ndarray) -> np.ndarray:
        kernels = kernels[..., :: 1 - 2 * self.flips_rows, :: 1 - 2 * self.flips_columns]
        return kernels.swapaxes(-1, -2) if self.transposes else kernels


@cache
def shipped_weights(turn: Turn) -> tuple[Weights, ...]:
    with np.load(WEIGHTS) as file:
        return prepared(dict(file), turn)


def prepared(trained: dict[str, np.ndarray], turn: Turn) -> tuple[Weights, ...]:
    """From PyTorch's arrays, with each layer's largest output beside them."""
    result, largest_input = [], LARGEST_INPUT
    within_block = turn.of(np.arange(4).reshape(2, 2)).ravel()
    for layer in LAYERS:
        kernels = turn.of(trained[f"{layer.name}.weight"].astype(np.float32))
        bias = trained.get(f"{layer.name}.bias", np.zeros(len(kernels))).astype(np.float32)
        if layer is LAYERS[0]:
            order = np.arange(INPUTS)
            for start in BLOCK_CHANNELS:
                order[start : start + 4] = start + within_block
            order[CORRELATION_CHANNEL : CORRELATION_CHANNEL + 2] += (turn.transposes, -turn.transposes)
            kernels = np.pad(kernels, [(0, 0), (0, INPUTS - kernels.shape[1]), (0, 0), (0, 0)])[:, order]
        if layer is LAYERS[-1]:
            order = (np.arange(0, len(bias), 4)[:, None] + within_block).ravel()
            kernels, bias = kernels[order], bias[order]
        largest = float(trained[f"{layer.name}.largest"])
        pairs, scales = _as_integers(*_matrices(layer, kernels), largest_input / largest)
        skip_scale = float(trained[f"{layer.skip}.largest"]) / largest / PART_SCALE if layer.skip else 0.0
        result.append(Weights(pairs, scales, bias * np.float32(LARGEST / largest), largest, skip_scale))
        largest_input = largest
    return tuple(result)


def _matrices(layer: Layer, kernels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(position, input, output), and how much larger than the layer's inputs those of each position can be."""
    if layer.kind == "up":  # PyTorch keeps these as (input, output, row, column).
        return kernels.transpose(0, 2, 3, 1).reshape(1, len(kernels), -1), np.ones(1)
    if layer.kind != "3x3":
        return kernels.transpose(2, 3, 1, 0).reshape(1, -1, len(kernels)), np.ones(1)
    points = np.array([0, NEAR, -NEAR, FAR, -FAR])
    lagrange = np.vander(points, 3, increasing=True) / (points[:, None] - points + np.eye(5)).prod(1)[:, None]
    along = np.vstack([lagrange, [0, 0, 1]])
    matrices = np.kron(along, along).astype(np.float32) @ kernels.transpose(3, 2, 1, 0).reshape(9, -1)
    growth = np.abs(into_winograd.py_func(*np.eye(6))).sum(1)  # type: ignore[attr-defined]
    return matrices.reshape(36, -1, len(kernels)), np.outer(growth, growth).ravel()


def _as_integers(matrices: np.ndarray, growth: np.ndarray, gain: float) -> tuple[Pixels, Pixels]:
    positions, inputs, outputs = matrices.shape
    # No input can then take a sum past 32 bits.
    scale = np.minimum(2 * LARGEST / np.abs(matrices).sum(1).max(1), LARGEST / np.abs(matrices).max((1, 2)))
    whole = np.rint(matrices * scale.astype(np.float32)[:, None, None]).reshape(positions, -1, 2, LANES, outputs)
    paired = pairs_of(whole[:, :, 0], whole[:, :, 1]).reshape(positions, inputs // 2, outputs // LANES, LANES)
    pairs = aligned_array(positions, outputs // LANES, inputs // 2, LANES)
    pairs[...] = paired.swapaxes(1, 2)
    return pairs, np.array([1 / (growth * PART_SCALE), gain * growth / scale], np.float32)
