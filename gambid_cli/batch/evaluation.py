"""Scoring result files against clean and noisy files."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from gambid_cli.batch.inputs import find_inputs
from gambid_cli.batch.jobs import Advance
from gambid_cli.batch.pairing import Counterparts, FileBand, bands_of, paired, recorded
from gambid_cli.batch.records import SETTINGS_TAG
from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Layer
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.table import open_image
from gambid_cli.metrics.regions import Regions
from gambid_cli.pipeline.evaluate import Baseline, Reading, Scale, Survey, score, tiling_for
from gambid_cli.pipeline.inspection import Inspector
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.resources import Resources, Tiling
from gambid_cli.report.gallery import MAX_PICTURED, Gallery, Pictures
from gambid_cli.report.scores import COLUMNS, rank_within, scene_of
from gambid_cli.urls import redact


@dataclass(frozen=True)
class Request:
    results: Sequence[str]
    reference: str | None = None
    noisy: str | None = None
    regions: Regions | None = None
    peak: float | None = None
    domain: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    resources: Resources = field(default_factory=Resources)
    with_pictures: bool = False

    def __post_init__(self) -> None:
        if not (self.reference or self.noisy or self.regions):
            raise UsageError("nothing to compare the results with; give --reference CLEAN, --noisy NOISY or both")
        if not self.reference and (self.peak or self.domain):
            raise UsageError("--peak and --domain are for PSNR and SSIM, which need --reference")


class Evaluation:
    """Gathers a row for each band of each result. A result that fails leaves the others."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.results = [found.path for found in find_inputs(request.results) if not found.left_out]
        if not self.results:
            raise UsageError(f"no image to score in {', '.join(request.results)}")
        self._references = Counterparts(request.reference, "--reference") if request.reference else None
        self._inputs = Counterparts(request.noisy, "--noisy") if request.noisy else None
        self._scales: dict[tuple[str, Layer, str | None, bool, str], Scale] = {}
        self._found: dict[tuple[str, Layer], LayerPlan] = {}
        self._surveys: dict[tuple[str, Layer, str | None, bool], tuple[LayerPlan, Survey]] = {}
        self.rows: list[dict[str, Any]] = []
        self.pictures: list[Pictures] = []

    @property
    def paths(self) -> list[str]:
        return self.results + [path for files in (self._references, self._inputs) if files for path in files.paths]

    def run(self, advance: Advance = lambda share: None) -> Iterator[str]:
        """Yield each distinct failure. `advance` is told of the shares of results that are done."""
        failures = set()
        for path in self.results:
            try:
                with ExitStack() as files:
                    self.rows += list(self._rows_of(path, files, advance))
            except InputError as error:
                del self.pictures[len(self.rows) :]
                if str(error) not in failures:
                    failures.add(str(error))
                    yield str(error)
        rank_within(self.rows, scene_of)

    def _rows_of(self, path: str, files: ExitStack, advance: Advance) -> Iterator[dict[str, Any]]:
        # --unit describes the inputs: a result may state another, from --out-unit.
        result = files.enter_context(_opened(path, replace(self._request.reading, unit=None)))
        reference, noisy = (
            files.enter_context(_opened(others.of(path), self._request.reading)) if others else None
            for others in (self._references, self._inputs)
        )
        if self._request.reading.bands and not any(each and each.options.bands for each in (result, reference, noisy)):
            result = files.enter_context(open_image(path, replace(self._request.reading, unit=None)))
        bands = bands_of(result)
        counterparts = [paired(bands, other) if other else [None] * len(bands) for other in (reference, noisy)]
        pixels = sum(math.prod(band.shape) for band in bands)

        for band, clean, before in zip(bands, *counterparts, strict=True):
            layers = [(each.source, each.layer) for each in (band, clean, before) if each]
            tiling = tiling_for(layers, self._request.resources)
            with result.caching(tiling.cache_bytes):
                scores = self._score(band, clean, before, tiling, lambda done: advance(done / pixels))
            yield {
                **dict.fromkeys(COLUMNS),
                **scores,
                "result": redact(path),
                "band": (before or clean or band).label,
                "method": recorded(result, SETTINGS_TAG, "method"),
                "reference": redact(reference.path) if reference else None,
                "noisy": redact(noisy.path) if noisy else None,
                "group": self._group_of(redact(path)),
            }

    def _group_of(self, path: str) -> str:
        """Of several folders that were named, the one that holds the result at any depth. Else its own folder."""
        folders = [name.rstrip("/") for name in self._request.results if path.startswith(name.rstrip("/") + "/")]
        return max(folders, key=len) if folders and len(self._request.results) > 1 else os.path.dirname(path) or "."

    def _score(
        self,
        result: FileBand,
        reference: FileBand | None,
        noisy: FileBand | None,
        tiling: Tiling,
        advance: Callable[[int], None],
    ) -> dict[str, Any]:
        request = self._request
        hint = request.reading.unit or result.input_unit or (reference.stated_unit if reference else None)
        before, survey = self._surveyed(noisy, hint) if noisy else (None, None)
        shared = before.unit if before else hint or result.stated_unit or UNKNOWN
        # Whatever `denoise` took its input to be, it kept that unit unless it was told otherwise.
        kept = result.input_unit == result.stated_unit and (noisy or request.reading.unit)
        image = result.reading(shared if kept or shared == UNKNOWN else result.stated_unit or shared)

        baseline = Baseline()
        if reference:
            clean = reference.reading(reference.stated_unit or shared)
            baseline = replace(baseline, reference=clean, scale=self._scale(reference, clean, tiling))
        if before:
            baseline = replace(baseline, noisy=before, survey=survey)
        elif request.regions:
            baseline = replace(baseline, survey=Survey.without_noisy(image, request.regions))

        if not (request.with_pictures and (reference or noisy) and len(self.pictures) < MAX_PICTURED):
            return score(image, baseline, tiling, lambda tile, faults: advance(tile.pixels))
        scores, pictures = _score_with_pictures(image, baseline, tiling, advance)
        self.pictures.append(pictures)
        return scores

    def _scale(self, band: FileBand, clean: Reading, tiling: Tiling) -> Scale:
        key = *band.key, clean.unit
        if key not in self._scales:
            self._scales[key] = Scale.of(clean, tiling, self._request.domain, self._request.peak)
        return self._scales[key]

    def _surveyed(self, band: FileBand, hint: str | None) -> tuple[Reading, Survey]:
        """The first result settles a noisy band's unit: the labels of the files beside it beat a guess from values."""
        if (band.source.path, band.layer) not in self._found:
            self._found |= {(band.source.path, each.layer): each for each in Inspector(band.source).inspect()}
        found = self._found[band.source.path, band.layer]
        if band.key not in self._surveys:
            unit = band.stated_unit or hint or found.stored_unit
            noisy = band.reading(unit, found)
            if unit != found.stored_unit or noisy.plan.calibration or found.calibration:
                noisy = noisy.remeasured()
            self._surveys[band.key] = noisy.plan, Survey.of(noisy, self._request.regions or Regions())
        plan, survey = self._surveys[band.key]
        return band.reading(plan.unit, plan), survey


