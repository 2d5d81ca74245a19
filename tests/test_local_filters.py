import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gambid_cli.methods.local.sigma_range import GAUSSIAN_RANGE, sigma_range
from gambid_cli.noise.laws import Variance
from tests.filtering import fields, filtered, with_holes, with_noise
from tests.naive import local as naive

SPECKLE = Variance(1 / 4.4)


def scene(noise=SPECKLE, shape=(26, 37)):
    noisy = with_holes(with_noise(fields(shape), noise))
    noisy[6, 12] = 1e8
    return noisy


@pytest.mark.parametrize(
    "name", ["boxcar", "median", "lee", "kuan", "frost", "gamma-map", "enhanced-lee", "combined-lee"]
)
@pytest.mark.parametrize(("window", "looks"), [(3, 4.4), (7, 1), (19, 4.4)])
def test_filters_agree_with_their_formulas_beside_nodata_and_a_scatterer(name, window, looks):
    noisy = scene(Variance(1 / looks))
    expected = naive.over_windows(getattr(naive, name.replace("-", "_")), noisy, window, looks)
    assert_allclose(filtered(name, noisy, Variance(1 / looks), window=window), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "rule", "damping"), [("frost", naive.frost, 2), ("enhanced-lee", naive.enhanced_lee, 20)]
)
def test_strength_divides_the_damping(name, rule, damping):
    expected = naive.over_windows(rule, scene(), 7, 4.4, damping)
    assert_allclose(filtered(name, scene(), SPECKLE, strength=0.05), expected, rtol=1e-4)


def test_combined_lee_counts_additive_noise():
    noise = Variance(1 / 4, constant=400.0)
    expected = naive.over_windows(naive.combined_lee, scene(noise), 5, 4, 400)
    assert_allclose(filtered("combined-lee", scene(noise), noise, window=5), expected, rtol=1e-4, atol=1e-3)


def test_faint_noise_on_a_high_level_does_not_cancel():
    noise = Variance(constant=1.0)
    noisy = with_noise(fields((30, 30)) / 50, noise)
    assert_allclose(filtered("lee", noisy + 10_000, noise) - 10_000, filtered("lee", noisy, noise), atol=0.02)


@given(st.integers(1, 12), st.integers(1, 36), st.sampled_from([3, 5, 9]), st.floats(0, 0.9), st.integers(0, 99))
def test_median_of_any_shape_with_ties_and_holes(rows, columns, window, missing, seed):
    rng = np.random.default_rng(seed)
    image = np.where(rng.random((rows, columns)) < missing, np.nan, rng.integers(-5, 6, (rows, columns)))
    assert_allclose(
        filtered("median", image, SPECKLE, window=window), naive.over_windows(naive.median, image, window, 1)
    )


def test_refined_lee_agrees_with_its_formula():
    noisy = scene(shape=(40, 50))
    expected = naive.over_windows(naive.refined_lee, noisy, 7, 4.4)
    inside = np.s_[1:-1, 1:-1]  # Mirrored blocks tie on the scene's edge.
    assert_allclose(filtered("refined-lee", noisy, SPECKLE)[inside], expected[inside], rtol=1e-4)


@pytest.mark.parametrize(("looks", "published"), [(1, (0.0838, 3.9321, 0.8188)), (4.4, (0.3982, 2.0243, 0.3801))])
def test_lee_sigma_agrees_with_its_formula_and_published_ranges(looks, published):
    below, above, variance, _ = sigma_range(looks)
    ends = 1 - below / looks**0.5, 1 + above / looks**0.5, (variance / looks) ** 0.5
    assert ends == pytest.approx(published, abs=1e-4)
    noisy = scene(Variance(1 / looks))
    noisy[18:21, 14:17] = 1e4 * np.arange(1, 10).reshape(3, 3)
    result = filtered("lee-sigma", noisy, Variance(1 / looks))
    expected = naive.over_windows(naive.lee_sigma, noisy, 7, looks, *ends, np.nanpercentile(noisy, 98))
    assert_allclose(result, expected, rtol=1e-4)
    assert_allclose(result[18:21, 14:17], noisy[18:21, 14:17])


def test_sigma_range_exists_for_any_looks():
    assert sigma_range(1e5) == pytest.approx(GAUSSIAN_RANGE, abs=0.01)
    assert all(min(sigma_range(looks)) > 0 for looks in np.geomspace(1e-3, 1e5, 17))


def test_srad_agrees_with_its_formula_and_keeps_the_sum():
    noisy = np.pad(scene(), 1, constant_values=np.nan)
    result = filtered("srad", noisy, SPECKLE)
    assert_allclose(result, naive.srad(np.float64(noisy), 4.4, steps=30), rtol=1e-3)
    noisy[7, 13] = 100
    assert np.nanmean(filtered("srad", noisy, SPECKLE)) == pytest.approx(np.nanmean(noisy), rel=1e-5)


@pytest.mark.skipif(not shutil.which("otbcli_Despeckle"), reason="Orfeo ToolBox is not installed")
@pytest.mark.parametrize("name", ["lee", "kuan", "frost", "gamma-map"])
@pytest.mark.parametrize(("radius", "looks"), [(1, 4.4), (3, 1)])
def test_filters_agree_with_orfeo(name, radius, looks, tmp_path):
    noisy = with_noise(fields((200, 200)), Variance(1 / looks))
    noisy[50::60, 50::60] = 1e8
    with rasterio.open(tmp_path / "in.tif", "w", "GTiff", 200, 200, 1, dtype="float32") as sink:
        sink.write(noisy, 1)
    theirs = name.replace("-", "")
    flags = ["-in", "in.tif", "-out", "out.tif", "-filter", theirs, f"-filter.{theirs}.rad", str(radius)]
    flags += [] if name == "frost" else [f"-filter.{theirs}.nblooks", str(looks)]
    subprocess.run(["otbcli_Despeckle", *flags], cwd=tmp_path, check=True, capture_output=True)
    with rasterio.open(tmp_path / "out.tif") as source:
        agrees = np.isclose(filtered(name, noisy, Variance(1 / looks), window=2 * radius + 1), source.read(1), 1e-3, 0)
    assert agrees[radius:-radius, radius:-radius].mean() >= 0.999
