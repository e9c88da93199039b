"""Results, stored decisions and review files of octgauge 0.1.0."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from octgauge import OctgaugeError, review
from octgauge.adjudication.entries.merging import MergeCounts

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format_version_1"


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(FIXTURE / "results", tmp_path / "results")


@pytest.mark.parametrize("has_manifest", [True, False])
def test_stored_decisions_and_measurements_open_whole(directory, has_manifest):
    if not has_manifest:
        shutil.rmtree(directory / ".octgauge")
    assert review(directory, FIXTURE / "review.csv", keep_poor_values=True).decision_changes == MergeCounts()
    for name in ("measurements.csv", "review/decisions.csv", "review/agreement.csv", "review/flow.csv"):
        expected = pd.read_csv(FIXTURE / "results" / name).drop(columns="alias", errors="ignore")
        expected = expected.rename(columns={"anatomy": "sheet_anatomy"})
        pd.testing.assert_frame_equal(pd.read_csv(directory / name)[expected.columns], expected)


def test_alias_that_was_applied_keeps_an_old_file_from_adding_a_reviewer(directory):
    path = directory / "review/decisions.csv"
    stored = pd.read_csv(path, dtype=str)
    stored.assign(alias=stored.reviewer.map({"second": "reader-x1y2"})).to_csv(path, index=False)
    old_file = stored[stored.reviewer == "second"].assign(reviewer="reader-x1y2")
    assert set(review(directory, old_file).decisions.reviewer) == {"first", "second"}


def test_corrections_ask_for_a_new_run_and_write_nothing(directory):
    scan_id = next(directory.glob("boundaries/*.npz")).stem
    points = pd.DataFrame(
        {"scan_id": scan_id, "reviewer": "Ada", "bscan": 0, "boundary": "ILM", "x": [0, 9], "y": 5}
    )
    with pytest.raises(OctgaugeError, match=r"octgauge 0\.1 .* Run check again"):
        review(directory, points)
    assert not (directory / "review/corrections.csv").exists()
