"""Every score, with what it means."""

from typing import NamedTuple

from gambid_cli.metrics.similarity import VARIANT


class Score(NamedTuple):
    meaning: str
    decimals: int | None
    in_brief: bool = True
    """Whether tables for people show it. CSV and JSON hold every score."""


SCORES = {
    "psnr": Score("Peak signal-to-noise ratio against the reference, in dB", 2),
    "ssim": Score(f"Structural similarity to the reference ({VARIANT})", 4),
    "ms_ssim": Score("Structural similarity over five scales", 4),
    "edge_preservation": Score("Correlation between the Laplacians of the result and the reference", 3),
    "mse": Score("Mean squared error against the reference", None, False),
    "flat_mean_noisy": Score("Mean intensity of the flat region, before", None, False),
    "flat_mean": Score("Mean intensity of the flat region, after", None, False),
    "enl_noisy": Score("Equivalent number of looks of the flat region, before", 2),
    "enl": Score("Equivalent number of looks of the flat region, after. Blur raises it too", 1),
    "cnr_noisy": Score("The same as cnr, before", 2),
    "cnr": Score("Mean 5x5 deviation at the edge pixels, over the deviation of the flat region", 2),
    "cnr_two_region_noisy": Score("The same as cnr_two_region, before", 2, False),
    "cnr_two_region": Score("Difference of two regions' means, over the root of their summed variances", 2),
    "bias_db": Score("Change in mean intensity, in dB. Ideally 0", 2),
    "flat_bias_db": Score("Change in the flat region's mean intensity, in dB", 2, False),
    "ratio_mean": Score("Mean of noisy / result. Ideally 1", 3),
    "ratio_variance": Score("Variance of noisy / result. Ideally 1 / enl_noisy", 3),
    "ratio_correlation": Score("Correlation of noisy / result between adjacent pixels", 3, False),
    "ratio_structure": Score("Correlation of noisy / result at 4 pixels. Ideally 0", 3, False),
    "ratio_error": Score("How far noisy / result is from pure speckle. Lower is better; doing nothing gives 1", 3),
    "epd_roa": Score("Summed ratios of adjacent amplitudes, after over before", 3, False),
    "target_contrast_db": Score("Point targets against their 8 neighbours, in dB", 2, False),
    "target_contrast_change_db": Score("Change in point targets against their 8 neighbours, in dB. Ideally 0", 2),
    "target_background_db": Score("Point targets against their background, in dB", 2, False),
    "target_background_change_db": Score("Change in point targets against their background, in dB", 2, False),
}
MEASURES = [*SCORES, "unit", "domain", "peak", "ssim_window", "pixels", "regions"]
"""What is known of one pair of images, wherever they came from."""
