import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from octgauge.core.angio_segmentation import Grading
from octgauge.datasets.graded_scan import GradedScan
from octgauge.evaluation.grades import summarize_agreement
from octgauge.evaluation.metrics.grades import (
    Agreement,
    compute_auc,
    compute_classification_metrics,
    compute_cross_entropy,
)
from octgauge.evaluation.metrics.kappa import compute_pair_moments, compute_quadratic_kappa
from octgauge.octa.quality.grades import ARTIFACTS, compute_aroma_verdict

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(
    ("counts", "printed"),
    [
        ((26, 3, 4, 3), (0.8966, 0.4286, 0.8056, 0.6626, 0.8667, 0.5714, 0.1034, 0.5, 0.8814)),
        ((29, 4, 1, 2), (0.8788, 0.6667, 0.8611, 0.7727, 0.9667, 0.3333, 0.1212, 0.3333, 0.9206)),
    ],
)
def test_the_papers_counts_give_its_table_five(counts, printed):
    figures = compute_classification_metrics(
        np.array([counts]), np.array([1, 1, 0, 0]), np.array([True, False, True, False])
    )
    assert [value.item() for value in figures.values()] == pytest.approx(printed, abs=5e-5)


@given(seeds)
def test_weighted_auc_cross_entropy_and_kappa_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    weights, truth = rng.integers(1, 4, (1, 30)), np.arange(30) % 3 == 0
    scores = rng.integers(1, 10, 30) / 10  # with ties
    first, second = rng.integers(0, 4, (2, 30))
    by_weight = {"sample_weight": weights[0]}
    assert compute_auc(weights, 1.0 * truth, scores) == pytest.approx(
        metrics.roc_auc_score(truth, scores, **by_weight)
    )
    assert compute_cross_entropy(weights, 1.0 * truth, scores) == pytest.approx(
        metrics.log_loss(truth, scores, **by_weight)
    )
    moments = np.array([compute_pair_moments([pair]) for pair in zip(first, second, strict=True)])
    expected = metrics.cohen_kappa_score(first, second, labels=range(4), weights="quadratic", **by_weight)
    assert compute_quadratic_kappa(weights, moments) == pytest.approx(expected)


def create_scans(motion, cases):
    """`motion` has each scan's readings."""
    readings = [np.pad(np.array(read, float)[:, None], ((0, 0), (0, 6))) for read in motion]
    return [
        GradedScan(str(n), {}, read, str(case))
        for n, (read, case) in enumerate(zip(readings, cases, strict=True))
    ]


def create_agreement(scans, motion):
    grades = [dict.fromkeys(ARTIFACTS, 0) | {"motion": grade} for grade in motion]
    return Agreement.from_gradings(
        scans, [Grading(compute_aroma_verdict(g), g["motion"] / 5, g) for g in grades]
    )


def get_accuracy(summary, scans="agreed"):
    rows = summary.set_index(["scans", "positive", "outcome"])
    return rows.loc[scans, "poor", "accuracy"].to_numpy()


def test_a_scan_whose_readings_differ_is_left_out_of_agreed_and_counts_half_in_all():
    scans = create_scans([(3, 3), (0, 0), (0, 1), (2, 3)], range(4))
    summary = summarize_agreement(scans, create_agreement(scans, [3, 0, 0, 3]))
    assert (get_accuracy(summary)[0], get_accuracy(summary, "all")[0]) == (1, 3.5 / 4)


def test_repeat_scans_of_one_eye_do_not_narrow_the_interval():
    truth, called = np.arange(40) % 2 * 3, np.where(np.arange(40) < 8, 3, np.arange(40) % 2 * 3)
    once = create_scans(truth[:, None], range(40))
    thrice = create_scans(np.tile(truth, 3)[:, None], np.tile(range(40), 3))
    interval = get_accuracy(summarize_agreement(once, create_agreement(once, called)))
    assert interval == pytest.approx([0.9, 0.8, 0.975], abs=0.026)  # the binomial's quantiles
    assert get_accuracy(
        summarize_agreement(thrice, create_agreement(thrice, np.tile(called, 3)))
    ) == pytest.approx(interval)


def test_paired_difference_of_a_grader_from_itself_is_zero():
    scans = create_scans([[3 * (n % 2)] for n in range(10)], range(10))
    flawed, perfect = create_agreement(scans, [3] * 4 + [0, 3] * 3), create_agreement(scans, [0, 3] * 5)
    assert get_accuracy(summarize_agreement(scans, flawed, minus=flawed)).tolist() == [0, 0, 0]
    assert get_accuracy(summarize_agreement(scans, perfect, minus=flawed))[0] == pytest.approx(0.2)
