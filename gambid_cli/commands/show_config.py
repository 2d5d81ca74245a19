"""`denoise --show-config`."""

import json
import os
from contextlib import suppress

import yaml

from gambid_cli.batch.records import EXTENT_FLAGS, FOUND_TAG, SETTINGS_TAG, SOURCE_TAG, read_record
from gambid_cli.errors import InputError
from gambid_cli.formats.table import read_tags
from gambid_cli.methods.table import METHODS
from gambid_cli.urls import redact


def as_config(path: str) -> str:
    """A config that makes this output again from its source. What was estimated is given in comments."""
    tags = read_tags(path.removesuffix(".dim") + ".data" if path.endswith(".dim") else path)
    if (record := read_record(tags)) is None:
        cause = "is not a result of gambid denoise" if os.path.exists(path) else "no such file"
        raise InputError(f"{path}: {cause}; give one of its outputs")
    source = record[SOURCE_TAG]
    flags = record[SETTINGS_TAG] | {name: source[name] for name in EXTENT_FLAGS if source.get(name)}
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
        comments.append(f"as one of {int(source['stack']['dates'])} files that were filtered together")
    with suppress(KeyError, TypeError):
        comments.append(f"as the last of {len(source['past'])} files that were filtered together")
    with suppress(KeyError, TypeError, ValueError):
        comments += [f"Found {json.dumps(band)}" for band in json.loads(tags[FOUND_TAG])]
    config = yaml.safe_dump({"version": 1, "denoise": flags}, sort_keys=False)
    return "".join(f"# {comment}\n" for comment in comments) + config
