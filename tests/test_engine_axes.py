"""The engine beyond one band: joint channels, dates, slices and polarimetric matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from gambid_cli.core.halo import read_mirrored
from gambid_cli.core.window import cover
from gambid_cli.methods.gambid.polarimetry import DIAGONALS, gambid_matrices
from gambid_cli.methods.gambid.stack import gambid_joint, gambid_stack
from gambid_cli.methods.table import METHODS
from gambid_cli.noise.laws import Variance
from gambid_cli.pipeline.groups import STACK_NEIGHBOURS, VOLUME_NEIGHBOURS, nearest
from gambid_cli.simulate.scenes import scene
from gambid_cli.simulate.simulation import speckle
from tests.filtering import band_of, filtered, with_holes
from tests.polarimetry import matrices_of, two_classes

TUNING = METHODS["gambid"].tuning


def run(tile_filter, images, tile_shape=None):
    shape = images.shape[-2:]
    parts = {}
    for tile in cover(shape, *(tile_shape or shape)):
        padded = read_mirrored(lambda part: np.float32(images[..., *part.slices]), tile.grown(tile_filter.halo), shape)
        parts.setdefault(tile.row, []).append(tile_filter.run(padded, tile.origin))
    return np.block(list(parts.values()))


def speckled(cleans, looks, correlation=0.0):
    return np.float32([clean * speckle(clean.shape, looks, correlation, seed) for seed, clean in enumerate(cleans)])


def stacked(dates, noise, neighbours=STACK_NEIGHBOURS, tile_shape=None):
    nearby = {date: nearest(date, len(dates), neighbours) for date in range(len(dates))}
    return run(gambid_stack([[band_of(dates[0], noise)]] * len(dates), nearby, **TUNING), dates[:, None], tile_shape)[
        :, 0
    ]


def error_db(estimate, clean):
    return 10 * np.log10(np.mean((np.sqrt(np.maximum(estimate, 0)) - np.sqrt(clean)) ** 2))


def shift_db(estimate, truth):
    return abs(10 * np.log10(np.mean(estimate) / np.mean(truth)))


def test_joint_channels_beat_each_alone():
    co = scene("dead-leaves", 128) ** 2
    cleans, noise = np.array([co, co**0.9 / 2]), Variance(1 / 4)
    noisy = speckled(cleans, 4)
    joint = run(gambid_joint([band_of(channel, noise) for channel in noisy], **TUNING), noisy)
    for result, channel, clean in zip(joint, noisy, cleans, strict=True):
        assert error_db(result, clean) < error_db(filtered("gambid", channel, noise), clean) - 0.5
        assert shift_db(result, channel) < 0.01


def test_what_one_channel_alone_shows_stays_in_it():
    cleans, patch = np.ones((2, 128, 128)), np.s_[41:81, 47:87]
    cleans[1][patch] = 0.1
    noisy = speckled(cleans, 4)
    joint = run(gambid_joint([band_of(channel, Variance(1 / 4)) for channel in noisy], **TUNING), noisy)
    assert max(shift_db(result[patch], channel[patch]) for result, channel in zip(joint, noisy, strict=True)) < 0.3


@pytest.mark.parametrize(("looks", "correlation"), [(1, 0.0), (4.4, 0.5)])
def test_ten_dates_beat_one_by_3_db(looks, correlation):
    clean, noise = scene("dead-leaves", 128) ** 2, Variance(1 / looks, correlation=(correlation, correlation))
    dates = speckled([clean] * 10, looks, correlation)
    assert error_db(stacked(dates, noise)[3], clean) < error_db(filtered("gambid", dates[3], noise), clean) - 3


@pytest.mark.parametrize(("looks", "correlation"), [(1, 0.0), (1, 0.35), (4.4, 0.6)])
def test_a_flood_and_a_ship_stay_in_their_own_dates(looks, correlation):
    cleans, flood, ship = np.ones((8, 128, 160)), np.s_[41:81, 27:67], np.s_[60:63, 120:126]
    cleans[2][flood], cleans[5][ship], inner = 0.1, 100, np.s_[44:78, 30:64]
    dates = speckled(cleans, looks, correlation)
    noise = Variance(1 / looks, correlation=(correlation, correlation))
    results = stacked(dates, noise)
    for date, (result, noisy, clean) in enumerate(zip(results, dates, cleans, strict=True)):
        assert shift_db(result[inner], clean[inner]) < 0.5
        assert shift_db(result, noisy) < 0.01
        assert shift_db(result[ship], noisy[ship] if date == 5 else 1) < 1
    alone = filtered("gambid", dates[2], noise)
    assert results[2][inner].std() < 1.5 * alone[inner].std()


@pytest.mark.parametrize(("looks", "correlation"), [(1, 0.0), (1, 0.35), (4.4, 0.6)])
def test_narrow_floods_keep_their_level_up_to_their_shores(looks, correlation):
    """Nine of them, since at one look the speckle alone moves a single one's mean by 0.15 dB."""
    cleans, flooded = np.ones((8, 272, 272)), np.zeros((272, 272), bool)
    for row, col in np.ndindex(3, 3):
        flooded[24 + 91 * row :, 25 + 91 * col :][:40, :40] = True
    cleans[2][flooded] = 0.1
    results = stacked(speckled(cleans, looks, correlation), Variance(1 / looks, correlation=(correlation, correlation)))
    assert max(shift_db(result[flooded], clean[flooded]) for result, clean in zip(results, cleans, strict=True)) < 0.5


