import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ellipe, expit

from octgauge.core.angio_segmentation import ArtifactMark
from octgauge.octa.measurement.faz import measure_faz
from octgauge.octa.outlines import compute_centroid, rasterize_outline
from octgauge.octa.segmentation.faz import refine_small_faz, segment_faz
from tests.octa.angiograms import SIZE, X, Y


def build_ellipse(radius_x, radius_y, x=160, edge_px=1.0):
    """Return a probability map that crosses one half on an ellipse."""
    radius = np.hypot((X * SIZE - x) / radius_x, (Y * SIZE - 160) / radius_y)
    return expit((1 - radius) * min(radius_x, radius_y) / edge_px).astype(np.float32)


@given(st.floats(14, 60), st.floats(0.6, 1), st.floats(100, 220))
def test_ellipse_has_its_area_perimeter_and_centroid(major, aspect_ratio, x):
    minor = major * aspect_ratio
    outline = segment_faz(build_ellipse(major, minor, x)).outline
    faz = measure_faz(outline, (2 * SIZE, 2 * SIZE), (3.0, 3.0))
    area, perimeter = np.pi * major * minor, 4 * major * ellipe(1 - aspect_ratio**2)
    assert faz.area_px == pytest.approx(4 * area, rel=0.02)
    assert faz.area_mm2 == pytest.approx(area * (3 / SIZE) ** 2, rel=0.02)
    assert faz.perimeter_mm == pytest.approx(perimeter * 3 / SIZE, rel=0.015)
    assert faz.circularity == pytest.approx(4 * np.pi * area / perimeter**2, abs=0.015)
    assert compute_centroid(outline) == pytest.approx((x / SIZE, 0.5), abs=0.001)
    assert rasterize_outline(outline, (SIZE, SIZE)).sum() == pytest.approx(area, rel=0.06)


@pytest.mark.parametrize(
    ("probability", "reason"),
    [
        (np.zeros((SIZE, SIZE), np.float32), "faz_not_found"),
        (build_ellipse(3, 3), "faz_not_found"),
        (build_ellipse(30, 30, x=20), "faz_cut_off"),
        (0.6 * build_ellipse(30, 30), "faz_uncertain"),
        (build_ellipse(30, 30, x=110) + build_ellipse(28, 28, x=210), "faz_ambiguous"),
    ],
)
def test_withheld_faz_has_a_reason(probability, reason):
    faz = segment_faz(probability)
    assert (faz.outline, faz.reasons) == (None, (reason,))


@pytest.mark.parametrize("x", [30, 160, 290])
def test_small_faz_follows_the_magnified_prediction_at_the_same_position(x):
    image = build_ellipse(12, 12, x)
    outline = segment_faz(refine_small_faz(build_ellipse(16, 16, x), image, lambda window: window)).outline
    assert compute_centroid(outline) == pytest.approx((x / SIZE, 0.5), abs=0.001)
    # The logits are linear in the radius, so their weighted mean crosses zero at the weighted radius.
    assert rasterize_outline(outline, (SIZE, SIZE)).sum() == pytest.approx(np.pi * 13**2, rel=0.06)


@pytest.mark.parametrize(
    "probability", [build_ellipse(40, 40), 0 * build_ellipse(12, 12), build_ellipse(12, 12)[128:192]]
)
def test_faz_is_not_magnified_if_large_or_absent_or_in_a_narrow_image(probability):
    assert refine_small_faz(probability, probability, pytest.fail) is probability


def test_error_grows_with_the_softness_of_the_edge_and_is_larger_in_a_deep_slab():
    sharp, soft = (build_ellipse(30, 30, edge_px=edge_px) for edge_px in (1, 3))
    errors = [segment_faz(sharp), segment_faz(sharp, is_deep=True), segment_faz(soft)]
    assert errors[0].relative_error < errors[1].relative_error < errors[2].relative_error


def test_faz_in_a_shadow_is_withheld():
    shadow = ArtifactMark("shadow", "superficial", ((0.5, 0), (1, 0), (1, 1), (0.5, 1)))
    faz = segment_faz(build_ellipse(30, 30), [shadow])
    assert (faz.outline, faz.reasons) == (None, ("shadow",))
