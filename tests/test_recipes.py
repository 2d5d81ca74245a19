"""The manual's commands, run as they are printed."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.batch_files import everything_in, has_draft, lines_of, wait_until
from tests.conftest import ROOT
from tests.raster_files import load, make_safe, save, speckled
from tests.sentinel_files import make_flooded_product, save_forest_date

PROGRAMS = Path(sys.executable).parent
ENVIRONMENT = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the recipes speak of."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["scene.tif", "rtc/monday.tif", "rtc/tuesday.tif"]):
        save(tmp_path / name, speckled((256, 256), seed=seed))
    Path(make_safe(tmp_path / "incoming", "zip")).rename("incoming/product.zip")
    make_flooded_product(tmp_path)
    save_forest_date(tmp_path, 0)
    return tmp_path


def shell(script, env=ENVIRONMENT):
    return subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("script", blocks("recipes.md", "sh") + blocks("snap-and-orfeo.md", "sh"))
def test_a_recipe_writes_its_outputs(folder, script):
    result = shell(script)
    assert result.returncode == 0, result.stderr
    for name in re.findall(r" -o (\S+)", script):
        outputs = list((folder / name).rglob("*.tif*")) if name.endswith("/") else [folder / name]
        assert outputs and all(np.isfinite(load(path)).all() for path in outputs)


@pytest.mark.parametrize(
    "flags", re.findall(r"^\| `[^|]* \| `(--[^`]*)`", (ROOT / "docs" / "snap-and-orfeo.md").read_text(), re.MULTILINE)
)
def test_a_translated_command_works(folder, gambid, flags):
    result = gambid("denoise", "scene.tif", "-o", "clean.tif", *flags.split())
    assert result.exit_code == 0, result.stderr
    assert not np.array_equal(load("clean.tif"), load("scene.tif"))


def test_the_python_example_runs(capsys):
    exec(blocks("python.md", "python")[0], {})
    noise, looks = capsys.readouterr().out.splitlines()
    assert "gamma" in noise and float(looks) > 20


@pytest.mark.parametrize("script", blocks("start.md", "sh"), ids=["radar", "batches", "research"])
def test_the_first_commands_of_each_kind_of_user_work(folder, gambid, script):
    for line in script.splitlines():
        result = gambid(*shlex.split(line)[1:])
        assert result.exit_code == 0, result.stderr
    assert all((folder / name).exists() for name in re.findall(r" (?:-o|--report) (\S+)", script))


@pytest.mark.parametrize("page", ["start.md", "noise.md"])
def test_a_short_python_example_finds_its_speckle(capsys, page):
    exec(blocks(page, "python")[0], {})
    assert capsys.readouterr().out.startswith("gamma")


def test_three_nights_of_cron(folder):
    (line,) = blocks("recipes.md", "crontab")
    command = (
        line.split(maxsplit=5)[5].replace("/data", shlex.quote(str(folder))).replace("/opt/gambid/bin", str(PROGRAMS))
    )
    product = (folder / "incoming/product.zip").read_bytes()
    nights = []
    for download in (None, product[: len(product) // 2], product):
        if download:
            (folder / "incoming/second.zip").write_bytes(download)
        result = shell(command, env={"PATH": "/usr/bin:/bin"})
        nights.append((result.returncode, result.stdout, result.stderr.count("\n"), "second.zip" in result.stderr))
    assert nights == [(0, "", 0, False), (1, "", 1, True), (0, "", 0, False)]
    statuses = " ".join(line["status"] for line in lines_of(folder / "night.jsonl"))
    assert statuses == "done done skipped skipped failed skipped skipped done done"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("rules", blocks("recipes.md", "make"), ids=["files", "stack"])
def test_make_builds_once(folder, rules):
    (folder / "Makefile").write_text(rules)
    assert shell("make -j4 && make --question").returncode == 0
    assert everything_in(folder / "clean") == ["monday.tif", "tuesday.tif"]


def test_a_cluster_that_loses_a_worker_gives_the_local_outputs(folder, gambid):
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    text = blocks("recipes.md", "console")[0].replace("head", "127.0.0.1").replace("8786", port)
    scheduler, worker, send = map(str.split, text.splitlines())
    for seed in range(10):
        save(folder / f"rtc/day{seed}.tif", speckled((256, 256), seed=seed))
    assert gambid("denoise", "rtc/", "-o", "local/").exit_code == 0
    (folder / "rtc/broken.tif").write_text("not a raster")
    (elsewhere := folder / "elsewhere").mkdir()

    with ExitStack() as stack:

        def start(*words, **options):
            options = {"cwd": elsewhere, "stderr": subprocess.DEVNULL} | options
            process = stack.enter_context(subprocess.Popen(words, env=ENVIRONMENT, **options))
            stack.callback(process.kill)
            return process

        local = "--dashboard-address", "127.0.0.1:0"
        start(*scheduler, *local)
        doomed = start(*worker, *local, "--no-nanny", "--host", "127.0.0.1")
        with distributed.Client(send[-1], timeout=300) as client:
            client.wait_for_workers(1, timeout=300)
        run = start(*send, "--quiet", "--report", "report.jsonl", cwd=folder, stderr=subprocess.PIPE, text=True)
        wait_until(lambda: has_draft(folder / "clean/rtc") or run.poll() is not None)
        doomed.kill()
        assert run.poll() is None, run.stderr.read()
        start(*worker, *local, "--no-nanny", "--host", "127.0.0.1")
        errors = run.communicate(timeout=300)[1]
        for flags in (("-o", "stack/", "--scheduler", send[-1]), ("-o", "local-stack/")):
            gambid("denoise", "rtc/monday.tif", "rtc/tuesday.tif", "--stack", *flags)

    assert run.returncode == 1 and "broken.tif" in errors and errors.count("\n") == 1
    assert len(lines_of(folder / "report.jsonl")) == 13
    assert everything_in(folder / "clean") == everything_in(folder / "local")
    for path in (folder / "local/rtc").iterdir():
        assert np.array_equal(load(path), load(folder / "clean/rtc" / path.name))
    assert "12 skipped" in gambid("denoise", "rtc/", "-o", "clean/").stderr
    for name in ("monday.tif", "tuesday.tif"):
        assert np.array_equal(load(folder / "stack" / name), load(folder / "local-stack" / name))


def test_a_scheduler_that_is_not_there_is_a_usage_error(folder, gambid):
    dask = pytest.importorskip("dask")
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        result = gambid("denoise", "rtc/", "-o", "clean/", "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert result.exit_code == 2 and "dask scheduler" in result.stderr
