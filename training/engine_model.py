"""`--refine wiener` in PyTorch: slow, but with gradients for its constants. Speckle and photons do not mix here.

Images are (batch, rows, columns) with sides that 8 divides. It shares no code with the kernels.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gambid_cli.core.cosines import cosine_basis
from gambid_cli.methods.gambid import parameters
from gambid_cli.methods.gambid.monte_carlo import ESTIMATE_SAMPLES
from gambid_cli.methods.gambid.parameters import NoiseTraits, Softening
from gambid_cli.methods.gambid.pointwise import LEEWAY, OVERSHOOT
from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.gambid.weighting import patch_taps
from gambid_cli.methods.gambid.wiener import (
    KEEP_FIRST,
    KEEP_LATEST,
    MOST_DETAIL,
    MOST_TRUST,
    NEAR,
    OWN,
    PRECISION,
    TRUST,
    VARIANCE,
    Pass,
)
from gambid_cli.methods.radiometry import floored_terms
from gambid_cli.methods.table import METHODS
from gambid_cli.noise.laws import Variance

_DEFAULTS = METHODS["gambid"].tuning


def estimates(noisy: Tensor, noise: Variance, constants: Mapping[str, Tensor]) -> list[Tensor]:
    """The result of the first stage and of each pass, before local power is restored. The level is 1."""
    traits = parameters.traits_of(noise, 1.0)
    mean, spread = _weighted_mean(noisy, noise, traits, constants)
    first = latest = _stabilised(mean, noise)
    results = [mean]
    for number in range(len(parameters.PASSES)):
        softening, rule = parameters.pass_of(constants, number, traits, torch)
        softened = _softened(noisy, results[-1], latest, noise, softening)
        latest = _wiener_pass(softened, latest, first, spread, rule)
        results.append(_unstabilised(latest, noise))
    low, high = torch.stack([_stabilised(noisy, noise), first]).detach().aminmax(dim=0)
    return [*results[:-1], _unstabilised(latest.clamp(low - LEEWAY, high + LEEWAY), noise)]


def _photon_shift(noise: Variance) -> float:
    return 3 / 8 * noise.gain + noise.constant / noise.gain


def _stabilised(values: Tensor, noise: Variance) -> Tensor:
    if noise.gain:
        return 2 * ((values + _photon_shift(noise)).clamp_min(1e-9) / noise.gain).sqrt()
    if not noise.speckle:
        return values / noise.constant**0.5
    if not noise.constant:
        return (2 * values).log() * noise.looks**0.5
    knee = (noise.constant * noise.looks) ** 0.5
    return ((values / knee).asinh() + np.log(knee)) * noise.looks**0.5


def _unstabilised(values: Tensor, noise: Variance) -> Tensor:
    if noise.gain:
        return noise.gain * (values / 2).relu().square() - _photon_shift(noise)
    if not noise.speckle:
        return values * noise.constant**0.5
    far = (values * noise.speckle**0.5).exp()
    return (far - noise.constant * noise.looks / far) / 2


def _mirror_indices(size: int, margin: int) -> Tensor:
    return torch.from_numpy(np.pad(np.arange(size), margin, "symmetric"))


def _mirrored(images: Tensor, margin: int) -> Tensor:
    rows, columns = (_mirror_indices(size, margin) for size in images.shape[-2:])
    return images.index_select(-2, rows).index_select(-1, columns)


def _filtered(images: Tensor, down: list[float], across: list[float]) -> Tensor:
    """Only where the taps fit."""
    rows, columns = (
        sum(float(tap) * torch.eye(size)[at : at + size - len(taps) + 1] for at, tap in enumerate(taps))
        for size, taps in zip(images.shape[-2:], (down, across), strict=True)
    )
    return rows @ images @ columns.T


def _weighted_mean(
    noisy: Tensor, noise: Variance, traits: NoiseTraits, constants: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    window, taps = _DEFAULTS["window"], list(patch_taps(_DEFAULTS["patch"]))
    offsets = draw_offsets(ESTIMATE_SAMPLES, window, _DEFAULTS["seed"], parameters.SAMPLE_DEVIATION * window)
    rule = parameters.weighting_of(constants, traits, offsets, torch)

    def sampled(images: Tensor, margin: int) -> Tensor:
        padded, (rows, columns) = _mirrored(images, margin + window // 2), np.add(images.shape[1:], 2 * margin)
        return torch.stack([padded[:, y : y + rows, x : x + columns] for y, x in offsets + window // 2], 1)

    guide = _filtered(_mirrored(noisy, 1), *([tap, 1 - 2 * tap, tap] for tap in parameters.guide_blur(traits)))
    guide, margin = _stabilised(guide, noise), len(taps) + 1
    gaps = sampled(guide, margin).sub_(_mirrored(guide, margin)[:, None]).square_()
    distances = _filtered(functional.avg_pool2d(gaps, 2), taps, taps)
    excess = (distances * rule.steepness.float()[:, None, None] - rule.allowance).relu()
    weights = (1 - excess / 8).relu().square().square().square() * rule.priors.float()[:, None, None]
    weights = _filtered(weights, [1 / 3] * 3, [1 / 3] * 3)
    own = weights.amax(1) * rule.own_share + rule.least_own_weight
    totals = weights.sum(1) + own
    weighted = torch.einsum(
        "bsyixj,bsyx->byixj", sampled(noisy, 0).unflatten(3, (-1, 2)).unflatten(2, (-1, 2)), weights
    )
    spread = (weights.square().sum(1) + own.square()).sqrt() / totals
    own, totals, spread = (cells.repeat_interleave(2, 1).repeat_interleave(2, 2) for cells in (own, totals, spread))
    return (weighted.reshape(noisy.shape) + own * noisy) / totals, spread


def _softened(noisy: Tensor, level: Tensor, pilot: Tensor, noise: Variance, rule: Softening) -> Tensor:
    law = floored_terms(noise, 1.0)
    variance = ((law.speckle * level + law.gain) * level + law.constant).clamp_min(law.least)
    skew = ((law.speckle * level + law.gain / 2) / variance.sqrt()).clamp(0, 1.5)
    step = (_stabilised(level + rule.compression * (noisy - level), noise) - pilot) / rule.compression
    softened = pilot + step * (1 + rule.stretch * skew) + rule.lift * skew
    return torch.minimum(softened, torch.maximum(_stabilised(noisy, noise), pilot) + OVERSHOOT)


def _wiener_pass(noisy: Tensor, latest: Tensor, first: Tensor, spread: Tensor, rule: Pass) -> Tensor:
    size, stride, margin = rule.size, rule.stride, rule.size - rule.stride
    basis = torch.from_numpy(np.kron(cosine_basis(size), cosine_basis(size))).float()
    is_near = np.abs(np.subtract.outer(np.arange(size), np.arange(size))) <= 1
    table = rule.table.float().T[:, :, None]

    def spectra(images: Tensor) -> Tensor:
        return basis @ functional.unfold(_mirrored(images, margin)[:, None], size, stride=stride)

    def overlapped(blocks: Tensor) -> Tensor:
        shape = [side + 2 * margin for side in noisy.shape[1:]]
        return functional.fold(blocks, shape, size, stride=stride)[:, 0, margin:-margin, margin:-margin]

    three = torch.stack([spectra(noisy), spectra(latest), spectra(first)])
    own, near = torch.tensordot(torch.stack([*rule.own_mix, *rule.near_mix]).float().view(2, 3), three, 1).square()
    near = near * table[PRECISION]
    detail = ((near.mean(1, keepdim=True) + 0.02).log() / 2 + 1).clamp_max(MOST_DETAIL)
    centres = slice(size // 2, 1 - size // 2, stride)
    log_spread = _mirrored(spread, margin)[:, centres, centres].flatten(1)[:, None].log() + 1.5
    signal = own * table[OWN] + (torch.from_numpy(np.kron(is_near, is_near)) * table[NEAR]) @ near
    signal = signal * (log_spread * rule.boost[0] + detail * rule.boost[1]).exp()
    shrinkage = 1 / (1 + signal * (1 + rule.sharpening * signal))
    gain = 1 - shrinkage
    features = torch.cat([torch.ones_like(log_spread), log_spread, detail], 1)
    trust, keep, keep_first = (table[at : at + 3, :, 0].T @ features for at in (TRUST, KEEP_LATEST, KEEP_FIRST))
    observed, pilot, start = three
    result = torch.lerp(
        torch.lerp(pilot, observed, trust.clamp(0, MOST_TRUST)), keep * pilot + keep_first * start, shrinkage
    )
    mean = pilot[:, :1] + rule.mean_share * (observed[:, :1] - pilot[:, :1])
    weights = torch.outer(rule.taper, rule.taper).float().view(-1, 1)
    weights = weights / (rule.least_residue + table[VARIANCE].T @ gain.square())
    return overlapped(basis.T @ torch.cat([mean, result[:, 1:]], 1) * weights) / overlapped(weights)
