"""The two ends of the network: planes into blocks of 2x2 pixels, and its last map back into a change to each pixel."""

import math

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.jit import inlined, kernel
from gambid_cli.core.simd import (
    LANES,
    Vector,
    aligned_zeros,
    evens,
    exp,
    load,
    log,
    maximum,
    minimum,
    odds,
    splat,
    store,
    weave_high,
    weave_low,
    where,
)
from gambid_cli.core.window import Window
from gambid_cli.methods.network.layers import INPUTS, LARGEST_INPUT
from gambid_cli.methods.network.pairs import LARGEST, PART_SCALE, paired, part_of
from gambid_cli.methods.network.schedule import CELL
from gambid_cli.methods.planes import rows_of, vectors_of
from gambid_cli.noise.stabilise import Curve, stabilised, unstabilised

OWN, GUIDE, OTHERS = range(3)
CURVATURE, DOWN, ACROSS, STEP = range(4)
_LARGEST_CONTRAST = 2 * LARGEST_INPUT
"""In deviations of the noise. Clipping there keeps any input, however bright, inside the trained range."""


@kernel
def stabilise_into(values: Pixels, curve: Curve, stand_in: float, box: Window, out: Pixels) -> None:
    """Values of zero or less become `stand_in`, unless that is 0."""
    lowest = 0.0 if stand_in else -math.inf
    for row in rows_of(box):
        for col in vectors_of(box):
            value = load(values, row, col)
            store(out, row, col, stabilised(where(value > lowest, value, stand_in), curve))


@inlined
def _sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp(-x))


@inlined
def _level(levels: Pixels, image: int, row: int, col: int, cells: Window) -> Vector:
    line, at = row - cells.row + CELL // 2, col - cells.col
    above, share = line // CELL, (line % CELL + 0.5) / CELL
    return load(levels, image, above, at) * (1 - share) + load(levels, image, above + 1, at) * share


@inlined
def _contrast(planes: Pixels, plane: int, levels: Pixels, level: int, row: int, col: int, cells: Window) -> tuple:
    """For 16 blocks: how far their left and right pixels in this row lie from the local level."""
    left = load(planes, plane, row, col) - _level(levels, level, row, col, cells)
    right = load(planes, plane, row, col + LANES) - _level(levels, level, row, col + LANES, cells)
    left = minimum(maximum(left, -_LARGEST_CONTRAST), _LARGEST_CONTRAST)
    right = minimum(maximum(right, -_LARGEST_CONTRAST), _LARGEST_CONTRAST)
    return evens(left, right), odds(left, right)


@kernel
def fill_blocks(
    memory: Pixels,
    table: np.ndarray,
    top: int,
    left: int,
    count: int,
    planes: Pixels,
    worth: Pixels,
    levels: Pixels,
    law: Pixels,
    cells: Window,
    uncertainty: float,
) -> None:
    """Rows of the first map, from the pixel (top, left) of the stabilised planes on. `Network.forward` is its twin."""
    has_others, block = len(planes) > OTHERS, aligned_zeros(INPUTS * LANES).reshape(INPUTS, LANES)
    pairs = aligned_zeros(2 * LANES * LANES).reshape(2, LANES, LANES)
    store(block, 11, 0, splat(3 * math.sqrt(uncertainty)))
    for number, start in enumerate(table):
        row = top + 2 * number
        for first in range(0, count, LANES):
            col = left + 2 * first
            cell_row, cell_col = (row - cells.row) // CELL, (col - cells.col) // 2
            curvature = load(law, CURVATURE, cell_row, cell_col)
            for trait in (CURVATURE, DOWN, ACROSS):
                store(block, 8 + trait, 0, load(law, trait, cell_row, cell_col) * 2.0 - 0.7)
            for line in range(2):
                for side, contrast in enumerate(_contrast(planes, OWN, levels, 0, row + line, col, cells)):
                    store(block, 2 * line + side, 0, contrast * 0.5)
                    store(block, 4 + 2 * line + side, 0, _sigmoid(contrast * curvature - 1.0) * 4.0 - 1.0)
                for side, contrast in enumerate(_contrast(planes, GUIDE, levels, 0, row + line, col, cells)):
                    store(block, 12 + 2 * line + side, 0, contrast * 0.5)
            if has_others:
                images = evens(load(worth, row, col), load(worth, row, col + LANES))
                for line in range(2):
                    for side, contrast in enumerate(_contrast(planes, OTHERS, levels, 1, row + line, col, cells)):
                        store(block, 16 + 2 * line + side, 0, where(images > 0.0, contrast * 0.5, 0.0))
                store(block, 20, 0, log(minimum(maximum(images, 0.0), 100.0) + 1.0) * 0.7)
                store(block, 21, 0, where(images > 0.0, load(law, STEP, cell_row, cell_col) * 0.3, 0.0))
            for channel in range(LANES):
                both = _as_input(load(block, channel, 0)), _as_input(load(block, LANES + channel, 0))
                store(pairs, 0, channel, 0, paired(*both))
            _transpose(pairs)
            for lane in range(min(LANES, count - first)):
                store(memory, start + (first + lane) * LANES, load(pairs, 0, lane, 0))


