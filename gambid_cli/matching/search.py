"""The search of a scene for templates, block by block.

Blocks lie on a grid that is fixed on the scene, and each is searched alone, so the way that the scene is read and
shared among threads cannot change a hit.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from gambid_cli.core.arrays import Pixels
from gambid_cli.core.simd import LANES
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError
from gambid_cli.matching import scoring
from gambid_cli.matching.domain import Domain
from gambid_cli.matching.positive import lifted
from gambid_cli.matching.template import Template, check_size
from gambid_cli.matching.windows import Block, Lines

_MARGIN = 4  # Positions around a block that are scored too, to tell its peaks and to climb to them.
_SPECTRA_PIXELS = 45_000_000  # At up to 20 bytes each.

CANDIDATE = np.dtype(
    [(name, np.int32) for name in ("template", "row", "col")]
    + [(name, np.float64) for name in ("score", "contrast", "gain", "misfit")]
)


class Found(NamedTuple):
    candidates: np.ndarray
    """Of type CANDIDATE, with the scene position of the template's top-left pixel."""
    positions: np.ndarray
    """For each template, how many windows were scored and not flat."""
    scores: Pixels | None
    """The best score of any template centred on each pixel, if it was asked for."""


class Search:
    def __init__(
        self, templates: Sequence[tuple[str, np.ndarray]], domain: Domain, scene: tuple[int, int], inverted: bool
    ) -> None:
        """`templates` are (name, linear pixels with NaN for nodata); `scene` is the size of the image."""
        for name, pixels in templates:
            check_size(name, pixels.shape, scene)
        height, width = np.max([pixels.shape for _, pixels in templates], 0).tolist()
        self.domain, self.scene = domain, scene
        self.block = 256 * min(-(-max(height, width) // 128), 4)
        """Tiles must start on multiples of this."""
        self.halo = (height // 2 + _MARGIN, width // 2 + _MARGIN)
        rows, columns = (min(self.block + 2 * halo, side) for halo, side in zip(self.halo, scene, strict=True))
        self._size = fft.next_fast_len(rows, real=True), fft.next_fast_len(columns, real=True)
        if len(templates) > (most := _SPECTRA_PIXELS // (rows * columns)):
            raise InputError(
                f"at most {most} templates fit in memory if they reach {height}x{width}; search in several runs"
            )
        self.templates = [Template(name, pixels, domain, self._size, inverted) for name, pixels in templates]
        self._given, self._inverted = templates, inverted

    def of_scene(self, scene: tuple[int, int]) -> Search:
        """The same search in a scene of another size."""
        return Search(self._given, self.domain, scene, self._inverted)

    def around(self, tile: Window) -> Window:
        """The part of the scene that the search of a tile reads."""
        return tile.grown(*self.halo).clipped(Window.whole(self.scene))

    def tile(self, pixels: Pixels, tile: Window, with_scores: bool = False) -> Found:
        """Search the windows centred in a tile, given the pixels `around` it. Several threads may call this."""
        candidates, positions = [np.empty(0, CANDIDATE)], np.zeros(len(self.templates), np.int64)
        scores = np.full(tile.shape, np.nan, np.float32) if with_scores else None
        for centres in tile.tiles(self.block, self.block):
            part = pixels[self.around(centres).within(self.around(tile))]
            shown = None if scores is None else scores[centres.within(tile)]
            candidates += self._search_block(part, centres, positions, shown)
        return Found(np.concatenate(candidates), positions, scores)

    def _search_block(
        self, pixels: Pixels, centres: Window, positions: np.ndarray, scores: Pixels | None
    ) -> Iterator[np.ndarray]:
        top, left = self.around(centres).origin
        if np.isnan(pixels[0, 0]) and np.isnan(pixels).all():
            return
        values = self.domain.values(lifted(pixels) if self.domain.takes_logs else pixels)
        block = Block(values, self._size)
        if self.domain.law:
            exact_values = np.pad(self.domain.exact_values(pixels, values), ((0, 0), (0, LANES)))
        for number, template in enumerate(self.templates):
            # Where the template's top-left pixel lies in `pixels` when its centre is in the block.
            corners = centres.shifted(-top - template.height // 2, -left - template.width // 2)
            fitting = Window(0, 0, pixels.shape[0] - template.height + 1, pixels.shape[1] - template.width + 1)
            tried = corners.clipped(fitting)
            if min(tried.shape) <= 0:
                continue
            area, inside = (tried.row, tried.col, tried.bottom, tried.right), tried.slices
            lines = block.lines(template.pattern)
            roots = _line_roots(lines, template)
            positions[number] += np.count_nonzero(np.abs(roots[inside]) > 0)
            # Two cells to a footprint, so that the flank of one object cannot hide its neighbour.
            cell = max(template.height // 2, 2), max(template.width // 2, 2)
            peaks = scoring.cell_peaks(roots, area, cell, self.domain.law is not None)
            if self.domain.law:
                rows, size = (template.log_rows, template.weight_rows), (template.height, template.width)
                exact = scoring.Exact(exact_values, *rows, *size, self.domain.law, template.scale)
                found = scoring.solve_peaks(exact, peaks, roots)
                if scores is not None:
                    scoring.solve_everywhere(exact, area, roots)
            else:
                found = self._described(peaks.reshape(-1, 3), lines)
            yield _candidates(found[found[:, scoring.ROOT] > 0], number, template, top, left)
            if scores is not None:
                shown = scores[tried.within(corners)]
                np.fmax(shown, template.score(roots[inside]), out=shown)

    def _described(self, peaks: np.ndarray, lines: Lines) -> np.ndarray:
        peaks = peaks[peaks[:, 0] > 0]
        at = tuple(peaks[:, 1:].astype(int).T)
        slope = lines.product[at] / np.broadcast_to(lines.shape_energy, lines.energy.shape)[at]
        explained = slope * lines.product[at]
        parts = np.array([explained, np.maximum(lines.energy[at] - explained, 0)]) / 2
        return np.column_stack([peaks, slope / self.domain.unit, *(parts if self.domain.is_glr else parts * np.nan)])


def _line_roots(lines: Lines, template: Template) -> Pixels:
    roots = np.empty(lines.energy.shape, np.float32)
    parts = lines.shape_energy, lines.pixels
    shape_energy, pixels = (part if part.ndim else np.full((1, lines.energy.shape[1]), part) for part in parts)
    if not template.is_glr:  # So that the score is the correlation itself, also where nodata shortens a window.
        pixels = pixels * 0 + template.pattern.pixels
    product, energy = np.ascontiguousarray(lines.product), lines.energy
    scoring.line_roots(product, energy, shape_energy, pixels, template.screen, roots)
    return roots


def _candidates(found: np.ndarray, number: int, template: Template, top: int, left: int) -> np.ndarray:
    candidates = np.empty(len(found), CANDIDATE)
    candidates["template"] = number
    candidates["row"], candidates["col"] = found[:, scoring.ROW] + top, found[:, scoring.COL] + left
    candidates["score"] = template.score(found[:, scoring.ROOT])
    for name, column in ("contrast", scoring.CONTRAST), ("gain", scoring.GAIN), ("misfit", scoring.MISFIT):
        candidates[name] = found[:, column]
    return candidates
