import openpyxl
import pandas as pd
import pytest

from octgauge.adjudication.entries.files import read_incoming_entries
from octgauge.adjudication.entries.merging import MergeCounts
from octgauge.core.errors import OctgaugeError
from tests.adjudication.synthetic_results import SyntheticResults, build_angiogram, build_volume, get_scan_id

ROWS = [
    ["scan_id", "reviewer", "decision", "note", "motion"],
    [get_scan_id(0), "Zoë", "reject", "flou à l'œil", ""],
    [get_scan_id(1), "Zoë", "accept", "", "2"],
]
EARLY, LATE = "2030-01-01T09:00:00.000Z", "2030-01-01T10:00:00.000Z"


@pytest.fixture
def results(tmp_path):
    return SyntheticResults(tmp_path, [build_volume(0), build_angiogram(1)])


def save_as_text(separator, encoding, above=""):
    return lambda path: path.write_bytes((above + "\r\n".join(map(separator.join, ROWS))).encode(encoding))


def save_as_workbook(path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    book.save(path)


def save_as_typed(path):
    lines = [
        "Scan ID,Grader,Decision,Notes,Motion",
        f"{get_scan_id(0).upper()},Zoë, Rejected ,flou à l'œil,NA",
    ]
    path.write_text("\n".join([*lines, ",,,,", f"{get_scan_id(1)},,ACCEPT.,,2.0"]), "utf-8")


@pytest.mark.parametrize(
    "save",
    [
        save_as_text(",", "utf-8-sig"),
        save_as_text(";", "cp1252", "sep=;\r\n"),
        save_as_text("\t", "utf-16"),
        save_as_workbook,
        save_as_typed,
    ],
)
def test_file_reads_the_same_however_it_was_saved(tmp_path, save):
    save(tmp_path / "review.csv")
    assert [
        (r.scan_id, r.reviewer, r.decision, r.note, r.grades)
        for r in read_incoming_entries([tmp_path / "review.csv"])[0]
    ] == [
        (get_scan_id(0), "Zoë", "reject", "flou à l'œil", {}),
        (get_scan_id(1), "Zoë", "accept", "", {"motion": 2}),
    ]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({0: "maybe"}, "line 2: the decision is 'maybe'"),
        ({0: {"decision": "accept", "blind": "wahr"}}, "blind is 'wahr'"),
        ({1: {"motion": 4}}, "line 2: motion is 4"),
        ({0: {"motion": 1}}, "is no angiogram"),
        ({0: {"rejected_fields": "N3"}}, "'N3' is not an ETDRS field"),
        ({0: {"scan_id": "eye.png", "decision": "accept"}}, "'eye.png' is not a scan_id"),
        ({9: "accept"}, "None of the reviewed scans"),
        ({0: "accept", 1: {"scan_id": get_scan_id(0), "decision": "reject"}}, "two different entries"),
        ({0: {"decision": "accept", "reviewed_at": "03/04/2030"}}, "line 2: reviewed_at .* ambiguous"),
        ({0: {"decision": "accept", "reviewed_at": "Monday"}}, "line 2: reviewed_at is 'Monday'"),
    ],
)
def test_invalid_row_is_named_and_changes_nothing(results, answers, message):
    results.write_review("Ada", {0: "reject"}, "review/decisions")
    file = results.write_review("Bo", answers)
    before = results.read_files()
    with pytest.raises(OctgaugeError, match=message):
        results.review(file)
    assert results.read_files() == before


def test_flags_are_read_in_any_format_of_number(results):
    answers = {0: {"blind": "1.00E+00", "audit": "0,00"}, 1: {"blind": "FALSE", "audit": "yes"}}
    entries, _ = read_incoming_entries([results.write_review("Ada", answers)])
    assert [(entry.blind, entry.audit) for entry in entries] == [(1, 0), (0, 1)]


def test_unknown_adjudicator_is_refused_with_the_known_names(results):
    with pytest.raises(OctgaugeError, match="The reviewers are: Ada"):
        results.review(results.write_review("Ada", {0: "reject"}), adjudicator="Ade")


