import re
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from octgauge import OctgaugeError, compare_visits, review
from octgauge.cli.app import app
from tests.longitudinal.conftest import SHEET

DESIGN_COLUMNS = (
    "participant laterality visit baseline_visit days scan_id baseline_scan_id "
    "measure baseline value change threshold significant verdict"
)


@pytest.fixture
def results(checked, tmp_path):
    return shutil.copytree(checked.folder, tmp_path / "results")


@pytest.fixture(scope="module")
def comparison(checked, tmp_path_factory):
    return compare_visits(shutil.copytree(checked.folder, tmp_path_factory.mktemp("compared") / "results"))


def select_changes(comparison, visit, participant="007"):
    changes = comparison.changes
    return changes[(changes.participant == participant) & (changes.visit == visit)].set_index("measure")


def get_scan_id(checked, name):
    return checked.scans.scan_id[checked.scans.path.str.endswith(f"{name}.npy")].item()


def test_columns_and_measures_are_those_of_the_design(comparison):
    assert list(comparison.changes)[:14] == DESIGN_COLUMNS.split()
    assert set(comparison.changes.measure) <= set(review(comparison.output_directory).measurements)
    assert {"retina_C0_um", "GCIPL_annulus_um", "retina_etdrs_volume_mm3"} <= set(comparison.changes.measure)


def test_visits_are_ordered_dated_and_counted(comparison):
    pairs = comparison.visit_pairs
    assert pairs[["participant", "visit", "baseline_visit", "status"]].to_numpy().tolist() == [
        ["007", "V2", "Baseline", "compared"],
        ["007", "V10", "Baseline", "compared"],
        ["=Doe", "V10", "Baseline", "compared"],
        ["=Doe", "V2", "Baseline", "missed"],
    ]
    assert pairs.days[:3].tolist() == [30, 99, 121]


def test_shifted_and_rotated_scan_of_a_stable_eye_shows_no_change(comparison):
    changes = select_changes(comparison, "V2").filter(regex=r"^retina_\w+_um$", axis=0)
    assert changes.change.abs().max() < 4
    assert changes.significant.mean() <= 0.2
    assert abs(comparison.visit_pairs.rotation_deg[0]) == pytest.approx(3, abs=1)


def test_thickening_is_significant(comparison):
    central = select_changes(comparison, "V10").loc["retina_C0_um"]
    assert central.significant == 1
    assert 30 < central.change < 42
    assert central.change == pytest.approx(central.value - central.baseline, abs=1e-5)


def test_retakes_give_the_cohorts_repeatability(comparison):
    row = comparison.repeatability.set_index("measure").loc["retina_C0_um"]
    assert row.pairs == 1
    assert row.coefficient_of_repeatability == pytest.approx(1.96 * abs(row.mean_difference), abs=1e-4)


def test_report_and_tables_hold_no_date_and_the_report_no_participant(comparison):
    directory = comparison.output_directory
    report_text = "".join(file.read_text() for file in directory.glob("report/changes/*.js"))
    assert "Doe" not in report_text + comparison.report.read_text()
    assert "V10" not in report_text
    assert "'=Doe" in (directory / "changes.csv").read_text()
    for name in ("changes.csv", "visit_pairs.csv", "change_labels.js"):
        assert not re.search(r"\d\d\.\d\d\.2024|2024-\d\d", (directory / name).read_text())


def test_visits_that_are_named_by_their_dates_are_numbered(run_check, results):
    run_check(results, drop=["visit"])
    pairs = compare_visits(results).visit_pairs
    assert pairs[["visit", "baseline_visit", "days"]].to_numpy().tolist() == [
        ["2", "1", 30],
        ["3", "1", 99],
        ["2", "1", 121],
    ]


def test_different_eyes_filed_as_one_are_flagged_and_not_compared(run_check, results):
    run_check(results, {"a-1": SHEET["a-1"], "fellow-eye": SHEET["a-2"]})
    comparison = compare_visits(results)
    assert comparison.visit_pairs.status.tolist() == ["different_eye"]
    assert set(comparison.changes.reason) == {"different_eye"}
    assert comparison.changes[["value", "change", "significant"]].isna().all(axis=None)
    assert "mislabelled" in comparison.notes[0]


