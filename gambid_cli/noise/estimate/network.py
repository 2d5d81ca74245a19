"""The trained estimator, run in NumPy. `training/estimator_network.py` defines it, and is its twin."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.noise.estimate.blocks import Blocks, cut, describe
from gambid_cli.noise.estimate.summary import summarised
from gambid_cli.noise.options import KINDS

WEIGHTS = Path(__file__).with_name("weights.npz")
LEAST_ERROR = 0.01
OUTPUT_RANGE = 6.0
"""Outputs are logarithms or correlations. Only a block unlike any in training gives more than this."""
_FEWEST_NEGATIVES = 8
_LEAST_DETAIL = -8.5
"""The log of the finest detail over a block's spread. Only ramps and stripes have less, and they have no noise."""
Weights = dict[str, Pixels]


class Evidence(NamedTuple):
    """What the network makes of a sample. Errors are mean absolute errors of a deviation's logarithm."""

    level: np.ndarray
    deviation: np.ndarray
    """Of the noise in each block, at the block's level."""
    error: np.ndarray
    correlation: np.ndarray
    """(block, 2): down and across."""
    kinds: dict[str, float]
    """How likely the values are to be of each kind."""
    shared_error: float
    """The error that all blocks have in common. It is large where texture and noise look alike."""
    skewness: float
    """Of the values about their local mean."""
    undershoot: float
    """How far below zero the negative values typically lie, or 0 if there are hardly any."""


def examine(sample: Pixels) -> Evidence | None:
    """From (patch, row, column), with NaN for nodata. None if it has no noise to measure."""
    blocks = cut(np.where(np.isinf(sample), np.float32(np.nan), sample) if np.isinf(sample).any() else sample)
    if not len(blocks):
        return None
    # A power of two changes no digit, and keeps sums of huge values and roots of tiny ones in range.
    sizes = np.fmax.reduce(np.abs(blocks), axis=(1, 2))
    exponent = int(np.frexp(np.sort(sizes)[len(sizes) // 2])[1])
    blocks, scale = np.ldexp(blocks.astype(np.float64), -exponent).clip(-1e15, 1e15).astype(np.float32), 2.0**exponent
    blocks = blocks[np.fmax.reduce(blocks, axis=(1, 2)) - np.fmin.reduce(blocks, axis=(1, 2)) > 1e-20]
    seen = describe(blocks)
    if np.median(seen.traits[:, 0]) < _LEAST_DETAIL:
        return None
    outputs, logits, shared = forward(shipped_weights(), seen)
    shared_error = float(np.exp(min(shared, OUTPUT_RANGE))) * 0.05 + LEAST_ERROR / 2
    odds, share = np.exp(logits - logits.max(), dtype=np.float64), np.exp(outputs[:, 0], dtype=np.float64)
    negatives = blocks[blocks < 0]
    return Evidence(
        seen.level.astype(np.float64) * scale,
        share * seen.spread.astype(np.float64) * scale,
        error_of(outputs).astype(np.float64),
        outputs[:, 2:].astype(np.float64),
        dict(zip(KINDS, (odds / odds.sum()).tolist(), strict=True)),
        shared_error,
        seen.skewness,
        -float(np.median(negatives)) * scale if len(negatives) >= _FEWEST_NEGATIVES else 0.0,
    )


def error_of(outputs: Pixels) -> Pixels:
    return np.exp(outputs[..., 1]) * np.float32(0.1) + np.float32(LEAST_ERROR)


@cache
def shipped_weights() -> Weights:
    with np.load(WEIGHTS) as file:
        return prepared(dict(file))


def prepared(trained: dict[str, np.ndarray]) -> Weights:
    """PyTorch's arrays, with inputs along the first axes and outputs along the last."""
    axes = {1: (0,), 2: (1, 0), 4: (2, 3, 1, 0)}
    return {name: np.ascontiguousarray(each.transpose(axes[each.ndim]), np.float32) for name, each in trained.items()}


def forward(weights: Weights, seen: Blocks) -> tuple[Pixels, Pixels, float]:
    features, energies = seen.planes, []
    for name, stride in (("first", 2), ("second", 2), ("third", 1)):
        features = _convolved(features, weights[f"{name}.weight"], weights[f"{name}.bias"], stride)
        flat = features.reshape(len(features), -1, features.shape[-1])
        energies.append(np.log(np.einsum("bpc->bc", flat) / flat.shape[1] + 0.01) * 0.5 + 0.7)
    own = _layers(weights, "encode", *energies, seen.traits)
    context = _pooled(_layers(weights, "gather", own))
    blocks = _layers(weights, "judge", own, seen.traits, np.broadcast_to(context, (len(own), len(context))))
    blocks = blocks.clip(-OUTPUT_RANGE, OUTPUT_RANGE)
    votes = _pooled(_layers(weights, "vote", own, seen.traits, seen.heights))
    summary = summarised(blocks[:, 0], error_of(blocks), seen.traits, seen.heights)
    logits = _layers(weights, "classify", votes, context) + _layers(weights, "weigh", summary, votes)
    return blocks, logits, _layers(weights, "doubt", context).item()


def _convolved(images: Pixels, kernels: Pixels, bias: Pixels, stride: int) -> Pixels:
    side, _, inputs, outputs = kernels.shape
    rows = images.reshape(*images.shape[:2], -1)
    patches = np.lib.stride_tricks.sliding_window_view(rows, (side, side * inputs), (1, 2))[
        :, ::stride, :: stride * inputs
    ]
    result = patches.reshape(-1, side * side * inputs) @ kernels.reshape(-1, outputs)
    result += bias
    return np.maximum(result, 0, out=result).reshape(*patches.shape[:3], outputs)


def _layers(weights: Weights, name: str, *parts: Pixels) -> Pixels:
    values, number = np.concatenate(parts, -1), 0
    while f"{name}.{number}.weight" in weights:
        if number:
            values *= 0.5 + 0.5 * np.tanh(0.5 * values)
        values = values @ weights[f"{name}.{number}.weight"] + weights[f"{name}.{number}.bias"]
        number += 2  # PyTorch counts the activations too.
    return values


def _pooled(features: Pixels) -> Pixels:
    emphasis = np.exp(features - features.max(0))
    return np.concatenate([features.mean(0), (features * emphasis).sum(0) / emphasis.sum(0)])
