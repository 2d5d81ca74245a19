"""Time gambid beside its peers: `python -m benchmarks.speed SCRATCH [GROUP...]`. Each group is a speed_*.py."""

import compileall
import shutil
import sys
from importlib import import_module
from pathlib import Path

import gambid_cli
from benchmarks.timing import Comparison, best_times
from gambid_cli.report.tables import format_rows

GROUPS = ("engine", "rivals", "batches", "products", "stacks", "matching", "metrics")


def measure(comparison: Comparison) -> dict[str, object]:
    row: dict[str, object] = {"Ours": comparison.name, "Beside": comparison.peer_name}
    if comparison.needs and not shutil.which(comparison.needs):
        return row | {"Target": f"needs {comparison.needs}"}
    ours, peer = best_times(comparison.ours, comparison.peer)
    peer *= comparison.scale
    missed = ", missed" if peer / ours < comparison.target else ""
    return row | {
        "Our s": ours,
        "Its s": peer,
        "Our Mpx/s": comparison.megapixels / ours,
        "Times as fast": peer / ours,
        "Target": f"{comparison.target:.2g}{missed}" if comparison.target else None,
    }


def main(scratch: Path, groups: list[str]) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(gambid_cli.__path__[0], quiet=2)  # As pip does on installing.
    for group in groups:
        rows = list(map(measure, import_module(f"benchmarks.speed_{group}").comparisons(scratch)))
        table = format_rows(rows, "markdown", decimals={"Our s": 2, "Its s": 2, "Our Mpx/s": 1, "Times as fast": 2})
        (scratch / f"{group}.md").write_text(table)
        print(table, flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[2:]) - set(GROUPS):
        sys.exit(f"unknown group {min(unknown)}; choose from {', '.join(GROUPS)}")
    main(Path(sys.argv[1]), sys.argv[2:] or list(GROUPS))
