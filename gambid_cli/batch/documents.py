"""YAML files that users write: configs and regions."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gambid_cli.errors import UsageError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES = 100_000
"""An alias counts as all that it stands for, so a small file cannot unfold into a huge one."""

_ODD_LETTERS = {
    "\t": "it has a tab; use spaces",
    "\xa0": "it has a no-break space, as text from a web page may; type a plain one",
    "```": "remove the Markdown fence",
}
_NULLS = {"", "~", "null", "Null", "NULL"}


def load_yaml(path: str | Path) -> dict[str, Any]:
    """Read a mapping. Scalars stay text, for the flags' own converters: YAML would read 010 as 8 and `no` as false."""
    import yaml

    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path}: is larger than the limit of {MAX_BYTES // 1024} KiB; is it the right file?")

    try:
        documents = _Builder(path, yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(
            f"{path}, line {line}: not valid YAML: {_odd_letter(content, line) or error.problem}"
        ) from None
    except yaml.YAMLError:
        raise UsageError(f"{path}: is not UTF-8 text; save it as UTF-8") from None

    if len(documents) > 1:
        raise UsageError(f"{path}: holds {len(documents)} YAML documents; remove the --- between them")
    if documents and not isinstance(documents[0], dict):
        raise UsageError(f"{path}: must hold `key: value` lines, with a space after each colon")
    return documents[0] if documents else {}


def check_keys(keys: Iterable[str], valid: Collection[str], where: object) -> None:
    """Refuse the first unknown key, and name the nearest valid one."""
    for key in keys:
        if key not in valid:
            nearest = get_close_matches(key[:80].lower(), valid, n=1, cutoff=0)
            raise UsageError(f"{where}: unknown key {key[:80]!r}; the nearest valid one is {nearest[0]!r}")


def _odd_letter(content: bytes, line: int) -> str | None:
    """Causes that are hard to see, and that the parser does not name. It may stumble only on the line after."""
    nearby = b"".join(content.splitlines()[max(line - 2, 0) : line])
    return next((cause for letter, cause in _ODD_LETTERS.items() if letter.encode() in nearby), None)


class _Builder:
    """Builds values from the parser's events, so that limits apply before any recursion or expansion."""

    def __init__(self, path: str | Path, events: Iterable[Any]) -> None:
        self.path = path
        self.events = iter(events)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self.events if _kind(event) == "DocumentStart")
        values = [self._value(next(self.events), 0) for _ in starts]
        return [value for value in values if value is not None]

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._refusal(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if _kind(event) == "Alias":
            if event.anchor not in self.anchors:
                raise self._refusal(event, f"*{event.anchor} names no earlier anchor; quote it if it is text")
            value, size = self.anchors[event.anchor]
            self._spend(event, size)
            return value

        before = self.count
        self._spend(event, 1)
        if _kind(event) == "Scalar":
            value = None if not event.style and event.value in _NULLS else event.value
        elif _kind(event) == "SequenceStart":
            value = [self._value(item, depth + 1) for item in self._until("SequenceEnd")]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.count - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._until("MappingEnd"):
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise self._refusal(event, "a key must be a plain word")
            if key in mapping:
                raise self._refusal(event, f"the key {key[:80]!r} is repeated; keep one")
            mapping[key] = self._value(next(self.events), depth)
        return {**mapping.pop("<<"), **mapping} if isinstance(mapping.get("<<"), dict) else mapping

    def _until(self, end: str) -> Iterator[Any]:
        while _kind(event := next(self.events)) != end:
            yield event

    def _spend(self, event: Any, values: int) -> None:
        self.count += values
        if self.count > MAX_VALUES:
            raise self._refusal(event, f"holds more than the limit of {MAX_VALUES} values")

    def _refusal(self, event: Any, cause: str) -> UsageError:
        return UsageError(f"{self.path}, line {event.start_mark.line + 1}: {cause}")


def _kind(event: Any) -> str:
    return type(event).__name__.removesuffix("Event")
