import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from skimage import data

from benchmarks.poster import search as dates
from gambid_cli import InputError, UsageError, match
from gambid_cli.core.window import Window
from gambid_cli.matching import CRITERIA, criteria
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.search import Search
from gambid_cli.noise.laws import Variance
from tests.naive import matching as naive
from tests.planting import GRAIN, RING, SHIP, places_of, planted, speckle

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TWELVE = [(37 + 171 * row + 9 * col, 20 + 112 * col + 13 * row) for row in range(3) for col in range(4)]
ONE_LOOK = {"noise": "gamma", "looks": 1, "correlation": 0, "unit": "intensity"}


def photograph(template, seed=0):
    """Twelve copies, at brightnesses that span 40 dB, under one-look speckle."""
    rng = np.random.default_rng(seed)
    brightness, contrast = rng.permutation(np.geomspace(30, 3e5, 12)), rng.uniform(0.6, 1.4, 12)
    return planted((data.camera() + 1.0) ** 2, template, TWELVE, brightness, contrast) * speckle((512, 512), seed=seed)


def score_map(image, template, criterion, noise):
    search = Search([("a", template)], Domain(criterion, noise, 1.0), image.shape, inverted=False)
    return search.tile(image, Window.whole(image.shape), with_scores=True).scores


@pytest.mark.parametrize("template", [SHIP, RING, GRAIN], ids=["ship", "ring", "grain"])
def test_the_top_twelve_are_the_twelve_planted_with_no_flags(template):
    assert_allclose(places_of(match(photograph(template), template, top=12)), sorted(TWELVE), atol=1)


def test_scatterers_60_db_up_neither_win_nor_hide_an_object():
    image = photograph(SHIP)
    image[tuple(np.random.default_rng(0).integers(0, 512, (2, 60)))] *= 1e6
    image[tuple((np.array(TWELVE[::2]) + 3).T)] *= 1e6
    assert_allclose(places_of(match(image, SHIP, top=12)), sorted(TWELVE), atol=1)


def test_among_steady_scatterers_fewer_windows_are_lost_than_by_correlation_of_logarithms():
    image, *others = dates.town(seed=1)
    corners = np.random.default_rng(0).integers(0, 232, (80, 2))
    ours, rival = (dates.lost(image, np.mean(others, 0), corners, name) for name in ("glr", "stabilised-correlation"))
    assert ours < 0.85 * rival


@pytest.mark.parametrize("looks", [1, 100])
def test_a_window_of_a_speckled_image_is_its_own_best_hit(looks):
    image = (data.camera()[100:300, 150:350] + 1.0) ** 2 * speckle((200, 200), looks, 0.7)
    for row, col in np.random.default_rng(0).integers(0, 176, (6, 2)):
        assert places_of(match(image, image[row : row + 24, col : col + 24], top=1)) == [(row, col)]


@pytest.mark.parametrize("template", [SHIP, GRAIN, np.float32(data.camera()[100:196:4, 200:296:4]) ** 2 + 1])
def test_the_screen_loses_none_of_the_exhaustive_searchs_top_hits(template):
    image = photograph(template)
    exhaustive = naive.greedy_peaks(score_map(image, template, "glr", Variance(1.0)), template.shape, 16)
    assert [(hit.row, hit.col) for hit in match(image, template, top=16, **ONE_LOOK)] == exhaustive


@pytest.mark.parametrize(
    ("looks", "blur", "template", "criterion"),
    [
        (1, 0, SHIP, "glr"),
        (1, 0.8, RING, "glr"),
        (4, 0.9, SHIP[6:18, 6:18], "glr"),
        (1, 0.8, GRAIN, "stabilised-glr"),
        (1, 0, RING, "correlation"),
    ],
)
def test_pure_speckle_gives_the_false_alarms_asked_for(looks, blur, template, criterion):
    hits = match(speckle((1024, 1024), looks, blur), template, false_alarms=50, criterion=criterion)
    assert 25 <= len(hits) <= 100
    assert hits[-1].false_alarms <= 50


@pytest.mark.parametrize("law", ["gaussian", "poisson"])
def test_other_noise_has_its_objects_found_and_its_false_alarms_held(law):
    rng, places = np.random.default_rng(0), [(100, 700), (500, 20)]
    clean = planted(np.full((768, 768), 2.0), RING, places, [0.7, 20.0], [1.0, 0.3])
    hits = match(rng.poisson(clean) if law == "poisson" else rng.normal(clean, 2), RING, noise=law, false_alarms=50)
    assert places_of(hits[:2]) == places
    assert 25 <= len(hits) - 2 <= 100


@pytest.mark.parametrize("criterion", CRITERIA)
def test_tiles_threads_and_scale_change_no_hit(criterion):
    image = planted(np.ones((600, 790)), SHIP, [(0, 0), (244, 245), (243, 500), (576, 766)]) * speckle((600, 790))
    image[300:340, 100:300] = np.nan
    found = match(image, SHIP, criterion=criterion, top=30, tile=2048, threads=1)
    assert places_of(found[:4]) == [(0, 0), (243, 500), (244, 245), (576, 766)]
    assert repr(match(image, SHIP, criterion=criterion, top=30, tile=100, threads=3)) == repr(found)
    scaled = match(image * np.float32(1e-12), SHIP * 1e9, criterion=criterion, top=30)
    assert places_of(scaled) == places_of(found)
    assert_allclose([hit.score for hit in scaled], [hit.score for hit in found], rtol=1e-3)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(2, 11), st.integers(3, 11), st.booleans(), st.booleans())
