import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data, transform

from benchmarks.poster import detection
from gambid_cli import denoise
from gambid_cli.errors import InputError, UsageError
from gambid_cli.matching import CRITERIA
from gambid_cli.matching.dictionary import MOST_ATOMS, epitome, epitome_patches, k_means, patches_of
from gambid_cli.matching.posterior import Atoms, Weighting, line_means, power_means
from gambid_cli.matching.power_fit import PowerLaw, as_rows
from gambid_cli.noise.laws import Variance
from tests.filtering import fields, filtered, with_noise
from tests.naive import matching as naive
from tests.raster_files import load, save

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:gambid_cli")

PHOTO = transform.downscale_local_mean(data.camera(), 2)[30:126, 80:176] + 1
ATOMS = np.random.default_rng(0).uniform(0.2, 1, (11, 3, 5))


def gain_db(result, noisy, clean):
    return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((result - clean) ** 2))


def test_the_closed_form_posterior_mean_agrees_with_the_formula():
    patches = np.random.default_rng(1).normal(5 * ATOMS[[0, 3] * 9], 1)
    means = line_means(np.float32(patches.reshape(18, 15)), Atoms.of(ATOMS), Weighting(1.0, True))
    for at in (0, 17):
        assert_allclose(means[at], naive.posterior_mean("gaussian", patches[at], ATOMS, 1.0).ravel(), atol=1e-3)


@pytest.mark.parametrize("law", ["gamma", "poisson"])
def test_the_sampled_posterior_mean_tends_to_the_exact_one(law):
    rng = np.random.default_rng(2)
    x = ATOMS[4] * rng.gamma(3, 1 / 3, (3, 5)) if law == "gamma" else rng.poisson(6 * ATOMS[4]) * 1.0
    stabilised, exact = (np.log(x) / 0.63, np.log(x)) if law == "gamma" else (2 * np.sqrt(x + 3 / 8), x)
    logs, power_law = np.log(ATOMS), PowerLaw(3.0 if law == "gamma" else 0.0)
    patches = np.float32(stabilised.reshape(1, 15))
    mean = power_means(patches, Atoms.of(logs), Weighting(1.0, True), as_rows(exact), as_rows(logs), power_law, 20000)
    assert_allclose(mean[0, :15], naive.posterior_mean(law, x, ATOMS, 3.0).ravel(), rtol=2e-3)


def test_the_epitome_is_seamless_and_gives_every_shift():
    image, patches = epitome(), epitome_patches(4)
    assert abs(image[0] - image[-1]).mean() < 2 * abs(np.diff(image, axis=0)).mean()
    assert patches.shape == (128 * 128, 4, 4)
    assert_allclose(patches[-1], np.roll(image, (1, 1), (0, 1))[:4, :4])


def test_k_means_finds_the_centres_and_a_large_image_is_sampled():
    rng = np.random.default_rng(0)
    centres = k_means(rng.normal(np.repeat([0.0, 10.0], 500)[:, None, None], 1, (1000, 2, 2)), 2)
    assert_allclose(np.sort(centres.mean((1, 2))), [0, 10], atol=0.1)
    assert len(patches_of(data.camera(), 8)) == MOST_ATOMS


@pytest.mark.parametrize(("looks", "least"), [(10, 6.39), (1, 9.5)])
def test_speckle_loses_the_posters_gain_and_the_exact_criterion_is_no_worse(looks, least):
    clean = transform.downscale_local_mean(data.camera(), 2)[20:148, 60:220] + 1
    noisy = with_noise(clean**2, Variance(1 / looks))
    results = [filtered("glr", noisy, Variance(1 / looks), criterion=name) for name in ("glr", "stabilised-glr")]
    exact, stabilised = (gain_db(result**0.5, noisy**0.5, clean) for result in results)
    assert exact >= max(stabilised, least)
    assert results[0].mean() == pytest.approx(noisy.mean(), rel=0.02)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("noise", [Variance(1 / 4), Variance(gain=20.0), Variance(constant=40.0**2)], ids=str)
def test_every_criterion_works_under_every_law(criterion, noise):
    clean = fields((40, 48))
    noisy = with_noise(clean, noise)
    assert gain_db(filtered("glr", noisy, noise, criterion=criterion), noisy, clean) > 4


def test_a_scatterer_keeps_its_value_and_leaves_no_halo():
    noisy = with_noise(np.full((40, 40), 100.0), Variance(1 / 4))
    noisy[20, 20] = 1e8
    for criterion in ("glr", "stabilised-glr"):
        around = filtered("glr", noisy, Variance(1 / 4), criterion=criterion)[14:27, 14:27].ravel()
        assert around[around.size // 2] == 1e8
        assert np.delete(around, around.size // 2).max() < 250


def test_a_dictionary_of_the_scenes_own_kind_beats_the_dead_leaves(gambid, tmp_path):
    rows, cols = np.indices((48, 48))
    weave = np.float32(40 + 160 * ((rows // 2 + cols // 2) % 2))
    noisy = with_noise(weave, Variance(1 / 4))
    scene, own = save(tmp_path / "scene.tif", noisy), save(tmp_path / "weave.png", np.uint8(weave), driver="PNG")
    gains, inside = [], np.s_[8:-8, 8:-8]  # The mirror beyond the edges breaks the weave.
    for number, flags in enumerate([(), ("--dictionary", own), ("--dictionary", own, "--atoms", 32)]):
        noise = "--noise", "gamma", "--looks", 4, "--correlation", 0, "--unit", "intensity"
        result = gambid(
            "denoise", scene, "--method", "glr", "--patch", 8, *noise, *flags, "-o", tmp_path / f"{number}.tif"
        )
        assert result.exit_code == 0, result.output
        gains.append(gain_db(load(tmp_path / f"{number}.tif")[inside], noisy[inside], weave[inside]))
    assert min(gains[1:]) > max(gains[0] + 6, 10)


@pytest.mark.parametrize(
    ("tuning", "error", "message"),
    [
        ({"patch": 40}, UsageError, "from 3 to 16"),
        ({"atoms": 0}, UsageError, "from 1 to 16384"),
        ({"dictionary": np.ones((30, 30))}, InputError, "not flat"),
        ({"dictionary": np.eye(3), "patch": 8}, InputError, "8x8 pixels or more"),
    ],
)
def test_an_unusable_dictionary_is_refused(tuning, error, message):
    with pytest.raises(error, match=message):
        denoise(np.eye(16) + 1, method="glr", looks=1, **tuning)


def test_the_posters_ranking_holds_for_distinct_atoms_and_reverses_for_all():
    assert detection.area(np.array([2.0, 3.0]), np.array([1.0, 2.0])) == 0.875
    scores = detection.Experiment(atoms=49, patch=8, snr_db=-3, draws=300, distinct=8, seed=0).run(PHOTO)
    for law in detection.LAWS:
        distinct, every = (
            [detection.area(*scores[protocol, law, name]) for name in ("GLR", "correlation")]
            for protocol in detection.PROTOCOLS
        )
        assert distinct[0] > max(0.9, distinct[1])
        assert every[0] < every[1]
