"""Whose review is it: files without names, aliases and renames."""

import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from octgauge.cli.app import app
from octgauge.core.errors import SettingsError
from tests.adjudication.synthetic_results import SyntheticResults, build_volume

EARLY, LATE = "2030-01-01T09:00:00.000Z", "2030-01-01T10:00:00.000Z"


@pytest.fixture
def results(tmp_path):
    return SyntheticResults(tmp_path, [build_volume(0), build_volume(1)])


def list_decisions(result):
    return sorted(zip(result.decisions.reviewer, result.decisions.decision, strict=True))


@pytest.mark.parametrize(
    ("first", "second", "reviewer"),
    [("a/review", "b/review", None), ("Review (1)", "Review (1)", None), ("a/grades", "b/grades", "NA")],
)
def test_two_files_without_names_never_replace_each_other(results, first, second, reviewer):
    results.review(results.write_review(reviewer, {0: "reject"}, first))
    file = results.write_review(reviewer, {0: "accept"}, second)
    stem = file.stem
    for _ in range(2):
        result = results.review(file)
        assert list_decisions(result) == [(stem, "reject"), (f"{stem} 2", "accept")]
    assert result.measurements.exclusion_reason[0] == "disputed"
    assert any(f'--rename "{stem} 2=NAME"' in notice for notice in result.notices)


def test_files_without_names_keep_their_reviewers_in_any_order(results):
    files = [results.write_review(None, {0: answer}, f"{answer}/review") for answer in ("reject", "accept")]
    expected = list_decisions(results.review(*files))
    assert len(expected) == 2 and list_decisions(results.review(*files[::-1])) == expected


def test_file_named_after_its_reviewer_can_be_edited_and_merged_again(results):
    results.review(results.write_review(None, {0: "reject"}, "Ada"))
    result = results.review(results.write_review(None, {0: "accept"}, "Ada"))
    assert list_decisions(result) == [("Ada", "accept")] and result.decision_changes.replaced == 1


def test_extended_or_copied_file_is_no_second_reviewer(results):
    results.review(results.write_review(None, {0: "reject"}, "review"))
    extended = results.write_review(None, {0: "reject", 1: "accept"}, "review")
    results.review(extended)
    (results.directory / "copy").mkdir()
    result = results.review(shutil.copy(extended, results.directory / "copy"))
    assert list_decisions(result) == [("review", "accept"), ("review", "reject")]


def test_reviewer_option_names_the_author_or_is_refused(results):
    results.review(results.write_review(None, {0: "reject"}, "review"), reviewer="Ada")
    result = results.review(results.write_review(None, {0: "accept"}, "review"), reviewer="ada")
    assert list_decisions(result) == [("Ada", "accept")]
    with pytest.raises(SettingsError, match="no file lacks"):
        results.review(results.write_review("Bo", {0: "accept"}), reviewer="Cy")


def test_alias_does_not_take_over_another_reviewers_work(results):
    results.review(results.write_review("reader-x1y2", {0: {"decision": "accept", "reviewed_at": EARLY}}))
    answers = {0: {"decision": "reject", "reviewed_at": LATE, "alias": "reader-x1y2"}}
    result = results.review(results.write_review("Ada", answers))
    assert list_decisions(result) == [("Ada", "reject"), ("reader-x1y2", "accept")]
    assert any('--rename "reader-x1y2=Ada"' in notice for notice in result.notices)
    assert list_decisions(results.review()) == list_decisions(result)


@pytest.mark.parametrize("order", [[[0], [1], [0]], [[1, 0]], [[1], [0]]], ids=str)
def test_rename_in_the_report_moves_the_work_in_any_order_of_merges(results, order):
    cells = {"decision": "accept", "reviewed_at": EARLY}
    files = [
        results.write_review("reader-x1y2", {0: cells}),
        results.write_review("Ada", {0: cells | {"renamed_from": "Adda\nreader-x1y2"}}),
    ]
    for indices in order:
        result = results.review(*(files[index] for index in indices))
    assert list_decisions(result) == [("Ada", "accept")]


def test_later_work_under_a_former_name_is_kept(results):
    results.review(results.write_review("Ann", {0: {"decision": "reject", "reviewed_at": LATE}}))
    renamed = {0: {"decision": "accept", "reviewed_at": EARLY, "renamed_from": "Ann"}}
    result = results.review(results.write_review("Ann B", renamed))
    assert list_decisions(result) == [("Ann", "reject"), ("Ann B", "accept")]


def test_rename_option_moves_the_work_and_the_adjudicators_role(results):
    unnamed = results.write_review(None, {0: "reject"}, "review")
    results.review(unnamed, results.write_review("Bo", {0: "accept"}), adjudicator="review")
    run = CliRunner().invoke(app, ["review", str(results.directory), "--rename", "review=Ada"])
    assert run.exit_code == 0 and "1 renamed" in run.output
    result = results.review(unnamed)
    assert list_decisions(result) == [("Ada", "reject"), ("Bo", "accept")]
    assert result.measurements.settled_by[0] == "adjudicator"
    assert pd.read_csv(results.directory / "review/decisions_history.csv").reviewer.tolist() == ["review"]

    # The name that became free goes to the next file, which takes nothing from Ada.
    result = results.review(results.write_review(None, {0: "accept"}, "review"))
    assert list_decisions(result) == [("Ada", "reject"), ("Bo", "accept"), ("review", "accept")]
    assert "BO" in results.review(rename={"bo": "BO"}).decisions.reviewer.tolist()
    with pytest.raises(SettingsError, match="rename is Cy"):
        results.review(rename={"Cy": "Di"})


def test_names_are_compared_without_case_spacing_or_unicode_form(results):
    results.review(results.write_review("Zoë Weiß", {0: "reject"}, "first"))
    result = results.review(results.write_review("ZOE\u0308  WEISS", {0: "accept"}, "second"))
    assert list_decisions(result) == [("Zoë Weiß", "accept")]
