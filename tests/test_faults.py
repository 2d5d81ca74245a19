"""The scores behind the verdict, and the ranking without a clean image."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from pytest import approx
from scipy import ndimage

from gambid_cli import denoise, evaluate
from gambid_cli.metrics.block_noise import BlockNoise
from gambid_cli.metrics.faults import MARKED, fault_scores, fault_sums
from gambid_cli.report.verdict import findings
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle

WHITE = BlockNoise(lambda pixels: pixels, lambda pixels: pixels, lambda pixels: pixels, (0, 0))
NOISE = np.random.default_rng(0).normal(size=(128, 160)).astype(np.float32)
STRIPES = np.tile(np.float32(2**0.5 * np.cos(np.pi * (np.arange(160) + 0.5) / 4)), (128, 1))


def scores(result, noisy):
    return fault_scores(fault_sums(result, noisy, WHITE)[0])


def words(result, noisy):
    return [finding.word for finding in findings(evaluate(result, noisy=noisy))]


@pytest.mark.parametrize("share", [0, 0.25, 0.5, 1])
def test_the_share_of_noise_that_is_kept_is_the_noise_left(share):
    found = scores(share * NOISE, NOISE)
    assert found["noise_left"] == approx(share, abs=0.03)
    assert found["structure_removed"] < 0.2


@pytest.mark.parametrize("lost", [0.5, 1, 3])
def test_contrast_that_is_lost_is_structure_removed(lost):
    found = scores((3 - lost) * STRIPES, 3 * STRIPES + NOISE)
    assert found["structure_removed"] == approx(lost, rel=0.12)
    assert found["noise_left"] < 0.15


def test_the_map_shows_each_fault_where_it_is():
    result = 2 * STRIPES
    result[:32, :32] += NOISE[:32, :32]
    result[64:96, 64:96] = 0
    result[112:, 144:] += 2
    noisy = 2 * STRIPES + NOISE
    noisy[:16, 144:] = np.nan
    _, sizes = fault_sums(result, noisy, WHITE)
    expected = np.zeros((3, 8, 10), bool)
    expected[0, :2, :2] = expected[1, 4:6, 4:6] = expected[2, 7, 9] = True
    np.testing.assert_array_equal(sizes >= MARKED, expected)
    assert np.argwhere(np.isnan(sizes[0])).tolist() == [[0, 9]]


def test_a_smeared_scatterer_is_structure_removed_and_not_noise_left():
    clean = np.ones((128, 128), np.float32)
    clean[12::32, 12::32] = 1e4
    noisy = clean * speckle(clean.shape, 4)
    found = evaluate(ndimage.uniform_filter(noisy, 7), noisy=noisy)
    assert (found["noise_left_area"], found["structure_removed_area"]) == (0, 0.25)


def test_a_fault_in_one_place_does_not_cancel_another():
    clean = scene("sar", 256)
    noisy = clean * speckle(clean.shape, 4)
    mixed = np.where(np.arange(256) < 128, noisy, ndimage.uniform_filter(noisy, 15))
    assert words(mixed, noisy)[:2] == ["much", "much"]


@pytest.mark.parametrize(("looks", "correlation"), [(1, 0), (4.4, 0.5)])
def test_the_verdict_names_the_fault(looks, correlation):
    clean = scene("sar", 256)
    noisy = clean * speckle(clean.shape, looks, correlation)
    assert words(clean, noisy)[:2] == ["little", "little"]
    assert words(noisy, noisy) == ["nearly all", "little", "kept"]
    assert words(ndimage.uniform_filter(noisy, 21), noisy)[1] == "much"
    assert [words(factor * noisy, noisy)[2] for factor in (0.9, 1.1)] == ["lower", "higher"]


@pytest.mark.parametrize("cause", ["thermal noise", "fewer looks"])
def test_water_that_is_noisier_than_the_land_must_be_filtered_too(cause):
    clean = scene("texture", 256) ** 2 / 1e5 + np.float32(0.02)
    clean = ndimage.gaussian_filter(clean, 3)
    water = np.arange(256) < 64
    clean[:, water] = 0.002
    if cause == "thermal noise":
        noisy = (clean + 0.004) * speckle(clean.shape, 5, 0.4) - 0.004
    else:
        noisy = clean * np.where(water, speckle(clean.shape, 1.5, 0.4), speckle(clean.shape, 5, 0.4))
    cured, left = (evaluate(result, noisy=noisy) for result in (clean, np.where(water, noisy, clean)))
    assert cured["ratio_error"] < 0.8 * left["ratio_error"]
    assert left["noise_left_area"] == approx(0.25, abs=0.05)


def test_a_law_that_misses_the_noise_of_dark_ground_is_corrected_by_the_image():
    clean = np.where(np.arange(160) < 48, -20, 0) + STRIPES
    noisy = np.float32(clean + NOISE * np.where(clean < -10, 2, 1))
    fitted = WHITE.fitted_to([np.tile(noisy, (4, 1))])
    assert np.interp([-20, 0], fitted.levels, fitted.factors) == approx([4, 1], rel=0.2)
    cured, left = (
        fault_scores(fault_sums(each, noisy, fitted)[0]) for each in (clean, np.where(clean < -10, noisy, clean))
    )
    assert (cured["structure_removed_area"], left["noise_left_area"]) == (0, 0.3)


def test_noise_that_grows_across_the_image_is_not_taken_for_structure():
    noise = NOISE * np.linspace(0.5, 3, 160, dtype=np.float32)
    cured, half = (scores(share * noise, noise) for share in (0, np.float32(np.arange(160) >= 80)))
    assert cured["structure_removed_area"] < 0.05
    assert cured["ratio_error"] < half["ratio_error"] / 2


def test_interpolated_noise_that_outgrows_its_law_is_not_taken_for_structure():
    spectrum = np.fft.rfft(NOISE, axis=0)
    spectrum[36:] = 0
    noise = np.float32(np.fft.irfft(spectrum, axis=0))
    law = replace(WHITE, correlation=(float(np.corrcoef(noise[1:].ravel(), noise[:-1].ravel())[0, 1]), 0))
    found = fault_scores(fault_sums(0 * noise, 1.5 * noise / noise.std(), law)[0])
    assert found["structure_removed_area"] < 0.1


def test_real_floodwater_that_is_left_unfiltered_ranks_lower(real_data):
    with rasterio.open(real_data / "sar" / "s1_gee_db_vvvh_spain.tif") as source:
        noisy = 10 ** (source.read(2) / 10)
    water = ndimage.uniform_filter(noisy, 9) < 10**-2.5
    cured = denoise(noisy, unit="intensity")
    best = evaluate(cured, noisy=noisy)
    for result in (
        np.where(water, noisy, cured),
        denoise(noisy, unit="intensity", noise="gamma", looks=5, refine="wiener"),
    ):
        worse = evaluate(result, noisy=noisy)
        assert worse["ratio_error"] > best["ratio_error"]
        assert worse["noise_left_area"] > 0.02 > best["noise_left_area"]


def test_magnitudes_may_lose_their_bias_but_not_their_level():
    clean = np.pad(scene("structure", 128), 64)
    real, imaginary = np.random.default_rng(0).normal(0, 15, (2, *clean.shape))
    noisy = np.hypot(clean + real, imaginary)
    unbiased, dim = (evaluate(factor * clean, noisy=noisy, unit="auto") for factor in (1, 0.8))
    assert unbiased["bias_db"] < -1
    assert [findings(row)[2].word for row in (unbiased, dim)] == ["kept", "lower"]


def test_zeros_from_rounding_do_not_count_as_structure():
    clean = np.full((128, 128), 100, np.float32)
    noisy = clean * speckle(clean.shape, 4)
    noisy[::9, ::11] = 0
    assert evaluate(clean, noisy=noisy)["structure_removed"] < 0.25
