"""Collaborative filtering: shrink each group in a 3-D transform, and average the blocks back into an image.

A block belongs to many groups, so each is transformed once, and its estimates are summed before one inverse.
Only the rows of blocks that one row of references can reach are held, in a ring.
"""

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import LANES, aligned_array, load, maximum, splat, store, total, where
from gambid_cli.methods.bm3d.grouping import BLOCK, PITCH, STEP, Groups
from gambid_cli.methods.bm3d.transforms import KAISER, ZERO_LAG, Transform

_SIZE = BLOCK * BLOCK
_NOISY, _PILOT, _ESTIMATE = range(3)  # What the ring holds of each block.
_VARIANCE = 2  # A stack has its coefficients' noise in place of an estimate.


def collaborate(
    noisy: Pixels,
    pilot: Pixels | None,
    groups: Groups,
    window: int,
    transform: Transform,
    factor: float,
) -> Pixels:
    """The estimate of all that the groups' search windows cover, which is 0 where no block lies.

    Without a pilot, coefficients whose square is below `factor` noise variances are dropped. With one, they get
    Wiener's gain for `factor` times the variance.
    """
    rows, columns = shape = tuple(STEP * (count - 1) + window + BLOCK - 1 for count in groups.shape[:2])
    ring = aligned_array(window, columns, 3, _SIZE)
    stack, lines = aligned_array(3, groups.shape[2], _SIZE), aligned_array(BLOCK + 1, columns, LANES)
    sums, weights = aligned_array(*shape), aligned_array(rows, columns + BLOCK + LANES)
    images = (noisy, noisy if pilot is None else pilot)
    shrinkage = (pilot is not None, np.float32(factor))
    _sweep(images, groups, transform, shrinkage, ring, stack, lines, sums, weights)
    covering = aligned_array(rows + BLOCK, columns + BLOCK + LANES)
    _spread_over_blocks(weights, covering)
    return np.divide(sums, covering[:rows, :columns], out=sums, where=covering[:rows, :columns] > 0)


@kernel
def _spread_over_blocks(weights: Pixels, covering: Pixels) -> None:
    """From the weight of each block, at its corner and BLOCK columns to the right, to that of each pixel."""
    for row in range(weights.shape[0]):
        for col in range(0, weights.shape[1] - BLOCK - LANES, LANES):
            line = splat(0.0)
            for k in range(BLOCK):
                line += load(weights, row, col + BLOCK - k) * KAISER[k]
            for k in range(BLOCK):
                store(covering, row + k, col, load(covering, row + k, col) + line * KAISER[k])