def _score_with_pictures(
    result: Reading, baseline: Baseline, tiling: Tiling, advance: Callable[[int], None]
) -> tuple[dict[str, Any], Pictures]:
    noisy, reference = baseline.noisy, baseline.reference
    inputs = {name: image for name, image in (("noisy", noisy), ("reference", reference)) if image}
    edges = baseline.survey.regions.edges if baseline.survey else None
    first = next(iter(inputs.values()))
    in_decibels = first.is_speckle if noisy else first.unit != UNKNOWN and not first.is_grey
    gallery = Gallery(result.plan.shape, list(inputs), edges[len(edges) // 2] if edges else None, in_decibels)
    unit = "intensity" if noisy or in_decibels else first.unit

    def watch(tile: Window, faults: Pixels | None) -> None:
        for name, image in (inputs | {"result": result}).items():
            gallery.add(name, tile.origin, image.reader(unit)(tile))
        if faults is not None:
            gallery.add_faults(tile.origin, faults)
        advance(tile.pixels)

    return score(result, baseline, tiling, watch), gallery.pictures()


@contextmanager
def _opened(path: str, options: ReadOptions) -> Iterator[ImageFile]:
    """A file of one band is taken whole, since `denoise --bands` may have chosen that band already."""
    with open_image(path, replace(options, bands=None)) as source:
        if not options.bands or len(source.layers) == 1:
            yield source
            return
    with open_image(path, options) as source:
        yield source
