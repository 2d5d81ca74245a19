"""Which of the files that come together are not to be filtered: masks, phase, browse pictures, halves of a pair."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from gambid_cli.formats.medical.names import is_dicom_document
from gambid_cli.formats.radar.complex_parts import other_part_file, part_in_file
from gambid_cli.formats.radar.names import AMBIGUOUS_KINDS, auxiliary_file, is_browse_picture, is_known_product


def find_extras(paths: Sequence[str]) -> dict[str, str]:
    """The files to leave out, each with the reason. A file that comes alone is never among them."""
    if len(paths) < 2:
        return {}
    browse = dict.fromkeys(filter(is_browse_picture, paths), "a browse picture, not backscatter")
    no_images = browse | dict.fromkeys(filter(is_dicom_document, paths), "DICOM with no image, such as a report")
    return _layers(paths) | _parts(paths) | (no_images if len(no_images) < len(paths) else {})


def _layers(paths: Sequence[str]) -> dict[str, str]:
    """X_mask, X_dem and the like, when they come with X's backscatter or from a known product."""
    extras = {path: extra for path in paths if (extra := auxiliary_file(path))}
    stems: Counter[tuple[str, str]] = Counter()
    for folder, name in (os.path.split(path) for path in paths if path not in extras):
        stems.update((folder, name[: boundary.start()]) for boundary in re.finditer(r"[_.-]", name))
    return {
        path: f"{kind}, not backscatter"
        for path, (kind, product) in extras.items()
        if is_known_product(path) or (kind not in AMBIGUOUS_KINDS and stems[os.path.dirname(path), product])
    }


def _parts(paths: Sequence[str]) -> dict[str, str]:
    """A pair of I and Q files has one output, and none if its intensity is among the inputs."""
    given, stems = set(paths), {os.path.splitext(path)[0].casefold() for path in paths}
    reasons = {}
    for path in paths:
        if part := part_in_file(path):
            if (path.removesuffix(os.path.basename(path)) + part.intensity_name).casefold() in stems:
                reasons[path] = f"a real or imaginary part of {part.intensity_name}"
            elif not part.is_real and (real := other_part_file(path)) in given:
                reasons[path] = f"an imaginary part, which is read with {os.path.basename(str(real))}"
    return reasons
