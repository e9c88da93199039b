"""The expected error and the verdict of each number, B-scan and scan."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.geometry import Spacing
from octgauge.core.quality import USABLE_VERDICTS
from octgauge.core.reasons import Reason
from octgauge.core.segmentation import ColumnStatus
from tests.fakes import build_segmentation
from tests.oct.rasters import (
    AXIAL_UM,
    BSCAN_COUNT,
    X,
    Y,
    build_pit,
    build_retina,
    get_sectors,
    measure_retina,
    remove_columns,
)


def build_line(thickness_px=70.0, error_px=1.0):
    return build_retina(np.full((1, 100), thickness_px), error_px)


@pytest.mark.parametrize(("error_px", "verdict"), [(1, "good"), (2.5, "sufficient"), (5, "poor")])
@pytest.mark.parametrize("axial_scale", [1, 2])
def test_verdict_follows_the_expected_error(error_px, verdict, axial_scale):
    line = replace(build_line(70 * axial_scale, error_px * axial_scale), axial_scale=axial_scale)
    result = measure_retina(line, spacing=Spacing(AXIAL_UM / axial_scale))
    row = get_sectors(result)["all"]
    assert result.verdict == result.bscans[0].verdict == verdict
    assert bool(result.reasons) == (verdict != "good")
    assert (row.expected_error_um > row.limit_um) == (row.verdict == "poor") == (verdict == "poor")


def test_limit_grows_with_the_thickness():
    thick, thin = (get_sectors(measure_retina(build_line(um / AXIAL_UM, 4.2)))["all"] for um in (680, 250))
    assert thick.expected_error_um == pytest.approx(thin.expected_error_um)
    assert thick.expected_error_um > 15
    assert thick.verdict in USABLE_VERDICTS
    assert thin.verdict == "poor"


def test_constant_part_does_not_average_out_and_is_not_in_the_repeatability():
    row = get_sectors(measure_retina(build_retina(error_px=0.01)))["etdrs"]
    assert row.repeatability_error_um < 0.1 < 2 < row.expected_error_um


@pytest.mark.parametrize("build", [build_line, build_retina])
def test_uncertain_inner_boundary_costs_only_its_own_layers(build):
    segmentation = build()
    segmentation.expected_error[:, 3] = 9
    result = measure_retina(segmentation)
    poor_layers = {row.layer for row in result.thickness if row.verdict == "poor"}
    assert poor_layers == {"INL", "OPL"}
    assert (result.verdict, get_sectors(result)["all"].verdict) == ("sufficient", "good")


@pytest.mark.parametrize(("sector", "x_mm", "scan_verdict"), [("C0", 0, "poor"), ("N2", 2.2, "sufficient")])
def test_uncertain_ilm_makes_the_scan_poor_only_at_its_centre(sector, x_mm, scan_verdict):
    retina = build_retina(build_pit())
    retina.expected_error[:, 0][np.hypot(X - x_mm, Y) < 0.8] = 9
    result = measure_retina(retina)
    assert [get_sectors(result)[name].verdict for name in (sector, "S2")] == ["poor", "good"]
    assert result.verdict == scan_verdict


def test_poor_bscan_at_the_edge_leaves_the_scan_good():
    retina = build_retina(build_pit())
    retina.expected_error[0] = 5
    result = measure_retina(retina)
    assert (result.bscans[0].verdict, result.verdict) == ("poor", "good")


@given(st.integers(0, 999), st.floats(0.5, 6), st.floats(0, 1.2), st.sampled_from([25, 50, 100]))
def test_scan_verdict_does_not_depend_on_the_spacing(seed, error_px, fovea_x_mm, lateral_um):
    rng = np.random.default_rng(seed)
    retina = build_retina(build_pit(fovea_x_mm))
    retina.expected_error[rng.random(BSCAN_COUNT) < rng.random(), rng.integers(8)] = error_px
    remove_columns(retina, rng.random(BSCAN_COUNT) < 0.3 * rng.random(), ColumnStatus.DARK)
    spacings = Spacing(), Spacing(3.5), Spacing(3.5, lateral_um, 2.5 * lateral_um)
    results = [measure_retina(retina, spacing=spacing) for spacing in spacings]
    assert len({(result.verdict, *(bscan.verdict for bscan in result.bscans)) for result in results}) == 1
    assert len({get_sectors(result)["all"].verdict for result in results}) == 1


def test_confident_outlying_bscan_is_flagged_and_excluded_from_the_mean():
    retina = build_retina()
    retina.boundaries[10, :-1] -= 45
    result = measure_retina(retina)
    assert [bscan.bscan for bscan in result.bscans if bscan.verdict != "good"] == [10]
    assert Reason.BLINK_OR_MOTION in result.bscans[10].reasons
    assert get_sectors(result)["S2"].thickness_px == pytest.approx(70, abs=0.01)


def test_boundary_that_is_uncertain_everywhere_keeps_its_values():
    row = get_sectors(measure_retina(build_retina(error_px=20)))["C0"]
    assert (row.thickness_px, row.verdict) == (pytest.approx(70), "poor")


@pytest.mark.parametrize("step", [2, 4, 8])
@pytest.mark.parametrize("fovea_y_mm", [0, 0.12, 0.25, 0.5])
def test_usable_c0_of_sparse_raster_is_within_its_expected_error(step, fovea_y_mm):
    thickness_px = 40 + build_pit(0, fovea_y_mm) / 2
    centre = {"sheet_centre_mm": (3, 3 + fovea_y_mm)}
    dense = get_sectors(measure_retina(build_retina(thickness_px), **centre))["C0"]
    sparse_retina, spacing = build_retina(thickness_px[::step]), Spacing(AXIAL_UM, 50, 125 * step)
    sparse = get_sectors(measure_retina(sparse_retina, spacing=spacing, **centre))["C0"]
    assert (sparse.verdict == "poor") == (step == 8)
    assert step == 8 or abs(sparse.thickness_um - dense.thickness_um) < 2.5 * sparse.expected_error_um


@pytest.mark.parametrize(
    ("status", "verdict", "reasons"),
    [
        (ColumnStatus.PADDING, "good", ()),
        (ColumnStatus.NO_LAYERS, "good", ()),
        (ColumnStatus.CUT_OFF, "poor", (Reason.CUT_OFF,)),
        (ColumnStatus.FOLDED, "poor", (Reason.FOLDED_OVER,)),
        (ColumnStatus.DARK, "poor", (Reason.SHADOW,)),
    ],
)
def test_lost_retina_costs_the_verdict_but_padding_and_the_disc_do_not(status, verdict, reasons):
    result = measure_retina(remove_columns(build_line(), np.s_[:, :30], status))
    assert (result.verdict, result.reasons) == (verdict, reasons)


@pytest.mark.parametrize("status", list(ColumnStatus)[1:])
@pytest.mark.parametrize("build", [build_line, build_retina])
def test_scan_without_any_retina_is_poor(status, build):
    result = measure_retina(remove_columns(build(), np.s_[:], status))
    assert {result.verdict, *(row.verdict for row in (*result.bscans, *result.thickness))} == {"poor"}
    assert Reason.NO_RETINA in result.reasons


def test_model_without_uncertainty_is_ungraded():
    result = measure_retina(build_retina(error_px=None, column_status=None))
    assert {result.verdict, *(row.verdict for row in (*result.bscans, *result.thickness))} == {"ungraded"}
    assert get_sectors(result)["C0"].thickness_px == pytest.approx(70)


@pytest.mark.parametrize("names", [("ILM",), ("IBRPE", "OBRPE"), ("ILM", "OBRPE", "CSI")])
@pytest.mark.parametrize(("error_px", "verdict"), [(1, "good"), (6, "poor")])
def test_model_with_other_boundaries_is_graded(names, error_px, verdict):
    boundaries = build_retina().boundaries[:, : len(names)]
    assert measure_retina(build_segmentation(boundaries, error_px, names)).verdict == verdict
