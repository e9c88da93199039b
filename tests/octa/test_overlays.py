import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.octa.overlays import remove_overlay_lines
from octgauge.simulation.phantoms.angiogram import SinusoidalVessels
from tests.datasets.graded_sets import get_phantom

POSITIONS = st.integers(0, 317)


@given(POSITIONS, POSITIONS, st.integers(1, 3), st.integers(0, 255), st.integers(0, 255))
def test_crosshair_of_any_level_and_position_is_removed(row, column, thickness, row_level, column_level):
    original = get_phantom().image
    drawn = original.copy()
    drawn[row : row + thickness], drawn[:, column : column + thickness] = row_level, column_level
    cleaned = remove_overlay_lines(drawn, crosshair_only=True)
    assert min(cleaned[row].std(), cleaned[:, column].std()) > 0.3 * original.std()
    assert np.mean(cleaned != original) < 0.025


@pytest.mark.parametrize("options", [{}, {"dropout": 0.4}, {"trunks": SinusoidalVessels(25)}])
def test_image_without_overlay_is_unchanged(options):
    image = get_phantom(**options).image
    assert remove_overlay_lines(image) is image


def test_lines_along_one_axis_are_kept_for_the_grader():
    image = get_phantom().image.copy()
    image[100] = 255
    assert remove_overlay_lines(image, crosshair_only=True) is image
    assert remove_overlay_lines(image)[100].mean() < 150


def test_translucent_crosshair_is_removed_but_one_translucent_line_is_kept():
    original, opacity = get_phantom().image, 0.5
    drawn = original.copy()
    drawn[150:153] = (1 - opacity) * drawn[150:153] + opacity * 200
    assert remove_overlay_lines(drawn) is drawn
    drawn[:, 170:173] = (1 - opacity) * drawn[:, 170:173] + opacity * 200
    cleaned = remove_overlay_lines(drawn)
    assert cleaned[151].mean() == pytest.approx(original[151].mean(), abs=10)
    assert cleaned[:, 171].mean() == pytest.approx(original[:, 171].mean(), abs=10)
