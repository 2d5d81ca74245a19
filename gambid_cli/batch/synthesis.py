"""Writing noisy images a tile at a time, from built-in scenes or from the user's files."""

import json
import math
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from gambid_cli.batch.inputs import Input, find_inputs, identify, is_folder, pair_outputs
from gambid_cli.batch.jobs import Advance
from gambid_cli.batch.protection import direct, protect
from gambid_cli.core.arrays import Pixels
from gambid_cli.core.image import Image, Layer
from gambid_cli.core.unit_names import UNKNOWN
from gambid_cli.core.window import Window
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.gdal.session import gdal_session
from gambid_cli.formats.grid import Grid
from gambid_cli.formats.options import ReadOptions, WriteOptions
from gambid_cli.formats.parts import fingerprint, parts_of
from gambid_cli.formats.sink import Sink, create_like, create_raster
from gambid_cli.formats.staging import clear_leftovers
from gambid_cli.formats.table import open_image, read_tags
from gambid_cli.pipeline.inspection import passed_through, stated_unit
from gambid_cli.pipeline.layer_plan import LayerPlan
from gambid_cli.pipeline.resources import Resources
from gambid_cli.pipeline.synthesize import Scene, Synthesis, synthesize
from gambid_cli.simulate.fields import Seed
from gambid_cli.urls import is_remote, public_name

SETTINGS_TAG = "GAMBID_SYNTH"
SETTINGS_FORMAT = 1
SAR_CRS, SAR_CORNER, SAR_PIXEL = 32631, (500_000, 5_400_000), 10
"""The `sar` scene has 10 m pixels in UTM zone 31 north."""
Create = Callable[..., AbstractContextManager[Sink]]
"""Takes a path and `tags`."""


class Job(NamedTuple):
    source: Input | None
    """None for a built-in scene."""
    noisy: Path
    clean: Path | None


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


@dataclass(frozen=True)
class Request:
    synthesis: Synthesis
    scene: Scene | None
    writing: WriteOptions
    resources: Resources
    overwrite: bool = False

    def run(self, job: Job, advance: Advance) -> Synthesis | None:
        """Write a job's outputs, as one unit of progress. Gives what was applied, or None if they are up to date."""
        if self.scene:
            return self._from_scene(job, self.scene, advance)
        assert job.source is not None
        with open_image(job.source.path, ReadOptions(unit=self.synthesis.unit)) as source:
            return self._from_file(job, job.source, source, advance)

    def _from_scene(self, job: Job, scene: Scene, advance: Advance) -> Synthesis | None:
        grid = Grid.north_up(scene.shape, SAR_CRS, SAR_CORNER, SAR_PIXEL) if scene.name == "sar" else Grid(scene.shape)
        create = partial(create_raster, grid=grid, unit=self.synthesis.label, options=self.writing)
        layers = {scene.layers[0]: (self.synthesis, self.synthesis.seed)}
        return self._write(job, {"scene": scene.name, "size": list(scene.shape)}, scene, layers, create, advance)

    def _from_file(self, job: Job, item: Input, source: ImageFile, advance: Advance) -> Synthesis | None:
        layers: dict[Layer, tuple[Synthesis, Seed]] = {}
        pictures = {}
        for layer in (layer for layer in source.layers if source.hints(layer).is_picture):
            synthesis = self._for_layer(source, layer)
            pictures[layer] = LayerPlan.of(source, layer, synthesis.label or UNKNOWN, synthesis.label or "intensity")
            # By name, so that a file's noise does not depend on the other files of the run.
            layers[layer] = synthesis, (synthesis.seed, zlib.crc32(os.fsencode(item.name.as_posix())), *layer)
        if not layers:
            raise InputError(f"{item.path}: has no band to add noise to")
        plans = [pictures.get(layer) or passed_through(source, layer, pictures) for layer in source.layers]
        create = partial(create_like, source, plans=plans, options=self.writing)
        origin = {
            "source": public_name(item.path),
            "source_size_and_time": list(identify(item.path)[1:]),
            "source_files": fingerprint(parts_of(item.path)),
        }
        return self._write(job, origin, source, layers, create, advance)

    def _for_layer(self, source: ImageFile, layer: Layer) -> Synthesis:
        """A clean file has no speckle to show its unit, so only its labels count."""
        unit, why, *_ = stated_unit(source, layer)
        if unit in (UNKNOWN, "complex") or not (self.synthesis.simulation.looks or unit == "db"):
            return self.synthesis
        try:
            return replace(self.synthesis, unit=unit)
        except UsageError as error:
            raise InputError(f"{source.path}: is in {unit} ({why}), and {error}") from None

    def _write(
        self,
        job: Job,
        origin: Mapping[str, object],
        image: Image,
        layers: Mapping[Layer, tuple[Synthesis, Seed]],
        create: Create,
        advance: Advance,
    ) -> Synthesis | None:
        synthesis = next(iter(layers.values()))[0]
        storage = {"dtype": self.writing.dtype or "float32", "cog": self.writing.cog, "co": dict(self.writing.creation)}
        common = {"format": SETTINGS_FORMAT, **origin, **storage}
        wanted = {job.noisy: common | synthesis.as_settings()}
        if job.clean:
            wanted[job.clean] = common | {"law": "none", "unit": synthesis.label, "seed": synthesis.seed}
            wanted[job.clean] |= synthesis.as_settings() if synthesis.imaging else {}
        tags = {path: json.dumps(settings) for path, settings in wanted.items() if self._is_needed(job, path, settings)}
        if not tags:
            advance(1)
            return None
        pixels = sum(math.prod(image.shape_of(layer)) for layer in layers)

        def store(layer: Layer, tile: Window, noisy: Pixels, clean: Pixels | None) -> None:
            for path, sink in sinks.items():
                sink.write(
                    layer, tile, noisy if path == job.noisy else image.read(layer, tile) if clean is None else clean
                )
            advance(tile.pixels / pixels)

        with gdal_session(0), ExitStack() as stack:
            sinks = {path: stack.enter_context(create(path, tags={SETTINGS_TAG: text})) for path, text in tags.items()}
            synthesize(image, layers, self.resources, store)
            for sink in sinks.values():
                sink.finish()
        return synthesis

    def _is_needed(self, job: Job, path: Path, settings: Mapping[str, object]) -> bool:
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
