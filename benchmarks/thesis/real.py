"""Link the images of the user's folder under names that Make can take, and list them.

python -m benchmarks.thesis.real FOLDER WORK
"""

import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from gambid_cli.batch.evaluation import Evaluation, Request
from gambid_cli.batch.inputs import find_inputs
from gambid_cli.commands.messages import say
from gambid_cli.errors import InputError
from gambid_cli.formats.options import ReadOptions
from gambid_cli.formats.staging import staged
from gambid_cli.formats.table import open_image

MAX_PIXELS = 4096**2
_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg")
"""Formats that need no file beside them, which a link would leave behind."""


def check(path: str) -> None:
    """Refuse an image to which the thesis's protocol does not apply."""
    if not path.lower().endswith(_SUFFIXES) or not os.path.isfile(path):
        raise InputError(f"{path}: is not a TIFF, PNG or JPEG file")
    with open_image(path) as source:
        if len(source.headers) > 1 or math.prod(source.shape) > MAX_PIXELS:
            raise InputError(f"{path}: is not one page of at most {MAX_PIXELS} pixels; cut out a part")
    evaluation = Evaluation(Request([path], noisy=path, reading=ReadOptions(bands=(1,))))
    for failure in evaluation.run():
        raise InputError(failure)
    if not (0 < evaluation.rows[0]["enl_noisy"] < math.inf and math.isfinite(evaluation.rows[0]["cnr_noisy"])):
        raise InputError(f"{path}: has no noisy flat area, or no edge")


def cases(folder: str) -> Iterator[tuple[str, Path]]:
    taken = set()
    for found in find_inputs([folder]):
        try:
            if found.left_out:
                raise InputError(f"{found.path}: {found.left_out}")
            check(found.path)
        except InputError as error:
            say(f"left out {error}")
            continue
        name = stem = "real-" + re.sub(r"[^A-Za-z0-9_-]", "_", found.name.stem)[:100]
        while name.lower() in taken:
            name = f"{stem}-{len(taken) + 1}" if name == stem else f"{name}_"
        taken.add(name.lower())
        yield name, Path(found.path).resolve()


def main(folder: str, work: str) -> None:
    folder = os.path.expanduser(folder)
    found = dict(cases(folder)) if os.path.isdir(folder) else {}
    if not found:
        sys.exit(f"error: {folder}: is not a folder that holds usable images; give one as REAL=FOLDER")
    for name, image in found.items():
        link = Path(work, "noisy", f"{name}.tif")
        if link.resolve() != image:
            # Make goes by the image's date, so it would miss a link that now leads to another old image.
            Path(work, "flat", f"{name}.json").unlink(missing_ok=True)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(image)
    listing, text = Path(work, "real.txt"), "\n".join(found) + "\n"
    if not listing.exists() or listing.read_text() != text:
        with staged(listing) as draft:
            draft.write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
