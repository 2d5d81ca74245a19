"""Writing noisy images a tile at a time, from built-in scenes or from the user's files."""

import json
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from affine import Affine
from rasterio.crs import CRS

from gambid_cli.arrays import Pixels
from gambid_cli.batch.inputs import Input, find_inputs, identify, is_folder, pair_outputs
from gambid_cli.batch.inspection import declared_unit, not_a_picture
from gambid_cli.batch.pool import in_order
from gambid_cli.batch.progress import Progress
from gambid_cli.batch.protection import direct, protect
from gambid_cli.batch.recipe import Recipe, Shape
from gambid_cli.batch.resources import Resources
from gambid_cli.batch.sampling import read_sample
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.rasters.grid import Grid
from gambid_cli.rasters.options import Layer, ReadOptions, WriteOptions
from gambid_cli.rasters.options import Window as FileWindow
from gambid_cli.rasters.parts import fingerprint, parts_of
from gambid_cli.rasters.reading import Reading
from gambid_cli.rasters.sink import Sink, create_like, create_raster
from gambid_cli.rasters.source import Source, gdal_session, open_raster, read_tags
from gambid_cli.rasters.staging import clear_leftovers
from gambid_cli.simulate.fields import Seed
from gambid_cli.simulate.simulation import SignalError
from gambid_cli.urls import is_remote, public_name

SETTINGS_TAG = "GAMBID_SYNTH"
SETTINGS_FORMAT = 1
SAR_CRS, SAR_TRANSFORM = 32631, Affine(10, 0, 500_000, 0, -10, 5_400_000)
"""The `sar` scene has 10 m pixels in UTM zone 31 north."""

_BYTES_PER_PIXEL = 80
_HALO = 128
"""Noise is drawn in whole cells, which reach about this far beyond a tile."""


class Job(NamedTuple):
    source: Input | None
    """None for a built-in scene."""
    noisy: Path
    clean: Path | None


class Plane(NamedTuple):
    """One layer to be made."""

    layer: Layer
    shape: Shape
    read: Callable[[Window], Pixels]
    recipe: Recipe
    seed: Seed


def plan_jobs(names: Sequence[str], scene: str | None, output: str, clean_out: str | None) -> list[Job]:
    """Name every output before any is written. All are TIFF, since PNG would clip the noise."""
    output, clean_out = direct(output), clean_out and direct(clean_out)
    for target in filter(None, (output, clean_out)):
        if not is_folder(target) and Path(target).suffix.lower() in (".png", ".jpg", ".jpeg"):
            raise UsageError(f"{target}: a picture format would clip the noise; name the output .tif")
    found = [] if scene else find_inputs(names, output)
    if scene:
        inputs = [Input("", PurePath(f"{scene}.tif"))]
    else:
        inputs = [replace(i, name=i.name.with_suffix(".tif")) for i in found if not i.left_out]
    noisy = [target for _, target in pair_outputs(inputs, output)]
    clean = [target for _, target in pair_outputs(inputs, clean_out)] if clean_out else []
    if shared := set(map(os.path.realpath, noisy)) & set(map(os.path.realpath, clean)):
        raise UsageError(f"{min(shared)} would be both the noisy and the clean image; name another --clean-out")
    protect([item.path for item in found], [*noisy, *clean])
    for folder in {target.parent for target in (*noisy, *clean)}:
        clear_leftovers(folder)
    return [Job(None if scene else item, noisy[k], clean[k] if clean else None) for k, item in enumerate(inputs)]


def _has_changed_since(source: str, output: Path) -> bool:
    """Of the input's other files, such as a header."""
    others = [part for part in parts_of(source)[1:] if not part.endswith((".aux.xml", ".ovr"))]
    return any(os.stat(part).st_mtime_ns > output.stat().st_mtime_ns for part in others)


def _read(source: Source, layer: Layer, window: Window) -> Pixels:
    return source.read(layer, FileWindow(*window))


