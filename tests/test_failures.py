"""Signals, crashes, a full disk and a bare environment, with real processes."""

import multiprocessing
import os
import pty
import random
import resource
import shutil
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress

import numpy as np
import pytest

from gambid_cli.batch import denoising
from gambid_cli.commands.main import cli
from gambid_cli.commands.progress import COMPILING
from tests.batch_files import GAMBID, QUICK, everything_in, has_draft, lines_of, scenes, wait_until
from tests.conftest import ROOT
from tests.raster_files import load, save, speckled

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


class Run:
    """The command in a forked process, which spares each run the start-up."""

    def __init__(self, *words, prepare=lambda: None):
        def run():
            sys.stderr = open(errors, "w", closefd=False)  # noqa: SIM115
            prepare()
            cli(["denoise", *map(str, words)])

        self._errors, errors = os.pipe()
        self.process = multiprocessing.get_context("fork").Process(target=run)
        self.process.start()
        os.close(errors)

    def finish(self):
        """The exit code and stderr. The pipe ends only when the worker processes have gone too."""
        with open(self._errors) as errors:
            text = errors.read()
        self.process.join()
        return self.process.exitcode, text


@pytest.fixture
def batch(gambid, tmp_path):
    """The words of a batch, and a check of a folder against an undisturbed run's."""
    scenes(tmp_path / "in", 12, (256, 256))
    words = tmp_path / "in" / "*.tif", *QUICK, "--quiet", "--threads", 2, "--tile", 64
    assert gambid("denoise", *words, "-o", f"{tmp_path}/truth/").exit_code == 0

    def check(finished):
        for path in (tmp_path / "out").glob("*.tif"):
            assert np.array_equal(load(path), load(tmp_path / "truth" / path.name))
        assert not finished or everything_in(tmp_path / "out") == everything_in(tmp_path / "truth")

    return (*words, "-o", f"{tmp_path}/out/"), check


def test_twenty_kills_at_random_moments_leave_no_false_output_and_no_stray_file(batch, tmp_path):
    words, check = batch
    start = time.monotonic()
    Run(*words, "--overwrite").finish()
    seconds, chance, left_drafts = time.monotonic() - start, random.Random(0), 0
    shutil.rmtree(tmp_path / "out")
    for kill in range(20):
        run = Run(*words, *["--overwrite"] * (kill % 2))
        time.sleep(chance.uniform(0, 0.7 * seconds))
        run.process.kill()
        run.finish()
        left_drafts += has_draft(tmp_path / "out")
        check(finished=False)
    assert left_drafts
    assert Run(*words).finish() == (0, "")
    check(finished=True)


def hang_after(monkeypatch, files):
    """Each process finishes so many files, and then sits in the middle of the next."""
    add_checksums, count = denoising.add_checksums, iter(range(100))
    monkeypatch.setattr(
        denoising, "add_checksums", lambda *args: add_checksums(*args) if next(count) < files else time.sleep(600)
    )


@pytest.mark.parametrize("files", [0, 1], ids=["in the first file", "in worker processes"])
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_run_cleanly_and_the_report_is_already_there(batch, tmp_path, monkeypatch, stop, files):
    words, _ = batch
    hang_after(monkeypatch, files)
    report = tmp_path / "report.jsonl"
    run = Run(*words, "--report", report, prepare=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    wait_until(lambda: report.exists() and len(lines_of(report)) == files and has_draft(tmp_path / "out"))
    os.kill(run.process.pid, stop)
    assert run.finish() == (128 + stop, "stopped; finished outputs are kept\n")
    assert everything_in(tmp_path / "out") == ["scene00.tif"] * files


def test_a_second_run_leaves_a_live_runs_draft_alone(batch, tmp_path, monkeypatch):
    words, check = batch
    add_checksums, may_go_on = denoising.add_checksums, tmp_path / "go"
    with monkeypatch.context() as patch:
        patch.setattr(denoising, "add_checksums", lambda *args: (wait_until(may_go_on.exists), add_checksums(*args)))
        first = Run(*words)
    try:
        wait_until(lambda: any((tmp_path / "out").glob(".*/*.tif")))
        assert Run(*words).finish() == (0, "")
        assert has_draft(tmp_path / "out")
    finally:
        may_go_on.touch()
    assert first.finish() == (0, "")
    check(finished=True)


def test_runs_that_race_all_succeed(batch):
    words, check = batch
    assert [run.finish() for run in [Run(*words) for _ in range(3)]] == [(0, "")] * 3
    check(finished=True)


def test_a_file_that_crashes_its_process_fails_alone(batch, tmp_path, monkeypatch):
    words, check = batch
    add_checksums = denoising.add_checksums
    monkeypatch.setattr(
        denoising, "add_checksums", lambda path, *args: os._exit(9) if "05" in path.name else add_checksums(path, *args)
    )
    code, errors = Run(*words).finish()
    assert code == 1 and "scene05.tif" in errors and len(errors.splitlines()) == 1
    assert set(everything_in(tmp_path / "truth")) ^ set(everything_in(tmp_path / "out")) == {"scene05.tif"}
    check(finished=False)


@pytest.mark.parametrize("room", [0, 0.5, -30, -5], ids=["none", "half", "all but the tags", "all but five bytes"])
def test_a_full_disk_fails_the_file_and_keeps_the_earlier_output(gambid, tmp_path, room):
    words = (
        *scenes(tmp_path, 1, (300, 300)),
        "-o",
        tmp_path / "out" / "clean.tif",
        *QUICK,
        "--overwrite",
        "--threads",
        1,
    )
    gambid("denoise", *words)
    earlier = (tmp_path / "out" / "clean.tif").read_bytes()
    limit = len(earlier) + room if room < 0 else int(len(earlier) * room)
    code, errors = Run(*words, prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))).finish()
    assert code == 1 and "clean.tif" in errors and len(errors.splitlines()) == 1
    assert everything_in(tmp_path / "out") == ["clean.tif"]
    assert (tmp_path / "out" / "clean.tif").read_bytes() == earlier


