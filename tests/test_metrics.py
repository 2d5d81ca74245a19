import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.ndimage import gaussian_filter, uniform_filter
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from gambid_cli import InputError, UsageError, evaluate
from gambid_cli.metrics.similarity import ssim
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle
from tests.naive import metrics as naive

PAPER_SSIM = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
REGIONS = {
    "flat": [4, 6, 30, 20],
    "edges": [[20, 64], [90, 63]],
    "contrast": [[60, 10, 20, 20], [60, 90, 20, 20]],
    "targets": [[100, 30]],
}


def speckled(clean, looks=4, seed=0):
    return clean * speckle(clean.shape, looks, seed=seed)


@pytest.fixture
def shore():
    """Dark on the left with one bright point, and ten times brighter from column 64."""
    clean = np.ones((128, 128), np.float32)
    clean[:, 64:], clean[100, 30] = 10, 1000
    return clean


@pytest.mark.parametrize("name", ["structure", "texture", "dead-leaves"])
def test_psnr_and_ssim_agree_with_scikit_image(name):
    clean = scene(name, (300, 531)).astype(float)
    result = uniform_filter(speckled(clean), 3)
    scores = evaluate(result, clean, peak=255)
    assert scores["psnr"] == approx(peak_signal_noise_ratio(clean, result, data_range=255), abs=1e-5)
    assert scores["ssim"] == approx(structural_similarity(clean, result, data_range=255, **PAPER_SSIM), abs=1e-6)
    assert scores["ms_ssim"] == approx(naive.ms_ssim(result, clean, 255), abs=1e-6)
    assert scores["edge_preservation"] == approx(naive.edge_preservation(result, clean), abs=1e-6)


@given(st.integers(11, 50), st.integers(11, 50), st.sampled_from([1e-12, 1.0, 1e12]), st.sampled_from([0, 1000]))
def test_ssim_holds_at_any_size_scale_and_offset(rows, columns, scale, offset):
    x, y = (scale * (offset + np.random.default_rng(rows).random((2, rows, columns)))).astype(np.float32)
    expected = structural_similarity(x.astype(float), y.astype(float), data_range=scale, **PAPER_SSIM)
    assert ssim(x, y, scale) == approx(expected, abs=1e-4)


def test_ssim_of_dark_ground_survives_a_scatterer_60_db_above_it(shore):
    shore[100, 30] = 1e6
    result = speckled(shore, 50)
    assert evaluate(result, shore, peak=10)["ssim"] == approx(naive.ssim(result, shore, 10), abs=1e-5)


def test_ms_ssim_needs_176_pixels_a_side():
    clean = scene("texture", 176)
    result = speckled(clean)
    assert evaluate(result, clean, peak=255)["ms_ssim"] == approx(naive.ms_ssim(result, clean, 255), abs=1e-6)
    assert math.isnan(evaluate(result[1:], clean[1:])["ms_ssim"])


def test_nodata_takes_no_part():
    clean = scene("texture", 256)
    result = speckled(clean)
    holed = np.ma.masked_array(np.where(np.arange(256) < 192, result, 1e9), mask=np.zeros(clean.shape, bool))
    holed[:, 192:] = np.ma.masked
    whole, part = evaluate(holed, clean, peak=255), evaluate(result[:, :192], clean[:, :192], peak=255)
    for name in ("psnr", "ssim", "ms_ssim", "edge_preservation", "pixels"):
        assert whole[name] == approx(part[name], rel=1e-6)


def test_scattered_nodata_leaves_ms_ssim_nearly_as_it_was():
    clean = scene("texture", 256)
    result = speckled(clean)
    whole = evaluate(result, clean)["ms_ssim"]
    result[::50, ::50] = np.nan
    assert evaluate(result, clean)["ms_ssim"] == approx(whole, abs=0.005)


def test_a_perfect_result():
    clean = scene("texture", 200)
    scores = evaluate(clean, clean)
    assert [scores[name] for name in ("psnr", "ssim", "ms_ssim", "mse")] == [math.inf, 1, 1, 0]


def test_peak_is_255_for_8_bits_and_otherwise_the_range():
    clean = np.arange(400).reshape(20, 20) % 100 + 20
    assert evaluate(clean + 1, clean.astype(np.uint8))["psnr"] == approx(20 * math.log10(255))
    assert evaluate(clean + 1, clean)["peak"] == 119
    assert evaluate(clean + 1, clean - 30)["peak"] == 99
    assert evaluate(clean + 1, clean, unit="db")["peak"] == 99


