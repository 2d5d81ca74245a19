"""Only the tissue on a scanner's screen is filtered."""

import imageio.v3 as iio
import numpy as np
import pytest
from PIL import Image, ImageDraw
from pydicom.data import get_testdata_file
from pydicom.pixels import pixel_array
from scipy import ndimage

from gambid_cli import denoise, synthesize
from gambid_cli.core.array_image import ArrayImage
from gambid_cli.core.window import Window
from gambid_cli.pipeline.overlay import find_overlay

FLAGS = "--method", "boxcar", "--noise", "ultrasound"


def b_mode(shape, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, *shape)), (0, 1.2, 2))
    power = np.square(field).sum(0)
    return (100 + 30 * np.log10(power / power.mean())).clip(1, 230).astype(np.uint8)


def screen():
    """The picture, what is drawn on it, and the tissue that lies well away from that."""
    rows, cols = np.mgrid[:300, :400]
    fan = (np.hypot(rows - 20, cols - 200) < 250) & (abs(cols - 200) < 0.7 * (rows - 20))
    ink = Image.new("RGB", (400, 300))
    draw = ImageDraw.Draw(ink)
    draw.multiline_text((6, 6), "Adult Echo\nS5-1 49Hz\n16cm 2D", "white")
    draw.fontmode = "1"
    draw.text((180, 120), "+ LV 3.3 cm", "white")
    draw.rectangle((130, 170, 260, 230), outline=(200, 200, 200))
    draw.ellipse((160, 185, 200, 215), (220, 40, 20))
    ink = np.array(ink)
    ink[40:140, 380:388] = np.arange(250, 50, -2)[:, None, None]
    drawn = ink.any(-1)
    picture = np.where(drawn[..., None], ink, (b_mode(fan.shape) * fan)[..., None])
    return picture, drawn | ~fan, ndimage.binary_erosion(fan & ~drawn, iterations=6)


@pytest.mark.parametrize("is_grey", [False, True])
def test_text_calipers_and_colour_stay_as_they_are(gambid, tmp_path, is_grey):
    picture, drawn, tissue = screen()
    picture = picture[..., 0] if is_grey else picture
    iio.imwrite(tmp_path / "a.png", picture)
    assert "tissue only" in gambid("denoise", tmp_path / "a.png", "-o", tmp_path / "b.png", *FLAGS).output
    result = iio.imread(tmp_path / "b.png")
    assert np.array_equal(result[drawn], picture[drawn])
    assert result[tissue].std() < 0.7 * picture[tissue].std()
    assert is_grey or not np.ptp(result[tissue], axis=-1).any()


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.8, 0.5)])
def test_a_frame_full_of_tissue_is_filtered_whole(tint):
    noisy = np.rint(np.reshape(tint, (3, 1, 1)) * b_mode((128, 128)))
    assert (denoise(noisy, method="boxcar", noise="ultrasound") != noisy).mean() > 0.98


def test_a_real_echocardiogram_keeps_its_text_and_calipers(real_data):
    picture = iio.imread(real_data / "medical" / "echo_sector.png")
    result = denoise(picture, method="boxcar", noise="ultrasound")
    for drawn in np.s_[:160], np.s_[:, :125], np.s_[680:], np.s_[:340, 900:], np.s_[318:321, 622:637]:
        assert np.array_equal(result[drawn], picture[drawn])
    assert (result != picture)[380:480, 250:400].mean() > 0.9


@pytest.mark.parametrize("seed", range(8))
def test_the_nulls_of_coarse_speckle_are_not_taken_for_ink(seed):
    assert (
        find_overlay(ArrayImage(synthesize(np.ones((256, 256)), imaging="b-mode", seed=seed).clip(1, 230)), 0) is None
    )


def test_a_grey_menu_below_the_fan_stays_as_it_is():
    picture = screen()[0][..., 0]
    picture[280:] = np.random.default_rng(0).integers(40, 60, (20, 400))
    assert find_overlay(ArrayImage(picture), 0).at(Window(280, 0, 20, 400)).all()


def test_so_does_the_dim_menu_of_a_real_loop():
    frame = pixel_array(get_testdata_file("examples_ybr_color.dcm", download=False), index=10)
    overlay = find_overlay(ArrayImage(np.moveaxis(frame, -1, 0)), 0)
    assert overlay.at(Window(226, 0, 14, 320)).all() and not overlay.at(Window(60, 140, 130, 60)).any()
