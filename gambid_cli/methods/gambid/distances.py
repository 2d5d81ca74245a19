"""How unlike two cells of 2x2 pixels are. Images are flat arrays, and `channels` holds each channel's start."""

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined
from gambid_cli.core.simd import LANES, Vector, evens, load, log, minimum, odds, splat


@inlined
def squared_differences(guides: Pixels, here: int, there: int, pitch: int, channels: tuple) -> Vector:
    """For 16 cells, summed over their pixels and channels."""
    left, right = splat(0.0), splat(0.0)
    for channel in channels:
        for line in (channel, channel + pitch):
            gap = load(guides, here + line) - load(guides, there + line)
            left += gap * gap
            gap = load(guides, here + line + LANES) - load(guides, there + line + LANES)
            right += gap * gap
    return evens(left, right) + odds(left, right)


@inlined
def wishart_distances(guides: Pixels, here: int, there: int, pitch: int, channels: tuple) -> Vector:
    """2 logdet((X + Y) / 2) - logdet X - logdet Y for 16 cells, summed over their pixels."""
    left = _determinant_ratio(guides, here, there, channels)
    left *= _determinant_ratio(guides, here + pitch, there + pitch, channels)
    right = _determinant_ratio(guides, here + LANES, there + LANES, channels)
    right *= _determinant_ratio(guides, here + pitch + LANES, there + pitch + LANES, channels)
    return log(evens(left, right) * odds(left, right))


@inlined
def _determinant_ratio(guides: Pixels, here: int, there: int, channels: tuple) -> Vector:
    both = _determinant(guides, here, there, channels)
    ratio = both / _determinant(guides, here, here, channels) * (both / _determinant(guides, there, there, channels))
    return minimum(ratio, 1e8)  # Four of these must multiply within float32.


@inlined
def _determinant(guides: Pixels, here: int, there: int, elements: tuple) -> Vector:
    """Of the sum of two Hermitian matrices of size 2 or 3, whose real elements are in PolSARpro's order."""

    def element(number: int) -> Vector:
        return load(guides, here + elements[number]) + load(guides, there + elements[number])

    first, real_12, imaginary_12, last = element(0), element(1), element(2), element(-1)
    if len(elements) == 4:
        return first * last - real_12 * real_12 - imaginary_12 * imaginary_12
    real_13, imaginary_13, second, real_23, imaginary_23 = element(3), element(4), element(5), element(6), element(7)
    crossed = (real_12 * real_23 - imaginary_12 * imaginary_23) * real_13
    crossed += (real_12 * imaginary_23 + imaginary_12 * real_23) * imaginary_13
    return (
        first * (second * last - real_23 * real_23 - imaginary_23 * imaginary_23)
        - second * (real_13 * real_13 + imaginary_13 * imaginary_13)
        - last * (real_12 * real_12 + imaginary_12 * imaginary_12)
        + crossed * 2.0
    )
