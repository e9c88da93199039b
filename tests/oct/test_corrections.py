"""Corrections of boundaries, lesions and the grid's centre, and the numbers that follow from them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.corrections import BoundaryCorrection, Corrections, LesionDismissal
from octgauge.core.errors import SettingsError
from octgauge.core.geometry import Crop
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES, ColumnStatus
from octgauge.oct.corrections import apply_corrections
from tests.oct.rasters import build_pit, build_retina, get_sectors, measure_retina, remove_columns


def build_line(**fields):
    """The ILM is at row 50, and every tenth row has a boundary down to 120."""
    return build_retina(np.full((1, 100), 70.0), **fields)


def draw_stretch(boundary, *points, bscan=0):
    return BoundaryCorrection(bscan=bscan, boundary=boundary, points=points)


def test_points_are_joined_between_the_first_and_the_last():
    line = build_line(error_px=5)
    corrections = Corrections(boundaries=(draw_stretch("ILM", (20.5, 45), (10.5, 40)),))
    corrected = apply_corrections(line, corrections)
    assert corrected.get_boundary("ILM")[0, [10, 11, 20, 21]].tolist() == [50, 40.25, 44.75, 50]
    assert np.flatnonzero(corrected.corrected).tolist() == list(range(11, 21))
    assert np.array_equal(corrected.expected_error < 1, corrected.corrected)
    assert (line.get_boundary("ILM") == 50).all()


def test_coordinates_are_those_of_the_uncropped_image():
    corrections = Corrections(boundaries=(draw_stretch("ILM", (0, 240), (34, 240)),))
    corrected = apply_corrections(build_line(), corrections, crop=Crop(200, 30, 500, 500))
    assert corrected.get_boundary("ILM")[0, :6].tolist() == [40] * 5 + [50]


POINTS = st.lists(st.tuples(st.floats(-20, 120), st.floats(0, 128)), min_size=1, max_size=4)


@given(st.lists(st.tuples(st.sampled_from(BOUNDARY_NAMES), POINTS), min_size=1, max_size=5))
def test_boundaries_keep_their_order(stretches):
    line = remove_columns(build_line(), np.s_[:, 40:60], ColumnStatus.DARK)
    corrections = Corrections(boundaries=tuple(draw_stretch(name, *points) for name, points in stretches))
    corrected = apply_corrections(line, corrections)
    assert not (corrected.boundaries < np.fmax.accumulate(corrected.boundaries, axis=1)).any()
    assert np.array_equal(
        np.isfinite(corrected.boundaries), np.isfinite(line.boundaries) | corrected.corrected
    )
    assert np.array_equal(np.isfinite(corrected.boundaries), np.isfinite(corrected.expected_error))


def test_clamped_boundary_gets_the_distance_as_its_error():
    corrected = apply_corrections(build_line(), Corrections(boundaries=(draw_stretch("ILM", (0, 66)),)))
    assert corrected.boundaries[0, :3, 0].tolist() == [66, 66, 70]
    assert corrected.expected_error[0, 1, 0] == 6


def test_repaired_scan_becomes_usable_where_the_model_had_no_boundary():
    line = remove_columns(build_line(), np.s_[:, :50], ColumnStatus.DARK)
    stretches = draw_stretch("ILM", (0, 40), (49, 40)), draw_stretch("OBRPE", (0, 120), (49, 120))
    result = measure_retina(line, options={"corrections": Corrections(boundaries=stretches)})
    row = get_sectors(result)["all"]
    assert (measure_retina(line).verdict, result.verdict) == ("poor", "sufficient")
    assert (row.thickness_px, row.coverage, row.verdict) == (pytest.approx(75), 1, "good")
    assert get_sectors(result, "RNFL")["all"].verdict == "poor"


def test_corrected_stretch_of_excluded_boundary_enters_the_mean():
    retina = build_retina()
    retina.expected_error[24, 0] = 30
    corrections = Corrections(boundaries=(draw_stretch("ILM", (0, 50), (120, 50), bscan=24),))
    assert get_sectors(measure_retina(retina))["C0"].coverage < 0.9
    assert get_sectors(measure_retina(retina, options={"corrections": corrections}))["C0"].coverage == 1


def test_only_a_corrected_centre_moves_the_grid():
    retina = build_retina(build_pit(0.3))
    stretches = tuple(draw_stretch("IPL-INL", (60, 119), (66, 119), bscan=bscan) for bscan in range(20, 29))
    redrawn = measure_retina(retina, options={"corrections": Corrections(boundaries=stretches)})
    assert redrawn.placement == measure_retina(retina).placement
    options = {"corrections": Corrections(grid_centre=(80, 20.5))}
    moved = measure_retina(retina, crop=Crop(0, 10, 128, 200), options=options)
    assert (moved.grid, moved.placement.centre_mm) == ("manual", pytest.approx((3.5, 2.5625)))


def build_two_cysts():
    lesions = np.zeros((1, 128, 100), np.uint8)
    lesions[0, 60:70, 10:20] = lesions[0, 60:70, 30:40] = 1
    return build_line(lesions=lesions, lesion_names=LESION_NAMES)


@pytest.mark.parametrize(("point", "pixel_count"), [((12, 65.5), 100), ((25, 65), 200), ((-5, -5), 200)])
def test_dismissal_removes_the_lesion_at_its_point(point, pixel_count):
    corrections = Corrections(dismissed_lesions=(LesionDismissal(bscan=0, points=(point,)),))
    assert (
        measure_retina(build_two_cysts(), options={"corrections": corrections}).lesions[0].area_px
        == pixel_count
    )


def test_lesion_above_a_lowered_ilm_is_removed():
    corrections = Corrections(boundaries=(draw_stretch("ILM", (0, 64), (25, 64)),))
    lesions = apply_corrections(build_two_cysts(), corrections).lesions[0]
    assert lesions.sum(axis=0)[[15, 35]].tolist() == [6, 10]


@pytest.mark.parametrize(
    ("stretch", "message"),
    [
        (draw_stretch("ELM", (0, 1)), "boundary must be one of"),
        (draw_stretch("ILM", (0, 1), bscan=-1), "got -1"),
    ],
)
def test_unknown_boundary_or_bscan_is_refused(stretch, message):
    with pytest.raises(SettingsError, match=message):
        apply_corrections(build_line(), Corrections(boundaries=(stretch,)))