def test_latest_review_wins_in_any_file_order(results):
    early = results.write_review("Ada", {0: {"decision": "accept", "reviewed_at": EARLY}}, "early")
    late = results.write_review("ada", {0: {"decision": "reject", "reviewed_at": LATE}}, "late")
    assert results.review(late, early).measurements.decision[0] == "reject"
    result = results.review(early)
    assert result.measurements.decision[0] == "reject" and "passed over" in result.notices[0]
    corrected = results.write_review("Ada", {0: {"decision": "", "reviewed_at": LATE}}, "late")
    assert results.review(corrected).measurements.included[0] == 1


def test_fresh_keeps_a_copy_of_the_stored_decisions(results):
    results.review(results.write_review("Ada", {0: "reject"}))
    assert results.review(
        results.write_review("Bo", {1: "reject"}), fresh=True
    ).measurements.included.tolist() == [1, 0]
    assert results.review(
        results.directory / "review/decisions.earlier-1.csv"
    ).measurements.included.tolist() == [
        0,
        0,
    ]


def test_note_like_a_formula_stays_text_through_repeated_merges(results):
    results.review(results.write_review("Ada", {0: {"note": "=1+1"}}))
    assert results.review().measurements.notes[0] == "=1+1"
    assert pd.read_csv(results.directory / "measurements.csv").notes[0] == "'=1+1"


@pytest.mark.parametrize(
    "early", ["25.12.2029 18:30", "12/25/2029 6:30 PM", "25 Dec 2029", "2030/01/01 09:00"]
)
def test_older_review_with_a_local_date_format_does_not_win(results, early):
    results.write_review("Ada", {0: {"decision": "reject", "reviewed_at": LATE}}, "review/decisions")
    result = results.review(results.write_review("Ada", {0: {"decision": "accept", "reviewed_at": early}}))
    assert result.measurements.decision[0] == "reject" and result.decision_changes.outdated == 1


def test_date_without_a_time_is_not_older_than_a_review_of_that_day(results):
    results.write_review("Ada", {0: {"decision": "reject", "reviewed_at": LATE}}, "review/decisions")
    same_day = results.write_review("Ada", {0: {"decision": "accept", "reviewed_at": "2030-01-01"}})
    assert results.review(same_day).measurements.decision[0] == "accept"


def test_unclosed_quote_is_refused_instead_of_dropping_later_rows(results):
    path = results.directory / "review.csv"
    path.write_text(f'scan_id,decision,note\n{get_scan_id(0)},accept,"blurred\n{get_scan_id(1)},reject,\n')
    with pytest.raises(OctgaugeError, match="line 2"):
        results.review(path)


def test_row_numbers_of_r_are_not_taken_for_coordinates(results):
    answers = {0: {"X": 1, "decision": "reject"}}
    assert results.review(results.write_review("Ada", answers)).measurements.included[0] == 0


def test_replaced_and_withdrawn_reviews_are_counted_and_kept(results):
    results.review(results.write_review("Ada", {0: {"decision": "reject", "note": "=blur"}, 1: "reject"}))
    file = results.write_review("Ada", {0: "accept", 1: ""})
    result = results.review(file)
    assert "Decisions in this merge: 0 added, 1 replaced, 1 withdrawn." in result.notices[0]
    assert "0 added, 0 replaced, 0 withdrawn" in results.review(file).notices[0]
    results.review(results.write_review("Ada", {0: "reject"}))
    history = pd.read_csv(results.directory / "review/decisions_history.csv", keep_default_na=False)
    assert history[["decision", "note", "change"]].to_numpy().tolist() == [
        ["reject", "'=blur", "replaced"], ["reject", "", "withdrawn"], ["accept", "", "replaced"],
    ]  # fmt: skip


def test_dataframes_are_merged_like_files(results):
    frame = pd.DataFrame({"scan_id": [get_scan_id(0)], "decision": ["reject"], "blind": [True]})
    with pytest.raises(OctgaugeError, match="names no reviewer"):
        results.review(frame)
    result = results.review(frame, frame.assign(reviewer="Bo"), reviewer="Ada")
    assert result.measurements.reviewers[0] == "Ada; Bo" and result.decisions.blind.all()
    assert results.review(result.decisions).decision_changes == MergeCounts()
    with pytest.raises(OctgaugeError, match="path or a DataFrame, got int"):
        results.review(3)
