import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.geometry import Spacing
from octgauge.oct.segmentation.band import ROW_MULTIPLE, extract_band, fit_band, mask_rows, measure_extent
from octgauge.oct.segmentation.lesions import decode_lesions
from octgauge.oct.segmentation.preprocessing import OUT_OF_FRAME_LEVEL, normalize_intensity
from octgauge.oct.segmentation.sampling import compute_column_count


@given(st.floats(-200, 200), st.floats(-100, 100), st.floats(60, 200))
def test_band_contains_a_steep_retina_and_little_else(slope, curvature, thickness):
    def compute_bruch(width):
        x = (np.arange(width) + 0.5) / width * 2 - 1
        return 600 + slope * x + curvature * x**2

    probability = mask_rows(128, (compute_bruch(32) - thickness) / 8, compute_bruch(32) / 8).astype(
        np.float32
    )
    band = fit_band(*measure_extent(probability), (1024, 512))
    assert (band.top < compute_bruch(512) - thickness).all()
    assert (band.top + band.row_count > compute_bruch(512) + 8).all()
    assert band.row_count % ROW_MULTIPLE == 0 and band.row_count < thickness + 88


def test_rows_outside_the_frame_are_marked():
    band = fit_band(np.zeros(32), np.zeros(32), (100, 64))
    pixels = extract_band(np.random.default_rng(0).integers(0, 256, (100, 64), np.uint8), band)
    assert (pixels[:100] > OUT_OF_FRAME_LEVEL).all() and (pixels[100:] == OUT_OF_FRAME_LEVEL).all()


def test_normalization_removes_gain_and_offset():
    image = np.random.default_rng(0).random((32, 32), np.float32) + np.arange(32)[:, None]
    np.testing.assert_allclose(normalize_intensity(image * 0.01 + 0.3), normalize_intensity(image), atol=1e-3)


@pytest.mark.parametrize("width", [200, 512, 1024])
def test_stating_the_usual_field_changes_no_column_count(width):
    assert compute_column_count(width, Spacing(lateral_um=6000 / width)) == compute_column_count(
        width, Spacing()
    )


def test_lesions_return_to_the_scans_pixels_and_stay_in_their_zones():
    logits = np.full((16, 16, 4), -20, np.float32)
    logits[:4, 2:4], logits[12:] = 20, 20
    boundaries = np.repeat(np.float32([[22], [24], [26], [28], [30], [50], [60], [66]]), 16, axis=1)
    boundaries[:, 0] = np.nan
    mask = np.zeros((100, 16), np.uint8)
    uncertainty = decode_lesions(logits, np.full(16, 10.0), 0.5, boundaries, mask)
    expected = np.zeros_like(mask)
    expected[28:36, 1:], expected[60:66, 1:] = 1, 4
    np.testing.assert_array_equal(mask, expected)
    assert uncertainty.max() < 0.01