@inlined
def _transpose(squares: Pixels) -> None:
    """The first of two squares, by four perfect shuffles from one to the other."""
    for turn in range(4):
        source, target = turn % 2, 1 - turn % 2
        for row in range(LANES // 2):
            upper, lower = load(squares, source, row, 0), load(squares, source, row + LANES // 2, 0)
            store(squares, target, 2 * row, 0, weave_low(upper, lower))
            store(squares, target, 2 * row + 1, 0, weave_high(upper, lower))


@inlined
def _as_input(values: Vector) -> Vector:
    return values * (LARGEST / LARGEST_INPUT)


@kernel
def add_changes(
    memory: Pixels,
    table: np.ndarray,
    top: int,
    left: int,
    count: int,
    planes: Pixels,
    worth: Pixels,
    levels: Pixels,
    cells: Window,
    largest: float,
    out: Pixels,
) -> None:
    """Add what rows of the last map would change in each pixel. `largest` is the last layer's."""
    squares, pair = aligned_zeros(2 * LANES * LANES).reshape(2, LANES, LANES), aligned_zeros(2 * LANES)
    block, scale = squares[0], largest / LARGEST / PART_SCALE
    for number, start in enumerate(table):
        row = top + 2 * number
        for first in range(0, count, LANES):
            col = left + 2 * first
            for lane in range(min(LANES, count - first)):
                store(block, lane, 0, part_of(load(memory, start + (first + lane) * LANES), 0) * scale)
            _transpose(squares)
            for line in range(2):
                own, borrowed = _contrast(planes, OWN, levels, 0, row + line, col, cells), (splat(0.0), splat(0.0))
                if len(planes) > OTHERS:
                    is_there = evens(load(worth, row, col), load(worth, row, col + LANES)) > 0.0
                    borrowed = _contrast(planes, OTHERS, levels, 1, row + line, col, cells)
                    borrowed = where(is_there, borrowed[0], 0.0), where(is_there, borrowed[1], 0.0)
                for side in range(2):
                    at = 2 * line + side
                    gate, share = _sigmoid(load(block, at, 0) * 2.0 + 3.0), _sigmoid(load(block, 4 + at, 0) * 2.0 + 1.0)
                    change = load(block, 8 + at, 0) - share * own[side] + load(block, 12 + at, 0) * borrowed[side]
                    store(pair, side * LANES, gate * change)
                even, odd = load(pair, 0), load(pair, LANES)
                store(out, row + line, col, load(out, row + line, col) + weave_low(even, odd))
                store(out, row + line, col + LANES, load(out, row + line, col + LANES) + weave_high(even, odd))


@kernel
def apply_changes(
    planes: Pixels,
    values: Pixels,
    levels: Pixels,
    cells: Window,
    curve: Curve,
    turns: int,
    leeway: float,
    kept: float,
    box: Window,
    changes: Pixels,
) -> None:
    """Turn summed changes into linear values, never far outside the span of the noisy value, its guide and its level.

    The share `kept` of what was removed is put back.
    """
    for row in rows_of(box):
        for col in vectors_of(box):
            own, guide, level = (
                load(planes, OWN, row, col),
                load(planes, GUIDE, row, col),
                _level(levels, 0, row, col, cells),
            )
            result = minimum(own + load(changes, row, col) * (1 / turns), maximum(maximum(own, guide), level) + leeway)
            result = unstabilised(maximum(result, minimum(minimum(own, guide), level) - leeway), curve)
            store(changes, row, col, result + (load(values, row, col) - result) * kept)
