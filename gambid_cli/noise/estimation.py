"""Blind estimation of a band's noise from a sample of it."""

import numpy as np

from gambid_cli.noise.model import Noise
from gambid_cli.noise.options import NoiseOptions


def estimate(sample: np.ndarray, options: NoiseOptions = NoiseOptions()) -> Noise:  # noqa: B008
    """The simplest law that fits, with whatever `options` gives held fixed."""
    sample = sample.reshape(-1, *sample.shape[-2:]).astype(np.float64)
    count, rows, cols = sample.shape
    blocks = sample[:, : rows // 16 * 16, : cols // 16 * 16].reshape(count, rows // 16, 16, cols // 16, 16)
    blocks = blocks.swapaxes(2, 3).reshape(-1, 16, 16)
    blocks = blocks[(blocks.std((1, 2)) > 0) & (blocks.mean((1, 2)) > 0)]
    if not len(blocks):
        return (
            Noise("gamma", options.looks, correlation=options.correlation or (0, 0)) if options.looks else Noise("none")
        )
    mean, variance = blocks.mean((1, 2)), blocks.var((1, 2))
    flat = np.argsort(blocks.reshape(-1, 4, 4, 4, 4).mean((2, 4)).var((1, 2)) / variance)[: len(blocks) // 3 + 1]
    blocks, mean, variance = blocks[flat], mean[flat], variance[flat]
    down, along = (
        np.clip(1 - np.median((np.diff(blocks, axis=a) ** 2).mean((1, 2)) / 2 / variance), 0, 0.9) for a in (1, 2)
    )
    law = (
        options.law
        if options.law != "auto"
        else "poisson"
        if options.gain
        else "gaussian"
        if options.sigma
        else "gamma"
    )
    looks = (options.looks or float(np.median(mean**2 / variance))) if "gamma" in law else None
    gain = (options.gain or float(np.median(variance / mean))) if "poisson" in law else None
    sigma = options.sigma
    if law in ("gaussian", "rician", "ultrasound"):
        sigma = sigma or float(np.median(variance / mean ** (law == "ultrasound"))) ** 0.5
    return Noise(law, looks, sigma, gain, options.correlation or (float(down), float(along)))
