"""Corrections of a flat retina of 70 rows (280 µm), whose ILM is at row 50."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.adjudication.entries.merging import MergeCounts
from octgauge.adjudication.study import load_study
from octgauge.core.errors import OctgaugeError, TableError
from octgauge.core.geometry import Crop, LineGeometry
from octgauge.core.segmentation import BOUNDARY_NAMES
from tests.adjudication.synthetic_results import (
    GEOMETRY,
    SyntheticResults,
    build_flat_segmentation,
    build_measured_scan,
    get_scan_id,
    write_csv,
)
from tests.fakes import build_layered_segmentation, build_segmentation

BSCANS = range(13)


@pytest.fixture
def results(tmp_path):
    return SyntheticResults(tmp_path, [build_measured_scan(0), build_measured_scan(1)])


def draw_line(y, bscans=BSCANS, boundary="ILM", x=(0, 63)):
    return [(bscan, boundary, end, y) for bscan in bscans for end in x]


def load_ilm(results, bscan=6):
    return load_study(results.directory).load_corrected_scan(get_scan_id(0)).segmentation.boundaries[bscan, 0]


def test_corrected_scan_is_measured_again_and_the_automatic_files_stay(results):
    file = results.write_corrections("Ada", draw_line(45))
    before = results.read_files()
    table = results.review(file).measurements
    assert table.retina_C0_um.tolist() == [300, 280] and table.RNFL_all_um.tolist() == [60, 40]
    assert table.corrected.tolist() == [1, 0] and table.corrected_by.tolist() == ["Ada", ""]
    assert before.items() <= results.read_files().items()
    file.unlink()
    assert results.review().measurements.retina_C0_um[0] == 300


def test_correction_without_effect_gives_the_automatic_values(results):
    table = results.review(results.write_corrections("Ada", draw_line(50))).measurements
    values = table.filter(regex=r"^(?!.*error).*_(um|px|mm3)$")
    assert values.shape[1] > 80
    np.testing.assert_array_equal(values.iloc[0], values.iloc[1])


def test_repaired_scan_becomes_usable_and_keeps_its_automatic_verdict(tmp_path):
    results = SyntheticResults(tmp_path, [build_measured_scan(0, build_flat_segmentation(error_px=20))])
    assert results.review().measurements.included[0] == 0
    rows = np.linspace(48, 120, len(BOUNDARY_NAMES))
    points = [p for name, y in zip(BOUNDARY_NAMES, rows, strict=True) for p in draw_line(y, boundary=name)]
    result = results.review(results.write_corrections("Ada", points))
    row = result.measurements.iloc[0]
    assert (row.verdict, row.included, row.retina_C0_um) == ("poor", 1, 288)
    assert {row.corrected_verdict, row.retina_C0_verdict} <= {"good", "sufficient"}
    assert row.expected_error_px < 2
    assert "This made 1 poor scan usable." in result.methods


def test_segments_leave_the_model_between_them_and_points_may_be_unsorted(results):
    points = [
        (6, "ilm", 20, 44, "a"),
        (6, "ilm", 10, 40, "a"),
        (6, "ILM", 40, 46, "b"),
        (6, "ILM", 50, 46, "b"),
    ]
    results.review(results.write_corrections("Ada", points))
    assert load_ilm(results)[[9, 10, 15, 20, 30, 45, 51]].tolist() == [50, 40, 42, 44, 50, 46, 50]


def test_later_files_add_replace_and_withdraw_by_boundary_and_bscan(results):
    results.review(results.write_corrections("Ada", draw_line(45, [5, 6, 7])))
    points = [*draw_line(40, [6, 8]), (7, "ILM", "", "")]
    result = results.review(results.write_corrections("Ada", points))
    assert result.correction_changes == MergeCounts(added=1, replaced=1, withdrawn=1)
    assert [load_ilm(results, bscan)[0] for bscan in (5, 6, 7, 8)] == [45, 40, 50, 40]
    history = pd.read_csv(results.directory / "review/corrections_history.csv")
    assert history.groupby("change").bscan.first().to_dict() == {"replaced": 6, "withdrawn": 7}
    assert (history.y == 45).all()


@settings(max_examples=3)
@given(
    st.lists(st.tuples(st.floats(0, 63), st.floats(0, 160)), min_size=1, unique_by=lambda p: round(p[0], 4))
)
def test_merging_a_file_again_changes_nothing(tmp_path_factory, points):
    results = SyntheticResults(tmp_path_factory.mktemp("again"), [build_measured_scan(0)])
    file = results.write_corrections("Ada", [(6, "ILM", x, y) for x, y in points])
    results.review(file)
    before = results.read_files()
    assert (
        results.review(file, results.directory / "review/corrections.csv").correction_changes == MergeCounts()
    )
    assert results.read_files() == before


def test_one_file_may_hold_reviews_and_corrections(results):
    author = {"scan_id": get_scan_id(0), "reviewer": "Ada"}
    points = [dict(zip(("bscan", "boundary", "x", "y"), point, strict=True)) for point in draw_line(45)]
    file = write_csv(
        results.directory / "review.csv", [author | row for row in ({"decision": "accept"}, *points)]
    )
    row = results.review(file).measurements.iloc[0]
    assert (row.decision, row.retina_C0_um) == ("accept", 300)


@pytest.mark.parametrize(
    ("point", "message"),
    [
        ((6, "ILM", 64, 40), r"x is 64, outside the scan"),
        ((6, "ILM", 30, -1), r"y is -1, outside"),
        ((6, "ILM", 30, 161), r"y is 161, outside"),
        ((13, "ILM", 30, 40), r"bscan is 13, outside"),
        ((6.5, "ILM", 30, 40), r"bscan is 6.5"),
        (("", "ILM", 30, 40), r"bscan is blank"),
        ((6, "ELM", 30, 40), r"boundary is 'ELM', but this scan has only ILM, "),
        (("", "faz", 30, 40), r"boundary is 'faz'"),
        ((6, "", 30, 40), r"the point has no boundary"),
        ((6, "ILM", "", 40), r"x is blank"),
        ((6, "ILM", 30, ""), r"y is blank"),
        ((6, "ILM", 30, "high"), r"y is 'high'"),
        ((6, "ILM", 63, 41), r"ILM already has another y"),
        ((14, "grid_centre", 30, ""), r"bscan is 14"),
    ],
)
def test_invalid_row_is_refused_by_line_and_nothing_is_written(results, point, message):
    files = (
        results.write_review("Bo", {1: "reject"}),
        results.write_corrections("Ada", [*draw_line(45, [6]), point]),
    )
    before = results.read_files()
    with pytest.raises(TableError, match=f"Ada-corrections.csv, line 4: {message}"):
        results.review(*files)
    assert results.read_files() == before


def test_conflict_excludes_the_scan_until_the_adjudicator_draws_those_columns(results):
    files = [
        results.write_corrections("Ada", draw_line(45, [6], x=(0, 40))),
        results.write_corrections("Bo", draw_line(35, [6], x=(30, 63))),
        results.write_review("Ada", {0: "accept"}),
    ]
    result = results.review(*files)
    assert result.measurements.exclusion_reason[0] == "disputed"
    assert result.disagreements.to_numpy().tolist() == [
        [get_scan_id(0), "ILM in bscan 6", "Ada: x 30 to 40; Bo: x 30 to 40"]
    ]
    assert load_ilm(results)[[29, 35, 41]].tolist() == [45, 50, 35]

    # A majority does not decide, and neither does an adjudicator who drew elsewhere.
    assert (
        len(results.review(results.write_corrections("Di", draw_line(45, [6], x=(0, 40)))).disagreements) == 1
    )
    elsewhere = results.write_corrections("Cy", draw_line(42, [6], x=(50, 60)))
    assert len(results.review(elsewhere, adjudicator="Cy").disagreements) == 1
    result = results.review(results.write_corrections("Cy", draw_line(42, [6], x=(25, 45))))
    assert result.disagreements.empty and result.measurements.included[0] == 1
    assert load_ilm(results)[[24, 25, 45, 46]].tolist() == [45, 42, 42, 35]


def test_corrections_within_a_pixel_agree_and_are_averaged(results):
    files = [results.write_corrections(name, draw_line(y)) for name, y in (("Ada", 45), ("Bo", 44.5))]
    row = results.review(*files).measurements.iloc[0]
    assert (row.retina_C0_um, row.included, row.corrected_by) == (301, 1, "Ada; Bo")


def test_rejected_scan_needs_no_adjudication_of_its_corrections(results):
    files = [results.write_corrections(name, draw_line(y, [6])) for name, y in (("Ada", 45), ("Bo", 35))]
    result = results.review(*files, results.write_review("Cy", {0: "reject"}))
    assert result.disagreements.empty and result.measurements.exclusion_reason[0] == "rejected_by_reviewer"


def test_grid_centre_moves_the_sectors_and_a_conflict_goes_to_the_adjudicator(tmp_path):
    ramp = build_layered_segmentation(np.tile(40 + np.arange(64) / 2, (13, 1)))  # 2 µm per column
    results = SyntheticResults(tmp_path, [build_measured_scan(0, ramp)])
    automatic = results.review().measurements.retina_C0_um[0]
    row = results.review(results.write_corrections("Ada", [(6, "Grid center", 36.5, "")])).measurements.iloc[
        0
    ]
    assert row.retina_C0_um - automatic == pytest.approx(10, abs=0.2) and row.grid == "manual"

    result = results.review(results.write_corrections("Bo", [(6, "grid_centre", 26.5, "")]))
    assert result.disagreements["item"].tolist() == ["grid_centre"]
    assert (result.measurements.retina_C0_um[0], result.measurements.corrected[0]) == (automatic, 0)
    table = results.review(adjudicator="Bo").measurements
    assert table.retina_C0_um[0] - automatic == pytest.approx(-10, abs=0.2)


def test_dismissal_removes_one_lesion_from_the_volume(tmp_path):
    lesions = np.zeros(GEOMETRY.shape, np.uint8)
    lesions[6, 70:80, 10:14] = lesions[6, 70:80, 30:42] = 1
    segmentation = build_flat_segmentation(lesions=lesions, lesion_names=("irf",))
    results = SyntheticResults(tmp_path, [build_measured_scan(number, segmentation) for number in range(2)])
    file = results.write_corrections("Ada", [(6, "dismissed_lesion", 35, 75)])
    table = results.review(file, keep_poor_values=True).measurements
    assert table.irf_all_area_px.tolist() == [40, 160]
    assert table.irf_all_nl[0] == pytest.approx(table.irf_all_nl[1] / 4, rel=0.01)

    result = results.review(results.write_corrections("Ada", [(6, "dismissed_lesion", 20, 75)]))
    assert result.measurements.corrected[0] == 0
    assert any(notice.endswith("kept but not applied: 1.") for notice in result.notices)


def test_coordinates_are_those_of_the_whole_screenshot(tmp_path):
    geometry = LineGeometry(shape=(1, 160, 64), spacing=GEOMETRY.spacing, crop=Crop(20, 100, 200, 170))
    segmentation = build_layered_segmentation(np.full((1, 64), 70.0))
    results = SyntheticResults(tmp_path, [build_measured_scan(0, segmentation, geometry)])
    with pytest.raises(TableError, match="x is 0, outside"):
        results.review(results.write_corrections("Ada", draw_line(65, [0])))
    table = results.review(results.write_corrections("Ada", draw_line(65, [0], x=(100, 163)))).measurements
    assert table.retina_all_um[0] == 300


def test_corrections_outlive_a_new_model_and_wait_for_one_that_has_their_boundary(results):
    file = results.write_corrections("Ada", [*draw_line(45), *draw_line(61, boundary="RNFL-GCL")])
    results.review(file)
    two_boundaries = build_segmentation(np.tile([[55], [125]], (13, 1, 64)), names=("ILM", "OBRPE"))
    result = SyntheticResults(results.directory, [build_measured_scan(0, two_boundaries)]).review(file)
    assert result.measurements.retina_C0_um[0] == (125 - 45) * 4
    assert any(notice.endswith("kept but not applied: 13.") for notice in result.notices)

    assert (
        SyntheticResults(results.directory, [build_measured_scan(1)]).review().measurements.corrected[0] == 0
    )
    half_scale = replace(GEOMETRY, spacing=replace(GEOMETRY.spacing, axial_um=2.0))
    table = (
        SyntheticResults(results.directory, [build_measured_scan(0, geometry=half_scale)])
        .review()
        .measurements
    )
    assert table.RNFL_all_um[0] == (61 - 45) * 2


def test_missing_segmentation_stops_review_instead_of_dropping_the_correction(results):
    results.review(results.write_corrections("Ada", draw_line(45)))
    (results.directory / f"boundaries/{get_scan_id(0)}.npz").unlink()
    with pytest.raises(OctgaugeError, match="Run check again"):
        results.review()
