"""A Wiener filter on sliding cubes of cosine coefficients. The 16 lanes of a vector are 16 cubes side by side."""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, aligned_zeros, load, splat, store

SIDE, ROW_STEP = 4, 2
_COEFFICIENTS = SIDE**3
_NEAR, _FAR = (np.cos(np.array([1, 3]) * np.pi / 8) / np.sqrt(2)).astype(np.float32)


@inlined
def _transform(cube: Pixels, back: bool) -> None:
    """The orthonormal DCT along all three axes, in place."""
    for step in (1, SIDE, SIDE**2):
        for line in range(SIDE**2):
            at = line // step * step * SIDE + line % step
            a, b = load(cube, at, 0), load(cube, at + step, 0)
            c, d = load(cube, at + 2 * step, 0), load(cube, at + 3 * step, 0)
            if back:
                outer, inner, odd, other = (a + c) * 0.5, (a - c) * 0.5, b * _NEAR + d * _FAR, b * _FAR - d * _NEAR
                a, b, c, d = outer + odd, inner + other, inner - other, outer - odd
            else:
                outer, inner, odd, other = (a + d) * 0.5, (b + c) * 0.5, a - d, b - c
                a, b, c, d = outer + inner, odd * _NEAR + other * _FAR, outer - inner, odd * _FAR - other * _NEAR
            store(cube, at, 0, a)
            store(cube, at + step, 0, b)
            store(cube, at + 2 * step, 0, c)
            store(cube, at + 3 * step, 0, d)


@kernel
def add_corrections(noisy: Pixels, pilot: Pixels, variances: Pixels, columns: int, out: Pixels) -> None:
    """Sum what each cube would change in the pilot. Arrays are (slice, row, column), with spare columns."""
    cubes = aligned_zeros(2 * _COEFFICIENTS * LANES).reshape(2, _COEFFICIENTS, LANES)
    own, guide = cubes[0], cubes[1]
    for first in range(len(noisy) - SIDE + 1):
        for top in range(1, noisy.shape[1] - SIDE + 1, ROW_STEP):
            for left in range(0, columns - SIDE + 1, LANES):
                for at in range(_COEFFICIENTS):
                    depth, row, col = first + at // SIDE % SIDE, top + at % SIDE, left + at // SIDE**2
                    store(own, at, 0, load(noisy, depth, row, col))
                    store(guide, at, 0, load(pilot, depth, row, col))
                _transform(own, False)
                _transform(guide, False)
                for at in range(1, _COEFFICIENTS):
                    known = load(guide, at, 0)
                    store(own, at, 0, known * known / (known * known + variances[at]) * load(own, at, 0) - known)
                store(own, 0, 0, splat(0.0))  # The pilot has found the mean from far more pixels.
                _transform(own, True)
                for at in range(_COEFFICIENTS):
                    depth, row, col = first + at // SIDE % SIDE, top + at % SIDE, left + at // SIDE**2
                    store(out, depth, row, col, load(out, depth, row, col) + load(own, at, 0))
