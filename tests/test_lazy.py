"""Dask arrays and xarray's objects give what the whole array would."""

import os
import shutil
import warnings

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gambid_cli import InputError, denoise, estimate_noise
from tests.cube_files import GIVEN, cube, load_cube, save_cube
from tests.raster_files import speckled
from tests.test_recipes import blocks

SCENE = speckled((2, 150, 170))
SCENE[0, 20:90, :70], SCENE[0, 100, 100], SCENE[1, -30:] = 0, np.nan, -9999


@pytest.fixture(autouse=True, scope="module")
def on_one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@st.composite
def chunkings(draw, shape):
    cuts = (draw(st.lists(st.integers(0, size), max_size=3)) for size in shape)
    return tuple(tuple(np.diff([0, *sorted(each), size]).tolist()) for each, size in zip(cuts, shape, strict=True))


@given(chunkings(SCENE.shape), st.sampled_from([{}, {"out_unit": "db"}, {"method": "lee-sigma"}, {"hot_pixels": True}]))
def test_any_chunks_give_the_whole_arrays_result(chunks, more):
    keywords = GIVEN | {"tile": 48} | more
    result = denoise(da.from_array(SCENE, chunks), **keywords)
    assert isinstance(result, da.Array) and (result.chunks, result.dtype) == (chunks, np.float32)
    assert_array_equal(result.compute(), denoise(SCENE, **keywords))


@settings(max_examples=2)
@given(chunks=chunkings((3, 2, 96, 112)))
@pytest.mark.parametrize("more", [{}, {"stack": True, "joint": True}, {"stack": True, "past": 1}, {"volume": True}])
def test_so_does_the_default_method_with_its_own_estimate(more, chunks):
    dates = speckled((3, 2, 96, 112))
    assert_array_equal(denoise(da.from_array(dates, chunks), tile=64, **more), denoise(dates, tile=64, **more))


def test_one_estimate_comes_from_one_pass_and_a_window_computes_only_its_surroundings():
    scene, computed = np.hstack([speckled((1024, 512), looks=looks) for looks in (3, 6)]), []

    def noted(block, block_id):
        computed.append(block_id)
        return block

    lazy = da.from_array(scene, 256).map_blocks(noted, meta=scene[:0, :0])
    result = denoise(lazy, method="lee", tile=128)
    assert len(computed) == len(set(computed)) == 16
    computed.clear()
    assert_array_equal(result[:100, :100], denoise(scene, method="lee", tile=128)[:100, :100])
    assert len(computed) == 4
    assert estimate_noise(lazy) == estimate_noise(scene)


def test_masks_complex_values_constant_bands_and_a_scene_that_is_nearly_empty():
    sparse = np.full((700, 700), np.nan, np.float32)
    sparse[:20, 690:] = speckled((20, 10))
    slc = np.sqrt(speckled()) * np.exp(100j * speckled(seed=1))
    for image in (
        np.ma.masked_less(speckled(level=100).astype(int), 20),
        slc,
        np.stack([speckled(), speckled() * 0 + 2]),
        sparse,
    ):
        lazy = da.from_array(image, 90, asarray=False)
        assert_array_equal(denoise(lazy, out_unit="db", **GIVEN), denoise(image, out_unit="db", **GIVEN))


def test_unknown_chunks_are_refused():
    lazy = da.from_array(speckled(), 40)
    with pytest.raises(InputError, match="compute_chunk_sizes"):
        denoise(lazy[lazy[:, 0] > 0])


@pytest.mark.parametrize("chunks", [None, {"time": 1, "x": 50}])
def test_a_data_array_keeps_its_labels_and_its_order(chunks):
    source = cube().vv.transpose("x", "time", "y")
    result = denoise(source.chunk(chunks) if chunks else source, **GIVEN)
    assert bool(result.chunks) == bool(chunks)
    xr.testing.assert_identical(
        result.compute(), cube().vv.copy(data=denoise(cube().vv.values, **GIVEN)).transpose(*source.dims)
    )


