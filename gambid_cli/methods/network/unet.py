"""Running the U-Net over a window of the scene, a few rows at a time."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.simd import LANES
from gambid_cli.methods.network.kernels import BATCH, PATCH, convolve, mix
from gambid_cli.methods.network.layers import INPUTS, LAYERS, Weights
from gambid_cli.methods.network.pairs import LARGEST
from gambid_cli.methods.network.schedule import CELL, SCALES, SKIPS, read_by, schedule, whole_patches
from gambid_cli.methods.planes import buffer, scratch

_PAD = 8
"""Columns of zeros on each side of a map, and rows of them above and below."""
_BLOCKS_AT_ONCE = 4800
MAP_BYTES = 24 << 20
"""About what the rings of all maps take, since a narrower tile has more rows made at once."""

Spans = tuple[range, ...]
Rows = Callable[[Pixels, np.ndarray, int], None]
"""Fills or takes rows of a map, given the memory, where each row starts in it, and the first row's number."""


class _Map:
    """The latest rows of a feature map, in a ring. One more row holds zeros, and another takes what nobody needs."""

    def __init__(self, start: int, rows: range, columns: range, channels: int, kept: int) -> None:
        self._top, self._left, self._pairs = rows.start - _PAD, columns.start - _PAD, max(channels // 2, LANES)
        # Odd, to keep rows out of each other's cache sets.
        self._pitch = (len(columns) + 2 * _PAD) * self._pairs + LANES
        self.start, self.stop = start, start + (kept + 2) * self._pitch
        ring = np.arange(len(rows)) % kept
        self._read, self._written = (
            start + self._pitch * np.concatenate([[beyond] * _PAD, ring, [beyond] * _PAD])
            for beyond in (kept, kept + 1)
        )

    def clear(self, memory: Pixels) -> None:
        rows = memory[self.start : self.stop].reshape(-1, self._pitch)
        rows[:, : _PAD * self._pairs] = rows[:, -_PAD * self._pairs - LANES :] = rows[-2] = 0

    def table(self, rows: range, column: int, to_write: bool = False) -> np.ndarray:
        starts = (self._written if to_write else self._read)[rows.start - self._top : rows.stop - self._top]
        return starts + (column - self._left) * self._pairs

    def zeros(self, rows: range) -> np.ndarray:
        return self._read[:1].repeat(len(rows))


class _Step(NamedTuple):
    number: int
    """The map that it writes."""
    rows: range
    source: np.ndarray
    skip: np.ndarray
    target: np.ndarray
    lead: int
    """How many of the target's columns lie before the scene."""
    result: np.ndarray
    """The target without what lies beyond the scene."""


@lru_cache(16)
def _laid_out(rows: Spans, columns: Spans, channels: tuple[int, ...]) -> tuple[list[_Map], list[_Step]]:
    """Most tiles have one shape, and working this out for each would hold the other threads up."""
    order, kept = schedule(rows, PATCH * math.ceil(_BLOCKS_AT_ONCE / PATCH / len(columns[0])))
    maps: list[_Map] = []
    for shape in zip(rows, columns, channels, kept, strict=True):
        maps.append(_Map(maps[-1].stop if maps else 0, *shape))
    steps = []
    for number, step in order:
        made, left = whole_patches(number, step), whole_patches(number, columns[number]).start
        target = source = skip = maps[number].table(made, left, to_write=True)
        if number:
            source = maps[number - 1].table(read_by(number, step), read_by(number, columns[number]).start)
            skip = maps[earlier].table(made, left) if (earlier := SKIPS[number]) else maps[number].zeros(made)
        result = maps[number].table(step, columns[number].start)
        steps.append(_Step(number, step, source, skip, target, columns[number].start - left, result))
    return maps, steps


def _near_the_corner(spans: Spans) -> Spans:
    """Moved by whole patches of the coarsest map, which changes nothing but the numbers."""
    shift = spans[0].start * SCALES[0] // (PATCH * CELL) * PATCH * CELL
    return tuple(
        range(span.start - shift // scale, span.stop - shift // scale)
        for span, scale in zip(spans, SCALES, strict=True)
    )


@scratch()
def run_unet(weights: Sequence[Weights], rows: Spans, columns: Spans, fill: Rows, take: Rows) -> None:
    """`rows` and `columns` are each map's spans. `fill` gives rows of the first map, and `take` gets the last's."""
    channels = [INPUTS] + [
        each.pairs.shape[1] * LANES // (4 if layer.kind == "up" else 1)
        for layer, each in zip(LAYERS, weights, strict=True)
    ]
    moved = _near_the_corner(rows)
    maps, steps = _laid_out(moved, _near_the_corner(columns), tuple(channels))
    memory, spare = buffer(maps[-1].stop), [buffer(BATCH * 36 * max(channels)) for _ in range(2)]
    for each in maps:
        each.clear(memory)

    shift = rows[0].start - moved[0].start
    for number, step, source, skip, target, lead, result in steps:
        if not number:
            fill(memory, target, step.start + shift)
            continue
        layer, (pairs, scales, bias, _, skip_scale) = LAYERS[number - 1], weights[number - 1]
        place, count = (memory, source, skip, target), len(columns[number])
        if layer.kind == "3x3":
            low = 0.0 if layer.is_rectified else -float(LARGEST)
            convolve(*place, lead, lead + count, pairs, scales, bias, low, skip_scale, *spare)
        else:
            gathers, scatters = 1 + (layer.kind == "down"), 1 + (layer.kind == "up")
            mix(*place, count // scatters, pairs, scales, gathers, scatters, skip_scale, *spare)
        if layer is LAYERS[-1]:
            take(memory, result, step.start + shift)