@dataclass(frozen=True)
class Synthesis:
    recipe: Recipe
    scene: str | None
    shape: Shape
    writing: WriteOptions
    resources: Resources
    overwrite: bool = False

    def run(self, job: Job, progress: Progress) -> Recipe | None:
        """Write a job's outputs, as one unit of progress. Gives what was applied, or None if they are up to date."""
        if job.source is None:
            return self._from_scene(job, progress)
        with open_raster(job.source.path, ReadOptions(unit=self.recipe.unit)) as source:
            return self._from_file(job, job.source, source, progress)

    def _from_scene(self, job: Job, progress: Progress) -> Recipe | None:
        name, recipe = str(self.scene), self.recipe
        grid = Grid(self.shape, CRS.from_epsg(SAR_CRS), SAR_TRANSFORM) if name == "sar" else Grid(self.shape)
        plane = Plane(Layer(0, 1), self.shape, partial(recipe.clean_scene, name, self.shape), recipe, recipe.seed)

        def create(path: Path, tags: dict[str, str]) -> AbstractContextManager[Sink]:
            return create_raster(path, grid, unit=recipe.label, tags=tags, options=self.writing)

        return self._write(job, {"scene": name, "size": list(self.shape)}, [plane], create, progress)

    def _from_file(self, job: Job, item: Input, source: Source, progress: Progress) -> Recipe | None:
        readings: list[Reading] = []
        planes = []
        for layer in source.layers:
            if extra := not_a_picture(source, layer):
                twin = next((reading for reading in readings if reading.layer == extra.twin_of), None)
                readings.append(replace(extra, unit=twin.unit, linear=twin.linear) if twin else extra)
                continue
            recipe = self._recipe_for(source, layer)
            readings.append(Reading(source, layer, recipe.label or "unknown", linear=recipe.label or "intensity"))
            # By name, so that a file's noise does not depend on the other files of the run.
            seed = recipe.seed, zlib.crc32(os.fsencode(item.name.as_posix())), *layer
            planes.append(Plane(layer, source.shape_of(layer), partial(_read, source, layer), recipe, seed))
        if not planes:
            raise InputError(f"{item.path}: has no band to add noise to")

        def create(path: Path, tags: dict[str, str]) -> AbstractContextManager[Sink]:
            return create_like(source, path, readings, self.writing, tags=tags)

        origin = {
            "source": public_name(item.path),
            "source_size_and_time": list(identify(item.path)[1:]),
            "source_files": fingerprint(parts_of(item.path)),
        }
        return self._write(job, origin, planes, create, progress, source.cache_bytes)

    def _recipe_for(self, source: Source, layer: Layer) -> Recipe:
        """A clean file has no speckle to show its unit, so only its labels count."""
        unit, why = declared_unit(source, layer, read_sample(source, layer)[1]) or (None, "")
        if unit in (None, "complex") or not (self.recipe.simulation.looks or unit == "db"):
            return self.recipe
        try:
            return replace(self.recipe, unit=unit)
        except UsageError as error:
            raise InputError(f"{source.path}: is in {unit} ({why}), and {error}") from None

    def _write(
        self,
        job: Job,
        origin: Mapping[str, object],
        planes: list[Plane],
        create: Callable[[Path, dict[str, str]], AbstractContextManager[Sink]],
        progress: Progress,
        cache: Callable[[int], int] = lambda rows: 0,
    ) -> Recipe | None:
        recipe = planes[0].recipe
        storage = {"dtype": self.writing.dtype or "float32", "cog": self.writing.cog, "co": dict(self.writing.creation)}
        common = {"format": SETTINGS_FORMAT, **origin, **storage}
        wanted = {job.noisy: common | recipe.as_settings()}
        if job.clean:
            wanted[job.clean] = common | {"law": "none", "unit": recipe.label, "seed": recipe.seed}
        tags = {path: json.dumps(settings) for path, settings in wanted.items() if self._is_due(job, path, settings)}
        if not tags:
            progress.advance(1)
            return None
        with ExitStack() as stack:
            tilings = [self.resources.tiling(plane.shape, _HALO, _BYTES_PER_PIXEL, cache) for plane in planes]
            stack.enter_context(gdal_session(tilings[0].cache_bytes))
            sinks = {path: stack.enter_context(create(path, {SETTINGS_TAG: text})) for path, text in tags.items()}

            def tasks() -> Iterator[tuple[Plane, Window, float]]:
                for plane, tiling in zip(planes, tilings, strict=True):
                    yield from ((plane, Window(*tile), 1 / len(tiling.tiles) / len(planes)) for tile in tiling.tiles)

            def make(task: tuple[Plane, Window, float]) -> tuple[Layer, Window, dict[Path, Pixels]]:
                plane, window, share = task
                noisy = partial(plane.recipe.noisy, plane.read, plane.shape, seed=plane.seed)
                try:
                    pixels = {path: noisy(window) if path == job.noisy else plane.read(window) for path in sinks}
                except SignalError as error:
                    raise InputError(f"{job.source.path if job.source else self.scene}: {error}") from None
                progress.advance(share)
                return plane.layer, window, pixels

            # Written in order, so that the file's bytes do not depend on the threads' timing.
            for layer, window, pixels in stack.enter_context(closing(in_order(make, tasks(), tilings[0].threads))):
                for path, sink in sinks.items():
                    sink.write(layer, FileWindow(*window), pixels[path])
            for sink in sinks.values():
                sink.finish()
        return recipe

    def _is_due(self, job: Job, path: Path, settings: Mapping[str, object]) -> bool:
        if self.overwrite or not os.path.lexists(path):
            return True
        with suppress(KeyError, TypeError, ValueError, RecursionError):
            old = dict(json.loads(read_tags(path)[SETTINGS_TAG]))
            if job.source and "source_files" not in old and not _has_changed_since(job.source.path, path):
                # The first release noted only the file that was named, and a URL with its signature.
                name = str(old["source"]).partition("?")[0] if is_remote(job.source.path) else old["source"]
                old |= {"source": name, "source_files": settings["source_files"]}
            if old == json.loads(json.dumps(settings)):
                return False
        raise InputError(
            f"{path}: exists, and was not made from this input with these settings; pass --overwrite to replace it"
        )
