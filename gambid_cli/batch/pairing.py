"""Which file and band of the clean or noisy images goes with a result."""

import json
import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import PurePath

from gambid_cli.batch.inputs import find_inputs
from gambid_cli.batch.synthesis import SETTINGS_TAG as SYNTH_TAG
from gambid_cli.core.image import Layer
from gambid_cli.core.unit_names import UNITS, UNKNOWN
from gambid_cli.errors import InputError, UsageError
from gambid_cli.formats.file import ImageFile
from gambid_cli.formats.options import CALIBRATIONS
from gambid_cli.formats.radar.calibration import read_calibration
from gambid_cli.formats.radar.labels import CALIBRATION_TAG, REASON_TAG, THERMAL_NOISE_TAG, UNIT_TAG
from gambid_cli.formats.radar.safe import Product
from gambid_cli.pipeline.evaluate import Reading
from gambid_cli.pipeline.inspection import stated_unit
from gambid_cli.pipeline.layer_plan import LayerPlan


class Counterparts:
    """One file that serves every result, or a folder whose files share their results' names."""

    def __init__(self, name: str, flag: str) -> None:
        self._name, self._flag = name, flag
        found = [item for item in find_inputs([name]) if not item.left_out]
        self.paths = [item.path for item in found]
        if not self.paths:
            raise UsageError(f"{name}: holds no image to use as {flag}")
        self._by_stem = defaultdict(list)
        for item in found:
            for stem in {PurePath(item.path).stem, item.name.stem}:  # The result of i_VV is named Intensity_VV.
                self._by_stem[stem].append(item.path)

    def of(self, result: str) -> str:
        if len(self.paths) == 1 and (os.path.isdir(self.paths[0]) or not os.path.isdir(self._name)):
            return self.paths[0]
        stem = PurePath(result).stem
        likeness = {path: _shared_folders(path, result) for path in self._by_stem.get(stem, ())}
        most = max(likeness.values(), default=0)
        closest = [path for path, shared in likeness.items() if shared == most]
        if len(closest) == 1:
            return closest[0]
        fault = f"several images named {stem} ({', '.join(closest[:2])})" if closest else f"no image named {stem}"
        raise InputError(f"{result}: {self._name} holds {fault}; give the one file as {self._flag}")


def _shared_folders(one: str, other: str) -> int:
    """How many of the innermost folders have the same names."""
    mine, theirs = (reversed(PurePath(os.path.abspath(path)).parent.parts) for path in (one, other))
    return sum(takewhile(bool, map(eq, mine, theirs, strict=False)))


@dataclass(frozen=True)
class FileBand:
    source: ImageFile
    layer: Layer
    label: str
    """The band's name or number, with its page if the file has several."""
    calibrate: str | None = None
    """For raw Sentinel-1 numbers: what the result beside them was calibrated to."""
    removes_noise: bool = False
    """Whether that result is without its thermal noise."""

    @property
    def key(self) -> tuple[str, Layer, str | None, bool]:
        return self.source.path, self.layer, self.calibrate, self.removes_noise

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape_of(self.layer)

    @property
    def input_unit(self) -> str | None:
        """What `gambid denoise` took its input to be, if it wrote this band and knew."""
        found = re.match(r"read as (\w+):", self._tag(REASON_TAG))
        return found[1] if found and found[1] in UNITS else None

    @cached_property
    def stated_unit(self) -> str | None:
        """From the flag, the type, tags or names. Filtered and clean values say nothing of their own unit."""
        if self.source.band(self.layer).dtype.kind == "c":
            return "intensity"
        if self.source.options.unit:
            return self.source.options.unit
        if self._tag(REASON_TAG) and self._tag(UNIT_TAG) == "db":
            return "db"  # Values cannot rule it out, as they can for a noisy file: these are filtered.
        stated = stated_unit(self.source, self.layer).unit
        return None if stated == UNKNOWN else stated

    def reading(self, unit: str, found: LayerPlan | None = None) -> Reading:
        """`found` has the fill and the noise of a noisy band."""
        table = None
        if self.calibrate:
            table = read_calibration(Product(self.source.path), self.shape, self.calibrate, self.removes_noise)
            table = replace(table, subtracts_first=True)
        plan = replace(found or LayerPlan.of(self.source, self.layer), unit=unit, calibration=table)
        header = self.source.band(self.layer)
        is_8_bit = header.dtype == "uint8" and (header.scale, header.offset) == (1, 0)
        is_grey = is_8_bit or (unit != "db" and recorded(self.source, SYNTH_TAG, "scene") not in (None, "sar"))
        return Reading(self.source, plan, is_grey)

    def _tag(self, name: str) -> str:
        return self.source.band(self.layer).tags.get(name) or self.source.tags.get(name, "")


def recorded(source: ImageFile, tag: str, key: str) -> str | None:
    """One of the settings that a command of ours left in its output's tags."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return str(json.loads(source.tags[tag])[key])
    return None


def bands_of(source: ImageFile) -> list[FileBand]:
    layers = source.pictures
    uses = Counter((layer.page, source.band(layer).name) for layer in layers)

    def label(layer: Layer) -> str:
        name = source.band(layer).name
        band = name if name and uses[layer.page, name] == 1 else str(layer.band)
        return f"{band} of page {layer.page + 1}" if layers[-1].page else band

    return [FileBand(source, layer, label(layer)) for layer in layers]


def paired(bands: list[FileBand], other: ImageFile) -> list[FileBand]:
    """The other file's band for each of a result's: by name if all have one that it knows, else in order."""
    result, others = bands[0].source, bands_of(other)
    named = {band.label.lower(): band for band in others if not band.label[0].isdigit()}
    if all(band.label.lower() in named for band in bands):
        others = [named[band.label.lower()] for band in bands]
    elif len(others) != len(bands):
        raise InputError(
            f"{result.path}: its shape differs from that of {other.path} "
            f"({len(bands)} against {len(others)} bands or pages); choose with --bands"
        )
    for band, counterpart in zip(bands, others, strict=True):
        if band.shape != counterpart.shape:
            sizes = "{}x{} against {}x{} pixels".format(*band.shape, *counterpart.shape)
            raise InputError(
                f"{result.path}: its shape differs from that of {other.path} ({sizes}); compare images of one size"
            )
    # A plain picture makes no claim about where it lies.
    if result.grid.is_georeferenced and other.grid.is_georeferenced and (how := result.grid.difference(other.grid)):
        raise InputError(f"{result.path}: its grid differs from that of {other.path} in {how}; put both on one grid")
    quantity = result.tags.get(CALIBRATION_TAG)
    if quantity in CALIBRATIONS:
        is_raw = [other.labels(band.layer).is_uncalibrated() for band in others]
        return [
            replace(band, calibrate=quantity, removes_noise=THERMAL_NOISE_TAG in result.tags) if raw else band
            for band, raw in zip(others, is_raw, strict=True)
        ]
    return others