def test_domain_converts_both_images(shore):
    result = speckled(shore)
    converted = evaluate(result, shore, domain="amplitude")
    assert converted["psnr"] == approx(evaluate(np.sqrt(result), np.sqrt(shore))["psnr"])
    assert (converted["domain"], converted["peak"]) == ("amplitude", approx(math.sqrt(1000)))


def test_scores_without_a_reference_follow_their_formulas(shore):
    noisy = speckled(shore).astype(float)
    result = 0.9 * gaussian_filter(noisy, 1.0)
    ratio, (flat, edges, contrast, _) = noisy / result, REGIONS.values()
    ring = np.ones((15, 15), bool)
    ring[5:10, 5:10] = False
    expected = {
        "bias_db": 10 * np.log10(0.9),
        "flat_bias_db": 10 * np.log10(naive.box(result, *flat).mean() / naive.box(noisy, *flat).mean()),
        "ratio_mean": ratio.mean(),
        "ratio_variance": ratio.var(),
        "ratio_correlation": naive.lag_correlation(ratio, 1),
        "ratio_structure": naive.lag_correlation(ratio, 4),
        "epd_roa": naive.summed_steps(result) / naive.summed_steps(noisy),
    }
    peaks = []
    for suffix, image in (("", result), ("_noisy", noisy)):
        expected[f"enl{suffix}"] = naive.box(image, *flat).mean() ** 2 / naive.box(image, *flat).var()
        expected[f"cnr{suffix}"] = naive.thesis_cnr(image, flat, edges)
        expected[f"cnr_two_region{suffix}"] = naive.two_region_cnr(image, *contrast)
        around = [(image[99:102, 29:32].sum() - image[100, 30]) / 8, image[93:108, 23:38][ring].mean()]
        peaks.append(10 * np.log10(image[100, 30] / np.array(around)))
    expected["target_contrast_db"], expected["target_background_db"] = peaks[0]
    expected["target_contrast_change_db"], expected["target_background_change_db"] = peaks[0] - peaks[1]

    scores = evaluate(result, noisy=noisy, regions=REGIONS)
    assert {name: scores[name] for name in expected} == approx(expected, rel=1e-4, abs=1e-6)
    assert scores["regions"] == REGIONS
    assert scores["psnr"] is None


def test_units_and_scale_do_not_change_the_scores(shore):
    noisy = speckled(shore)
    result = uniform_filter(noisy, 3)
    expected = evaluate(result, noisy=noisy)
    for other in (
        evaluate(np.sqrt(result), noisy=np.sqrt(noisy), unit="amplitude"),
        evaluate(10 * np.log10(result), noisy=10 * np.log10(noisy), unit="db"),
        evaluate(result * 1e-12, noisy=noisy * 1e-12),
    ):
        assert other["regions"] == expected["regions"]
        for name in ("enl", "cnr", "bias_db", "ratio_mean", "ratio_error"):
            assert other[name] == approx(expected[name], rel=1e-4, abs=1e-5)


def test_complex_values_score_as_their_intensity(shore):
    noisy = speckled(shore, 1)
    result = uniform_filter(noisy, 3)
    expected, other = (evaluate(result, noisy=values) for values in (noisy, np.sqrt(noisy) * 1j))
    assert other["regions"] == expected["regions"]
    for name in ("enl", "cnr", "bias_db", "ratio_mean"):
        assert other[name] == approx(expected[name], rel=1e-4, abs=1e-5)
    # Its one look is known here, and estimated there.
    assert other["ratio_error"] == approx(expected["ratio_error"], rel=0.05)


@pytest.mark.parametrize(("looks", "correlation"), [(1, 0), (1, 0.4), (4, 0.6)])
def test_ratio_error_prefers_the_truth_to_blur_bias_and_doing_nothing(looks, correlation):
    clean = scene("sar", 320)
    noisy = clean * speckle(clean.shape, looks, correlation)
    truth = evaluate(clean, noisy=noisy)
    assert (truth["ratio_mean"], truth["ratio_variance"]) == approx((1, 1 / looks), rel=0.03)
    assert truth["enl_noisy"] == approx(looks, rel=0.15)  # No ship lies in the flat region.
    for worse in (uniform_filter(noisy, 3), uniform_filter(noisy, 9), 0.7 * clean):
        assert evaluate(worse, noisy=noisy)["ratio_error"] > truth["ratio_error"]
    assert evaluate(noisy, noisy=noisy)["ratio_error"] == approx(1)


