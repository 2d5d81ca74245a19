"""The whole engine against the PyTorch model with which its constants are fitted."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gambid_cli.methods.base import Band
from gambid_cli.methods.gambid import parameters
from gambid_cli.methods.gambid.engine import engine
from gambid_cli.methods.planes import frame_of, planes, scratch
from gambid_cli.methods.table import METHODS
from gambid_cli.noise.laws import Variance
from gambid_cli.simulate.scenes import scene
from tests.filtering import with_noise

torch = pytest.importorskip("torch", reason="needs the train extra")

from training import engine as fitting  # noqa: E402
from training.engine_model import estimates  # noqa: E402

CLEAN = scene("dead-leaves", (56, 424), seed=2) / 128  # Wider than any kernel's strip.


@pytest.mark.parametrize("refine", ["none", "wiener"])
@pytest.mark.parametrize(
    "noise",
    [
        Variance(1.0),
        Variance(1 / 4, correlation=(0.3, 0.6)),
        Variance(0.1, 0, 0.05, (0.4, 0.4)),
        Variance(0, 0.1, 0.01),
        Variance(0, 0, 0.1),
    ],
    ids=["one look", "correlated", "additive", "photons", "gaussian"],
)
@scratch()
def test_the_kernels_agree_with_the_pytorch_model(noise, refine):
    noisy = with_noise(CLEAN, noise)
    shell = engine([Band(noise, noisy[None], 1.0, noisy.shape)], **METHODS["gambid"].tuning | {"refine": refine})
    tile = np.pad(noisy, shell.halo, "symmetric")
    frame = frame_of(tile, shell.halo, (0, 0), noisy.shape)
    values, precision = planes(1, *tile.shape), planes(*tile.shape)
    values[0, : tile.shape[0], : tile.shape[1]], precision[...] = tile, 1
    ours = shell.estimate(values, precision, frame)[0][frame.interior.slices]

    constants = {name: torch.tensor(values) for name, values in parameters.fitted_constants().items()}
    first, *_, last = estimates(torch.tensor(noisy)[None], noise, constants)
    assert_allclose(ours, (first if refine == "none" else last)[0], atol=2e-4)


def test_a_short_fit_gives_constants_of_the_shipped_shapes():
    fitted = fitting.fit(steps=20, scene_count=6, seed=0)
    shipped = parameters.fitted_constants()
    assert {name: tuple(values.shape) for name, values in fitted.items()} == {k: v.shape for k, v in shipped.items()}
    assert all(values.grad.abs().sum() > 0 for values in fitted.values())
