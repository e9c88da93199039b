"""RNFL sectors and the TSNIT profile, on circle scans and on disc cubes."""

import numpy as np
import pytest

from octgauge.core.geometry import Anatomy, Laterality, Pattern, Spacing
from octgauge.core.reasons import Reason
from octgauge.core.segmentation import ColumnStatus
from octgauge.simulation.phantoms.oct import generate_circle_phantom, generate_disc_phantom
from tests.oct.rasters import (
    AXIAL_UM,
    SMALL_PHANTOM,
    X,
    Y,
    build_retina,
    get_sectors,
    measure_phantom,
    measure_retina,
    remove_columns,
)

SECTOR_SPANS_DEG = {
    "G": (0, 360),
    "T": (-45, 45),
    "TS": (45, 90),
    "NS": (90, 135),
    "N": (135, 225),
    "NI": (225, 270),
    "TI": (270, 315),
}


def compute_rnfl_px(degrees):
    """A double hump that is symmetric about neither axis."""
    angle = np.radians(degrees)
    return 26 - 10 * np.cos(2 * angle) + 3 * np.cos(angle) - 2 * np.sin(angle)


def build_rnfl(rnfl_px):
    retina = build_retina(np.full(rnfl_px.shape, 70.0))
    retina.boundaries[:, 0] = retina.boundaries[:, 1] - rnfl_px
    return retina


def build_disc_cube(laterality, x_mm=0.4, y_mm=-0.3):
    temporal_mm = (x_mm - X) * (1 if laterality is Laterality.OD else -1)
    radius_mm = np.hypot(temporal_mm, Y - y_mm)
    rnfl_px = compute_rnfl_px(np.degrees(np.arctan2(y_mm - Y, temporal_mm))) * 1.73 / radius_mm.clip(0.8)
    return remove_columns(build_rnfl(rnfl_px), radius_mm < 0.85, ColumnStatus.NO_LAYERS)


def assert_matches_true_profile(result):
    sectors = get_sectors(result, "RNFL")
    assert set(sectors) == {"all", *SECTOR_SPANS_DEG}
    for name, span in SECTOR_SPANS_DEG.items():
        assert sectors[name].thickness_px == pytest.approx(
            compute_rnfl_px(np.linspace(*span, 999)).mean(), rel=0.01
        )
        assert sectors[name].verdict == "good"
        assert np.isnan(sectors[name].volume_mm3)
    assert result.profile.is_oriented
    assert (np.diff(result.profile.degrees) > 0).all()
    assert result.profile.thickness_px == pytest.approx(compute_rnfl_px(result.profile.degrees), rel=0.02)


@pytest.mark.parametrize("laterality", Laterality)
@pytest.mark.parametrize(("start_angle_deg", "direction"), [(0, 1), (90, -1)])
def test_circle_scan_is_measured_within_1_percent(laterality, start_angle_deg, direction):
    retina = build_rnfl(compute_rnfl_px(start_angle_deg + direction * np.arange(250)[None] * 360 / 250))
    result = measure_retina(
        retina,
        pattern=Pattern.CIRCLE,
        laterality=laterality,
        start_angle_deg=start_angle_deg,
        direction=direction,
    )
    assert_matches_true_profile(result)


def test_only_the_standard_diameter_of_several_circles_is_measured():
    rnfl_px = compute_rnfl_px(np.arange(360)) * np.array([[0.8], [1], [0.6]])
    assert_matches_true_profile(
        measure_retina(build_rnfl(rnfl_px), pattern=Pattern.CIRCLE, standard_bscans=(1,))
    )


def test_circle_with_unknown_start_has_only_the_global_mean():
    retina = build_rnfl(np.full((1, 250), 25.0))
    result = measure_retina(retina, pattern=Pattern.CIRCLE, start_angle_known=False, spacing=Spacing())
    assert set(get_sectors(result, "RNFL")) == {"all", "G"}
    assert not result.profile.is_oriented


@pytest.mark.parametrize("laterality", Laterality)
@pytest.mark.parametrize("anatomy", [Anatomy.DISC, Anatomy.UNKNOWN])
def test_disc_cube_is_measured_within_1_percent_and_has_no_etdrs_grid(laterality, anatomy):
    result = measure_retina(build_disc_cube(laterality), laterality=laterality, anatomy=anatomy)
    assert result.grid == "disc"
    assert result.placement.centre_mm == pytest.approx((3.4, 2.7), abs=0.02)
    assert_matches_true_profile(result)


@pytest.mark.parametrize("laterality", Laterality)
def test_disc_cube_agrees_with_circle_scan_of_the_same_phantom(laterality):
    options = SMALL_PHANTOM | {"laterality": laterality}
    cube = get_sectors(measure_phantom(generate_disc_phantom(2, bscans=61, **options)), "RNFL")
    circle = get_sectors(measure_phantom(generate_circle_phantom(2, **options)), "RNFL")
    for name in SECTOR_SPANS_DEG:
        assert cube[name].thickness_um == pytest.approx(circle[name].thickness_um, rel=0.01)


def test_disc_cube_of_unknown_order_has_no_superior_or_inferior_sector():
    result = measure_retina(build_disc_cube(Laterality.OD), vertical_orientation_known=False)
    assert set(get_sectors(result, "RNFL")) == {"all", "G", "T", "N"}
    assert not result.profile.is_oriented


def test_cup_of_a_disc_that_the_model_segmented_is_not_taken_for_the_fovea():
    retina = build_rnfl(np.full(X.shape, 30.0))
    retina.boundaries[:, :2] += 10 * np.exp(-(X**2 + Y**2) / 0.25)[:, None]
    result = measure_retina(retina)
    assert set(get_sectors(result)) == {"all", *SECTOR_SPANS_DEG}
    assert result.reasons == (Reason.CENTRE_NOT_FOUND,)


def test_circle_falls_back_to_scan_centre_if_no_disc_is_found():
    result = measure_retina(build_retina(), anatomy=Anatomy.DISC, spacing=Spacing(AXIAL_UM, 50, 125))
    assert (result.grid, result.reasons) == ("scan", (Reason.CENTRE_NOT_FOUND,))
    assert get_sectors(result, "RNFL")["G"].verdict == "sufficient"
