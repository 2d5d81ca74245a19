"""What a calibrated scene must keep, whichever of the methods that promise it does the filtering."""

import numpy as np
import pytest

import gambid_cli
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle
from tests.filtering import filtered

METHODS = {"gambid": ("gambid", {}), "unrefined": ("gambid", {"refine": "none"}), "learned": ("learned", {})}
SPECKLES = [(1, 0.0), (1, 0.35), (4.4, 0.6)]
LAND, WATER = 10**-0.8, 10**-2.2


@pytest.fixture(params=METHODS)
def denoise(request):
    name, tuning = METHODS[request.param]

    def run(noisy, looks, correlation=0.0, constant=0.0):
        return filtered(name, noisy, Variance(1 / looks, 0, constant, (correlation, correlation)), **tuning)

    return run


def decibels(ratio):
    return 10 * np.log10(ratio)


@pytest.mark.parametrize(("looks", "correlation"), SPECKLES)
def test_flat_ground_keeps_its_power_and_gains_looks(denoise, looks, correlation):
    noisy = LAND * speckle((160, 160), looks, correlation)
    result = denoise(noisy, looks, correlation)
    assert abs(decibels(result.mean() / noisy.mean())) < 0.01
    assert result.mean() ** 2 / result.var() > 10 * looks


@pytest.mark.parametrize("looks", [1, 4.4])
@pytest.mark.parametrize("thermal", [0, 0.5 * WATER, WATER])
def test_each_side_of_a_shore_keeps_its_power(denoise, looks, thermal):
    is_land = np.broadcast_to(np.arange(192) < 91, (384, 192))
    noisy = np.where(is_land, LAND, WATER) * speckle(is_land.shape, looks)
    noisy += np.random.default_rng(0).normal(0, thermal, noisy.shape)
    assert (noisy < 0).any() == bool(thermal)
    result = denoise(noisy, looks, constant=thermal**2)
    for side in (is_land, ~is_land):
        assert abs(decibels(result[side].mean() / noisy[side].mean())) < 0.1


@pytest.mark.parametrize("slope", [0, 0.4, 1])
def test_a_river_two_pixels_wide_keeps_most_of_its_contrast(denoise, slope):
    rows, columns = np.indices((96, 144))
    is_river = abs(columns - 20.25 - slope * rows) < np.hypot(1, slope)
    result = denoise(np.where(is_river, WATER, LAND) * speckle(rows.shape, 4), 4)
    assert decibels(LAND / result[is_river].mean()) > 0.6 * decibels(LAND / WATER)


@pytest.mark.parametrize(("looks", "correlation"), SPECKLES)
@pytest.mark.parametrize("height_db", [20, 30, 60])
def test_scatterers_keep_their_peaks_and_light_no_halo(denoise, looks, correlation, height_db):
    ground = speckle((256, 256), looks, correlation)
    spots = np.s_[20:240:35, 21:240:37]
    noisy = ground.copy()
    noisy[spots] = 10 ** (height_db / 10)
    result, without = denoise(noisy, looks, correlation), denoise(ground, looks, correlation)
    assert abs(decibels(result[spots] / noisy[spots])).max() < 0.5
    rows, columns = np.indices(ground.shape)
    distance = np.maximum(abs((rows - 3) % 35 - 17), abs((columns - 3) % 37 - 18))
    for near, far in ((1, 1), (2, 3), (4, 8)):
        ring = (distance >= near) & (distance <= far) & (rows < 245) & (columns < 225)
        assert abs(decibels(result[ring].mean() / without[ring].mean())) < 0.5


@pytest.mark.parametrize("method", ["gambid", "learned"])
@pytest.mark.parametrize("correlation", [0, 0.6, 0.85])
@pytest.mark.parametrize(
    "noise",
    [
        {"noise": "ultrasound", "sigma": 3},
        {"noise": "gaussian", "sigma": 60},
        {"noise": "rician", "sigma": 40},
        {"noise": "gamma-gaussian", "looks": 1, "sigma": 20},
    ],
    ids=lambda noise: noise["noise"],
)
def test_black_ground_under_heavy_noise_gives_no_wild_pixel(method, correlation, noise):
    clean = np.maximum(scene("dead-leaves", 192, seed=3) - 100, 0.5)
    noisy = gambid_cli.synthesize(clean, correlation=correlation, **noise)
    errors = abs(gambid_cli.denoise(noisy, method=method, correlation=correlation, **noise) - clean)
    assert errors.max() < abs(noisy - clean).max() * 1.1
    assert np.mean(errors**2) < 0.6 * np.mean((noisy - clean) ** 2)
