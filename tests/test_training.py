"""The recipe of the learned method, for a few steps."""

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch", reason="needs the train extra")
pytest.importorskip("onnx", reason="needs the train extra")

from gambid_cli.methods.learned.inputs import network_inputs  # noqa: E402
from gambid_cli.methods.learned.runtime import WEIGHTS, Runtime  # noqa: E402
from training.examples import SHARES, Examples  # noqa: E402
from training.loss import amplitude_loss  # noqa: E402
from training.network import Network  # noqa: E402

from gambid_cli.noise.laws import Variance  # noqa: E402
from gambid_cli.noise.stabilise import Stabiliser  # noqa: E402
from tests.filtering import fields, with_noise  # noqa: E402
from training import export, scenes, train  # noqa: E402

STEPS = 3


@pytest.fixture(scope="module")
def examples():
    return Examples(8, seed=0)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("training") / "new" / "checkpoint.pt"
    words = ["--checkpoint", str(path), "--steps", str(STEPS), "--scenes", "8"]
    assert CliRunner().invoke(train.main, words, catch_exceptions=False).exit_code == 0
    return path


def network_of(checkpoint):
    network = Network().eval()
    network.load_state_dict(torch.load(checkpoint)["network"])
    return network


def tensors(arrays):
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def test_a_few_steps_lower_the_loss(checkpoint, examples):
    batch = tensors(examples.batch(np.random.default_rng(99), 8, 64))
    clean = batch.pop("clean")
    torch.manual_seed(0)
    before, after = (
        amplitude_loss(network(**batch), clean, batch["stabilised"], batch["law"]).item()
        for network in (Network().eval(), network_of(checkpoint))
    )
    assert after < before


def test_an_interrupted_run_resumes_to_the_same_weights(checkpoint, examples, tmp_path, monkeypatch):
    path, save = tmp_path / "checkpoint.pt", train._save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(train, "SAVE_EVERY", 2)
        patch.setattr(train, "_save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            train.train(path, STEPS, examples, seed=0)
    assert torch.load(path)["step"] == 2
    train.train(path, STEPS, examples, seed=0)
    torch.testing.assert_close(torch.load(path)["network"], torch.load(checkpoint)["network"], rtol=0, atol=0)


def test_the_export_agrees_with_pytorch_and_has_the_shipped_shape(checkpoint, tmp_path):
    target = tmp_path / "network.onnx"
    words = ["--checkpoint", str(checkpoint), "-o", str(target)]
    assert CliRunner().invoke(export.main, words, catch_exceptions=False).exit_code == 0
    noise = Variance(speckle=0.5, correlation=(0.2, 0.6))
    inputs = network_inputs(with_noise(fields((72, 40)), noise), noise, Stabiliser(noise, 100.0))
    expected = network_of(checkpoint)(**{name: tensor[None] for name, tensor in tensors(inputs).items()})
    assert_allclose(Runtime(target)(inputs), expected[0, 0].detach(), atol=1e-4)
    assert target.stat().st_size == pytest.approx(WEIGHTS.stat().st_size, rel=0.02)


def test_examples_have_noise_of_the_size_they_declare(examples):
    batch = examples.batch(np.random.default_rng(0), 200, 64)
    deviations = (batch["stabilised"] - batch["clean"]).std((1, 2, 3))
    assert np.quantile(deviations, [0.2, 0.8]) == pytest.approx(1, abs=0.1)
    assert all(np.isfinite(array).all() for array in batch.values())


@pytest.mark.parametrize("painter", SHARES)
def test_scenes_are_positive_and_seeded(painter):
    first, second = (painter(np.random.default_rng(1)) for _ in range(2))
    assert first.shape == (scenes.SIDE, scenes.SIDE)
    assert first.min() > 0
    assert np.array_equal(first, second)


@pytest.mark.parametrize("name", scenes.PHOTOGRAPHS)
def test_each_photograph_is_free_and_needs_no_download(name):
    assert name != "camera"  # A cameraman is among the images that the model is scored on.
    terms = getattr(scenes.data, name).__doc__
    assert "CC0" in terms or "public domain" in terms
    assert 0 < scenes._photograph(name).mean() < 1
