"""Scoring result files against clean and noisy files."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from gambid_cli.batch.inputs import find_inputs
from gambid_cli.batch.inspection import inspect
from gambid_cli.batch.pairing import Counterparts, FileBand, bands_of, paired, recorded
from gambid_cli.batch.records import SETTINGS_TAG
from gambid_cli.batch.resources import Resources, Tiling
from gambid_cli.batch.scoring import BYTES_PER_PIXEL, HALO, UNKNOWN, Baseline, Image, Scale, Survey, score
from gambid_cli.errors import InputError, UsageError
from gambid_cli.metrics import report
from gambid_cli.metrics.page import MAX_PICTURED, Panel
from gambid_cli.metrics.pictures import views_of
from gambid_cli.metrics.regions import Regions
from gambid_cli.rasters.options import Layer, ReadOptions
from gambid_cli.rasters.source import Source, gdal_session, open_raster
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


class _Noisy(NamedTuple):
    """What is kept of a noisy band between its results."""

    unit: str
    has_fill: bool
    speckle: bool
    survey: Survey | None = None


class Evaluation:
    """Gathers a row for each band of each result. A result that fails leaves the others."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.results = [found.path for found in find_inputs(request.results) if not found.left_out]
        if not self.results:
            raise UsageError(f"no image to score in {', '.join(request.results)}")
        self._references = Counterparts(request.reference, "--reference") if request.reference else None
        self._inputs = Counterparts(request.noisy, "--noisy") if request.noisy else None
        self._scales: dict[tuple[str, Layer, str | None, str], Scale] = {}
        self._noisy: dict[tuple[str, Layer, str | None], _Noisy] = {}
        self.rows: list[dict[str, Any]] = []
        self.panels: list[list[Panel]] = []

    @property
    def paths(self) -> list[str]:
        return self.results + [path for files in (self._references, self._inputs) if files for path in files.paths]

    def run(self, advance: Callable[[float], None] = lambda share: None) -> Iterator[str]:
        """Yield each distinct failure. `advance` is told of the shares of results that are done."""
        failures = set()
        for path in self.results:
            try:
                with ExitStack() as files:
                    self.rows += list(self._rows_of(path, files, advance))
            except InputError as error:
                del self.panels[len(self.rows) :]
                if str(error) not in failures:
                    failures.add(str(error))
                    yield str(error)
        report.rank_within(self.rows, report.scene_of)

    def _rows_of(self, path: str, files: ExitStack, advance: Callable[[float], None]) -> Iterator[dict[str, Any]]:
        # --unit describes the inputs: a result may state another, from --out-unit.
        result = files.enter_context(_opened(path, replace(self._request.reading, unit=None)))
        reference, noisy = (
            files.enter_context(_opened(others.of(path), self._request.reading)) if others else None
            for others in (self._references, self._inputs)
        )
        if self._request.reading.bands and not any(each and each.options.bands for each in (result, reference, noisy)):
            result = files.enter_context(open_raster(path, replace(self._request.reading, unit=None)))
        bands = bands_of(result)
        counterparts = [paired(bands, other) if other else [None] * len(bands) for other in (reference, noisy)]
        pixels = sum(math.prod(band.shape) for band in bands)

        def cache_bytes(rows: int) -> int:
            return sum(source.cache_bytes(rows) for source in (result, reference, noisy) if source)

        for band, clean, before in zip(bands, *counterparts, strict=True):
            tiling = self._request.resources.tiling(band.shape, HALO, BYTES_PER_PIXEL, cache_bytes)
            with gdal_session(tiling.cache_bytes):
                scores = self._score(band, clean, before, tiling, lambda done: advance(done / pixels))
            yield {
                **dict.fromkeys(report.COLUMNS),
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
        found = self._surveyed(noisy, hint) if noisy else None
        shared = found.unit if found else hint or result.stated_unit or UNKNOWN
        # Whatever `denoise` took its input to be, it kept that unit unless it was told otherwise.
        kept = result.input_unit == result.stated_unit and (noisy or request.reading.unit)
        image = result.image(shared if kept or shared == UNKNOWN else result.stated_unit or shared)

        baseline = Baseline()
        if reference:
            clean = reference.image(reference.stated_unit or shared)
            baseline = replace(baseline, reference=clean, scale=self._scale(reference, clean, tiling))
        if noisy and found:
            baseline = replace(baseline, noisy=noisy.image(found.unit, found.has_fill), survey=found.survey)
        elif request.regions:
            baseline = replace(baseline, survey=Survey.without_noisy(image, request.regions))

        if not (request.with_pictures and (reference or noisy) and len(self.panels) < MAX_PICTURED):
            return score(image, baseline, tiling, advance=advance)
        edges = baseline.survey.regions.edges if baseline.survey else None
        centre = edges[len(edges) // 2] if edges else None
        views = list(zip(views_of(image.shape, centre), views_of(image.shape, centre), strict=True))
        scores = score(image, baseline, tiling, views, advance)
        self.panels.append([Panel.of(*pair, speckle=bool(found and found.speckle)) for pair in views])
        return scores

    def _scale(self, band: FileBand, clean: Image, tiling: Tiling) -> Scale:
        key = *band.key, clean.unit
        if key not in self._scales:
            self._scales[key] = Scale.of(clean, tiling, self._request.domain, self._request.peak)
        return self._scales[key]

    def _surveyed(self, band: FileBand, hint: str | None) -> _Noisy:
        """The first result settles a noisy band's unit: the labels of the files beside it beat a guess from values."""
        if band.key not in self._noisy:
            for each in inspect(band.source):
                speckle = bool(each.noise and each.noise.is_speckle)
                key = band.source.path, each.layer, band.calibrate
                self._noisy[key] = _Noisy(each.reading.stored_unit, each.reading.has_fill, speckle)
        found = self._noisy[band.key]
        if found.survey is None:
            unit = band.stated_unit or hint or found.unit
            survey = Survey.of(band.image(unit, found.has_fill), self._request.regions or Regions(), found.speckle)
            found = self._noisy[band.key] = found._replace(unit=unit, survey=survey)
        return found


@contextmanager
def _opened(path: str, options: ReadOptions) -> Iterator[Source]:
    """A file of one band is taken whole, since `denoise --bands` may have chosen that band already."""
    with open_raster(path, replace(options, bands=None)) as source:
        if not options.bands or len(source.layers) == 1:
            yield source
            return
    with open_raster(path, options) as source:
        yield source
