"""YAML files that users write: configs and regions."""

from pathlib import Path
from typing import Any

import yaml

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
_BaseLoader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def load_yaml(path: str | Path) -> dict[str, Any]:
    """Read a mapping. Scalars stay text, for the flags' own converters: YAML would read 010 as 8 and `no` as false."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise UsageError(f"{path}: is larger than the limit of {MAX_BYTES // 1024} KiB; is it the right file?")

    try:
        _check_size(path, content)
        documents = [each for each in yaml.load_all(content, _Loader) if each is not None]
    except yaml.constructor.ConstructorError as error:
        raise _refusal(path, error.problem_mark, str(error.problem)) from None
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


def _odd_letter(content: bytes, line: int) -> str | None:
    """Causes that are hard to see, and that the parser does not name. It may stumble only on the line after."""
    nearby = b"".join(content.splitlines()[max(line - 2, 0) : line])
    return next((cause for letter, cause in _ODD_LETTERS.items() if letter.encode() in nearby), None)


class _Loader(_BaseLoader):
    """PyYAML's loader of plain text, with nulls, merges, and no repeated keys."""

    def construct_scalar(self, node: yaml.ScalarNode) -> str | None:
        return None if not node.style and node.value in _NULLS else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = self.construct_object(key_node)
            if not isinstance(key, str) or key in mapping:
                fault = (
                    f"the key {key[:80]!r} is repeated; keep one" if isinstance(key, str) else "a key must be a word"
                )
                raise yaml.constructor.ConstructorError(problem=fault, problem_mark=key_node.start_mark)
            mapping[key] = self.construct_object(value_node)
        return {**mapping.pop("<<"), **mapping} if isinstance(mapping.get("<<"), dict) else mapping


def _check_size(path: str | Path, content: bytes) -> None:
    """From the parser's events, so that the limits apply before any recursion or expansion."""
    count, sizes, unfinished = 0, dict[str | None, int](), []
    for event in yaml.parse(content, _BaseLoader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise _refusal(
                    path, event.start_mark, f"*{event.anchor} names no earlier anchor; quote it if it is text"
                )
            count += sizes[event.anchor]
        elif isinstance(event, yaml.NodeEvent):
            unfinished.append((event.anchor, count))
            count += 1
        if len(unfinished) > MAX_DEPTH + 1:
            raise _refusal(path, event.start_mark, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if count > MAX_VALUES:
            raise _refusal(path, event.start_mark, f"holds more than the limit of {MAX_VALUES} values")
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, before = unfinished.pop()
            sizes[anchor] = count - before


def _refusal(path: str | Path, mark: Any, cause: str) -> UsageError:
    return UsageError(f"{path}, line {mark.line + 1}: {cause}")
