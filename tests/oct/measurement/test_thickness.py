"""Macular thickness and volume, against the geometry of retinas that are given by formulas."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import dblquad

from octgauge.core.errors import SettingsError
from octgauge.core.geometry import BscanOrder, Laterality, Pattern, Spacing
from octgauge.core.grid_centre import GridCentre, GridMode
from octgauge.core.results.oct import GridPlacement
from octgauge.core.segmentation import ColumnStatus
from tests.oct.rasters import AXIAL_UM, X, Y, build_retina, get_sectors, measure_retina, remove_columns

AT_SCAN_CENTRE = {"grid": GridMode.SCAN}
UNIONS = {"all", "C0", "inner", "outer", "etdrs"}


def compute_centroid_mm(inner_mm, outer_mm):
    """The distance of a quarter ring's centroid from the centre."""
    return 2 / 3 * (outer_mm**3 - inner_mm**3) / (outer_mm**2 - inner_mm**2) * np.sinc(0.25)


@given(st.floats(-4, 4), st.floats(-4, 4), st.sampled_from(Laterality), st.sampled_from(BscanOrder))
def test_sector_of_sloping_retina_has_thickness_at_its_centroid(slope_x, slope_y, laterality, order):
    thickness_px = (70 + slope_x * X + slope_y * Y)[:: -1 if order is BscanOrder.INFERIOR_FIRST else 1]
    sectors = get_sectors(
        measure_retina(build_retina(thickness_px), laterality=laterality, bscan_order=order)
    )
    nasal_slope = slope_x if laterality is Laterality.OD else -slope_x
    for ring, radii in (("1", (0.5, 1.5)), ("2", (1.5, 3))):
        for quadrant, slope in (("N", nasal_slope), ("T", -nasal_slope), ("I", slope_y), ("S", -slope_y)):
            expected_um = AXIAL_UM * (70 + slope * compute_centroid_mm(*radii))
            assert sectors[quadrant + ring].thickness_um == pytest.approx(expected_um, abs=0.15)
    assert sectors["C0"].thickness_px == pytest.approx(70, abs=0.04)


@pytest.mark.parametrize("laterality", Laterality)
def test_annulus_sectors_match_numerical_integration(laterality):
    def compute_thickness(nasal_mm, inferior_mm):
        return 70 + 6 * nasal_mm + 9 * inferior_mm + 3 * nasal_mm**2

    def integrate(function, start_deg, end_deg):
        def compute_radius(angle, vertical_mm):
            return vertical_mm / math.hypot(math.cos(angle) / 1.2, math.sin(angle))

        return dblquad(
            lambda radius, angle: radius * function(-radius * math.cos(angle), -radius * math.sin(angle)),
            math.radians(start_deg),
            math.radians(end_deg),
            lambda angle: compute_radius(angle, 0.5),
            lambda angle: compute_radius(angle, 2.0),
        )[0]

    nasal_mm = X if laterality is Laterality.OD else -X
    result = measure_retina(build_retina(compute_thickness(nasal_mm, Y)), laterality=laterality)
    names = ("ST", "S", "SN", "IN", "I", "IT")
    spans = {f"annulus_{name}": (60 * index, 60 * index + 60) for index, name in enumerate(names)}
    for sector, span in (spans | {"annulus": (0, 360)}).items():
        volume, area = integrate(compute_thickness, *span), integrate(lambda *_: 1, *span)
        for layer, fraction in (("GCIPL", 1 / 7), ("GCC", 2 / 7)):
            row = get_sectors(result, layer)[sector]
            assert row.thickness_px == pytest.approx(fraction * volume / area, rel=0.002)
            assert row.volume_mm3 == pytest.approx(fraction * volume * AXIAL_UM / 1000, rel=0.002)
    assert "annulus" not in get_sectors(result)


def test_rings_and_macular_volume_of_paraboloid():
    sectors = get_sectors(measure_retina(build_retina(60 + 4 * (X**2 + Y**2)), options=AT_SCAN_CENTRE))
    for sector, (inner, outer) in {
        "C0": (0, 0.5),
        "inner": (0.5, 1.5),
        "outer": (1.5, 3),
        "etdrs": (0, 3),
    }.items():
        expected_mm = (60 + 2 * (inner**2 + outer**2)) * AXIAL_UM / 1000
        assert sectors[sector].thickness_um == pytest.approx(1000 * expected_mm, rel=0.001)
        assert sectors[sector].volume_mm3 == pytest.approx(
            expected_mm * math.pi * (outer**2 - inner**2), rel=0.001
        )
    nine_volumes = [row.volume_mm3 for name, row in sectors.items() if name[-1].isdigit()]
    assert sectors["etdrs"].volume_mm3 == pytest.approx(sum(nine_volumes))


