import imageio.v3 as imageio
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gambid_cli.report.pictures import SIDE, Stretch, View, residual_picture
from gambid_cli.report.preview import Preview


@given(st.integers(0, 12), st.integers(1, 7), st.integers(1, 15))
def test_a_view_is_the_same_for_any_tiles(start, step, tile):
    scene = np.arange(31 * 23, dtype=np.float32).reshape(31, 23)
    view = View(range(start, 25, step), range(start, 23, step))
    for row in range(0, 31, tile):
        for col in range(0, 23, tile):
            view.add((row, col), scene[row : row + tile, col : col + tile])
    assert_array_equal(view.pixels, scene[start:25:step, start::step])


def test_stretch_ignores_scale_outliers_and_nodata():
    pixels = np.linspace(0, 1, 1001, dtype=np.float32)
    pixels[0], pixels[-1] = np.nan, 1e6
    for scale in (1, 1e-9):
        picture = Stretch.of(pixels * scale).grey(pixels * scale)
        assert picture[[0, 1, 400, -1]].tolist() == [[0, 0], [0, 255], [101, 255], [255, 255]]


def test_an_unchanged_image_leaves_a_grey_residual():
    pixels = np.array([[0, 1, 5]], np.float32)
    for speckle in (True, False):
        assert_array_equal(residual_picture(pixels, pixels, speckle)[..., 0], 128)


def test_preview_shows_before_after_and_ratio():
    after = np.repeat(np.array([[1, 9]], np.float32), 20, axis=1).repeat(30, axis=0)
    before = after * np.random.default_rng(0).gamma(16, 1 / 16, after.shape).astype(np.float32)
    preview = Preview(after.shape, speckle=True)
    preview.add((0, 0), before, after)
    grey = imageio.imread(preview.png())[..., 0]
    assert grey.shape == (30, 3 * 40 + 16)
    assert grey[:, 20:40].std() > 10
    dark, bright = np.unique(grey[:, 48:88])
    assert 40 < dark < 128 < bright < 255  # In dB, dark water stays grey.
    assert_array_equal(grey[:, 48:88] == bright, after > 1)
    assert abs(grey[:, 96:116].mean() - grey[:, 116:].mean()) < 5


def test_preview_of_a_huge_scene_is_small_and_holds_its_middle_at_full_resolution():
    preview = Preview((64000, 64000), speckle=False)
    stripes = np.tile(np.array([0, 1], np.float32), (1000, 500))
    preview.add((31500, 31500), stripes, stripes)
    picture = imageio.imread(preview.png())
    assert picture.shape == (2 * SIDE + 8, 3 * SIDE + 16, 2)
    assert picture[-1, :4, 0].tolist() == [0, 255, 0, 255]
    assert picture[0, 0, 1] == 0
