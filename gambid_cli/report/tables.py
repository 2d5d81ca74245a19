"""Rows of results as an aligned table, JSON, CSV or Markdown."""

import csv
import html
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")
# An underscore between two letters or digits is plain text in Markdown, and common in file names.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$!]|(?<![^\W_])_|_(?![^\W_])")


def format_rows(
    rows: Sequence[Row], style: str, columns: Sequence[str] | None = None, decimals: Mapping[str, int] | None = None
) -> str:
    """Text that ends in a newline. JSON keeps every key; only `table` and `markdown` round, to `decimals`."""
    if style == "json":
        return to_json(list(rows), indent=2) + "\n"
    names = list(columns or dict.fromkeys(name for row in rows for name in row))
    values = [[_plain(row.get(name)) for name in names] for row in rows]
    if style == "csv":
        return _csv([names, *values])
    places = [(decimals or {}).get(name) for name in names]
    lines = [names, *(list(map(cell_text, line, places, strict=True)) for line in values)]
    is_text = [any(isinstance(line[index], str) for line in values) for index in range(len(names))]
    return {"table": _table, "markdown": _markdown}[style](lines, is_text)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    return json.dumps(_finite(value), indent=indent, allow_nan=False)


def cell_text(value: Any, decimals: int | None = None) -> str:
    """One value for people to read."""
    if is_missing(value):
        return "-"
    if isinstance(value, float):
        if decimals is not None:
            return f"{value:z.{decimals}f}"
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:z.4g}"
    return printable(value if isinstance(value, str) else to_json(value))


def printable(text: str) -> str:
    """Line breaks, terminal codes and the undecodable bytes of a file name, spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def html_text(text: str) -> str:
    return html.escape(printable(text))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _finite(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, Mapping):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv_cell(value: Any) -> Any:
    if is_missing(value):
        return ""
    if isinstance(value, int | float):
        return value
    text = cell_text(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text  # A spreadsheet would run it.


def _csv(lines: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, line) for line in lines)
    return text.getvalue()


def _aligned(lines: list[list[str]], is_text: list[bool]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.ljust if text else str.rjust for text in is_text]
    return [[pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)] for line in lines]


def _table(lines: list[list[str]], is_text: list[bool]) -> str:
    return "".join("  ".join(line).rstrip() + "\n" for line in _aligned(lines, is_text))


def _markdown(lines: list[list[str]], is_text: list[bool]) -> str:
    escaped = [list(map(markdown_text, line)) for line in lines]
    rule = ["---" if text else "---:" for text in is_text]
    return "".join(f"| {' | '.join(line)} |\n" for line in _aligned([escaped[0], rule, *escaped[1:]], is_text))