def test_uneven_gaps_are_weighted_by_position():
    y = np.concatenate([np.linspace(-3, 0, 40, endpoint=False), np.linspace(0, 3, 9)])
    positions = np.array([[(-3, offset), (3, offset)] for offset in y])
    sectors = get_sectors(measure_retina(build_retina(70 + 5 * y[:, None] + 0 * X), positions_mm=positions))
    assert sectors["I2"].thickness_px == pytest.approx(70 + 5 * compute_centroid_mm(1.5, 3), abs=0.05)
    assert sectors["all"].thickness_px == pytest.approx(70, abs=0.5)


def test_vertical_raster_gives_same_sectors_as_horizontal_one():
    positions = np.stack([Y[:, [0, -1]], X[:, [0, -1]]], axis=-1)
    vertical = get_sectors(measure_retina(build_retina(70 + 2 * Y + 5 * X), positions_mm=positions))
    for name, row in get_sectors(measure_retina(build_retina(70 + 2 * X + 5 * Y))).items():
        assert vertical[name].thickness_um == pytest.approx(row.thickness_um, abs=0.1)


def test_rotated_placement_follows_rotated_retina():
    angle = math.radians(10)
    x, y = X - 0.2, Y + 0.1
    rotated = build_retina(70 + 8 * (y * math.cos(angle) - x * math.sin(angle)))
    placement = GridPlacement(GridCentre.MANUAL, (3.2, 2.9), rotation_deg=10)
    sectors = get_sectors(measure_retina(rotated, options={"placement": placement}))
    assert sectors["N1"].thickness_px == pytest.approx(70, abs=0.1)
    assert sectors["I1"].thickness_px == pytest.approx(70 + 8 * compute_centroid_mm(0.5, 1.5), abs=0.1)


def test_mask_restricts_the_measured_area():
    retina = build_retina(np.where(Y > 2, 100, 70.0))
    sectors = get_sectors(measure_retina(retina, options={"mask": Y <= 2}))
    assert sectors["all"].thickness_px == pytest.approx(70)
    assert sectors["I2"].coverage < 0.6
    with pytest.raises(SettingsError, match="mask must have the shape"):
        measure_retina(retina, options={"mask": Y.T <= 2})


@pytest.mark.parametrize(
    ("geometry_fields", "expected_sectors", "expected_annulus"),
    [
        ({"laterality": None}, UNIONS | {"S1", "I1", "S2", "I2"}, {"annulus", "annulus_S", "annulus_I"}),
        ({"vertical_orientation_known": False}, UNIONS | {"N1", "T1", "N2", "T2"}, {"annulus"}),
        ({"vertical_orientation_known": False, "horizontal_orientation_known": False}, UNIONS, {"annulus"}),
        ({"pattern": Pattern.RADIAL}, {"all"}, set()),
        ({"spacing": Spacing(AXIAL_UM)}, {"all"}, set()),
    ],
)
def test_unknown_direction_or_scale_gives_no_sector(geometry_fields, expected_sectors, expected_annulus):
    result = measure_retina(build_retina(), **geometry_fields)
    assert set(get_sectors(result)) == expected_sectors
    assert set(get_sectors(result, "GCIPL")) == expected_sectors | expected_annulus


def test_unknown_spacing_gives_no_physical_unit():
    (row,) = get_sectors(measure_retina(build_retina(), spacing=Spacing())).values()
    assert row.thickness_px == pytest.approx(70)
    assert np.isnan([row.thickness_um, row.expected_error_um, row.volume_mm3, row.limit_um]).all()


def test_sector_less_than_half_covered_has_no_value_and_voids_its_unions():
    sectors = get_sectors(measure_retina(build_retina(), spacing=Spacing(AXIAL_UM, 50, 62.5)))
    assert sectors["S1"].coverage == pytest.approx(1, abs=0.01)
    assert 0 < sectors["S2"].coverage < 0.5 < sectors["etdrs"].coverage
    assert np.isnan([sectors["S2"].thickness_um, sectors["etdrs"].volume_mm3]).all()
    assert sectors["S2"].verdict == "poor"


@pytest.mark.parametrize("status", [ColumnStatus.PADDING, ColumnStatus.DARK])
def test_black_band_lowers_coverage(status):
    retina = remove_columns(build_retina(np.full((1, 100), 70.0)), np.s_[:, :30], status)
    row = get_sectors(measure_retina(retina))["all"]
    assert (row.thickness_px, row.coverage) == pytest.approx((70, 0.7))
