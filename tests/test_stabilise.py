import numpy as np
import pytest
from scipy import special

from gambid_cli.noise import gamma_moments
from gambid_cli.noise.laws import Variance
from gambid_cli.noise.stabilise import Stabiliser

LAWS = {
    "one look": Variance(speckle=1),
    "four looks": Variance(speckle=0.25),
    "speckle and thermal noise": Variance(speckle=0.25, constant=400),
    "speckle and photons": Variance(speckle=0.1, gain=2),
    "photons": Variance(gain=2),
    "photons and read noise": Variance(gain=2, constant=30),
    "gaussian": Variance(constant=100),
}


def draw(noise, level, size=200_000):
    rng = np.random.default_rng(0)
    values = level * rng.gamma(noise.looks, noise.speckle, size) if noise.speckle else np.full(size, level)
    values = noise.gain * rng.poisson(values / noise.gain) if noise.gain else values
    return values + rng.normal(0, noise.constant**0.5, size)


@pytest.mark.parametrize("looks", [0.4, 1, 4.4, 30])
def test_log_moments_agree_with_scipy(looks):
    assert gamma_moments.log_bias(looks) == pytest.approx(special.digamma(looks) - np.log(looks), rel=1e-7)
    assert gamma_moments.log_variance(looks) == pytest.approx(special.polygamma(1, looks), rel=1e-7)


def test_logarithms_correlate_less_than_intensities():
    assert gamma_moments.log_correlation(1, 0.45) == pytest.approx(0.31, abs=0.01)


@pytest.mark.parametrize("level", [20.0, 100.0, 3000.0])
@pytest.mark.parametrize("law", LAWS)
def test_noise_comes_out_at_unit_variance_and_the_level_comes_back(law, level):
    stabiliser = Stabiliser(LAWS[law], 100.0)
    values = stabiliser.forward(draw(LAWS[law], level))
    assert values.std() == pytest.approx(1, abs=0.12)
    assert stabiliser.inverse(values.mean(keepdims=True, dtype=np.float64))[0] == pytest.approx(level, rel=0.025)


@pytest.mark.parametrize("noise", [*LAWS.values(), Variance()])
def test_only_nodata_is_not_finite(noise):
    stabiliser = Stabiliser(noise, 100.0)
    values = stabiliser.forward(np.array([np.nan, 0, -500, 1e-30, 1e12]))
    assert np.isfinite(stabiliser.inverse(values)).tolist() == [False, True, True, True, True]
