"""Scores of a result against the clean image."""

from typing import Any

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.halo import interior
from gambid_cli.metrics.moments import Moments, decibels, quotient
from gambid_cli.metrics.similarity import HALO, scale_sums, similarity_scores


def fidelity_sums(result: Pixels, reference: Pixels, peak: float) -> dict[str, Any]:
    """Of tiles that have `HALO` pixels around them, NaN beyond the scene. Each entry adds up over tiles."""
    error = interior(result, HALO) - interior(reference, HALO)
    return {
        "error": Moments.of(error, error),
        "laplacians": Moments.of(_laplacian(result), _laplacian(reference)),
        "scales": scale_sums(result, reference, peak),
    }


def fidelity_scores(sums: dict[str, Any], peak: float) -> dict[str, float]:
    mse = quotient(sums["error"].aa, sums["error"].count)
    return {
        "psnr": decibels(peak**2, mse),
        **similarity_scores(sums["scales"]),
        "edge_preservation": sums["laplacians"].correlation,
        "mse": mse,
    }


def _laplacian(tile: Pixels) -> Pixels:
    laplacian = -4 * interior(tile, HALO)
    for offset in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        laplacian += interior(tile, HALO, *offset)
    return laplacian
