"""The format of a report or a list of hits, from its file's name."""

from collections.abc import Mapping
from pathlib import Path

from gambid_cli.errors import UsageError

_PLAIN_TEXT = ("", ".txt", ".log", ".out")


def style_for(output: str | None, styles: Mapping[str, str], plain: str = "table") -> str:
    """`styles` maps suffixes to formats. Any other suffix promises a format that cannot be written, and is refused."""
    suffix = Path(output or "").suffix.lower()
    if suffix not in (*styles, *_PLAIN_TEXT):
        raise UsageError(f"{output}: gambid cannot write {suffix} here; end the name in {', '.join(styles)} or .txt")
    return styles.get(suffix, plain)
