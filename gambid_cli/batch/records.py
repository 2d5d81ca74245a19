"""What an output records of its making, and whether that makes a job needless, needed, or a danger to the file."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gambid_cli.batch.inputs import identify
from gambid_cli.batch.integrity import is_intact, is_whole
from gambid_cli.batch.jobs import Job, Request
from gambid_cli.errors import InputError
from gambid_cli.formats.matrix.names import description_of
from gambid_cli.formats.medical.names import is_dicom
from gambid_cli.formats.parts import digest, fingerprint, parts_of
from gambid_cli.formats.table import read_tags
from gambid_cli.methods.table import METHODS
from gambid_cli.urls import public_name, unsigned

FORMAT = 2
SETTINGS_TAG, SOURCE_TAG, FOUND_TAG = "GAMBID_SETTINGS", "GAMBID_SOURCE", "GAMBID_FOUND"
EXTENT_FLAGS = ("crop", "bbox", "bands")
_RECORDED_BANDS = 32
"""A volume's thousands of pages would swamp its tags. The report lists them all."""

Record = dict[str, Any]
"""The content of the settings and source tags."""


def records_of(jobs: Sequence[Job]) -> list[Record]:
    """Taken before the inputs are read, so that a change during the run shows in the next."""
    inputs = {path: _describe(path) for path in jobs[0].stack or [job.source for job in jobs]}
    stack: dict[str, Any] = {}
    if jobs[0].request.settings.past:
        stack["past"] = list(map(digest, inputs.values()))
    elif jobs[0].stack:
        stack["stack"] = {"dates": len(inputs), "digest": digest(list(inputs.values()))}
    return [_record(job, inputs[job.source] | stack) for job in jobs]


def _describe(path: str) -> dict[str, Any]:
    """Outputs are shared, so they know their source's folder or address only by a digest."""
    absolute, size, modified = identify(path)
    return _place(absolute) | {"size": size, "mtime_ns": modified, "files": fingerprint(parts_of(path))}


def _place(absolute: str) -> dict[str, Any]:
    name = "DICOM" if is_dicom(absolute) else public_name(absolute)  # Exports are often named after the patient.
    return {"name": name, "location": digest(unsigned(absolute))}


def _record(job: Job, inputs: Mapping[str, Any]) -> Record:
    read, flags = job.request.read, _as_flags(job.request)
    revision = METHODS[job.request.settings.method].revision
    source = {"format": FORMAT, **inputs, "crop": read.crop, "bands": read.bands, "revision": revision}
    if read.bbox:
        source["bbox"] = read.bbox
    if "dictionary" in flags:
        source["dictionary"] = _describe(flags["dictionary"])
        flags["dictionary"] = public_name(flags["dictionary"])
    return json.loads(json.dumps({SETTINGS_TAG: flags, SOURCE_TAG: source}))


def _as_flags(request: Request) -> dict[str, Any]:
    """The flags that give this result, with the method's defaults spelled out. Area and bands are the extent."""
    settings, read, write = request.settings, request.read, request.write
    flags = {
        "method": settings.method,
        **METHODS[settings.method].tuning,
        **settings.tuning,
        "joint": settings.joint,
        "stack": settings.stack or None,
        "past": settings.past,
        "volume": settings.volume,
        "hot-pixels": settings.hot_pixels or None,
        "noise": settings.noise.law,
        **{name: getattr(settings.noise, name) for name in ("looks", "sigma", "gain", "correlation")},
        "unit": read.unit or "auto",
        "nodata": None if read.nodata is None else repr(read.nodata),  # JSON has no NaN.
        "calibrate": read.calibrate,
        "keep-thermal-noise": read.keep_thermal_noise if read.calibrate else None,
        "out-unit": settings.out_unit,
        "dtype": write.dtype,
        "cog": write.cog or None,
        "co": dict(write.creation) or None,
    }
    return {name: value for name, value in flags.items() if value is not None}


def as_tags(record: Record, bands: list[dict[str, Any]]) -> dict[str, str]:
    return {tag: json.dumps(content) for tag, content in (record | {FOUND_TAG: bands[:_RECORDED_BANDS]}).items()}


def read_record(tags: Mapping[str, str]) -> Record | None:
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        record = {tag: json.loads(tags[tag]) for tag in (SETTINGS_TAG, SOURCE_TAG)}
        if record[SOURCE_TAG]["format"] == 1:  # It holds the source's path.
            record[SOURCE_TAG] |= _place(record[SOURCE_TAG]["path"])
        if "calibrate" in record[SETTINGS_TAG]:  # A record that does not say is from before noise was removed.
            record[SETTINGS_TAG] = {"keep-thermal-noise": True} | record[SETTINGS_TAG]
        if record[SOURCE_TAG]["format"] in (1, FORMAT) and record[SETTINGS_TAG]["method"]:
            return record
    return None


def why_needed(job: Job, record: Record) -> str | None:
    """None if the output is up to date. Raises InputError if writing it would destroy something."""
    if job.request.overwrite:
        return "--overwrite" if os.path.lexists(job.output) else "new"
    if job.preview and os.path.lexists(job.preview) and not (job.preview.is_file() and is_intact(job.preview)):
        raise _refusal(job.preview, "exists, and is not a preview as gambid made it")
    if not os.path.lexists(job.output):
        for description in filter(os.path.lexists, description_of(job.output)):
            raise _refusal(Path(description), "exists, and is not a result of gambid denoise")
        return "new"
    old = read_record(read_tags(job.output)) if job.output.is_file() or job.output.is_dir() else None
    if old is None:
        raise _refusal(job.output, "exists, and is not a result of gambid denoise")
    was, now = old[SOURCE_TAG], record[SOURCE_TAG]
    if was.get("location") != now["location"] and not _has_moved(was, now):
        other = f"{'another ' * (was.get('name') == now['name'])}{was.get('name')}"
        raise _refusal(job.output, f"holds the result of {other}, not of {job.source}")
    if _extent(was) != _extent(now):
        raise _refusal(job.output, f"holds {_extent(was)}, and this run would write {_extent(now)}")
    if "past" in now and isinstance(was.get("past"), list) and was["past"][-len(now["past"]) :] == now["past"]:
        now = now | {"past": was["past"]}  # Clearing out the oldest inputs must not cost later results their dates.

    changes = {
        "an earlier release made it": was["format"] != FORMAT,
        "the settings have changed": old[SETTINGS_TAG] != record[SETTINGS_TAG],
        "the method has been revised": was.get("revision") != now["revision"],
        "the stack has changed": any(was.get(key) != now.get(key) for key in ("stack", "past")),
        "the input has changed": was != now,
        "a file of it is missing": not is_whole(job.output),
        "the preview is missing": job.preview and not job.preview.exists(),
    }
    reason = next((change for change, happened in changes.items() if happened), None)
    if not is_intact(job.output, quick=reason is None):
        raise _refusal(job.output, "has been edited since gambid wrote it")
    return reason


def _has_moved(was: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Only format 1 says where its source was, so that one can see that it is there no longer."""
    is_alike = now["size"] and all(was.get(key) == now[key] for key in ("name", "size", "mtime_ns"))
    return bool(is_alike) and "path" in was and not identify(was["path"])[1]


def _extent(source: Mapping[str, Any]) -> str:
    flags = [f"--{name} {','.join(map(str, source[name]))}" for name in EXTENT_FLAGS if source.get(name)]
    return " ".join(flags) or "the whole scene"


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}; name another output, or pass --overwrite to replace it")