def test_it_runs_silently_with_no_home_no_terminal_and_no_place_for_a_cache(tmp_path):
    package = shutil.copytree(
        ROOT / "gambid_cli", tmp_path / "gambid_cli", ignore=shutil.ignore_patterns("__pycache__")
    )
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    (scene,) = scenes(tmp_path, 1)
    words = *GAMBID, "denoise", scene, "-o", "out.tif", "--method", "boxcar", "--quiet"
    result = subprocess.run(
        words, cwd=tmp_path, env={"HOME": os.devnull}, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert load(tmp_path / "out.tif").std() < load(scene).std() / 4
    assert not list(package.rglob("*.nbi"))


def test_a_terminal_sees_a_bar_and_is_told_once_of_compiling(tmp_path):
    (scene,) = scenes(tmp_path, 1)

    def shown(*flags):
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (24, 100))
        words = *GAMBID, "denoise", scene, "-o", tmp_path / "out.tif", "--method", "boxcar", "--overwrite", *flags
        with subprocess.Popen(words, stderr=terminal, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}):
            os.close(terminal)
            text = b""
            with suppress(OSError), open(screen, "rb", buffering=0) as reader:
                while chunk := reader.read(4096):
                    text += chunk
        return text.decode()

    first, second = shown(), shown()
    assert (first.count(COMPILING), second.count(COMPILING)) == (1, 0)
    assert "0%|" in second and "Mpx/s" in second
    assert shown("--quiet") == ""


def test_a_log_is_told_of_compiling_and_an_edited_helper_is_compiled_again(tmp_path):
    shutil.copytree(ROOT / "gambid_cli", tmp_path / "gambid_cli", ignore=shutil.ignore_patterns("__pycache__"))
    words = *GAMBID, "denoise", *scenes(tmp_path, 1), "-o", "out.tif", "--method", "boxcar", "--overwrite"
    words += "--unit", "intensity", "--noise", "gamma", "--looks", "4", "--correlation", "0"

    def notices():
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.count(COMPILING)

    assert [notices(), notices()] == [1, 0]
    (tmp_path / "gambid_cli/methods/local/scaling.py").touch()
    assert notices() == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_scene_larger_than_the_memory_limit_stays_within_it(gambid, tmp_path):
    gambid("denoise", *scenes(tmp_path, 1), "-o", tmp_path / "warm.tif", *QUICK)
    scene = save(tmp_path / "large.tif", np.tile(np.sqrt(speckled((500, 9000), level=4e4)).astype(np.uint16), (18, 1)))
    script = "from gambid_cli.__main__ import main\ntry: main()\nfinally: print(open('/proc/self/status').read())"
    words = (
        "denoise",
        scene,
        "-o",
        tmp_path / "out.tif",
        *QUICK,
        "--memory",
        "300M",
        "--threads",
        "4",
        "--co",
        "COMPRESS=NONE",
    )
    status = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True).stdout
    assert (tmp_path / "out.tif").stat().st_size > 300 << 20
    assert int(status.split("VmHWM:")[1].split()[0]) < 300 << 10
    for path in (scene, tmp_path / "out.tif"):
        path.unlink()
