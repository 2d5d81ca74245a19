"""Both training recipes for a few steps, and the package's two networks against their PyTorch twins."""

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch", reason="needs the train extra")

from gambid_cli.core.window import Window  # noqa: E402
from gambid_cli.methods.base import Band  # noqa: E402
from gambid_cli.methods.network import layers, stage  # noqa: E402
from gambid_cli.methods.network.hint import Hint, local_level  # noqa: E402
from gambid_cli.methods.planes import Frame, planes, scratch  # noqa: E402
from gambid_cli.methods.shell import LAST_MARGIN, Others, Work  # noqa: E402
from gambid_cli.noise.estimate import network as estimating  # noqa: E402
from gambid_cli.noise.estimate.blocks import cut, describe  # noqa: E402
from gambid_cli.noise.laws import Variance  # noqa: E402
from gambid_cli.noise.stabilise import Stabiliser  # noqa: E402
from gambid_cli.simulate.scenes import scene  # noqa: E402
from gambid_cli.simulate.simulation import speckle  # noqa: E402
from training import denoiser, estimator, loop, scenes  # noqa: E402
from training.bank import SHARES, Bank  # noqa: E402
from training.denoiser_examples import Examples  # noqa: E402
from training.denoiser_network import Network  # noqa: E402
from training.estimator_examples import Truth, simulated_file  # noqa: E402
from training.estimator_network import Estimator  # noqa: E402
from training.real_radar import real_radar  # noqa: E402


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("training")


@pytest.fixture(scope="module")
def bank(folder):
    return Bank(12, cache=folder / "scenes.npz")


def shipped(network, path):
    network.load_state_dict({name: torch.tensor(value).float() for name, value in np.load(path).items()}, strict=False)
    return network


@pytest.mark.parametrize(("recipe", "weights"), [(denoiser, layers.WEIGHTS), (estimator, estimating.WEIGHTS)])
def test_a_few_steps_go_on_from_the_shipped_weights(recipe, weights, bank, folder, tmp_path):
    words = ["--folder", folder, "--steps", 2, "--start", weights, "-o", tmp_path / "new.npz"]
    assert CliRunner().invoke(recipe.main, list(map(str, words)), catch_exceptions=False).exit_code == 0
    old, new = np.load(weights), np.load(tmp_path / "new.npz")
    assert {name: new[name].shape for name in new} == {name: old[name].shape for name in old}
    assert 0 < max(abs(new[name] - old[name]).max() for name in old if name.endswith("weight")) < 0.01


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def trained(name, stop=None):
        def losses(network, step):
            if step == stop:
                raise KeyboardInterrupt
            inputs = torch.tensor(np.random.default_rng(step).normal(size=(8, 4)), dtype=torch.float32)
            return (network(inputs) - inputs).square().mean()

        torch.manual_seed(0)
        recipe = loop.Recipe(losses, lambda _, weights: weights.ndim > 1, 0.05, 0.05)
        return loop.train(torch.nn.Linear(4, 4), recipe, 300, tmp_path / name).state_dict()

    with pytest.raises(KeyboardInterrupt):
        trained("broken.pt", stop=loop.SAVE_EVERY + 5)
    assert torch.load(tmp_path / "broken.pt")["step"] == loop.SAVE_EVERY
    torch.testing.assert_close(trained("broken.pt"), trained("whole.pt"), rtol=0, atol=0)
    assert_allclose(trained("whole.pt")["weight"], np.eye(4), atol=0.3)


