"""The paper's whole study on a replica of OCT5k, against values worked out apart from octgauge."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from octgauge import crashtest, evaluate
from tests.evaluation import replicas

CONDITION = ["family", "severity"]
SHIFTS = np.array([shift for _, shift, _ in replicas.CASES])


@pytest.fixture(scope="module")
def oct5k(tmp_path_factory):
    return replicas.write_oct5k(tmp_path_factory.mktemp("oct5k"))


@pytest.fixture(scope="module")
def study(oct5k, tmp_path_factory):
    return crashtest(oct5k, tmp_path_factory.mktemp("study"), model=replicas.predict_labels, report=False)


def compute_case_means(study, outcome):
    """Conditions x cases, from the file of single evaluations."""
    scans = study.evaluations.groupby([*CONDITION, "case", "image"])[outcome].mean()
    return scans.groupby([*CONDITION, "case"]).mean().unstack()


def run_scipy_tests(study, without=()):
    rows = []
    for outcome in ("macro_mae", "macro_dice"):
        means = compute_case_means(study, outcome).drop(columns=list(without))
        for condition, values in means.drop("clean").iterrows():
            changes = (values - means.loc["clean", 0]).round(10)
            if changes.nunique() == 1:  # SciPy divides by the spread
                rows.append((*condition, outcome, *[changes.iloc[0]] * 3, float(changes.iloc[0] == 0)))
            else:
                test = stats.ttest_rel(values, means.loc["clean", 0])
                rows.append((*condition, outcome, changes.mean(), *test.confidence_interval(), test.pvalue))
    table = pd.DataFrame(rows, columns=[*CONDITION, "outcome", "mean_change", "ci_low", "ci_high", "p"])
    return table.assign(p_adjusted=stats.false_discovery_control(table["p"])).set_index(
        [*CONDITION, "outcome"]
    )


def assert_agrees(table, expected):
    actual = table.set_index([*CONDITION, "outcome"]).loc[expected.index, expected.columns]
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_the_default_run_is_66_evaluations_a_scan_and_70_tests(study):
    assert set(study.evaluations.groupby("image").size()) == {66}
    assert len(study.tests) == 70
    assert len(study.summary) == 72
    counts = json.loads((study.output / "run.json").read_text())["counts"]
    assert counts == {"cases": 6, "scans": 9, "evaluations": 594, "failures": 0, "valid_column_share": 0.9}


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("evaluations", "image,case,group,family,severity,realization,macro_mae,macro_dice,"),
        ("summary", "family,severity,outcome,mean,ci_low,ci_high,"),
        ("tests", "family,severity,outcome,mean_change,ci_low,ci_high,p,p_adjusted,"),
    ],
)
def test_the_files_begin_with_their_fixed_columns(study, name, first):
    assert (study.output / f"{name}.csv").read_text().startswith(first)


def test_clean_outcomes_match_the_closed_form(study):
    # A picture d rows too low has MAE d and, in bands of ten rows, Dice 1 - d / 10. Each case weighs the
    # same: (1 + 2 + 4 + 0 + 3 + 2) / 6. Graders at -1, 0 and 2 differ by 1, 3 and 2 from each other, and by
    # 1, 0 and 2 from their median.
    baseline = study.baseline.set_index("outcome")
    mae = baseline.loc["macro_mae", ["mean", "sd", "grader_to_grader", "grader_to_consensus"]]
    assert mae.tolist() == pytest.approx([2, 2**0.5, 2, 1])
    assert baseline.loc["macro_dice", "mean"] == pytest.approx(0.8)
    assert baseline.loc["bias_retina", "mean"] == 0


def test_evaluate_gives_the_same_figures_and_the_mean_of_images_beside_them(oct5k, tmp_path):
    result = evaluate(oct5k, tmp_path, model=replicas.predict_boundaries)
    mae = result.summary.set_index("outcome").loc["macro_mae"]
    assert (mae["mean"], mae["mean_of_images"]) == pytest.approx((2, 17 / 9))
    assert result.cases["macro_mae"].tolist() == pytest.approx(SHIFTS)
    assert set(result.cases["group"]) == {"AMD", "DME", "Normal"}


def test_a_degraded_condition_agrees_with_scipy_and_counted_pixels(study):
    truth = replicas.predict_labels(replicas.create_image()[:, 5:6] / 255)[:, 0]
    maes, dices = [], []
    for shift in SHIFTS:
        dimmed = ndimage.gaussian_filter(replicas.create_image(shift) / 255, 3, mode="nearest", radius=6)
        actual = replicas.predict_labels(dimmed)[:, 10]  # blur keeps the bands in order
        maes.append(np.mean([abs((actual <= k).sum() - (truth <= k).sum()) for k in range(5)]))
        both = [2 * ((actual == k) & (truth == k)).sum() / ((actual == k).sum() + 10) for k in range(1, 5)]
        dices.append(np.mean(both))
    assert compute_case_means(study, "macro_mae").loc["defocus", 5].tolist() == pytest.approx(maes)
    assert compute_case_means(study, "macro_dice").loc["defocus", 5].tolist() == pytest.approx(dices)


def test_strongest_attenuation_matches_the_closed_form(study):
    # At 0.15 of the signal the two lowest bands (25.5 and 31.5) straddle the first threshold of 30, so
    # every boundary but the ILM is pushed to the last row, 63, and the ILM to the top of the lowest band.
    expected = ((50 + SHIFTS - 10) + (43 + 33 + 23 + 13)) / 5
    assert compute_case_means(study, "macro_mae").loc["attenuation", 5].tolist() == pytest.approx(expected)
    assert (compute_case_means(study, "macro_dice").loc["attenuation", 5] == 0).all()


def test_all_70_tests_agree_with_scipy(study):
    expected = run_scipy_tests(study)
    assert expected["p"].between(1e-9, 0.99).sum() > 15
    assert_agrees(pd.read_csv(study.output / "tests.csv"), expected)


def test_leaving_a_case_out_agrees_with_scipy(study):
    case = "DME/DME (4).E2E"
    assert study.leave_one_out["left_out"].nunique() == 6
    assert_agrees(study.leave_one_out.query("left_out == @case"), run_scipy_tests(study, without=[case]))


def test_the_interval_is_that_of_every_possible_resample_within_diagnoses(study):
    # Two cases in each of three groups can be drawn in 64 ways.
    sums = [np.add.outer(pair, pair).ravel() for pair in SHIFTS.reshape(3, 2)]
    means = np.sort(np.add.outer(np.add.outer(*sums[:2]), sums[2]).ravel()) / 6
    clean = study.summary.query("family == 'clean' and outcome == 'macro_mae'").iloc[0]
    assert (clean["ci_low"], clean["ci_high"]) == pytest.approx((means[1], means[-2]))


def test_the_first_significant_worsening_and_the_breaking_point_follow_from_the_tests(study):
    dice = run_scipy_tests(study).xs("macro_dice", level="outcome")
    families = study.families.set_index("family")
    for family, steps in dice.groupby("family"):
        worse = steps.query("p_adjusted < 0.05 and mean_change < 0").index.get_level_values("severity")
        np.testing.assert_equal(families.loc[family, "macro_dice_first_severity"], min(worse, default=np.nan))
    assert -dice.loc["attenuation", "mean_change"][1] >= 0.02
    assert families.loc["attenuation", ["breaking_severity", "breaking_parameter"]].tolist() == [1, 0.85]
    assert np.isnan(families.loc["defocus", "breaking_parameter"])


def test_a_condition_passes_only_inside_the_margin(study):
    tests = study.tests
    inside = (tests["ci_low"].abs() < tests["margin"]) & (tests["ci_high"].abs() < tests["margin"])
    assert ((tests["margin_result"] == "passed") == inside).all()
    assert set(tests.query("family == 'attenuation' and severity == 5")["margin_result"]) == {"failed"}
