"""The geometry rules, each on every format that can express it. No model runs."""

from dataclasses import replace

import numpy as np
import pytest

from octgauge.core.geometry import Anatomy, Pattern
from octgauge.core.scan import compute_volume_id
from octgauge.metadata.merging import apply_overrides
from octgauge.metadata.overrides import parse_override_flags
from tests.readers.formats import FORMATS, create_cirrus_volume, list_formats
from tests.readers.writers import ACQUISITION_DATE, read_results, read_single_scan


@pytest.fixture(scope="module")
def cube():
    return create_cirrus_volume(np.random.default_rng(0).integers(8, 250, (5, 1024, 32), np.uint8))


def get_spacing(volume):
    return volume.axial_um, volume.lateral_um, volume.bscan_um


def read_with_spacing(result, volume):
    """E2E has no lateral spacing of its own."""
    return apply_overrides(result.scan, parse_override_flags(get_spacing(volume)))[0]


@pytest.mark.parametrize("name", FORMATS)
def test_order_and_date_are_known_only_where_format_holds_them(name, cube, tmp_path):
    scan = read_single_scan(FORMATS[name](tmp_path, cube), stack=True)
    assert scan.geometry.vertical_orientation_known == (name in list_formats("order"))
    assert scan.acquisition_date == (ACQUISITION_DATE if name in list_formats("date") else None)
    assert scan.geometry.device_centre_mm is None
    assert scan.geometry.anatomy in (Anatomy.MACULA, Anatomy.UNKNOWN)


@pytest.mark.parametrize("name", FORMATS)
def test_flags_fill_gaps_and_never_overrule_file(name, cube, tmp_path):
    original = read_single_scan(FORMATS[name](tmp_path, cube), stack=True)
    flags = parse_override_flags("5x50x500", laterality="OS", bscan_order="inferior-first")
    scan, ignored = apply_overrides(original, flags)
    has_header = name in list_formats("date")
    assert scan.spacing.axial_um == pytest.approx(cube.axial_um if has_header else 5, rel=1e-3)
    assert scan.laterality == ("OD" if has_header else "OS")
    assert ("--spacing" in ignored, "--bscan-order" in ignored) == (has_header, name in list_formats("order"))
    is_flipped = scan.geometry.compute_endpoints()[0, 0, 1] > scan.geometry.compute_endpoints()[-1, 0, 1]
    assert is_flipped == (FORMATS[name].inferior_first or name not in list_formats("order"))


@pytest.mark.parametrize("name", list_formats("anatomy"))
def test_disc_cube_is_raster_marked_as_disc(name, cube, tmp_path):
    scan = read_single_scan(FORMATS[name](tmp_path, replace(cube, is_disc=True, fovea_index=(1, 9))))
    assert (scan.pattern, scan.geometry.anatomy, scan.geometry.device_centre_mm) == (
        Pattern.RASTER,
        Anatomy.DISC,
        None,
    )


@pytest.mark.parametrize("name", list_formats("centre"))
def test_device_centre_lies_on_its_sample(name, cube, tmp_path):
    geometry = read_single_scan(FORMATS[name](tmp_path, replace(cube, fovea_index=(1, 9)))).geometry
    expected = geometry.locate_sample(3 if FORMATS[name].inferior_first else 1, 9)
    assert geometry.device_centre_mm == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", list_formats("centre"))
def test_device_centre_outside_scan_is_ignored(name, cube, tmp_path):
    assert (
        read_single_scan(
            FORMATS[name](tmp_path, replace(cube, fovea_index=(1, 40)))
        ).geometry.device_centre_mm
        is None
    )


@pytest.mark.parametrize("name", list_formats("positions"))
def test_vertical_and_mirrored_rasters_keep_their_positions(name, volume, tmp_path):
    turned = replace(volume, endpoints_mm=volume.endpoints_mm[:, ::-1, ::-1])
    (result,) = read_results(replace(FORMATS[name], inferior_first=False)(tmp_path, turned))
    endpoints = read_with_spacing(result, volume).geometry.compute_endpoints()
    np.testing.assert_allclose(
        endpoints - endpoints[0, 0], turned.endpoints_mm - turned.endpoints_mm[0, 0], atol=2e-3
    )


@pytest.mark.parametrize("name", list_formats("circles"))
@pytest.mark.parametrize("eye", "RL")
def test_circle_has_diameter_and_runs_tsnit(name, eye, volume, tmp_path):
    circle = replace(volume.select_bscans([0]), eye=eye).append_circles(3.5)
    (result,) = read_results(FORMATS[name](tmp_path, circle))
    geometry = read_with_spacing(
        result, replace(circle, lateral_um=circle.get_lateral_um(0), endpoints_mm=volume.endpoints_mm[:2])
    ).geometry
    assert (geometry.pattern, geometry.start_angle_known, geometry.standard_bscans) == (
        Pattern.CIRCLE,
        True,
        None,
    )
    assert geometry.diameter_mm == pytest.approx(3.5)
    np.testing.assert_allclose(geometry.compute_column_angles(), np.arange(64) * 360 / 64, atol=0.1)


@pytest.mark.parametrize("name", list_formats("circles"))
def test_radial_lines_and_circles_are_separate_scans(name, volume, tmp_path):
    protocol = volume.to_radial().append_circles(4.1, 3.5, 4.7)
    lines, circles = read_results(replace(FORMATS[name], inferior_first=False)(tmp_path, protocol))
    assert [
        (result.series, result.scan.pattern, result.scan.geometry.anatomy) for result in (lines, circles)
    ] == [
        ("1", Pattern.RADIAL, Anatomy.DISC),
        ("2", Pattern.CIRCLE, Anatomy.DISC),
    ]
    np.testing.assert_array_equal(np.concatenate([lines.scan.pixels, circles.scan.pixels]), volume.pixels)
    geometry = read_with_spacing(circles, replace(volume, lateral_um=protocol.get_lateral_um(5))).geometry
    assert (geometry.standard_bscans, geometry.diameter_mm) == ((1,), pytest.approx(3.5))


@pytest.mark.parametrize(("name", "samples"), [("DICOM", "pixels"), ("Heidelberg .vol", "linear")])
def test_radial_lines_keep_id_of_whole_file(name, samples, volume, tmp_path):
    protocol = volume.to_radial().append_circles(3.5, 4.1, 4.7)
    lines, _ = read_results(replace(FORMATS[name], inferior_first=False)(tmp_path, protocol))
    assert lines.scan.scan_id == compute_volume_id(getattr(volume, samples))
