"""Every score, with what it means."""

from typing import NamedTuple

from gambid_cli.metrics.similarity import VARIANT


class Score(NamedTuple):
    title: str
    ideal: str
    meaning: str
    decimals: int | None
    in_brief: bool = True
    """Whether tables of text show it. CSV and JSON hold every score."""


_NOISE_UNITS = "in deviations of the noise"
_AREA = "Share of the image where this fault is plain"
SCORES = {
    "psnr": Score("PSNR, dB", "high", "Peak signal-to-noise ratio against the clean image", 2),
    "ssim": Score("SSIM", "1", f"Structural similarity to the clean image ({VARIANT})", 4),
    "ms_ssim": Score("Multi-scale SSIM", "1", "Structural similarity over five scales", 4),
    "edge_preservation": Score("Edge preservation", "1", "Correlation with the clean image's Laplacian", 3),
    "mse": Score("Mean squared error", "0", "Against the clean image", None, False),
    "flat_mean_noisy": Score("Flat region's mean", "unchanged", "In the noisy image", None, False),
    "flat_mean": Score("Flat region's mean", "unchanged", "As intensity", None, False),
    "enl_noisy": Score("Looks (ENL)", "high", "In the noisy image", 2),
    "enl": Score("Looks (ENL)", "high", "Smoothness of the flat region. Blur raises it too", 1),
    "cnr_noisy": Score("Edge contrast (CNR)", "high", "In the noisy image", 2),
    "cnr": Score("Edge contrast (CNR)", "high", "Deviation at the edges, over that in the flat region", 2),
    "cnr_two_region_noisy": Score("Contrast of two regions", "high", "In the noisy image", 2, False),
    "cnr_two_region": Score("Contrast of two regions", "high", "Difference of their means, over their noise", 2),
    "bias_db": Score("Change of level, dB", "0", "In the whole image's mean intensity", 2),
    "flat_bias_db": Score("Change in the flat region, dB", "0", "In its mean intensity", 2, False),
    "ratio_mean": Score("Ratio image's mean", "1", "The ratio image is noisy / result", 3),
    "ratio_variance": Score("Ratio image's variance", "1 / noisy ENL", "Less if speckle was left", 3),
    "ratio_correlation": Score("Ratio image's grain", "the speckle's", "Correlation of adjacent pixels", 3, False),
    "ratio_structure": Score("Scene in the ratio image", "0", "Correlation of pixels 4 apart", 3, False),
    "ratio_error": Score("Error left", "0", "The three faults together. Doing nothing gives 1", 3),
    "epd_roa": Score("Steps kept (EPD-ROA)", "near 1", "Ratios of adjacent amplitudes, after over before", 3, False),
    "target_contrast_db": Score("Targets' sharpness, dB", "unchanged", "Against their 8 neighbours", 2, False),
    "target_contrast_change_db": Score("Change in targets' sharpness, dB", "0", "Below 0 if they were blurred", 2),
    "target_background_db": Score("Targets' height, dB", "unchanged", "Against their background", 2, False),
    "target_background_change_db": Score("Change in targets' height, dB", "0", "Below 0 if they were dimmed", 2, False),
    "noise_left": Score("Noise left", "0", f"What remains of it, {_NOISE_UNITS}", 2),
    "noise_left_area": Score("Area with noise left", "0", _AREA, 3, False),
    "structure_removed": Score("Structure removed", "0", f"What went with the noise, {_NOISE_UNITS}", 2),
    "structure_removed_area": Score("Area with structure removed", "0", _AREA, 3, False),
    "level_moved": Score("Level moved", "0", f"Change in local means, {_NOISE_UNITS}", 2, False),
    "level_moved_area": Score("Area with its level moved", "0", _AREA, 3, False),
}
MEASURES = [*SCORES, "unit", "domain", "peak", "ssim_window", "pixels", "regions", "noise"]
"""What is known of one pair of images, wherever they came from."""
