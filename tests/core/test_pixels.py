import numpy as np
import pytest

from octgauge.core.pixels import resize_image, smooth_known_values


def test_shrinking_axis_is_averaged_while_other_axis_grows():
    image = np.zeros((12, 3), np.float32)
    image[::4] = 1  # interpolation would skip these rows
    np.testing.assert_allclose(resize_image(image, (3, 9)), np.full((3, 9), 0.25))


def test_unchanged_shape_returns_same_array():
    image = np.zeros((4, 5, 3), np.uint8)
    assert resize_image(image, (4, 5)) is image


def test_smoothing_ignores_unknown_pixels_and_fills_them_only_on_request():
    image = np.full((9, 30), 5.0)
    image[:, 20:] = image[4, 4] = np.nan
    np.testing.assert_allclose(smooth_known_values(image, 1.5), image, rtol=1e-5)
    filled = smooth_known_values(image, 1.5, min_weight=0.4)
    assert filled[4, 4] == pytest.approx(5) and np.isnan(filled[:, 21:]).all()


def test_smoothing_along_rows_keeps_the_rows_apart():
    image = np.arange(6.0)[:, None].repeat(20, axis=1)
    np.testing.assert_allclose(smooth_known_values(image, 3, along_rows_only=True), image, atol=1e-5)
