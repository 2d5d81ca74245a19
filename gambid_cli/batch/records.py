"""What an output records of its making, and whether that makes a job needless, due, or a danger to the file."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gambid_cli.batch.inputs import identify
from gambid_cli.batch.jobs import Job
from gambid_cli.batch.seal import is_intact, is_whole
from gambid_cli.errors import InputError
from gambid_cli.methods.table import METHODS
from gambid_cli.rasters.matrices import description_of
from gambid_cli.rasters.parts import digest, fingerprint, parts_of
from gambid_cli.rasters.source import read_tags
from gambid_cli.urls import public_name, redact, unsigned

FORMAT = 2
SETTINGS_TAG, SOURCE_TAG, FOUND_TAG = "GAMBID_SETTINGS", "GAMBID_SOURCE", "GAMBID_FOUND"
_RECORDED_BANDS = 32
"""A volume's thousands of pages would swamp its tags. The report lists them all."""

Record = dict[str, Any]
"""The content of the settings and source tags."""


def records_of(jobs: Sequence[Job]) -> list[Record]:
    """Taken before the inputs are read, so that a change during the run shows in the next."""
    inputs = {path: _describe(path) for path in jobs[0].stack or [job.source for job in jobs]}
    stack = {"stack": {"dates": len(inputs), "digest": digest(list(inputs.values()))}} if jobs[0].stack else {}
    return [_record(job, inputs[job.source] | stack) for job in jobs]


def _describe(path: str) -> dict[str, Any]:
    """Outputs are shared, so they know their source's folder or address only by a digest."""
    absolute, size, modified = identify(path)
    return _place(absolute) | {"size": size, "mtime_ns": modified, "files": fingerprint(parts_of(path))}


def _place(absolute: str) -> dict[str, Any]:
    return {"name": public_name(absolute), "location": digest(unsigned(absolute))}


def _record(job: Job, inputs: Mapping[str, Any]) -> Record:
    read, flags = job.settings.read, job.settings.as_flags()
    revision = METHODS[job.settings.method].revision
    source = {"format": FORMAT, **inputs, "crop": read.crop, "bands": read.bands, "revision": revision}
    if "dictionary" in flags:
        source["dictionary"] = _describe(flags["dictionary"])
        flags["dictionary"] = public_name(flags["dictionary"])
    return json.loads(json.dumps({SETTINGS_TAG: flags, SOURCE_TAG: source}))


def as_tags(record: Record, bands: list[dict[str, Any]]) -> dict[str, str]:
    return {tag: json.dumps(content) for tag, content in (record | {FOUND_TAG: bands[:_RECORDED_BANDS]}).items()}


def read_record(tags: Mapping[str, str]) -> Record | None:
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        record = {tag: json.loads(tags[tag]) for tag in (SETTINGS_TAG, SOURCE_TAG)}
        if record[SOURCE_TAG]["format"] == 1:  # It holds the source's path.
            record[SOURCE_TAG] |= _place(record[SOURCE_TAG]["path"])
        if record[SOURCE_TAG]["format"] in (1, FORMAT) and record[SETTINGS_TAG]["method"]:
            return record
    return None


def why_due(job: Job, record: Record) -> str | None:
    """None if the output is up to date. Raises InputError if writing it would destroy something."""
    if job.overwrite:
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

    changes = {
        "an earlier release made it": was["format"] != FORMAT,
        "the settings have changed": old[SETTINGS_TAG] != record[SETTINGS_TAG],
        "the method has been revised": was.get("revision") != now["revision"],
        "the stack has changed": was.get("stack") != now.get("stack"),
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
    flags = [f"--{name} {','.join(map(str, source[name]))}" for name in ("crop", "bands") if source.get(name)]
    return " ".join(flags) or "the whole scene"


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}; name another output, or pass --overwrite to replace it")


def as_config(path: str) -> str:
    """A config that makes this output again from its source. What was estimated is given in comments."""
    import yaml

    tags = read_tags(path.removesuffix(".dim") + ".data" if path.endswith(".dim") else path)
    if (record := read_record(tags)) is None:
        cause = "is not a result of gambid denoise" if os.path.exists(path) else "no such file"
        raise InputError(f"{path}: {cause}; give one of its outputs")
    source = record[SOURCE_TAG]
    flags = record[SETTINGS_TAG] | {name: source[name] for name in ("crop", "bands") if source.get(name)}
    # In the method's own section, the tuning does not stand in the way of --method.
    method = METHODS.get(flags["method"])
    tuning = {name: flags.pop(name) for name in (method.tuning if method else ()) if name in flags}
    flags |= {flags["method"]: tuning} if tuning else {}
    # JSON spells out line breaks, so that no name can end its comment.
    origin = json.dumps(redact(str(source.get("path") or source.get("name"))))
    comments = [f"Made by gambid {json.dumps(tags.get('GAMBID_VERSION'))[1:-1]} from {origin}"]
    if method and source.get("revision", 1) != method.revision:
        comments.append("with another revision of the method, so the pixels may differ now")
    if "dictionary" in tuning and source["format"] != 1:
        comments.append("The dictionary's folder is not recorded; add it below")
    with suppress(KeyError, TypeError):
        comments.append(f"as one of a stack of {int(source['stack']['dates'])} dates")
    with suppress(KeyError, TypeError, ValueError):
        comments += [f"Found {json.dumps(band)}" for band in json.loads(tags[FOUND_TAG])]
    config = yaml.safe_dump({"version": 1, "denoise": flags}, sort_keys=False)
    return "".join(f"# {comment}\n" for comment in comments) + config
