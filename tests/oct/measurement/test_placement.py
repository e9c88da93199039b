"""The fovea locator, and the centre that each `--grid` gives."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.geometry import Anatomy, Spacing
from octgauge.core.grid_centre import GridMode
from octgauge.core.reasons import Reason
from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.measurement.raster import build_raster
from octgauge.simulation.phantoms.oct import generate_volume_phantom, generate_wide_phantom
from tests.oct.rasters import (
    AXIAL_UM,
    SMALL_PHANTOM,
    X,
    Y,
    build_pit,
    build_retina,
    get_sectors,
    measure_phantom,
    measure_retina,
    remove_columns,
)


def get_fovea_error_mm(phantom, result):
    offset = np.subtract(result.placement.centre_mm, build_raster(phantom.to_scan().geometry).centre)
    return math.dist(offset, phantom.fovea_mm)


@given(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5))
def test_auto_centres_the_grid_on_the_fovea(x_mm, y_mm):
    result = measure_retina(build_retina(build_pit(x_mm, y_mm)))
    assert result.grid == "fovea"
    assert math.dist(result.placement.centre_mm, (3 + x_mm, 3 + y_mm)) < 0.03
    assert result.fovea_offset_mm == pytest.approx(math.hypot(x_mm, y_mm), abs=0.03)


@pytest.mark.parametrize("disease", ["severe_edema", "subretinal_fluid", "rpe_detachment", "atrophy"])
def test_shift_changes_c0_of_diseased_eye_by_at_most_3_um(disease):
    central_um = []
    for fovea_mm in ((0, 0), (0.8, -0.6)):
        phantom = generate_volume_phantom(1, bscans=49, disease=disease, fovea_mm=fovea_mm, **SMALL_PHANTOM)
        result = measure_phantom(phantom)
        assert result.grid == "fovea"
        assert get_fovea_error_mm(phantom, result) < 0.1
        central_um.append(get_sectors(result)["C0"].thickness_um)
    assert central_um[0] == pytest.approx(central_um[1], abs=3)


@pytest.mark.parametrize("anatomy", [Anatomy.WIDE, Anatomy.UNKNOWN])
def test_wide_scan_gets_its_grid_on_the_fovea(anatomy):
    phantom = generate_wide_phantom(bscans=49, **SMALL_PHANTOM)
    assert get_fovea_error_mm(phantom, measure_phantom(phantom, anatomy=anatomy)) < 0.1


@pytest.mark.parametrize(
    "thickness_px",
    [
        pytest.param(70 + 0 * X, id="flat"),
        pytest.param(80 - 60 * np.exp(-(Y**2) / 0.25), id="groove"),
        pytest.param(np.minimum(build_pit(-1, 0), build_pit(1, 0)), id="two pits"),
        pytest.param(build_pit(3.2, 0), id="pit outside"),
        pytest.param(np.random.default_rng(0).uniform(20, 80, X.shape), id="noise"),
    ],
)
def test_no_fovea_is_located_without_one_clear_pit(thickness_px):
    result = measure_retina(build_retina(thickness_px))
    assert result.grid == "scan"
    assert Reason.CENTRE_NOT_FOUND in result.reasons
    assert get_sectors(result)["C0"].verdict != "good"


@pytest.mark.parametrize(
    ("mode", "geometry_fields", "expected_source", "expected_x_mm"),
    [
        (GridMode.AUTO, {"device_centre_mm": (3.1, 3)}, "fovea", 3.3),
        (GridMode.DEVICE, {"device_centre_mm": (3.1, 3)}, "device", 3.1),
        (GridMode.DEVICE, {}, "scan", 3),
        (GridMode.SCAN, {"device_centre_mm": (3.1, 3)}, "scan", 3),
        (GridMode.AUTO, {"sheet_centre_mm": (3.2, 3)}, "sheet", 3.2),
    ],
)
def test_grid_mode_selects_the_centre(mode, geometry_fields, expected_source, expected_x_mm):
    result = measure_retina(build_retina(build_pit(0.3)), options={"grid": mode}, **geometry_fields)
    assert result.grid == get_sectors(result)["C0"].grid == expected_source
    assert result.placement.centre_mm == pytest.approx((expected_x_mm, 3), abs=0.02)


def test_auto_falls_back_to_device_centre_with_displacement_in_the_error():
    dome = build_retina(70 + 60 * np.exp(-(X**2 + Y**2)))
    automatic = measure_retina(dome, device_centre_mm=(3.1, 3))
    requested = measure_retina(dome, device_centre_mm=(3.1, 3), options={"grid": GridMode.DEVICE})
    assert automatic.grid == "device"
    assert get_sectors(automatic)["S1"].expected_error_um > 2 * get_sectors(requested)["S1"].expected_error_um


def test_error_of_off_centre_grid_covers_the_difference_from_the_centred_one():
    retina = build_retina(build_pit(0.7, -0.4))
    result = measure_retina(retina, options={"grid": GridMode.SCAN})
    displaced, centred = get_sectors(result)["C0"], get_sectors(measure_retina(retina))["C0"]
    assert Reason.OFF_CENTRE in result.reasons
    assert displaced.verdict == "poor"
    assert abs(displaced.thickness_um - centred.thickness_um) <= 2.5 * displaced.expected_error_um


def test_wide_scan_without_fovea_has_no_usable_sector():
    sectors = get_sectors(measure_retina(build_retina(), spacing=Spacing(AXIAL_UM, 100, 187.5)))
    assert {name for name, row in sectors.items() if row.verdict != "poor"} == {"all"}


def test_macular_hole_is_not_taken_for_the_disc():
    retina = build_retina()
    retina.boundaries[:, 1] -= 5  # a macular RNFL is thinner than the GCIPL
    remove_columns(retina, np.hypot(X, Y) < 0.7, ColumnStatus.NO_LAYERS)
    assert "etdrs" in get_sectors(measure_retina(retina))
