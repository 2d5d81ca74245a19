import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gambid_cli.errors import InputError, UsageError
from gambid_cli.matching import criteria
from gambid_cli.noise.laws import Variance
from tests.naive import matching as naive

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:gambid_cli")

seeds = st.integers(0, 10**6)
shapes = st.tuples(st.integers(3, 9), st.integers(3, 9))
GLRS = {
    "gaussian": criteria.gaussian_glr,
    "gamma": criteria.gamma_glr,
    "poisson": lambda x, a, _: criteria.poisson_glr(x, a),
}


def pair(law, seed, shape, parameter):
    """A noisy patch, which is a true match half of the time, and a template."""
    rng = np.random.default_rng(seed)
    a, other = rng.uniform(1, 255, (2, *shape))
    theta = ((a if seed % 2 else other) / 100) ** rng.uniform(-1.5, 2) * rng.uniform(2, 100)
    if law == "gaussian":
        return rng.normal(theta, parameter), a
    return (theta * rng.gamma(parameter, 1 / parameter, shape) if law == "gamma" else rng.poisson(theta) * 1.0), a


@pytest.mark.parametrize("law", GLRS)
@given(seeds, shapes, st.floats(1, 20))
def test_each_glr_is_the_optimisers_maximum(law, seed, shape, parameter):
    x, a = pair(law, seed, shape, parameter)
    misfit, gain, theta = naive.best_fit(law, x, a, parameter)
    fit = GLRS[law](x, a, parameter)
    assert_allclose([fit.misfit, fit.gain], [misfit, gain], rtol=1e-4, atol=2e-3)
    fitted = fit.contrast * a + fit.brightness if law == "gaussian" else fit.brightness * a**fit.contrast
    assert_allclose(fitted, theta, rtol=2e-3, atol=1e-4 * abs(theta).max())


@pytest.mark.parametrize("law", GLRS)
@given(seeds, shapes, st.floats(0.2, 4), st.sampled_from([-1, 1]), st.floats(1e-3, 1e3))
def test_each_glr_ignores_the_templates_contrast(law, seed, shape, alpha, sign, beta):
    x, a = pair(law, seed, shape, 2.0)
    changed = sign * alpha * a + beta if law == "gaussian" else beta * a ** (sign * alpha)
    before, after = GLRS[law](x, a, 2.0), GLRS[law](x, changed, 2.0)
    assert_allclose([after.misfit, after.gain], [before.misfit, before.gain], rtol=1e-4, atol=2e-3)
    assert after.contrast * sign * alpha == pytest.approx(before.contrast, rel=1e-3, abs=1e-4)


@given(seeds, shapes)
def test_the_gaussian_misfit_has_one_minus_c_squared(seed, shape):
    x, a = pair("gaussian", seed, shape, 3.0)
    c = abs(np.corrcoef(x.ravel(), a.ravel())[0, 1])
    assert criteria.correlation(x, a) == pytest.approx(c)
    assert criteria.gaussian_glr(x, a, 3.0).misfit == pytest.approx((1 - c**2) * x.size * x.var() / 18)


@pytest.mark.parametrize(
    ("law", "noise", "curve", "of_template", "sigma"),
    [
        ("gamma", Variance(speckle=1.0), np.log, np.log, np.pi / 6**0.5),
        ("poisson", Variance(gain=1.0), lambda x: 2 * np.sqrt(x + 3 / 8), np.sqrt, 1.0),
    ],
)
def test_the_stabilised_criteria_are_the_gaussian_ones_after_a_curve(law, noise, curve, of_template, sigma):
    x, a = pair(law, 1, (8, 8), 1.0)
    expected = criteria.gaussian_glr(curve(x), of_template(a), sigma).misfit
    assert criteria.stabilised_glr(x, a, noise).misfit == pytest.approx(expected, rel=1e-5)
    alike = criteria.correlation(curve(x), of_template(a))
    assert criteria.stabilised_correlation(x, a, noise) == pytest.approx(alike, rel=1e-5)


@pytest.mark.parametrize("law", GLRS)
def test_nodata_in_either_patch_is_left_out_and_stacks_broadcast(law):
    (x, a), (y, b) = pair(law, 1, (6, 7), 2.0), pair(law, 2, (6, 7), 2.0)
    x[-1], a[:, -1] = np.nan, np.nan
    fits = GLRS[law](np.stack([x, y])[:, None], np.stack([b, a, b]), 2.0)
    assert fits.misfit.shape == (2, 3)
    assert fits.misfit[0, 1] == pytest.approx(naive.best_fit(law, x[:-1, :-1], a[:-1, :-1], 2.0)[0], rel=1e-4)
    assert fits.misfit[1, 2] == pytest.approx(naive.best_fit(law, y, b, 2.0)[0], rel=1e-4)


@pytest.mark.parametrize("law", GLRS)
def test_flat_patches_and_flat_templates_gain_nothing(law):
    x, a = pair(law, 1, (5, 5), 2.0)
    for fit in GLRS[law](x, np.full_like(a, 0.1), 2.0), GLRS[law](np.full_like(x, 7), a, 2.0):
        assert_allclose([fit.gain, fit.contrast], 0, atol=1e-4)
    assert criteria.correlation(np.full_like(x, 0.1), a) == 0


def test_extreme_patches_stay_finite_and_exact():
    a = np.arange(1.0, 65).reshape(8, 8)
    assert criteria.poisson_glr(np.zeros((8, 8)), a)[:3] == (0, 0, 0)
    one_end = criteria.poisson_glr(np.where(a == 1, 9, 0), a)
    assert (one_end.misfit, one_end.gain) == pytest.approx((0, 9 * np.log(64)), abs=0.01)
    scatterer = np.where(a == 40, 1e6, pair("gamma", 0, (8, 8), 1.0)[0])
    assert criteria.gamma_glr(scatterer, a).misfit == pytest.approx(
        naive.best_fit("gamma", scatterer, a, 1)[0], rel=1e-4
    )
    bright = np.random.default_rng(0).poisson(1000 * a) * 1.0
    assert criteria.poisson_glr(bright, a).misfit == pytest.approx(naive.best_fit("poisson", bright, a)[0], abs=0.2)


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="same rows and columns"):
        criteria.correlation(np.ones((4, 4)), np.ones((4, 5)))
    with pytest.raises(UsageError, match="looks must be"):
        criteria.gamma_glr(np.ones((4, 4)), np.ones((4, 4)), 0)