def test_attributes_give_the_unit_the_packing_and_nodata():
    decibels = (100 * (10 * np.log10(speckled()))).astype(np.int16)
    decibels[5, 5] = -32000
    source = xr.DataArray(decibels, dims=("y", "x"), attrs={"units": "dB", "scale_factor": 0.01, "_FillValue": -32000})
    result = denoise(source, method="lee", looks=4, correlation=0, out_unit="intensity")
    plain = np.where(decibels == -32000, np.nan, decibels / 100)
    assert_allclose(result, denoise(plain, **GIVEN | {"unit": "db"}, out_unit="intensity"), rtol=1e-4)
    assert result.attrs == {"units": "intensity"} and "dtype" not in result.encoding
    assert source.attrs["units"] == "dB"


def test_a_channel_named_as_an_angle_is_kept_and_bands_takes_labels():
    source = xr.DataArray(speckled((3, 96, 128)), {"band": ["VV", "VH", "angle"]}, ("band", "y", "x"))
    result = denoise(source, **GIVEN)
    assert [bool((result == source)[at].all()) for at in range(3)] == [False, False, True]
    xr.testing.assert_identical(denoise(source, bands=["vh", 1], **GIVEN), result.sel(band=["VH", "VV"]))


def test_a_dataset_gives_what_the_command_writes(gambid, tmp_path):
    source = save_cube(cube(), tmp_path / "a.zarr")
    flags = "--stack", "--joint", "--crop", "0,16,80,96"
    assert gambid("denoise", source, "-o", tmp_path / "b.zarr", *flags).exit_code == 0
    result = denoise(load_cube(source).chunk(time=1, y=30), stack=True, joint=True, crop=(0, 16, 80, 96))
    assert result.vv.chunks and result.attrs == cube().attrs
    xr.testing.assert_allclose(result.compute(), load_cube(tmp_path / "b.zarr"), rtol=1e-4)


def test_a_cube_larger_than_a_workers_memory(tmp_path):
    """The worker's nanny would end it at 95% of its limit, and nothing may be tried again."""
    limit, plane = 640 << 20, np.sqrt(speckled((1024, 1024))).astype(np.complex128)  # Many bytes for little work.
    shape = limit // plane.nbytes + 2, *plane.shape
    store = zarr.create_array(
        tmp_path / "a.zarr", shape=shape, dtype=plane.dtype, chunks=(1, 512, 1024), compressors=None
    )
    store[0] = plane
    for date in range(1, shape[0]):
        shutil.copytree(tmp_path / "a.zarr/c/0", tmp_path / f"a.zarr/c/{date}", copy_function=os.link)
    lazy = da.from_zarr(tmp_path / "a.zarr")
    keywords = GIVEN | {"method": "boxcar"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0, "distributed.worker.memory.spill": False}),
        dask.config.set({"distributed.worker.memory.target": False, "distributed.worker.memory.pause": False}),
        distributed.LocalCluster(
            1, 1, memory_limit=limit, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        corners = denoise(lazy, **keywords)[:, 511::512, ::64].map_blocks(np.copy).compute()
    assert lazy.nbytes > limit
    wanted = denoise(plane, **keywords)[511::512, ::64]
    assert_allclose(corners, [wanted] * len(lazy), rtol=1e-5)


def test_the_recipe_for_a_notebooks_cube_finds_a_clearing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, cleared = cube(dates=4), np.s_[30:60, 40:80]
    source.vh[(-1, *cleared)] /= 5
    save_cube(source, "cube.zarr")
    with warnings.catch_warnings(action="ignore"):
        exec(blocks("products.md", "python")[0], {})
    loss = load_cube("clean.zarr").loss.values
    assert loss[cleared].mean() > 0.85 and loss.sum() - loss[cleared].sum() < 0.02 * loss.size


def test_the_manuals_commands_for_cubes(gambid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in map(str.split, blocks("products.md", "sh")[0].splitlines()):
        save_cube(cube(), command[2])
        assert gambid(*command[1:]).exit_code == 0
        assert not load_cube(command[4]).vv.equals(cube().vv)
