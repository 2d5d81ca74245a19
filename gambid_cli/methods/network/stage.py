"""The network as a stage of the engine."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.simd import LANES
from gambid_cli.core.window import GRID, Window
from gambid_cli.methods.base import Band
from gambid_cli.methods.network import ends, schedule
from gambid_cli.methods.network.hint import Hint, local_level, with_border
from gambid_cli.methods.network.layers import Turn, shipped_weights
from gambid_cli.methods.network.schedule import CELL
from gambid_cli.methods.network.unet import run_unet
from gambid_cli.methods.planes import Frame, buffer, mirror_around, planes, scratch
from gambid_cli.methods.radiometry import TARGET_REACH
from gambid_cli.methods.shell import LAST_MARGIN, Work

TURNS = (Turn(), Turn(True, True, True), Turn(False, True, True), Turn(True, False))
_LEVEL_REACH = 2 * CELL
_UNCERTAINTIES, _RISES = (0.07, 0.17, 0.3), (0, 0.3, 0)
"""Of the log deviation. A clear estimate needs no rise, and the network hardly heeds a very uncertain one."""
_LEEWAY = 2.0
"""In deviations of the noise: see `ends.apply_changes`."""


class Network:
    """A `Stage` that corrects the Monte Carlo estimate. It averages over that many `turns`.

    Its own reach depends on that of the stages `before` and `after` it.
    """

    def __init__(self, bands: Sequence[Band], strength: float, turns: int = 1, before: int = 0, after: int = 0) -> None:
        self._hints = [Hint(_at_its_upper_end(band), max(strength, 1)) for band in bands]
        self._kept = max(1 - strength**0.5, 0.0)
        self._weights = [shipped_weights(turn) for turn in TURNS[:turns]]
        margin = LAST_MARGIN + after
        # Local levels come from the noisy values, which the stages before already have further out.
        self.reach = -(-schedule.reach(margin, GRID) // CELL) * CELL + max(_LEVEL_REACH - before, 0) - margin

    def run(self, work: Work, margin: int) -> None:
        # No later stage reads the spread, so a single band's result can take its memory.
        spare, count = work.spread, len(self._hints)
        results = spare[None] if spare is not None and count == 1 else planes(count, *work.frame.shape)
        for number, (hint, result) in enumerate(zip(self._hints, results, strict=True)):
            sources, worth = [work.values[number], work.estimate[number]], result
            if work.others:
                sources, worth = [*sources, work.others.mean[number]], work.others.worth[number]
            self._correct(hint, sources, worth, work.frame, work.frame.around(margin), result)
        work.estimate = results

    @scratch()
    def _correct(
        self, hint: Hint, sources: list[Pixels], worth: Pixels, frame: Frame, box: Window, out: Pixels
    ) -> None:
        (top, left), scene = frame.corner, frame.scene
        rows = schedule.spans(range(box.row - top, box.bottom - top), range(scene.row - top, scene.bottom - top))
        columns = schedule.spans(range(box.col - left, box.right - left), range(scene.col - left, scene.right - left))
        cells = _whole_cells(
            Window(top + 2 * rows[0].start, left + 2 * columns[0].start, 2 * len(rows[0]), 2 * len(columns[0]))
        )
        cells = cells.grown(_LEVEL_REACH).clipped(_whole_cells(scene))
        stabilised = planes(len(sources), *frame.shape)
        for source, plane in zip(sources, stabilised, strict=True):
            ends.stabilise_into(source, hint.curve, hint.stand_in, cells, plane)
        levels, law = _cell_planes(hint, stabilised[(np.s_[::2], *cells.slices)])

        def fill(memory: Pixels, table: np.ndarray, row: int) -> None:
            place = top + 2 * row, left + 2 * columns[0].start, len(columns[0])
            ends.fill_blocks(memory, table, *place, stabilised, worth, levels, law, cells, hint.uncertainty)

        def take(memory: Pixels, table: np.ndarray, row: int) -> None:
            place = top + 2 * row, left + 2 * columns[-1].start, len(columns[-1])
            ends.add_changes(memory, table, *place, stabilised, worth, levels, cells, self._weights[0][-1].largest, out)

        out[box.grown(CELL).slices] = 0
        for weights in self._weights:
            run_unet(weights, rows, columns, fill, take)
        leeway = _LEEWAY * math.exp(3 * hint.uncertainty)
        ends.apply_changes(
            stabilised, sources[0], levels, cells, hint.curve, len(self._weights), leeway, self._kept, box, out
        )
        mirror_around(out, box, TARGET_REACH + 1)


def _at_its_upper_end(band: Band) -> Band:
    """The network sees through speckle that is told too strong, and leaves streaks if it is told too weak."""
    rise = float(np.interp(band.noise.uncertainty, _UNCERTAINTIES, _RISES))
    return replace(band, noise=band.noise.times(math.exp(2 * rise))) if rise and band.noise.speckle else band


def _whole_cells(box: Window) -> Window:
    """Tiles and halos are whole cells, so a plane's cells are the scene's."""
    top, left = box.row // CELL * CELL, box.col // CELL * CELL
    return Window(top, left, -(-box.bottom // CELL) * CELL - top, -(-box.right // CELL) * CELL - left)


def _cell_planes(hint: Hint, images: Pixels) -> tuple[Pixels, Pixels]:
    """For each row of cells: the images' local levels at every pixel, and the law at every block of 2x2."""
    found = [local_level(image) for image in images]
    rows, columns = found[0].shape
    spare = 2 * LANES // CELL  # Cells that the last vectors of a row may overshoot.
    levels = buffer(2 * (rows + 2) * (columns + spare) * CELL).reshape(2, rows + 2, -1, CELL)
    for cells, out in zip(map(with_border, found), levels, strict=False):
        for pixel in range(CELL):
            before, share = divmod(pixel + 0.5 + CELL / 2, CELL)
            first, second = (cells[:, int(before) + step :][:, :columns] for step in (0, 1))
            out[:, :columns, pixel] = first + (second - first) * np.float32(share / CELL)
    law = buffer(4 * rows * (columns + spare) * CELL // 2).reshape(4, rows, -1, CELL // 2)
    law[: ends.STEP, :, :columns] = hint.law(found[0])[..., None]
    law[ends.STEP, :, :columns] = (found[-1] - found[0]).clip(-8, 8)[..., None]
    return levels.reshape(2, rows + 2, -1), law.reshape(4, rows, -1)