def test_the_correlation_map_agrees_with_the_formula_beside_a_scatterer(seed, height, width, holed, masked):
    rng = np.random.default_rng(seed)
    image, template = speckle((20, 31), seed=seed), rng.random((height, width))
    image[12, 20] = 1e6
    if holed:
        image[rng.random(image.shape) < 0.02] = np.nan
    if masked:
        template[0, 0] = np.nan
    expected = naive.correlation_map(image, template)
    scores = score_map(image, template, "correlation", Variance(1.0))
    inside = scores[height // 2 :, width // 2 :][: expected.shape[0], : expected.shape[1]]
    assert np.isfinite(scores).sum() == np.isfinite(inside).sum() >= 0.98 * np.isfinite(expected).sum()
    assert_allclose(inside, np.where(np.isnan(inside), np.nan, np.maximum(expected, 0)), atol=2e-3)


@pytest.mark.parametrize("holes", [0, 9])
def test_a_hit_reports_its_fit_and_its_score_agrees_with_the_formula(holes):
    image = planted(np.ones((90, 90)), SHIP, [(30, 41)], 5.0, 0.8) * speckle((90, 90))
    image[40, 45 : 45 + holes] = np.nan
    (hit,) = match(image, SHIP, top=1, **ONE_LOOK)
    fit = criteria.gamma_glr(image[30:54, 41:65], SHIP)
    assert_allclose([hit.gain, hit.misfit, hit.contrast], [fit.gain, fit.misfit, fit.contrast], rtol=1e-4)
    knee = Domain("glr", Variance(1.0), 1.0).law.ceiling / 2
    assert hit.score == pytest.approx(naive.speckle_score(image[30:54, 41:65], SHIP, knee), rel=1e-4)
    assert (hit.contrast, hit.false_alarms) == (pytest.approx(0.8, abs=0.15), 0)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_flat_and_masked_ground_never_scores(criterion):
    image = speckle((200, 300))
    image[:100, :100], image[100:, :100], image[:100, 100:200] = 3, np.nan, 0
    scores = score_map(image, SHIP, criterion, Variance(1.0))
    assert (scores[12:88, 12:88] == 0).all()
    assert np.isnan(scores[100:, :100]).all()
    assert not (scores[:88, 112:188] > 0).any()
    assert np.isfinite(scores[112:189, 112:289]).all()
    assert match(np.full((50, 50), 3.0), SHIP, criterion=criterion) == []


def test_inverted_contrast_counts_only_when_asked_for():
    image = planted(np.ones((128, 128)), RING, [(10, 10), (70, 80)], contrast=[0.7, -1.0]) * speckle((128, 128), 4)
    assert (70, 80) not in places_of(match(image, RING))
    dark, bright = match(image, RING, top=2, inverted=True)
    assert (dark.row, dark.col, bright.row, bright.col) == (70, 80, 10, 10)
    assert dark.contrast == pytest.approx(-1, abs=0.1)


def test_each_object_gets_one_hit_from_its_own_template_even_beside_another():
    clean = planted(planted(np.ones((128, 128)), SHIP, [(20, 20), (44, 20)], contrast=[3.0, 0.6]), RING, [(80, 70)])
    templates = {"ship": SHIP, "ring": RING, "stern": SHIP[:, 10:]}
    hits = match(clean * speckle(clean.shape, 4), templates, false_alarms=0.01)
    assert sorted((hit.template, hit.row, hit.col) for hit in hits) == [
        ("ring", 80, 70),
        ("ship", 20, 20),
        ("ship", 44, 20),
    ]


def test_nodata_of_the_template_and_a_few_holes_in_the_image_are_left_out():
    template = np.where(np.hypot(*np.mgrid[:24, :24] - 11.5) < 11, RING, np.nan)
    image = planted(np.ones((100, 100)), np.nan_to_num(template, nan=1e4), [(40, 33)]) * speckle((100, 100))
    image[50, 35:50] = np.nan
    (hit,) = match(image, template, top=1, **ONE_LOOK)
    assert (hit.row, hit.col) == (40, 33)
    assert hit.misfit < 0.7 * np.isfinite(template).sum()


def test_a_clean_image_holds_its_own_window():
    image = data.camera()[:256]
    for criterion in CRITERIA:
        assert places_of(match(image, image[200:216, 250:281], top=1, criterion=criterion)) == [(200, 250)]


@pytest.mark.parametrize(
    ("template", "flags", "error", "message"),
    [
        (np.ones((8, 8)), {}, InputError, "is flat"),
        (np.full((8, 8), np.nan), {}, InputError, "all nodata"),
        (np.eye(8, 65), {}, InputError, "larger than the 64x64 image"),
        (np.eye(1, 3), {}, InputError, "fewer than 4"),
        (-SHIP, ONE_LOOK, InputError, "no value above 0"),
        ([SHIP] * 11000, {}, InputError, "fit in memory"),
        ([], {}, InputError, "expected a template"),
        (SHIP, {"criterion": "ssd"}, UsageError, "choose from glr"),
        (SHIP, {"top": 0}, UsageError, "1 or more"),
        (SHIP, {"false_alarms": 0}, UsageError, "above 0"),
    ],
)
def test_what_cannot_be_searched_for_is_refused(template, flags, error, message):
    with pytest.raises(error, match=message):
        match(speckle((64, 64)), template, **flags)
