import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from tests.adjudication.synthetic_results import SyntheticResults, build_angiogram, build_volume

GRADE = st.integers(0, 3)


@settings(max_examples=4)
@given(st.lists(st.tuples(GRADE, GRADE, GRADE), max_size=20))
def test_kappa_matches_scikit_learn(tmp_path_factory, drawn):
    grades = np.array([(0, 0, 0), (3, 3, 3), *drawn]).T
    rows = [
        build_angiogram(n, "poor" if grade == 3 else "good", motion=grade)
        for n, grade in enumerate(grades[2])
    ]
    results = SyntheticResults(tmp_path_factory.mktemp("kappa"), rows)
    files = [
        results.write_review(
            name,
            {
                n: {"decision": "reject" if g == 3 else "accept", "motion": g}
                for n, g in enumerate(given_grades)
            },
        )
        for name, given_grades in zip(("Ada", "Bo"), grades, strict=False)
    ]
    table = results.review(*files).agreement
    assert len(table) == 6
    raters = dict(zip(("Ada", "Bo", "(automatic)"), grades, strict=True))
    for row in table.itertuples():
        pair = raters[row.first], raters[row.second]
        if row.item == "decision":
            expected = cohen_kappa_score(pair[0] == 3, pair[1] == 3)
        else:
            expected = cohen_kappa_score(*pair, labels=range(4), weights="quadratic")
        assert row.kappa == pytest.approx(expected, abs=1e-4)


def test_kappa_covers_the_scans_that_both_read_and_has_the_textbook_interval(tmp_path):
    pairs = (
        [("accept", "accept")] * 80
        + [("reject", "reject")] * 80
        + [("accept", "reject"), ("reject", "accept")] * 20
    )
    results = SyntheticResults(tmp_path, [build_volume(n, "ungraded") for n in range(201)])
    ada, bo = (dict(enumerate(answers)) for answers in zip(*pairs, strict=True))
    (row,) = results.review(
        results.write_review("Ada", ada | {200: "accept"}), results.write_review("Bo", bo)
    ).agreement.itertuples()
    assert (row.scans, row.agreement, row.kappa) == (200, 0.8, 0.6)
    half_width = 1.96 * np.sqrt(0.8 * 0.2 / 200) / 0.5  # Cohen's standard error
    assert (row.ci_low, row.ci_high) == pytest.approx((0.6 - half_width, 0.6 + half_width), abs=0.015)


def test_kappa_is_blank_when_everyone_accepts_everything(tmp_path):
    results = SyntheticResults(tmp_path, [build_volume(0), build_volume(1)])
    (row,) = results.review(results.write_review("Ada", {0: "accept", 1: "accept"})).agreement.itertuples()
    assert row.agreement == 1 and np.isnan(row.kappa)


def test_audit_counts_only_the_drawn_good_scans(tmp_path):
    results = SyntheticResults(tmp_path, [build_volume(n) for n in range(21)])
    answers = {n: {"decision": "accept", "audit": 1} for n in range(20)} | {20: "reject"}
    audit = results.review(results.write_review("Ada", answers)).audit
    assert (audit.scans, audit.failed, audit.ci_low) == (20, 0, 0)
    assert audit.ci_high == pytest.approx(1 - 0.025 ** (1 / 20))
    (row,) = pd.read_csv(tmp_path / "review/audit.csv").itertuples()
    assert (row.scans, row.failed, row.ci_high) == (20, 0, round(audit.ci_high, 4))
