"""The descriptions in which tifffile and OME record an image's axes, size and type."""

import json
import re
from typing import Any

import numpy as np

_OME_TYPES = {"float32": "float", "float64": "double"}


def described_anew(text: str, shape: tuple[int, int], dtype: np.dtype, is_interleaved: bool) -> str:
    """A page's description, whose axes and voxel sizes stay, with the new size and type."""
    if text.rstrip().endswith("OME>"):
        return _describe_ome(text, shape, dtype)
    if facts := shape_description(text):
        sides = facts["shape"]
        end = len(sides) - (is_interleaved or (len(sides) > 2 and sides[-1] == 1 != shape[1]))
        sides[end - 2 : end] = shape
        return json.dumps(facts)
    return text


def shape_description(text: str) -> dict[str, Any] | None:
    """The JSON in which tifffile records an array's shape and axes, if the text is that."""
    try:
        facts = json.loads(text) if text.startswith("{") and '"shape"' in text else {}
    except ValueError, RecursionError:
        return None
    return facts if isinstance(facts.get("shape"), list) and len(facts["shape"]) > 1 else None


def _describe_ome(xml: str, shape: tuple[int, int], dtype: np.dtype) -> str:
    # Edited as text, since a parser would rewrite the namespaces and annotations that readers depend on.
    elements = re.compile(r"<(\w+:)?Pixels\s[^>]*>")
    sizes = {tuple(re.findall(r"\sSize[XY]=.(\d+)", element[0])) for element in elements.finditer(xml)}
    changes = {"Type": _OME_TYPES.get(dtype.name, dtype.name), "BigEndian": "false"}
    changes |= {"SignificantBits": str(8 * dtype.itemsize)}
    if len(sizes) == 1:
        changes |= {"SizeY": str(shape[0]), "SizeX": str(shape[1])}
    attribute = re.compile(rf"(\s)({'|'.join(changes)})=(\"[^\"]*\"|'[^']*')")
    xml = elements.sub(lambda element: attribute.sub(lambda a: f'{a[1]}{a[2]}="{changes[a[2]]}"', element[0]), xml)
    # A plane that names its own file would otherwise lead readers back to the noisy one.
    if own := re.search(r"<(?:\w+:)?OME\s[^>]*?\bUUID=[\"']([^\"']+)", xml):
        xml = re.sub(rf"<(\w+:)?UUID\b[^>]*>\s*{re.escape(own[1])}\s*</(\w+:)?UUID>", "", xml)
    return xml