def test_change_of_device_is_never_significant(run_check, results):
    run_check(results, {name: SHEET[name] for name in ("a-1", "a-3")}, device=["Spectralis", "Cirrus"])
    changes = compare_visits(results).changes
    assert set(changes.reason) == {"device_changed"}
    assert changes[["threshold", "significant"]].isna().all(axis=None)
    assert changes.change.max() > 30


def test_follow_up_that_lacks_a_bscan_and_some_columns_is_the_same_protocol(run_check, results):
    run_check(results, {"a-1": SHEET["a-1"], "a-3-cropped": SHEET["a-3"]})
    comparison = compare_visits(results)
    assert comparison.visit_pairs.status.tolist() == ["compared"]
    assert select_changes(comparison, "V10").significant["retina_C0_um"] == 1


def test_one_label_on_distant_dates_is_two_visits_and_no_retake(run_check, results):
    unscheduled = {"a-2": ("007", "Unscheduled", "24.02.2024"), "a-3": ("007", "Unscheduled", "03.05.2024")}
    run_check(results, {"a-1": SHEET["a-1"], **unscheduled})
    comparison = compare_visits(results)
    assert comparison.visit_pairs.days.tolist() == [30, 99]
    assert comparison.repeatability.empty


def test_ambiguous_date_stops_the_run_with_nothing_written(run_check, results):
    run_check(results, {"a-1": ("1", "V1", "01/02/2024"), "a-2": ("1", "V2", "03/04/2024")})
    with pytest.raises(OctgaugeError, match=r"01/02/2024.*ambiguous.*metadata sheet"):
        compare_visits(results)
    assert not (results / "changes.csv").exists()


def test_eye_whose_visits_have_no_order_is_named_and_the_others_are_compared(run_check, results):
    run_check(results, SHEET | {"b-1": ("B", "spring", ""), "b-2": ("B", "autumn", "")}, drop=["date"])
    outcome = CliRunner().invoke(app, ["compare-visits", str(results)])
    assert outcome.exit_code == 1
    assert "Participant B, OD" in outcome.output
    assert "'autumn'" in outcome.output
    assert pd.read_csv(results / "visit_pairs.csv").query("status == 'compared'").visit.tolist() == [
        "V2",
        "V10",
    ]


def test_sheet_without_participants_is_refused_with_advice(run_check, results):
    run_check(results, drop=["participant"])
    with pytest.raises(OctgaugeError, match="without a participant"):
        compare_visits(results)


def test_rejected_scans_and_sectors_are_left_out(checked, results):
    scan_ids = [get_scan_id(checked, name) for name in ("a-2", "a-3")]
    decisions = {
        "scan_id": scan_ids,
        "reviewer": "reader",
        "decision": ["reject", "accept"],
        "rejected_fields": ["", "N1"],
    }
    review(results, [pd.DataFrame(decisions)])
    comparison = compare_visits(results)
    assert comparison.visit_pairs.status[:2].tolist() == ["excluded", "compared"]
    changes = select_changes(comparison, "V10")
    assert changes.loc[["retina_N1_um", "retina_inner_um"]].reason.tolist() == ["rejected_by_reviewer"] * 2
    assert changes.significant["retina_C0_um"] == 1


def test_corrections_enter_the_change(checked, results, comparison):
    scan_id = get_scan_id(checked, "b-2")
    ilm = checked.boundaries(scan_id).get_boundary("ILM")
    points = [
        (scan_id, "reader", bscan, "ILM", x, ilm[bscan, x] - 5)
        for bscan in range(8, 17)
        for x in range(90, 167)
    ]
    review(results, [pd.DataFrame(points, columns=["scan_id", "reviewer", "bscan", "boundary", "x", "y"])])
    before, after = (
        select_changes(item, "V10", "=Doe").change["retina_C0_um"]
        for item in (comparison, compare_visits(results))
    )
    assert after - before == pytest.approx(5 * 3.87, abs=1)


def test_workers_do_not_change_the_files(comparison, results):
    compare_visits(results, workers=2)
    assert (results / "changes.csv").read_bytes() == (
        comparison.output_directory / "changes.csv"
    ).read_bytes()
