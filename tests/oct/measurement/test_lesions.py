"""Lesion areas and volumes, against masks of known size."""

import numpy as np
import pytest

from octgauge.core.geometry import Laterality, Spacing
from octgauge.core.segmentation import LESION_NAMES, ColumnStatus
from tests.oct.rasters import AXIAL_UM, X, Y, build_retina, get_lesion_sectors, measure_retina, remove_columns


def build_fluid(height_px, lesion_error_px=0.0):
    """A retina with intraretinal fluid of the given height in each column."""
    lesions = (np.arange(128)[:, None] - 60 < height_px[:, None]) & (np.arange(128)[:, None] >= 60)
    lesion_error = np.zeros((len(height_px), len(LESION_NAMES), height_px.shape[1]), np.float32)
    lesion_error[:, 0] = lesion_error_px
    return build_retina(
        np.full(height_px.shape, 70.0),
        lesions=lesions.astype(np.uint8),
        lesion_names=LESION_NAMES,
        lesion_error=lesion_error,
    )


@pytest.mark.parametrize(("laterality", "sector"), [(Laterality.OD, "N2"), (Laterality.OS, "T2")])
def test_dome_has_its_analytic_volume_in_its_own_sector(laterality, sector):
    retina = build_fluid(np.rint(40 * (1 - ((X - 2.25) ** 2 + Y**2) / 0.6**2).clip(0)))
    result = measure_retina(retina, laterality=laterality)
    sectors = get_lesion_sectors(result)
    expected_nl = np.pi * 0.6**2 * 40 * AXIAL_UM / 2
    for name, row in sectors.items():
        is_affected = name in ("all", "etdrs", "outer", sector)
        assert row.volume_nl == pytest.approx(expected_nl if is_affected else 0, rel=0.01)
    assert sectors["all"].area_px == np.count_nonzero(retina.lesions)
    assert sectors[sector].area_px == pytest.approx(sectors["all"].area_px, rel=0.01)
    assert sectors["all"].verdict == "good"
    assert get_lesion_sectors(result, "srf")["all"].volume_nl == 0


def test_lone_bscan_has_an_area_only():
    retina = build_fluid(np.where(np.arange(100) < 30, 10, 0)[None])
    (row,) = get_lesion_sectors(measure_retina(retina)).values()
    assert (row.area_px, row.area_mm2) == pytest.approx((300, 300 * AXIAL_UM * 50 / 1e6))
    assert np.isnan([row.volume_nl, row.expected_error_nl]).all()
    assert 0 < row.expected_error_px < row.limit_px
    (unscaled,) = get_lesion_sectors(measure_retina(retina, spacing=Spacing())).values()
    assert (unscaled.area_px, unscaled.verdict) == (300, row.verdict)
    assert np.isnan(unscaled.area_mm2)


def test_uncertain_absence_of_one_lesion_is_poor():
    result = measure_retina(build_fluid(0 * X, lesion_error_px=np.where(np.hypot(X, Y) < 0.5, 5, 0)))
    assert get_lesion_sectors(result)["C0"].verdict == "poor"
    assert get_lesion_sectors(result)["S2"].verdict != "poor"
    assert get_lesion_sectors(result, "srf")["C0"].verdict != "poor"


def test_lost_retina_does_not_count_as_free_of_fluid():
    retina = remove_columns(build_fluid(0 * X), np.s_[:20], ColumnStatus.CUT_OFF)
    sectors = get_lesion_sectors(measure_retina(retina))
    assert np.isnan(sectors["S2"].volume_nl)
    assert sectors["all"].verdict == "poor"


def test_model_without_lesion_outputs_gives_no_rows():
    assert measure_retina(build_retina()).lesions == ()
