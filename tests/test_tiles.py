import threading
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gambid_cli.core.halo import interior, read_mirrored
from gambid_cli.core.window import GRID, Window, cover
from gambid_cli.errors import InputError, UsageError
from gambid_cli.methods.base import TileFilter
from gambid_cli.noise.model import Noise
from gambid_cli.pipeline import resources as resources_module
from gambid_cli.pipeline.group_filter import GroupFilter
from gambid_cli.pipeline.limits import allowed_cores, allowed_memory
from gambid_cli.pipeline.resources import MIB, PIPELINE_BYTES_PER_PIXEL, PROGRAM_BYTES, Resources
from gambid_cli.pipeline.threads import in_order

sides = st.integers(1, 40)
GRD = (16685, 25788)


def mirrored(index, length):
    index %= 2 * length
    return np.minimum(index, 2 * length - 1 - index)


@given(st.tuples(sides, sides), st.tuples(sides, sides), st.integers(0, 50))
def test_a_halo_is_the_scene_mirrored_whatever_the_tile(shape, tile_shape, halo):
    scene = np.arange(2 * shape[0] * shape[1], dtype=np.float32).reshape(2, *shape)
    covered = np.zeros(shape, int)
    for tile in cover(shape, *tile_shape):
        padded = read_mirrored(lambda part: scene[:, *part.slices], tile.grown(halo), shape)
        rows = mirrored(np.arange(tile.row - halo, tile.bottom + halo), shape[0])
        cols = mirrored(np.arange(tile.col - halo, tile.right + halo), shape[1])
        assert padded.flags.c_contiguous
        assert np.array_equal(padded, scene[:, rows][:, :, cols])
        covered[tile.slices] += 1
    assert (covered == 1).all()


@given(st.tuples(sides, sides), st.builds(Window, st.integers(-90, 90), st.integers(-90, 90), sides, sides))
def test_a_window_far_from_the_scene_is_a_mirror_image_too(shape, window):
    scene = np.arange(shape[0] * shape[1], dtype=np.float32).reshape(shape)
    rows, cols = (
        mirrored(np.arange(part.start, part.stop), side) for part, side in zip(window.slices, shape, strict=True)
    )
    assert np.array_equal(read_mirrored(lambda part: scene[part.slices], window, shape), scene[rows][:, cols])


def filtered(scene, run, tile):
    count, padded = len(scene), read_mirrored(lambda part: scene[:, *part.slices], tile.grown(2), scene.shape[1:])
    return GroupFilter(TileFilter(2, run), [Noise("gamma", 1)] * count, [None] * count, (count,), range(count)).run(
        padded, tile
    )


def test_nodata_comes_back_and_stays_out_of_the_mean_shift():
    scene = np.full((3, 8, 8), 5, np.float32)
    scene[1, 2, 3] = np.nan
    results = filtered(scene, lambda tile, origin: np.nan_to_num(2 * interior(tile, 2), nan=999), Window(0, 0, 8, 8))
    assert np.array_equal([result.after for result in results], 2 * scene, equal_nan=True)
    assert [result.balance.valid for result in results] == [64, 63, 64]
    assert results[1].balance.shift_db() == pytest.approx(3.0103, abs=1e-4)


def test_a_tile_of_nodata_never_reaches_the_method():
    scene = np.ones((1, 8, 16), np.float32)
    scene[..., :8] = np.nan
    (result,) = filtered(scene, lambda tile, origin: pytest.fail("filtered"), Window(0, 0, 8, 8))
    assert np.isnan(result.after).all()
    assert result.balance.shift_db() is None


def test_threads_run_together_and_results_keep_their_order():
    meeting = threading.Barrier(3, timeout=60)
    assert list(in_order(lambda number: (meeting.wait(), number)[1], range(30), 3)) == list(range(30))


def test_a_failure_stops_the_pool_before_it_has_taken_everything():
    taken = []

    def work(number):
        taken.append(number)
        return 1 / (number - 5)

    with pytest.raises(ZeroDivisionError):
        list(in_order(work, range(1000), 2))
    assert len(taken) <= 10


@given(st.integers(1, 64), st.integers(300, 4000), st.sampled_from([0, 3, 64, 100]), st.sampled_from([GRD, (700, 900)]))
def test_tiles_threads_and_cache_fit_the_memory(threads, mebibytes, halo, shape):
    tiling = Resources(threads, mebibytes * MIB).tiling(shape, halo, 40, lambda rows: rows * shape[1] * 2)
    first = tiling.tiles[0]
    tile_bytes = (first.height + 2 * halo) * (first.width + 2 * halo) * (40 + PIPELINE_BYTES_PER_PIXEL)
    assert PROGRAM_BYTES + tiling.cache_bytes + tiling.threads * tile_bytes <= mebibytes * MIB
    assert 1 <= tiling.threads <= threads
    assert sum(tile.pixels for tile in tiling.tiles) == shape[0] * shape[1]
    assert all(tile.row % GRID == tile.col % GRID == 0 for tile in tiling.tiles)


@pytest.mark.parametrize(("threads", "shape"), [(2, (512, 512)), (8, (2048, 2048)), (8, GRD)])
def test_every_thread_gets_work_by_default(threads, shape):
    assert Resources(threads).tiling(shape, 56, 32, lambda rows: rows * shape[1] * 2).threads == threads


@given(st.integers(2, 200), st.sampled_from([None, 300 * MIB]), st.sampled_from([GRD, (700, 900), (3000, 3000)]))
def test_tiles_do_not_depend_on_the_threads(threads, memory, shape):
    one, many = (Resources(count, memory).tiling(shape, 80, 56, lambda rows: rows * 50_000) for count in (1, threads))
    assert one.tiles == many.tiles


def test_a_slow_method_gets_its_small_tiles_unless_the_user_chooses():
    assert Resources(2).tiling((256, 256), largest=64).tiles[0] == (0, 0, 64, 64)
    assert Resources(2, tile=100).tiling((256, 256), largest=64).tiles[0] == (0, 0, 96, 96)


def test_memory_that_cannot_be_honoured_is_refused():
    with pytest.raises(UsageError, match="at least 256M"):
        Resources(memory=100 * MIB)
    with pytest.raises(InputError, match=r"needs --memory \d+M"):
        Resources(memory=300 * MIB, tile=4096).tiling(GRD)


def test_a_containers_memory_limit_is_the_default(monkeypatch):
    monkeypatch.setattr(resources_module, "allowed_memory", lambda: 600 * MIB)
    assert Resources(16).pixel_bytes + PROGRAM_BYTES == 480 * MIB
    assert Resources(16).processes == 1


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "1000"}, 3, 1000),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 10**8),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000", "a/memory.max": "7"}, 1, 7),
        (
            "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x",
            {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "9"},
            2,
            9,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64, 10**8),
    ],
)
def test_container_limits_are_read(tmp_path, monkeypatch, membership, files, cores, memory):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10**8))
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert allowed_cores(tmp_path, tmp_path / "membership") == cores
    assert allowed_memory(tmp_path, tmp_path / "membership") == memory
