"""From the candidates of every tile to one hit an object."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from gambid_cli.core.window import Window
from gambid_cli.errors import UsageError
from gambid_cli.matching.false_alarms import FalseAlarms
from gambid_cli.matching.search import CANDIDATE, Found, Search

DEFAULT_TOP = 10
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Hit:
    template: str
    row: int
    col: int
    """Of the template's top-left pixel."""
    height: int
    width: int
    score: float
    """Evidence over misfit, scaled so that pure noise averages 1; for the correlation criteria, the correlation."""
    contrast: float
    """alpha: the exponent of the template under speckle or photon noise, else its factor. Below 0 it is inverted."""
    gain: float
    """The log likelihood ratio of the fitted template against flat ground. NaN for the correlation criteria."""
    misfit: float
    """The poster's -log GLR. NaN for the correlation criteria."""
    false_alarms: float
    """How many hits this good the noise alone would give in the scene, on average."""


class Shortlist:
    """Keeps only those candidates that could still be hits, so that memory does not grow with the scene."""

    def __init__(self, search: Search, top: int | None = None, false_alarms: float | None = None) -> None:
        if top is not None and top < 1:
            raise UsageError(f"top must be 1 or more, not {top}")
        if false_alarms is not None and not 0 < false_alarms < np.inf:
            raise UsageError(f"false_alarms must be finite and above 0, not {false_alarms}")
        self._templates = search.templates
        self._top = DEFAULT_TOP if top is None and false_alarms is None else top
        self._false_alarms = false_alarms or np.inf
        self._sizes = np.array([(template.height, template.width) for template in search.templates])
        # A hit can only suppress the candidates of the cells around it.
        cells = (self._sizes.max(0) + self._sizes + 16) // np.maximum(self._sizes // 2, 2) + 4
        self._most = self._top * int(cells.prod(1).sum()) if self._top else None
        self._parts = [np.empty(0, CANDIDATE)]
        self._waiting = 0
        self.positions = np.zeros(len(search.templates), np.int64)
        """For each template, how many windows have been scored."""
        self._expected = FalseAlarms(search.templates, search.domain)
        # A threshold is worth a larger trial than a column of estimates is.
        self._anchor(search, 2048 if false_alarms and len(search.templates) <= 16 else 768)

    def add(self, found: Found) -> None:
        self.positions += found.positions
        self._parts.append(found.candidates)
        self._waiting += len(found.candidates)
        if self._waiting > len(self._parts[0]) + 20_000:
            self._prune()

    def hits(self) -> list[Hit]:
        """Best first. No two overlap, whatever their templates."""
        self._prune()
        kept = self._best(self._parts[0], self._top)
        by_chance = self._expected.hits(kept["score"], self.positions)
        by_chance[by_chance < _NEGLIGIBLE] = 0
        return [
            Hit(self._templates[number].name, row, col, *self._sizes[number].tolist(), *fit, chance)  # type: ignore[call-arg]
            for (number, row, col, *fit), chance in zip(kept.tolist(), by_chance.tolist(), strict=True)
        ]

    def _anchor(self, search: Search, side: int) -> None:
        """Search simulated noise, unless the templates are so large that it would hold too few hits to count."""
        room = side**2 // (10 * int(self._sizes.max(0).prod()))  # More hits than this would crowd each other.
        if room < 50:
            return
        counts = [min(room, 1000), 100] if room >= 900 else [min(room, 150)]
        noise = search.domain.pure_noise((side, side))
        found = search.of_scene(noise.shape).tile(noise, Window.whole(noise.shape))
        scores = self._best(found.candidates, counts[0])["score"]
        if len(scores) == counts[0]:
            self._expected.anchor(scores[np.subtract(counts, 1)], counts, found.positions)

    def _best(self, candidates: np.ndarray, count: int | None) -> np.ndarray:
        ranked = candidates[
            np.lexsort([*(candidates[key] for key in ("template", "col", "row")), -candidates["score"]])
        ]
        return ranked[list(islice(self._apart(ranked), count))]

    def _prune(self) -> None:
        kept = np.concatenate(self._parts)
        if self._most and len(kept) > self._most:
            kept = kept[kept["score"] >= np.partition(kept["score"], -self._most)[-self._most]]
        if self._false_alarms < np.inf:  # The positions still to come can only raise the threshold.
            kept = kept[self._expected.hits(kept["score"], self.positions) <= self._false_alarms]
        self._parts, self._waiting = [kept], 0

    def _apart(self, ranked: np.ndarray) -> Iterator[int]:
        """The places of the candidates that overlap no better one that was kept."""
        sizes, (tallest, widest) = self._sizes.tolist(), self._sizes.max(0).tolist()
        taken: dict[tuple[int, int], list[tuple[int, int, int, int]]] = defaultdict(list)
        for place, (number, row, col) in enumerate(ranked[["template", "row", "col"]].tolist()):
            bottom, right = row + sizes[number][0], col + sizes[number][1]
            squares = list(product({row // tallest, (bottom - 1) // tallest}, {col // widest, (right - 1) // widest}))
            others = (box for square in squares for box in taken.get(square, ()))
            if not any(box[0] < bottom and row < box[2] and box[1] < right and col < box[3] for box in others):
                for square in squares:
                    taken[square].append((row, col, bottom, right))
                yield place
