"""The engine's passes over single pixels. Planes are in units of their band's level."""

import math

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import kernel
from gambid_cli.core.simd import load, maximum, minimum, splat, sqrt, store
from gambid_cli.core.window import Window
from gambid_cli.methods.gambid.parameters import Softening
from gambid_cli.methods.planes import rows_of, vectors_of
from gambid_cli.noise.laws import VarianceTerms, variance_at
from gambid_cli.noise.stabilise import LOGARITHM, Curve, stabilised, unstabilised

_DEEPEST_DIP = 3.0
"""In natural logarithms. Only a negative value can take a mixture this far below its pilot."""
OVERSHOOT, LEEWAY = 1.0, 2.0
"""In deviations of the noise."""


@kernel
def make_guide(values: Pixels, blur: tuple[float, float], curve: Curve, box: Window, out: Pixels) -> None:
    """Blur lightly and stabilise. NaN spreads to the pixels around it."""
    down, across = blur
    for row in rows_of(box):
        for col in vectors_of(box):
            blurred = splat(0.0)
            for line, share in ((row - 1, down), (row, 1 - 2 * down), (row + 1, down)):
                sides = load(values, line, col - 1) + load(values, line, col + 1)
                blurred += (sides * across + load(values, line, col) * (1 - 2 * across)) * share
            store(out, row, col, stabilised(blurred, curve) + (blurred - blurred))


@kernel
def stabilise(plane: Pixels, curve: Curve, box: Window) -> None:
    for row in rows_of(box):
        for col in vectors_of(box):
            store(plane, row, col, stabilised(load(plane, row, col), curve))


@kernel
def unstabilise_near(plane: Pixels, values: Pixels, first: Pixels, curve: Curve, box: Window) -> None:
    """Back to linear units, but never far outside the span from the noisy value to the stabilised first estimate."""
    for row in rows_of(box):
        for col in vectors_of(box):
            noisy, start = stabilised(load(values, row, col), curve), load(first, row, col)
            result = minimum(load(plane, row, col), maximum(noisy, start) + LEEWAY)
            store(plane, row, col, unstabilised(maximum(result, minimum(noisy, start) - LEEWAY), curve))


@kernel
def soften(
    values: Pixels,
    pilot: Pixels,
    precision: Pixels,
    curve: Curve,
    terms: VarianceTerms,
    rule: Softening,
    box: Window,
    out: Pixels,
) -> None:
    """The noisy values on the stabilised scale, measured from the pilot.

    The logarithm of speckle has a long tail of dark outliers, and speckle itself one of bright outliers. The
    logarithm of a mixture of the noisy value and the pilot has neither, and takes zeros and negatives as they are.
    """
    is_power = curve.shape == LOGARITHM and curve.lowest >= 0
    for row in rows_of(box):
        for col in vectors_of(box):
            start = load(pilot, row, col)
            level, observed = unstabilised(start, curve), load(values, row, col)
            skew = minimum(
                maximum((level * terms.speckle + terms.gain / 2) / sqrt(variance_at(level, terms)), 0.0), 1.5
            )
            step = stabilised((observed - level) * rule.compression + level, curve) - start
            step = maximum(step, -_DEEPEST_DIP * curve.scale if is_power else -math.inf) * (1 / rule.compression)
            deviation = 1.0 / sqrt(load(precision, row, col))
            softened = start + step + skew * deviation * (step * rule.stretch + deviation * rule.lift)
            # The stretch would overshoot a target that the pilot missed.
            store(out, row, col, minimum(softened, maximum(stabilised(observed, curve), start) + OVERSHOOT))


@kernel
def mix_channels(channels: Pixels, matrix: Pixels, box: Window, out: Pixels) -> None:
    for row in rows_of(box):
        for channel in range(len(matrix)):
            for col in vectors_of(box):
                mixed = splat(0.0)
                for other in range(len(matrix)):
                    mixed += load(channels, other, row, col) * matrix[channel, other]
                store(out, channel, row, col, mixed)
