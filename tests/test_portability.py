"""The commands run without the names that Windows lacks."""

import subprocess
import sys

from tests.batch_files import everything_in, lines_of, scenes

WITHOUT_POSIX = """
# These have code of their own for each system, and here they must use this one's.
import multiprocessing.popen_spawn_posix, multiprocessing.resource_tracker, multiprocessing.synchronize
import concurrent.futures.process, filelock, numba, psutil
import os, signal, sys

sys.modules.update(dict.fromkeys(["resource", "fcntl", "pwd", "grp", "termios"]))
for name in "sysconf fork pread pwrite sched_getaffinity getuid geteuid chown fchown fchmod statvfs killpg".split():
    vars(os).pop(name, None)
for name in "SIGHUP SIGKILL SIGPIPE SIGALRM".split():
    vars(signal).pop(name, None)

if __name__ == "__main__":
    from gambid_cli.__main__ import main

    for command in sys.argv[1:]:
        sys.argv[1:] = command.split()
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, command
"""


def test_every_command_runs_without_posix(tmp_path):
    scenes(tmp_path / "in", 5)
    (tmp_path / "run.py").write_text(WITHOUT_POSIX)
    denoise = "denoise in -o out/ --method lee --threads 2 --preview --report report.jsonl"
    commands = [
        *(denoise, denoise, "denoise in/scene00.tif -o out/in/ --method lee --window 5 --preview"),
        "synth --scene sar --size 64 -o noisy.tif",
        "match in/scene00.tif @8,8,9,9 -o hits.csv --score-map map.tif",
        "evaluate out/in --noisy in -o scores.html",
    ]
    run = subprocess.run([sys.executable, "run.py", *commands], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stderr
    assert [line["status"] for line in lines_of(tmp_path / "report.jsonl")] == ["done"] * 5 + ["skipped"] * 5
    assert len(everything_in(tmp_path / "out/in")) == 10
    assert {"noisy.tif", "hits.csv", "map.tif", "scores.html"} < set(everything_in(tmp_path))
