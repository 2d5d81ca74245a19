"""The simulator of instruments and damage: the truth that it gives must be true."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import gambid_cli
from gambid_cli.simulate import DAMAGE, INSTRUMENTS, imaging
from gambid_cli.simulate.files import simulated
from gambid_cli.simulate.scenes import scene

SCENE = scene("dead-leaves", 48) / scene("dead-leaves", 48).mean()
CASES = [(name, ()) for name in INSTRUMENTS] + [("radar", (step,)) for step in DAMAGE]


@pytest.mark.parametrize(("instrument", "steps"), CASES)
def test_many_draws_average_to_the_mean(instrument, steps):
    errors = []
    for seed in range(3):
        shot = simulated(np.random.default_rng(seed), SCENE, instrument, steps, draws=100)
        errors.append(np.abs(shot.draws.mean(0) - shot.mean).mean() / shot.draws.std(0).mean())
    assert np.median(errors) < 0.2  # A hundred draws alone leave 0.08.


@pytest.mark.parametrize("instrument", ["radar", "infrared", "camera", "additive", "noiseless"])
@pytest.mark.parametrize("seed", range(4))
def test_an_instrument_has_the_noise_that_it_states(instrument, seed):
    shot = simulated(np.random.default_rng(seed), SCENE, instrument, draws=60)
    noise = (shot.draws - shot.mean) / np.sqrt(shot.noise.at(shot.mean))
    assert noise.var() == pytest.approx(1, rel=0.06)
    correlation = (noise[:, 1:] * noise[:, :-1]).mean(), (noise[..., 1:] * noise[..., :-1]).mean()
    assert_allclose(
        correlation, np.multiply(shot.noise.correlation, 1 - shot.noise.white_share(SCENE).mean()), atol=0.06
    )


@pytest.mark.parametrize("weighting", [None, 0.6, 1.0])
@pytest.mark.parametrize("looks", [1, 4.4, 30])
def test_speckle_has_its_looks_and_correlation_under_any_point_response(looks, weighting):
    field = imaging.speckle(np.random.default_rng(0), (400, 400), looks, (0.6, 0.3), weighting) - 1
    assert 1 / field.var() == pytest.approx(looks, rel=0.04)
    assert_allclose(
        [(field[1:] * field[:-1]).mean(), (field[:, 1:] * field[:, :-1]).mean()] / field.var(), (0.6, 0.3), atol=0.03
    )


def test_synth_writes_a_damaged_file_and_its_truth(gambid, tmp_path):
    noisy, clean = tmp_path / "noisy.tif", tmp_path / "clean.tif"
    words = "synth", "--scene", "sar", "--size", 128, "--damage", "Decibels, nearest", "-o", noisy, "--clean-out", clean
    assert gambid(*words).exit_code == 0
    assert_array_equal(tifffile.imread(noisy), gambid_cli.synthesize("sar", size=128, damage=("decibels", "nearest")))
    assert abs(np.mean(tifffile.imread(noisy) - tifffile.imread(clean))) < 0.3 < tifffile.imread(clean).std()
    assert "up to date" in gambid(*words).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--damage rust", "choose from thermal"),
        ("--imaging mri --damage decibels", "needs radar intensity"),
        ("--imaging mri --looks 3", "drop the other noise flags"),
        ("--imaging mri --size 3000", "16 to 2048 pixels"),
    ],
)
def test_what_cannot_be_simulated_is_refused(gambid, tmp_path, flags, message):
    result = gambid("synth", "--scene", "sar", *flags.split(), "-o", tmp_path / "a.tif")
    assert result.exit_code and message in result.stderr
    assert not list(tmp_path.iterdir())
