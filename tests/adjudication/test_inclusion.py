import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.adjudication.synthetic_results import (
    SyntheticResults,
    build_angiogram,
    build_refused_file,
    build_volume,
    get_scan_id,
)


def test_decisions_override_inclusion_and_leave_verdicts_unchanged(tmp_path):
    verdicts = ["good", "sufficient", "poor", "ungraded"] * 3
    results = SyntheticResults(
        tmp_path, [build_volume(n, v, "blur;shadow" * (v == "poor")) for n, v in enumerate(verdicts)]
    )
    before = (tmp_path / "scans.csv").read_bytes()
    results.review(results.write_review("Ada", dict(enumerate(["accept"] * 4 + ["reject"] * 4, 4))))

    table = pd.read_csv(tmp_path / "measurements.csv", keep_default_na=False)
    assert table.verdict.tolist() == verdicts
    assert table.included.tolist() == [1, 1, 0, 0] + [1] * 4 + [0] * 4
    rejected = "rejected_by_reviewer"
    assert table.exclusion_reason[table.included == 0].tolist() == [
        "blur", "ungraded", rejected, rejected, "blur", rejected,
    ]  # fmt: skip
    assert (tmp_path / "scans.csv").read_bytes() == before


def test_disputed_scan_is_excluded_until_a_third_reviewer_resolves_it(tmp_path):
    results = SyntheticResults(tmp_path, [build_volume(0), build_volume(1), build_volume(2)])
    both = {"decision": "accept", "rejected_fields": "S1"}
    result = results.review(
        results.write_review("Ada", {0: "accept", 1: "accept", 2: both}),
        results.write_review("Bo", {0: "reject", 1: "accept", 2: "accept"}),
    )
    assert result.measurements.exclusion_reason.tolist() == ["disputed", "", ""]
    assert result.measurements.retina_S1_um.isna().tolist() == [False, False, True]
    assert result.disagreements.to_numpy().tolist() == [
        [get_scan_id(0), "decision", "Ada: accept; Bo: reject"],
        [get_scan_id(2), "S1", "Ada: reject; Bo: accept"],
    ]

    result = results.review(results.write_review("Cy", {0: "accept", 2: "accept"}))
    assert result.disagreements.empty and result.measurements.retina_S1_um.notna().all()
    assert result.measurements.included.all() and result.measurements.settled_by[0] == "majority"


def test_adjudicator_resolves_three_different_grades_and_is_remembered(tmp_path):
    results = SyntheticResults(tmp_path, [build_angiogram(0, tilt=1)])
    files = [
        results.write_review(name, {0: {"motion": grade}})
        for name, grade in (("Ada", 0), ("Bo", 3), ("Cy", 2))
    ]
    assert results.review(*files).disagreements["item"].tolist() == ["motion"]
    results.review(adjudicator="cy")
    row = results.review().measurements.iloc[0]
    assert (row.motion, row.reviewed_motion, row.reviewed_tilt) == (0, 2, 1)
    assert (row.verdict, row.reviewed_verdict) == ("good", "sufficient")


def test_rejection_is_counted_under_the_artifact_that_the_reviewer_found(tmp_path):
    results = SyntheticResults(tmp_path, [build_angiogram(0, "poor", "motion", motion=3), build_angiogram(1)])
    answers = {0: {"decision": "reject", "motion": 1, "shadow": 3}, 1: {"tilt": 3}}
    result = results.review(results.write_review("Ada", answers))
    assert result.measurements.exclusion_reason.tolist() == ["shadow", ""]
    assert any("nobody rejected them: 1" in notice for notice in result.notices)


SCAN = st.tuples(st.sampled_from(["good", "poor", "ungraded"]), st.sampled_from(["", "accept", "reject"]))


@settings(max_examples=4)
@given(st.lists(SCAN, min_size=1, max_size=9))
def test_flow_counts_every_file_once(tmp_path_factory, scans):
    rows = [build_volume(n, v, "blur;tilted", participant=n % 3, visit=1) for n, (v, _) in enumerate(scans)]
    rows += [
        rows[0] | {"duplicate": 1},
        build_refused_file("error", "truncated"),
        build_refused_file("skipped", "not_a_scan"),
    ]
    results = SyntheticResults(tmp_path_factory.mktemp("flow"), rows)
    result = results.review(
        results.write_review("Ada", {n: decision for n, (_, decision) in enumerate(scans)})
    )
    steps = result.flow.groupby("step")[["scans", "participants"]].sum()
    assert steps.scans["found"] == len(rows) == steps.scans["measured"] + 3
    assert steps.scans["included"] + steps.scans.get("excluded", 0) == len(scans)
    # One scan for each participant who has a usable one; the others are retakes.
    usable = {
        n % 3 for n, (v, answers) in enumerate(scans) if answers == "accept" or (v == "good" and not answers)
    }
    assert steps.scans["included"] == steps.participants["included"] == len(usable)
    assert steps.participants["lost"] == min(len(scans), 3) - len(usable)


@pytest.mark.parametrize(
    "rows", [[build_refused_file("error", "empty_file")], [build_angiogram(0)], [build_volume(0)]]
)
def test_one_modality_or_no_scan_at_all_needs_no_review_file(tmp_path, rows):
    result = SyntheticResults(tmp_path, rows).review()
    assert result.measurements.included.tolist() == [1] * ("scan_id" in rows[0])
    assert result.flow.scans[0] == 1 and result.agreement.empty