@pytest.mark.parametrize("has_others", [False, True])
@pytest.mark.parametrize("turn", stage.TURNS)
def test_the_kernels_agree_with_pytorch(has_others, turn, monkeypatch):
    shape, noise = (104, 88), Variance(0.5, correlation=(0.2, 0.6), uncertainty=0.35)
    clean = scene("dead-leaves", shape) ** 2 / 1e4
    own, guide, others = (clean * speckle(shape, looks, seed=looks) for looks in (2, 30, 8))
    worth = np.float32(np.indices(shape)[0] >= 32) * 4 * has_others
    band, box = Band(noise, own[None], 1.0), Window(32, 32, *shape)
    monkeypatch.setattr(stage, "TURNS", [turn])
    monkeypatch.setattr(stage, "_LEEWAY", 99.0)
    with scratch():
        images = planes(4, 1, *box.grown(32).shape)
        images[(..., 0, *box.slices)] = own, guide, others, worth
        work = Work(Frame(box, box, box.origin), images[0], images[0, 0], images[1])
        work.others = Others(*images[2:]) if has_others else None
        stage.Network([band], 1.0).run(work, LAST_MARGIN)
        result = work.estimate[0][box.slices].copy()

    forward, hint = Stabiliser(noise, 1.0).forward, Hint(band)
    law = hint.law(local_level(forward(own)))
    law = np.concatenate([law[[0, 2, 1] if turn.transposes else [0, 1, 2]], np.full_like(law[:1], noise.uncertainty)])
    inputs = forward(own)[None], forward(guide)[None], law, forward(others)[None], worth[None]
    network = Network()
    shipped(network.body, layers.WEIGHTS)
    # Turning the weights one way is turning the image the other.
    undone = [each.swapaxes(1, 2) if turn.transposes else each for each in inputs]
    undone = [torch.tensor(turn._replace(transposes=False).of(each).copy())[None] for each in undone]
    gaps = forward(result) - turn.of(network(*undone)[0, 0].detach().numpy())
    assert gaps.std() < 0.01 and abs(gaps).max() < 0.1  # In deviations of the noise.


def test_the_estimator_agrees_with_pytorch():
    noisy = scene("sar", 200) * speckle((200, 200), 3, 0.4)
    noisy[::7, ::5] = np.nan
    seen = describe(cut(noisy[None]))
    expected = shipped(Estimator(), estimating.WEIGHTS)(*(torch.tensor(each)[None] for each in seen[:3]))
    for ours, theirs in zip(estimating.forward(estimating.shipped_weights(), seen), expected, strict=True):
        assert_allclose(ours, theirs[0].detach(), atol=2e-4)


def test_examples_have_noise_of_the_size_they_declare(bank):
    batch = Examples(bank).batch(np.random.default_rng(0), 200, 64)
    deviations = (batch["own"] - batch["clean"]).std((1, 2, 3))[batch["law"][:, 3, 0, 0] == 0]
    assert np.quantile(deviations, [0.2, 0.8]) == pytest.approx(1, abs=0.1)
    assert all(np.isfinite(array).all() for array in batch.values())


def test_noise_that_is_measured_from_draws_agrees_with_the_exact_law(bank):
    rng, gaps = np.random.default_rng(0), []
    while len(gaps) < 10:
        shot, _ = simulated_file(rng, bank)
        if shot.is_even and len(shot.draws) > 1 and shot.kind in ("logarithm", "gaussian"):
            exact, measured = (Truth(shot, each).example(np.random.default_rng(0)) for each in (True, False))
            gaps += [np.median(exact["size"] - measured["size"])] if exact else []
    assert np.median(np.abs(gaps)) < 0.03


@pytest.mark.parametrize("seed", range(6))
def test_the_noise_of_a_complex_image_follows_from_its_spectrum(seed):
    rng = np.random.default_rng(seed)
    field = rng.normal(size=(601, 601)) + 1j * rng.normal(size=(601, 601))
    shot = real_radar(rng, 30 * np.complex64(field[1:, 1:] + 0.8j * field[:-1, 1:]), 144)
    assert shot.draws.var() == pytest.approx(shot.noise.at(shot.draws.mean()), rel=0.08)


@pytest.mark.parametrize("subject", SHARES)
def test_scenes_are_positive(subject, bank):
    assert bank.scenes[subject].shape[2:] == (scenes.SIDE, scenes.SIDE)
    assert bank.scenes[subject][:, 0].min() > 0


@pytest.mark.parametrize("name", scenes.PHOTOGRAPHS)
def test_each_photograph_is_free_and_needs_no_download(name):
    assert name != "camera"  # A cameraman is among the images that the model is scored on.
    terms = getattr(scenes.data, name).__doc__
    assert "CC0" in terms or "public domain" in terms
    assert 0 < scenes._photograph(name).mean() < 1
