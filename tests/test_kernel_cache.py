import os
import subprocess
import sys

import pytest

KERNEL = """
import sys
from numba.core.caching import IndexDataCacheFile
from gambid_cli.core.jit import kernel

def no_room(*args):
    raise OSError(28, "No space left on device")

if "full" in sys.argv:
    IndexDataCacheFile._save_data = no_room

@kernel
def answer():
    return {}

print(answer(), sum(answer.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's answer, and whether it came from the cache."""

    def run(*words):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "k.py", *words], env=environment, text=True).strip()

    (tmp_path / "k.py").write_text(KERNEL.format(1))
    assert run() == "1 0"
    return run


def test_an_upgrade_on_a_full_disk_never_runs_the_old_code(run, tmp_path):
    (tmp_path / "k.py").write_text(KERNEL.format(22))
    assert [run("full"), run(), run()] == ["22 0", "22 0", "22 1"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_made_again(run, tmp_path, suffix):
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(b"")
    assert [run(), run()] == ["1 0", "1 1"]