@pytest.mark.parametrize("looks", [1, 4])
@pytest.mark.parametrize("seed", range(3))
def test_chosen_regions_lie_where_they_should(shore, looks, seed):
    shore[100, 30] = 1e4
    noisy = speckled(shore, looks, seed)
    scores = evaluate(noisy, noisy=noisy)
    regions = scores["regions"]
    assert np.ptp(naive.box(shore, *regions["flat"])) == 0
    assert scores["enl_noisy"] == approx(looks, rel=0.15)
    assert sorted(naive.box(shore, *box).mean() for box in regions["contrast"]) == [1, 10]
    assert len(regions["edges"]) >= 3
    assert all(62 <= col <= 65 for _, col in regions["edges"])
    assert regions["targets"] == [[100, 30]]


@pytest.mark.parametrize("looks", [1, 4])
def test_chosen_edges_avoid_scatterers_and_buildings(looks):
    clean = np.ones((192, 192), np.float32)
    clean[:, 128:] = 5
    clean[30:34, 30:34], clean[90:102, 30:60], clean[150, 20:100:5], clean[60:63, 130:133] = 300, 40, 100, 1000
    noisy = speckled(clean, looks)
    edges = evaluate(noisy, noisy=noisy)["regions"]["edges"]
    assert len(edges) >= 3
    assert all(125 <= col <= 130 and abs(row - 61) > 5 for row, col in edges)


def test_chosen_regions_avoid_nodata_and_saturation(shore):
    noisy = speckled(shore)
    noisy[:30], noisy[30:64] = np.nan, 50
    regions = evaluate(noisy, noisy=noisy)["regions"]
    assert min(place[0] for place in (regions["flat"], *regions["edges"], *regions["contrast"])) >= 64


def test_regions_that_are_left_out_are_chosen_and_empty_ones_are_not(shore):
    scores = evaluate(shore, noisy=speckled(shore), regions={"flat": REGIONS["flat"], "targets": []})
    assert scores["regions"]["flat"] == REGIONS["flat"]
    assert scores["regions"]["edges"]
    assert math.isnan(scores["target_contrast_db"])


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.0, 0.5]), st.sampled_from([0.0, -1.0]))
def test_odd_images_get_scores_in_valid_regions(rows, columns, zeros, shift):
    random = np.random.default_rng([rows, columns])
    noisy = np.where(random.random((rows, columns)) < zeros, 0, random.gamma(1, size=(rows, columns)) + shift)
    scores = evaluate(noisy + 1, noisy, noisy=noisy, peak=10)
    assert scores["psnr"] == approx(20, abs=1e-4)
    assert evaluate(noisy + 1, noisy=noisy, regions=scores["regions"])["regions"] == scores["regions"]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, UsageError, "nothing to compare"),
        ({"reference": np.ones((20, 21))}, InputError, r"\(20, 20\) and reference has \(20, 21\)"),
        ({"reference": np.ones((2, 20, 20))}, InputError, "2-D"),
        ({"reference": np.zeros((20, 20))}, InputError, "no peak"),
        ({"reference": np.ones((20, 20)), "peak": -1}, UsageError, "above 0"),
        ({"noisy": np.full((20, 20), np.nan)}, InputError, "no valid pixel"),
        ({"noisy": np.ones((20, 20)), "unit": "watts"}, UsageError, "unit must be"),
        ({"regions": {"flat": [10, 10, 11, 5]}}, InputError, "outside the image of 20 rows"),
        ({"regions": {"edges": [[3, -1]]}}, InputError, "outside the image"),
        ({"regions": {"flat": [0, 0, 0, 5]}}, UsageError, "above 0"),
        ({"regions": {"edges": [[1.5, 2]]}}, UsageError, "whole pixels"),
        ({"regions": {"contrast": [[0, 0, 5, 5]]}}, UsageError, "contrast must be"),
        ({"regions": {"flats": [0, 0, 5, 5]}}, UsageError, "nearest valid one is 'flat'"),
    ],
)
def test_bad_arguments_are_named(options, error, words):
    with pytest.raises(error, match=words):
        evaluate(np.ones((20, 20)), **options)
