"""Which rows and columns of each feature map a window of the result needs, and in what order to make the rows.

Map 0 is the network's input, and map n the output of layer n - 1. Spans are in each map's own pixels, counted from
the scene's corner, so that Winograd's patches fall in the same places whatever the tile.
"""

from functools import lru_cache
from typing import NamedTuple

from gambid_cli.methods.network.kernels import PATCH
from gambid_cli.methods.network.layers import LAYERS
from gambid_cli.methods.shell import LAST_MARGIN

CELL = 8
"""The side of the coarsest map's pixels. The scene is mirrored out to a whole number of them."""
SCALES = (2, *(layer.scale for layer in LAYERS))
SKIPS = (None, *(layer.skip and 1 + [each.name for each in LAYERS].index(layer.skip) for layer in LAYERS))
_UNITS = (1, *({"3x3": PATCH, "up": 2}.get(layer.kind, 1) for layer in LAYERS))


def _outward(span: range, unit: int, phase: int) -> range:
    return range(span.start - (span.start - phase) % unit, span.stop + (phase - span.stop) % unit)


def _clipped(span: range, limit: range) -> range:
    return range(max(span.start, limit.start), min(span.stop, limit.stop))


def _read_by(number: int, span: range, phase: int) -> range:
    """What must be right in the map before, for this span of a map to be right to the last bit."""
    if LAYERS[number - 1].kind != "3x3":
        return range(
            span.start * SCALES[number] // SCALES[number - 1], -(-span.stop * SCALES[number] // SCALES[number - 1])
        )
    # Rounding mixes a patch's own four inputs. Those on either side reach only its first and last output.
    patches = _outward(span, PATCH, phase)
    return range(patches.start - (patches.start == span.start), patches.stop + (patches.stop == span.stop))


def _phases() -> tuple[int, ...]:
    """Where each map's patches start. Staggered to fit a usual tile's margin, they shorten the layers' reach."""
    margin, phases = -(-LAST_MARGIN // SCALES[-1]), [0] * len(SCALES)
    needed = range(-margin, margin)
    for number in reversed(range(1, len(SCALES))):
        phases[number] = _outward(needed, 2, 0).start % PATCH * (_UNITS[number] == PATCH)
        needed = _read_by(number, needed, phases[number])
    return tuple(phases)


_PHASES = _phases()


def whole_patches(number: int, span: range) -> range:
    """What a layer's kernel computes in order to give this span of its map."""
    return _outward(span, _UNITS[number], _PHASES[number])


def read_by(number: int, span: range) -> range:
    """What that kernel reads of the map before."""
    return _read_by(number, whole_patches(number, span), _PHASES[number])


@lru_cache(256)
def spans(wanted: range, scene: range) -> tuple[range, ...]:
    """Along one axis, what to compute of each map, for these pixels of the result."""
    needed, made = range(wanted.start // SCALES[-1], -(-wanted.stop // SCALES[-1])), []
    for number in reversed(range(len(SCALES))):
        limit = range(scene.start // SCALES[number], -(-scene.stop // CELL) * CELL // SCALES[number])
        needed = _clipped(needed, limit)
        made.append(_clipped(whole_patches(number, needed), limit))
        needed = _read_by(number, needed, _PHASES[number]) if number else needed
    return tuple(reversed(made))


def reach(margin: int, grid: int) -> int:
    """How far beyond a tile the input is read, for a result `margin` beyond it, if tiles start on this grid."""
    far = range(-(1 << 20), 1 << 20)
    starts = range(0, PATCH * CELL, grid)
    return max(start - SCALES[0] * spans(range(start - margin, start), far)[0].start for start in starts)


class Schedule(NamedTuple):
    steps: tuple[tuple[int, range], ...]
    """Which map to work on, and which rows of it."""
    rows_kept: tuple[int, ...]
    """How many of its latest rows each map must hold."""


def schedule(rows: tuple[range, ...], rows_at_once: int) -> Schedule:
    """Make each row only when the next layer asks for it, so that the maps stay in the processor's cache."""
    steps, made, kept = [], [span.start for span in rows], [rows_at_once] * len(rows)

    def make(number: int, stop: int) -> None:
        # Every finer map must wait for the coarsest, so that takes short steps.
        at_once = max(rows_at_once // 2 // PATCH, 1) * PATCH if SCALES[number] == CELL else rows_at_once
        while made[number] < min(stop, rows[number].stop):
            first = whole_patches(number, range(made[number], rows[number].stop)).start
            step = range(made[number], min(first + at_once, rows[number].stop))
            if number:
                needed = read_by(number, step)
                make(number - 1, needed.stop)
                kept[number - 1] = max(kept[number - 1], made[number - 1] - needed.start)
            if skip := SKIPS[number]:
                kept[skip] = max(kept[skip], made[skip] - step.start)
            steps.append((number, step))
            made[number] = step.stop

    make(len(rows) - 1, rows[-1].stop)
    return Schedule(tuple(steps), tuple(kept))
