"""Regions as users write them."""

from collections.abc import Mapping
from typing import Any

from gambid_cli.core.window import Window
from gambid_cli.errors import UsageError, check_keys
from gambid_cli.metrics.regions import Regions

VERSION = 1
MAX_POINTS = 1000

BOX, _POINT = "[ROW, COL, HEIGHT, WIDTH]", "[ROW, COL]"
_FORMS = {"flat": BOX, "edges": f"[{_POINT}, ...]", "contrast": f"[{BOX}, {BOX}]", "targets": f"[{_POINT}, ...]"}


def parse_regions(document: Mapping[str, Any], where: object) -> Regions:
    """Numbers may be text. A key that is left out is chosen later; one that is an empty list is not."""
    check_keys(document, [*_FORMS, "version"], where)
    if (version := str(document.get("version") or VERSION)) not in (f"{VERSION}", f"{VERSION:.1f}"):
        raise UsageError(
            f"{where}: this release reads version {VERSION} of regions, not {version[:20]}; upgrade gambid"
        )
    places = {}
    for name in _FORMS.keys() & document.keys():
        try:
            places[name] = None if document[name] is None else _places(name, document[name])
        except (TypeError, ValueError) as error:
            cause = error if isinstance(error, UsageError) else f"must be {_FORMS[name]}, in whole pixels"
            raise UsageError(f"{where}: {name} {cause}") from None
    return Regions(**places)


def _places(name: str, value: Any) -> Any:
    items = _items(value)
    if items and isinstance(items[0], str | int | float) and "," not in str(items[0]):
        items = [items]  # One place, written without the list around it.
    if len(items) > MAX_POINTS:
        raise UsageError(f"lists {len(items)} places; the limit is {MAX_POINTS}")
    places = tuple(tuple(map(_whole, _items(item))) for item in items)
    length, count = {"flat": (4, 1), "contrast": (4, 2)}.get(name, (2, len(places)))
    if len(places) not in (0, count) or any(len(place) != length for place in places):
        raise ValueError
    if any(min(place[2:]) < 1 or place[2] * place[3] < 2 for place in places if length == 4):
        raise UsageError("needs a height and a width above 0, and at least two pixels")
    found = tuple(Window(*place) for place in places) if length == 4 else places
    return found[0] if name == "flat" and found else found


def _items(value: Any) -> list[Any]:
    """A list, or its items between commas as `--crop` takes them."""
    if isinstance(value, Mapping):
        raise TypeError
    if isinstance(value, str):
        return value.split(",")
    return [item.tolist() if hasattr(item, "tolist") else item for item in value]


def _whole(value: Any) -> int:
    number = float(value)
    if not number.is_integer():
        raise ValueError
    return int(number)
