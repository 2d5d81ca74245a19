"""A volume's last pass, and when a scan is taken as a volume."""

import nibabel
import numpy as np
import pytest
from scipy.fft import dctn, idctn

from benchmarks.volumes import SIGMA, TISSUE, anatomy, rician
from gambid_cli import denoise
from gambid_cli.methods.gambid.cubes import add_corrections

TOLD = {"noise": "rician", "sigma": SIGMA, "correlation": 0}


def test_the_cubes_agree_with_the_formula():
    rng = np.random.default_rng(0)
    noisy, pilot = rng.normal(size=(2, 5, 9, 64)).astype(np.float32)
    variances = rng.uniform(0.5, 2, (4, 4, 4)).astype(np.float32)
    result, expected = np.zeros((2, *noisy.shape), np.float32)
    add_corrections(noisy, pilot, variances.transpose(2, 0, 1).ravel(), 19, result)
    for first, row, col in np.ndindex(2, 3, 16):
        cube = np.s_[first : first + 4, 2 * row + 1 : 2 * row + 5, col : col + 4]
        own, known = dctn(noisy[cube], norm="ortho"), dctn(pilot[cube], norm="ortho")
        change = own * known**2 / (known**2 + variances) - known
        change[0, 0, 0] = 0
        expected[cube] += idctn(change, norm="ortho")
    assert np.allclose(result, expected, atol=1e-4)


def test_real_anatomy_gains_from_its_third_axis():
    clean = anatomy().T[4:12]
    noisy = rician(clean, SIGMA)
    alone, together = ((denoise(noisy, volume=flag, **TOLD) - clean)[clean > TISSUE] for flag in (False, True))
    assert 10 * np.log10(np.mean(alone**2) / np.mean(together**2)) > 0.3


def test_tiles_and_holes_leave_no_trace():
    noisy = rician(anatomy().T[:4, :75, :50], SIGMA)
    noisy[1, 20:40, 20:30] = np.nan
    whole, tiled = (denoise(noisy, volume=True, tile=tile, **TOLD) for tile in (None, 48))
    assert np.array_equal(np.isnan(whole), np.isnan(noisy))
    assert np.allclose(whole**2, tiled**2, atol=0.5, equal_nan=True)


@pytest.mark.parametrize(
    ("thickness", "flags", "is_volume"),
    [
        (1.2, (), True),
        (5, (), False),
        (5, ("--volume",), True),
        (1, ("--no-volume",), False),
        (1, ("--method", "lee"), False),
    ],
)
def test_thin_slices_are_a_volume_by_default(gambid, tmp_path, thickness, flags, is_volume):
    nibabel.Nifti1Image(rician(anatomy()[..., :5], SIGMA), np.diag([1, 1, thickness, 1])).to_filename(
        tmp_path / "a.nii"
    )
    result = gambid("denoise", tmp_path / "a.nii", "-o", tmp_path / "b.nii", "--dry-run", *flags)
    assert result.exit_code == 0 and ("with 2 others" in result.output) == is_volume


def test_slices_that_lie_closer_than_the_pixels_borrow_from_further(gambid, tmp_path):
    nibabel.Nifti1Image(rician(anatomy()[..., :5], SIGMA), np.diag([1, 1, 0.5, 1])).to_filename(tmp_path / "a.nii")
    assert "with 4 others" in gambid("denoise", tmp_path / "a.nii", "-o", tmp_path / "b.nii", "--dry-run").output
