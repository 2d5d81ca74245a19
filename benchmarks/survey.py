"""Every method and command at three sizes, through the command line and Python: `python -m benchmarks.survey DIR`.

The command line goes first, since a child's peak memory starts at its parent's.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import GAMBID, SIDE, UNCOMPRESSED, command, denoise, seconds_of, speckled_scene
from gambid_cli.methods.table import METHODS
from gambid_cli.report.tables import format_rows

SHAPES = {"chip": (300, 200), "tile": (1500, 2100), "scene": (7000, 9000)}
LONGEST_SECONDS = 25
"""A size is passed over if the last one shows that it would take longer."""
NAMES = [*(name for name, method in METHODS.items() if method.function), "synth", "match", "evaluate"]

Row = dict[str, object]


def _command_line(name: str, scratch: Path, size: str) -> Callable[[], float]:
    scene, quietly = speckled_scene(scratch, size, seed=5), ("--quiet", "--overwrite")
    if name == "synth":
        return command(*GAMBID, "synth", "--scene", "sar", "--size", size, "-o", scratch / "synth.tif", *quietly)
    if name == "match":
        return command(*GAMBID, "match", scene, speckled_scene(scratch, 32), "--quiet")
    if name == "evaluate":
        return command(*GAMBID, "evaluate", speckled_scene(scratch, size, seed=6), "--reference", scene, "--quiet")
    return denoise(scene, scratch, "--method", name)


def _python(name: str, scratch: Path, size: str) -> Callable[[], object]:
    import rasterio

    import gambid_cli

    with rasterio.open(speckled_scene(scratch, size, seed=5)) as file:
        scene = file.read(1)
    return {
        "synth": partial(gambid_cli.synthesize, "sar", size=scene.shape),
        "match": partial(gambid_cli.match, scene, scene[100:132, 100:132].copy()),
        "evaluate": partial(gambid_cli.evaluate, scene[::-1].copy(), reference=scene),
    }.get(name, partial(gambid_cli.denoise, scene, method=name))


def _measured(run: Callable[[], object]) -> tuple[float, object]:
    results = []
    return seconds_of(lambda: results.append(run())), results[0]


def _by_size(prepare: Callable[[str], Callable[[], object]]) -> Iterator[tuple[str, float, object]]:
    """The seconds and the result for each size that is not too slow. The first size is also the warm-up."""
    fixed = slope = 0.0
    for label, (rows, cols) in SHAPES.items():
        if slope * rows * cols > LONGEST_SECONDS:
            return
        run = prepare(f"{rows},{cols}")
        if label == "chip":
            run()
        seconds, result = _measured(run)
        fixed = fixed or min(seconds, 0.5)
        slope = (seconds - fixed) / (rows * cols)
        yield label, seconds, result


def _extremes(scratch: Path) -> Iterator[Row]:
    """Other processes make these inputs, so that this one stays small."""

    def made(call: str) -> str:
        script = f"import sys, pathlib, benchmarks.inputs as i; s = pathlib.Path(sys.argv[1]); print(i.{call})"
        return subprocess.check_output([sys.executable, "-c", script, scratch], text=True).strip()

    grd, small = made("grd_scene(s)"), speckled_scene(scratch, 512)
    with tempfile.TemporaryDirectory() as cache:
        for name, run in {
            "First run, with compilation, 512x512": denoise(small, scratch, NUMBA_CACHE_DIR=cache),
            "Second run": denoise(small, scratch, NUMBA_CACHE_DIR=cache),
            f"{SIDE}x{SIDE}, uncompressed": denoise(speckled_scene(scratch, SIDE), scratch, *UNCOMPRESSED),
            "Sentinel-1 GRD size, 430 Mpx": denoise(grd, scratch),
            "The same, --memory 512M": denoise(grd, scratch, "--memory", "512M"),
            "Ten times 8192x8192, 671 Mpx": denoise(made("grd_scene(s, 26024)"), scratch),
            "30 dates of 4096x4096, --stack --memory 2G": denoise(
                made("dates(s, 4096, 30)"), scratch, "--stack", "--memory", "2G"
            ),
        }.items():
            seconds, peak = _measured(run)
            yield {"Run": name, "s": f"{seconds:.2f}", "Peak MiB": f"{peak:.0f}"}


def main(scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    extremes, rows = list(_extremes(scratch)), {name: {"Method or command": name} for name in NAMES}
    for name, row in rows.items():
        for label, seconds, peak in _by_size(partial(_command_line, name, scratch)):
            row[f"Command, {label}"] = f"{seconds:.2f} s, {peak:.0f} MiB"
    for name, row in rows.items():
        for label, seconds, _ in _by_size(partial(_python, name, scratch)):
            row[f"Python, {label}"] = f"{seconds:.3f} s" if seconds < 1 else f"{seconds:.1f} s"
    tables = "\n".join(format_rows(table, "markdown") for table in (list(rows.values()), extremes))
    (scratch / "survey.md").write_text(tables)
    print(tables)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
