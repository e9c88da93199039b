from dataclasses import astuple, replace

import numpy as np
import pytest

from octgauge.core.errors import ReadError
from octgauge.core.geometry import AngioGeometry, BscanOrder, Laterality, Pattern, Spacing
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.metadata.merging import apply_overrides
from octgauge.metadata.overrides import MetadataOverrides, parse_override_flags
from octgauge.readers.geometry import build_oct_scan
from octgauge.readers.header import OctHeader

POSITIONS_MM = np.array([[(0, y), (6, y)] for y in np.linspace(0, 6, 7)])
UM_PER_DEGREE = 288


def create_scan(bscan_count=7, **header):
    return build_oct_scan(np.zeros((bscan_count, 8, 60), np.uint8), OctHeader(**header))


def create_calibrated_scan(**header):
    return create_scan(spacing=Spacing(3.87, 100), positions=POSITIONS_MM, laterality=Laterality.OD, **header)


def create_scan_in_degrees():
    positions = POSITIONS_MM * 1000 / UM_PER_DEGREE
    return create_scan(
        spacing=Spacing(3.87),
        positions=positions,
        positions_are_relative=True,
        lateral_deg=100 / UM_PER_DEGREE,
    )


def create_angiogram(field_mm=None):
    images = {("superficial", EnFaceContent.ANGIO): np.zeros((10, 20), np.uint8)}
    return AngioScan("s", images, AngioGeometry(field_mm=field_mm))


def create_file_row(**values):
    return MetadataOverrides(**values, sheet_fields=tuple(values), strict_fields=tuple(values))


def test_flags_fill_gaps():
    scan, ignored = apply_overrides(
        create_scan_in_degrees(), parse_override_flags("3.9x100", laterality="right")
    )
    assert astuple(scan.spacing) == pytest.approx((3.87, 100, 1000))
    assert (scan.geometry.spacing_source, scan.laterality, ignored) == ("file+flag", "OD", ())
    np.testing.assert_allclose(scan.geometry.positions_mm, POSITIONS_MM)
    assert apply_overrides(create_angiogram(), MetadataOverrides(field_mm=3))[0].field_mm == 3


def test_flags_are_ignored_and_reported_where_file_has_values():
    original = create_calibrated_scan()
    scan, ignored = apply_overrides(
        original, parse_override_flags("2x10x50", 3, "OS", "inferior-first", "circle")
    )
    assert (scan.spacing, scan.laterality, scan.pattern) == (original.spacing, "OD", "raster")
    np.testing.assert_array_equal(scan.geometry.positions_mm, POSITIONS_MM)
    assert ignored == ("--bscan-order", "--laterality", "--pattern", "--spacing")
    angiogram, ignored = apply_overrides(create_angiogram(6), parse_override_flags("2x10", 3))
    assert (angiogram.field_mm, ignored) == (6, ("--field-mm",))


@pytest.mark.parametrize("spacing", ["2x100", "3.87x50", "3.87x100x500"])
def test_spacing_flag_for_another_protocol_fills_no_gap(spacing):
    scan, ignored = apply_overrides(create_scan_in_degrees(), parse_override_flags(spacing))
    assert (scan.spacing, ignored) == (Spacing(3.87), ("--spacing",))


@pytest.mark.parametrize(
    ("scan", "values", "message"),
    [
        (create_calibrated_scan(), {"axial_um": 2.6}, "axial_um is 3.87, but 2.6"),
        (create_calibrated_scan(), {"bscan_um": 120}, "bscan_um is 1000, but 120"),
        (create_calibrated_scan(), {"laterality": Laterality.OS}, "laterality is OD, but OS"),
        (create_calibrated_scan(), {"pattern": Pattern.CIRCLE}, "pattern is raster, but circle"),
        (
            create_calibrated_scan(),
            {"bscan_order": BscanOrder.INFERIOR_FIRST},
            "superior-first, but inferior-first",
        ),
        (create_angiogram(6), {"field_mm": 3}, "field_mm is 6, but 3"),
    ],
)
def test_only_row_for_file_conflicts(scan, values, message):
    with pytest.raises(ReadError, match=message) as raised:
        apply_overrides(scan, create_file_row(**values))
    assert raised.value.reason is Reason.CONFLICT
    assert apply_overrides(scan, replace(create_file_row(**values), strict_fields=()))[1] == ("--metadata",)


@pytest.mark.parametrize(("bscan_count", "expected"), [(1, "line"), (7, "radial")])
def test_pattern_applies_to_images(bscan_count, expected):
    scan = create_scan(bscan_count)
    assert apply_overrides(scan, parse_override_flags(pattern="radial"))[0].pattern == expected
    circle = apply_overrides(scan, parse_override_flags("3.87x181x50", pattern="circle"))[0].geometry
    assert circle.diameter_mm == pytest.approx(3.46, abs=0.005)
    assert circle.start_angle_known and circle.spacing.bscan_um is None


@pytest.mark.parametrize(("order", "first_y_mm"), [("superior-first", 0), ("inferior-first", 6)])
def test_bscan_order_orients_raster_and_sheet_centre(order, first_y_mm):
    assert not create_scan().geometry.vertical_orientation_known
    overrides = replace(parse_override_flags("3.87x100x1000", bscan_order=order), centre_x=0, centre_y=0)
    geometry = apply_overrides(create_scan(), overrides)[0].geometry
    assert geometry.vertical_orientation_known
    assert geometry.compute_endpoints()[0, 0].tolist() == list(geometry.sheet_centre_mm) == [0, first_y_mm]


def test_sheet_centre_is_converted_to_fundus_coordinates():
    scan, _ = apply_overrides(create_calibrated_scan(), create_file_row(centre_x=29.5, centre_y=2))
    assert scan.geometry.sheet_centre_mm == pytest.approx((3, 2))
    angiogram, _ = apply_overrides(create_angiogram(), create_file_row(centre_x=4.5, centre_y=4.5))
    assert angiogram.geometry.sheet_centre == (0.25, 0.5)
    with pytest.raises(ReadError, match=r"centre_y is 7, outside the scan \(0 to 6\)"):
        apply_overrides(create_calibrated_scan(), create_file_row(centre_x=0, centre_y=7))


def test_axial_length_scales_lateral_sizes_by_bennett_formula():
    long_eye, factor = MetadataOverrides(axial_length_mm=27), (27 - 1.82) / (24.46 - 1.82)
    assert apply_overrides(create_angiogram(6), long_eye)[0].field_mm == pytest.approx(6 * factor)
    assert apply_overrides(create_angiogram(), long_eye)[0].field_mm is None
    scan, _ = apply_overrides(create_calibrated_scan(device_centre=(3, 2)), long_eye)
    assert astuple(scan.spacing) == pytest.approx((3.87, 100 * factor, 1000 * factor))
    assert scan.geometry.device_centre_mm == pytest.approx((3 * factor, 2 * factor))


def test_axial_length_converts_degrees_and_keeps_heidelberg_scale():
    long_eye = MetadataOverrides(axial_length_mm=27)
    expected_um = 1000 / UM_PER_DEGREE * 13.06 * (27 - 1.82)
    assert apply_overrides(create_scan_in_degrees(), long_eye)[0].spacing.bscan_um == pytest.approx(
        expected_um
    )
    scan = create_calibrated_scan(device="Heidelberg Spectralis")
    assert apply_overrides(scan, long_eye)[0].spacing == scan.spacing