def test_a_date_borrows_nothing_from_the_nodata_of_others():
    dates = speckled(np.full((4, 64, 96), 5.0), 50)
    dates[1:, :, :40] = np.nan
    dates[1:] *= 1.1
    result = stacked(dates, Variance(1 / 50))[0]
    assert_allclose(result[:, :20], filtered("gambid", dates[0], Variance(1 / 50))[:, :20], rtol=0.03)


def test_a_volume_beats_its_slices_by_1_db():
    rng = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.normal(size=(9, 96, 96)), 3, mode="wrap")
    clean = 100 + 50 * np.tanh(3 * blobs / blobs.std())
    noisy, noise = np.float32(clean + rng.normal(0, 25, clean.shape)), Variance(constant=25.0**2)
    alone = filtered("gambid", noisy[4], noise)
    assert error_db(stacked(noisy, noise, VOLUME_NEIGHBOURS)[4], clean[4]) < error_db(alone, clean[4]) - 1


def matrix_filter(elements, size, looks):
    return gambid_matrices([band_of(elements[0], Variance(1 / looks))] * size**2, **TUNING)


@pytest.mark.parametrize(("size", "looks"), [(2, 1), (3, 1), (3, 4), (3, 16)])
def test_matrices_stay_valid_and_beat_a_boxcar_on_flat_ground_and_at_edges(size, looks):
    noisy, truth = two_classes(size, looks)
    result, boxcar = run(matrix_filter(noisy, size, looks), noisy), ndimage.uniform_filter(noisy, (1, 7, 7))
    assert np.linalg.eigvalsh(matrices_of(result, size), UPLO="U").min() > 0
    assert shift_db(result[DIAGONALS[size]], noisy[DIAGONALS[size]]) < 0.01
    for part in (np.s_[..., :50], np.s_[..., 58:64]):
        assert np.mean((result - truth)[part] ** 2) < 0.9 * np.mean((boxcar - truth)[part] ** 2)


def test_a_pure_target_keeps_its_matrix_and_lights_no_halo():
    noisy, _ = two_classes(3, 1)
    noisy[:, 30, 30] *= 1e6
    result = run(matrix_filter(noisy, 3, 1), noisy)
    assert_allclose(result[:, 30, 30], noisy[:, 30, 30], rtol=1e-3, atol=10)
    assert result[0, 31:36, 25:36].max() < 2


@pytest.mark.parametrize("mode", ["joint", "stack", "matrices"])
def test_tiles_change_no_pixel(mode):
    noisy, noise = two_classes(2, 4, (130, 260))[0], Variance(1 / 4)
    noisy[:, 64, 127] *= 1e4
    noisy = noisy if mode == "matrices" else noisy[DIAGONALS[2]]
    noisy = np.array([with_holes(image, 0 if mode == "matrices" else seed) for seed, image in enumerate(noisy)])
    bands = [band_of(image, noise) for image in noisy]
    images, tile_filter = {
        "joint": lambda: (noisy, gambid_joint(bands, **TUNING)),
        "stack": lambda: (noisy[:, None], gambid_stack([bands[:1]] * 2, {0: [1], 1: [0]}, **TUNING)),
        "matrices": lambda: (noisy, matrix_filter(noisy, 2, 4)),
    }[mode]()
    whole, tiled = (run(tile_filter, images, shape)[~np.isnan(images)] for shape in (None, (64, 128)))
    assert np.isfinite(whole).all()
    assert_allclose(tiled, whole, rtol=1e-5, atol=1e-6)