@kernel
def _sweep(
    images: tuple[Pixels, Pixels],
    groups: Groups,
    transform: Transform,
    shrinkage: tuple[bool, np.float32],
    ring: Pixels,
    stack: Pixels,
    lines: Pixels,
    sums: Pixels,
    weights: Pixels,
) -> None:
    window, size = ring.shape[0], groups.shape[2]
    inputs = 2 if shrinkage[0] else 1
    ring_rows, ring_columns = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for row in range(sums.shape[0] + window - 1):
        if row + BLOCK <= sums.shape[0]:
            for which in range(inputs):
                _transform_row(images[which], row, transform, lines, ring, which)
        corner = row - window + 1
        i, between = divmod(corner, STEP)
        if between == 0 and 0 <= i < len(groups):
            oldest = corner % window
            for j in range(groups.shape[1]):
                for member in range(size):
                    down = oldest + groups[i, j, member] // PITCH
                    ring_rows[member] = down - window if down >= window else down
                    ring_columns[member] = STEP * j + groups[i, j, member] % PITCH
                    for which in range(inputs):
                        for at in range(0, _SIZE, LANES):
                            store(
                                stack, which, member, at, load(ring, ring_rows[member], ring_columns[member], which, at)
                            )
                _noise_of_stack(groups[i, j], transform, stack)
                weight = _shrink_stack(stack, shrinkage[0], shrinkage[1])
                for member in range(size):
                    down, col = ring_rows[member], ring_columns[member]
                    weights[corner + groups[i, j, member] // PITCH, BLOCK + col] += weight
                    for at in range(0, _SIZE, LANES):
                        estimate = load(ring, down, col, _ESTIMATE, at) + weight * load(stack, _NOISY, member, at)
                        store(ring, down, col, _ESTIMATE, at, estimate)
        if corner >= 0:
            _invert_row(ring, corner, transform, lines, sums)


@inlined
def _transform_row(image: Pixels, row: int, transform: Transform, lines: Pixels, ring: Pixels, which: int) -> None:
    for col in range(ring.shape[1]):
        column = splat(0.0)
        for k in range(BLOCK):
            column += load(transform.down, k, 0) * image[np.uintp(row + k), np.uintp(col)]
        store(lines, BLOCK, col, 0, column)
    slot = row % ring.shape[0]
    for col in range(ring.shape[1] - BLOCK + 1):
        for at in range(0, _SIZE, LANES):
            coefficients = splat(0.0)
            for k in range(BLOCK):
                coefficients += load(transform.across, k, at) * load(lines, BLOCK, col + k, 0)
            store(ring, slot, col, which, at, coefficients)


@inlined
def _invert_row(ring: Pixels, row: int, transform: Transform, lines: Pixels, sums: Pixels) -> None:
    """Empty a row of the ring into the eight lines under it, of which the first is then complete."""
    slot, columns = row % ring.shape[0], ring.shape[1]
    for col in range(columns):
        store(lines, BLOCK, col, 0, splat(0.0))
    for col in range(columns - BLOCK + 1):
        for k in range(BLOCK):
            column = splat(0.0)
            for at in range(0, _SIZE, LANES):
                column += load(transform.across_inverse, k, at) * load(ring, slot, col, _ESTIMATE, at)
            store(lines, BLOCK, col + k, 0, load(lines, BLOCK, col + k, 0) + column)
        for at in range(0, _SIZE, LANES):
            store(ring, slot, col, _ESTIMATE, at, splat(0.0))
    for col in range(columns):
        column = load(lines, BLOCK, col, 0)
        for k in range(BLOCK):
            line = (row + k) % BLOCK
            store(lines, line, col, 0, load(lines, line, col, 0) + column * load(transform.down_inverse, k, 0))
        sums[row, col] = total(load(lines, row % BLOCK, col, 0))
        store(lines, row % BLOCK, col, 0, splat(0.0))


@inlined
def _noise_of_stack(places: np.ndarray, transform: Transform, stack: Pixels) -> None:
    """The variances of the sums and differences that `_shrink_stack` takes. Overlapping blocks share noise."""
    table, size = transform.covariances, places.size
    for member in range(size):
        for at in range(0, _SIZE, LANES):
            store(stack, _VARIANCE, member, at, load(table, transform.slots[ZERO_LAG], at))
    span = 1
    while span < size:
        for start in range(0, size, 2 * span):
            a = b = c = d = splat(0.0)
            for one in range(start, start + span):
                for other in range(start + span, start + 2 * span):
                    slot = transform.slots[np.uintp(ZERO_LAG + places[np.uintp(one)] - places[np.uintp(other)])]
                    a, b = a + load(table, slot, 0), b + load(table, slot, LANES)
                    c, d = c + load(table, slot, 2 * LANES), d + load(table, slot, 3 * LANES)
            shared = (a, b, c, d)
            for part in range(4):
                at = part * LANES
                own = load(stack, _VARIANCE, start, at) + load(stack, _VARIANCE, start + span, at)
                store(stack, _VARIANCE, start, at, own + 2.0 * shared[part])
                store(stack, _VARIANCE, start + span, at, maximum(own - 2.0 * shared[part], 1e-3 * own))
        span *= 2


@inlined
def _butterflies(stack: Pixels, which: int, span: int, scale: float) -> None:
    """One level of the Haar transform along the stack, or of its inverse."""
    for start in range(0, stack.shape[1], 2 * span):
        for at in range(0, _SIZE, LANES):
            one, other = load(stack, which, start, at), load(stack, which, start + span, at)
            store(stack, which, start, at, (one + other) * scale)
            store(stack, which, start + span, at, (one - other) * scale)


_IS_MEAN = np.eye(1, _SIZE, dtype=np.float32)[0]


@inlined
def _shrink_stack(stack: Pixels, has_pilot: bool, factor: np.float32) -> np.float32:
    """Filter the noisy blocks in place. Their weight is the inverse of the noise variance that remains."""
    size, span = stack.shape[1], 1
    while span < size:
        _butterflies(stack, _NOISY, span, 1.0)
        if has_pilot:
            _butterflies(stack, _PILOT, span, 1.0)
        span *= 2
    remaining = splat(0.0)
    for member in range(size):
        blocks_summed = 2 * (member & -member) if member else size
        for at in range(0, _SIZE, LANES):
            coefficients, variance = load(stack, _NOISY, member, at), load(stack, _VARIANCE, member, at)
            if has_pilot:
                signal = load(stack, _PILOT, member, at)
                gain = signal * signal / (signal * signal + factor * variance)
            else:
                gain = where(coefficients * coefficients > factor * variance, 1.0, 0.0)
            if member == 0 and at == 0:  # The group's mean is kept, since zero is no special level.
                gain = maximum(gain, load(_IS_MEAN, 0))
            store(stack, _NOISY, member, at, gain * coefficients)
            remaining += gain * gain * variance * (1 / blocks_summed)
    while span > 1:
        span //= 2
        _butterflies(stack, _NOISY, span, 0.5)
    return np.float32(1) / total(remaining)
