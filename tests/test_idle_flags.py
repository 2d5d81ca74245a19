"""A flag works or is refused."""

import numpy as np
import pytest
import tifffile

import gambid_cli
from tests.raster_files import save, speckled

MATRIX = ["C11", "C12_real", "C12_imag", "C22"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("x_VV", "x_VH"):
        save(tmp_path / f"{name}.tif", speckled())
    save(tmp_path / "dates.tif", speckled((5, 96, 128)))
    save(tmp_path / "angle.tif", speckled((2, 96, 128)), descriptions=["VV", "angle"])
    elements = speckled((4, 96, 128)) * np.float32([1, 0.1, -0.1, 1])[:, None, None]
    save(tmp_path / "matrix.tif", elements, descriptions=MATRIX)
    tifffile.imwrite("hyper.tif", speckled((3, 2, 96, 128)), imagej=True, metadata={"axes": "ZCYX"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("angle.tif --stack", "is the only date"),
        ("x_VV.tif --past 3", "add --stack"),
        ("x_VV.tif x_VH.tif --stack", "is the only date"),
        ("x_VV.tif --joint", "differs only in the polarisation"),
        ("angle.tif --joint", "it has one channel"),
        ("x_VV.tif --volume", "it has one slice"),
        ("dates.tif --volume --joint", "its bands are channels"),
        ("hyper.tif --bands 1", "--bands cannot choose"),
        ("matrix.tif --refine wiener", "drop --refine"),
        ("matrix.tif --refine none", "drop --refine"),
        ("matrix.tif --no-joint", "drop --no-joint"),
        ("matrix.tif --bands C12_real", "real or imaginary part"),
        ("x_VV.tif --method lee --co JPEG_QUALITY=90", "--co JPEG_QUALITY would do nothing"),
        ("x_VV.tif --method lee --co COMPRESS=NONE --co ZLEVEL=9", "--co ZLEVEL would do nothing"),
    ],
)
def test_denoise_refuses_a_flag_that_would_do_nothing(gambid, tmp_path, arguments, cause):
    result = gambid("denoise", *arguments.split(), "-o", "out/")
    assert result.exit_code != 0 and cause in result.stderr and not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize(("name", "band"), [("hyper.tif", 1), ("hyper.tif", 2), ("x_VV.tif", 3)])
def test_evaluate_refuses_bands_that_it_cannot_choose(gambid, name, band):
    result = gambid("evaluate", name, "--reference", name, "--bands", band)
    assert result.exit_code == 1 and "--bands" in result.stderr


@pytest.mark.parametrize(
    ("shape", "keywords"),
    [
        ((), {"joint": True}),
        ((1,), {"stack": True}),
        ((1,), {"volume": True}),
        ((4,), {"matrix": True, "refine": "wiener"}),
    ],
)
def test_so_does_the_array_function(shape, keywords):
    with pytest.raises(ValueError, match=list(keywords)[-1]):
        gambid_cli.denoise(speckled((*shape, 96, 128)), **keywords)


def test_a_saved_config_that_spells_out_the_default_refinement_still_serves_a_matrix(gambid, tmp_path):
    (tmp_path / "saved.yaml").write_text("denoise:\n  gambid:\n    refine: wiener\n")
    assert gambid("denoise", "matrix.tif", "-c", "saved.yaml", "-o", "out.tif", "--dry-run").exit_code == 0
