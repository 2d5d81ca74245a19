"""The engine's kernels against slow twins written from the formulas, and the shell that runs its stages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gambid_cli.core.window import Window
from gambid_cli.methods.gambid import parameters
from gambid_cli.methods.gambid.sampling import draw_offsets
from gambid_cli.methods.gambid.weighting import patch_taps, weighted_mean
from gambid_cli.methods.gambid.wiener import wiener_pass
from gambid_cli.methods.planes import mirror_around, planes, scratch
from gambid_cli.methods.shell import LAST_MARGIN, Shell
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.scenes import scene
from tests.filtering import band_of, fields, run_tiles, with_noise
from tests.naive import engine as naive

CLEAN = scene("dead-leaves", (64, 464), seed=2) / 32  # Wider than any kernel's strip.
BOX = Window(24, 32, 16, 400)
TRAITS = parameters.traits_of(Variance(1 / 4, correlation=(0.3, 0.6)), 1.0)


def as_planes(values):
    plane = planes(*values.shape)
    plane[...] = 1
    plane[..., : values.shape[-2], : values.shape[-1]] = values
    return plane


@pytest.mark.parametrize(("dates", "channels"), [(1, 1), (1, 2), (4, 1), (4, 2)])
@scratch()
def test_the_weighted_mean_of_neighbours_or_of_dates_is_the_formulas(dates, channels):
    rng = np.random.default_rng(0)
    guides = CLEAN + rng.normal(0, 0.9, (dates, channels, *CLEAN.shape))
    guides[dates // 2, :, :, 200:300] += 3  # A change, so that the dates' weights differ.
    values, precision = rng.gamma(4, CLEAN / 4, guides.shape), rng.uniform(0.8, 1.2, CLEAN.shape)
    rule, taps, own = parameters.weighting(TRAITS, draw_offsets(24, 11, 0), channels), patch_taps(7), dates // 2
    if dates > 1:
        offsets = np.array([(date, 0, 0) for date in range(dates) if date != own])
        rule = rule._replace(offsets=offsets, priors=rule.priors[:3], steepness=rule.steepness[:3])
        taps = patch_taps(10)
    mean, spread = planes(channels, *CLEAN.shape), planes(*CLEAN.shape)
    weighted_mean(
        as_planes(guides),
        as_planes(values),
        own,
        as_planes(precision),
        rule,
        taps,
        BOX,
        mean,
        spread,
        cautious=dates > 1,
    )
    expected, left = naive.weighted_mean(guides, values, own, precision, rule, taps, cautious=dates > 1)
    assert left[BOX.slices].min() < 0.7 * left[BOX.slices].max()
    assert_allclose(mean[:, *BOX.slices], expected[:, *BOX.slices], rtol=2e-4)
    assert_allclose(spread[BOX.slices], left[BOX.slices], rtol=2e-4)


@pytest.mark.parametrize("number", range(len(parameters.PASSES)))
@scratch()
def test_each_wiener_pass_is_the_formulas(number):
    rng = np.random.default_rng(number)
    images = [CLEAN + rng.normal(0, deviation, CLEAN.shape) for deviation in (1, 0.2, 0.3)]
    images += [rng.uniform(0.1, 0.6, CLEAN.shape), rng.uniform(0.5, 2, CLEAN.shape)]
    _, rule = parameters.passes(TRAITS, 1.0)[number]
    noisy, latest, first, spread, precision = map(as_planes, images)
    wiener_pass(noisy, latest, first, 3, spread, precision, rule, BOX, out := planes(*CLEAN.shape))
    rows = slice(8, 56) if rule.stride > 1 else slice(20, 44)
    expected = np.zeros(CLEAN.shape)
    expected[rows] = naive.wiener_pass(*(image[rows] for image in images), rule)
    assert_allclose(out[BOX.slices], expected[BOX.slices], atol=2e-4)


class Blur:
    """A stage that leaves NaN wherever it was not asked to write."""

    def __init__(self, reach):
        self.reach = reach

    def run(self, work, margin):
        box, before = work.frame.around(margin), work.estimate[0]
        work.estimate = planes(1, *work.frame.shape)
        work.estimate.fill(np.nan)
        corners = [box.shifted(down * self.reach, across * self.reach) for down in (-1, 1) for across in (-1, 1)]
        work.estimate[0][box.slices] = np.mean([before[corner.slices] for corner in corners], axis=0)
        mirror_around(work.estimate[0], box, 4)  # Only where that is beyond the scene may the next stage read it.
        beyond = np.ones(work.estimate[0].shape, bool)
        beyond[work.frame.scene.slices], beyond[box.slices] = False, True
        work.estimate[0][~beyond] = np.nan


def test_the_shell_sums_its_stages_reaches_and_gives_back_targets_and_power():
    noisy = with_noise(fields((96, 96)), Variance(1 / 4))
    noisy[30, 40] = 1e5
    shell = Shell([band_of(noisy, Variance(1 / 4))], [Blur(1), Blur(2)])
    whole, tiled = (run_tiles(shell.of_one_band(0), noisy, shape) for shape in (None, (32, 32)))
    assert shell.reach == LAST_MARGIN + 3
    assert_allclose(tiled, whole, rtol=1e-5)
    assert whole[30, 40] == pytest.approx(1e5, rel=0.01) and np.sort(whole[25:36, 35:46], None)[-2] < 200
    assert whole.mean() == pytest.approx(noisy.mean(), rel=0.005)
    assert whole[:20, 70:].std() < 0.4 * noisy[:20, 70:].std()


def test_planes_share_no_memory_until_they_are_given_back():
    with scratch():
        outer = planes(32, 32)
        with scratch():
            inner = planes(32, 32)
        assert not np.shares_memory(outer, inner)
        assert np.shares_memory(inner, planes(16, 16))
