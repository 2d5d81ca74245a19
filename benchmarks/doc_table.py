"""Put a script's output into the manual: `python -m benchmarks.doc_table PAGE.md NAME OUTPUT.md`.

It replaces what stands in the page between the lines `<!-- Measured: NAME -->` and `<!-- End of NAME -->`.
"""

import sys
from pathlib import Path

from gambid_cli.formats.staging import staged


def main(page: str | Path, name: str, output: str | Path) -> None:
    start, end = f"<!-- Measured: {name} -->", f"<!-- End of {name} -->"
    text, table = Path(page).read_text(encoding="utf-8"), Path(output).read_text(encoding="utf-8").strip()
    if text.count(start) != 1 or text.count(end) != 1 or text.index(end) < text.index(start):
        sys.exit(f"{page}: must have one line {start}, and after it one line {end}")
    if not table:
        sys.exit(f"{output}: is empty; run its script again")
    with staged(page) as draft:
        draft.write_text(f"{text.partition(start)[0]}{start}\n\n{table}\n\n{end}{text.partition(end)[2]}", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
