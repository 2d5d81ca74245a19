"""The planes that the engine would give the network for a crop, made by the engine's own stages."""

import numpy as np
from numpy.random import Generator

from gambid_cli.core.window import Window
from gambid_cli.methods.base import Band, darkest_of
from gambid_cli.methods.gambid.engine import guide_strength
from gambid_cli.methods.gambid.monte_carlo import GUIDE_SAMPLES, MonteCarlo
from gambid_cli.methods.gambid.others import ThirdAxis
from gambid_cli.methods.network.ends import stabilise_into
from gambid_cli.methods.network.hint import Hint, local_level
from gambid_cli.methods.planes import Frame, mirror_around, planes, scratch
from gambid_cli.methods.shell import Others, Work
from gambid_cli.noise.laws import Variance

MARGIN = 32
OtherImages = tuple[np.ndarray, float]
"""(image, row, column), and their noise's variance beside the crop's own."""


@scratch()
def network_inputs(
    rng: Generator, noisy: np.ndarray, clean: np.ndarray, noise: Variance, others: OtherImages | None = None
) -> dict[str, np.ndarray]:
    """The arguments of `Network.forward`, and under "clean" what it should give."""
    band = Band(noise, noisy[None], float(np.median(np.abs(clean[::4, ::4]))) + 1e-6, darkest=darkest_of(noisy))
    box, hint = Window(MARGIN, MARGIN, *noisy.shape), Hint(band)
    frame, images = Frame(box, box, box.origin), [noisy] if others is None else [noisy, *others[0]]
    values, precision, spare = planes(len(images), 1, *frame.shape), planes(*frame.shape), planes(*frame.shape)
    precision.fill(1 / guide_strength([band], 1))
    for image, (plane,) in zip(images, values, strict=True):
        plane[box.slices] = image / band.level
        mirror_around(plane, box, MARGIN)

    def stabilised(plane: np.ndarray, stand_in: float = hint.stand_in) -> np.ndarray:
        stabilise_into(plane, hint.curve, stand_in, box, spare)
        return spare[box.slices][None].copy()

    samples, seed = (GUIDE_SAMPLES, 0) if rng.random() < 0.8 else (rng.choice([10, 20, 40, 100]), rng.integers(8))
    work = Work(frame, values[0], precision, values[0])
    MonteCarlo([band], int(samples), 7, 21, int(seed)).run(work, 0)
    own = stabilised(values[0, 0])
    law = hint.law(local_level(own[0]))
    inputs = {"own": own, "guide": stabilised(work.estimate[0]), "others": own, "worth": np.zeros_like(own)}
    inputs["law"] = np.concatenate([law, np.full_like(law[:1], hint.uncertainty)])
    if others is not None:
        axis = ThirdAxis([band], [1, *[others[1]] * len(others[0])])
        guides, found = planes(len(images), 1, *frame.shape), Others(*planes(2, 1, *frame.shape))
        for image, guide in zip(values, guides, strict=True):
            axis.make_guides(image, box, guide)
        axis.mean_of_others(guides, values, 0, range(1, len(images)), precision, box, found)
        inputs |= {"others": stabilised(found.mean[0]), "worth": found.worth[(..., *box.slices)].copy()}
    spare[box.slices] = clean / band.level
    return inputs | {"clean": stabilised(spare, 0.0)}
