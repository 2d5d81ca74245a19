import subprocess
import sys

import pytest

from gambid_cli.errors import InputError
from gambid_cli.formats.staging import clear_leftovers, staged
from tests.conftest import ROOT

WRITER = """
import sys
from gambid_cli.formats.staging import staged
with staged(sys.argv[1]) as draft:
    draft.write_text("theirs")
    print(flush=True)
    input()
"""

# A limit on file size fails writes as a full disk does. Each limit cuts the output at another stage.
SHORT_OF_SPACE = """
import resource, signal, sys, tifffile
from pathlib import Path
from gambid_cli.errors import InputError
from tests.raster_files import UTM, rewrite, save, speckled
folder = Path(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
scene = save(folder / "scene.tif", (speckled((300, 300)) * 9000).astype("uint16"), **UTM)
tifffile.imwrite(folder / "pages.tif", speckled((2, 64, 64)))
cases = [(scene, "a.tif", {}), (scene, "b.tif", {"creation": (("COMPRESS", "NONE"),)}), (scene, "c.tif", {"cog": True}),
         (scene, "d.png", {}), (folder / "pages.tif", "e.tif", {})]
unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
for source, name, options in cases:
    size = rewrite(source, folder / "whole" / name, tile=256, **options).stat().st_size
    for limit in (0, 100, size // 2, size - 2000, size - 20):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited[1]))
        try:
            rewrite(source, folder / "cut" / name, tile=256, **options)
        except InputError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
"""


def writer(path):
    process = subprocess.Popen([sys.executable, "-c", WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_output_and_nothing_else(tmp_path, failure):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(failure), staged(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise failure
    assert names(tmp_path) == ["a.txt"]
    assert (tmp_path / "a.txt").read_text() == "old"


def test_a_killed_run_is_cleared_and_a_live_one_is_not(tmp_path):
    (tmp_path / ".gambid-notes").mkdir()
    with writer(tmp_path / "killed.txt") as killed, writer(tmp_path / "live.txt") as live:
        killed.kill()
        killed.wait()
        assert len(names(tmp_path)) == 3
        clear_leftovers(tmp_path)
        assert len(names(tmp_path)) == 2
        live.communicate(b"\n")
    assert names(tmp_path) == [".gambid-notes", "live.txt"]


def test_a_run_does_not_clear_its_own_draft(tmp_path):
    with staged(tmp_path / "a.txt") as draft:
        draft.write_text("ours")
        clear_leftovers(tmp_path)
    assert (tmp_path / "a.txt").read_text() == "ours"


def test_a_result_that_another_run_wrote_meanwhile_is_kept(tmp_path):
    with pytest.raises(InputError, match="during this run"), staged(tmp_path / "a.txt", replace=False) as draft:
        draft.write_text("ours")
        with writer(tmp_path / "a.txt") as other:
            other.communicate(b"\n")
    assert names(tmp_path) == ["a.txt"]
    assert (tmp_path / "a.txt").read_text() == "theirs"


def test_a_full_disk_leaves_no_output_in_any_format(tmp_path):
    run = subprocess.run([sys.executable, "-c", SHORT_OF_SPACE, tmp_path], capture_output=True, text=True, cwd=ROOT)
    assert run.stderr == ""
    assert ["free space" in line for line in run.stdout.splitlines()] == [True] * 25
    assert names(tmp_path / "cut") == []
