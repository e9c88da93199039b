import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from octgauge.evaluation.metrics.statistics import (
    RESAMPLE_COUNT,
    compute_bootstrap_interval,
    run_paired_tests,
)

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(3, 40))
def test_paired_tests_agree_with_scipy(seed, cases):
    clean, degraded = np.random.default_rng(seed).normal([[[0]], [[0.5]]], 1, (2, cases, 12))
    actual, expected = run_paired_tests(degraded - clean), stats.ttest_rel(degraded, clean)
    np.testing.assert_allclose(actual.p, expected.pvalue)
    np.testing.assert_allclose([actual.ci_low, actual.ci_high], expected.confidence_interval(), atol=1e-9)
    np.testing.assert_allclose(actual.p_adjusted, stats.false_discovery_control(expected.pvalue))


def test_untested_outcome_does_not_count_in_the_adjustment():
    changes = np.array([[1, 1, np.nan], [2, 3, np.nan], [4, 4, 1]])
    tests = run_paired_tests(changes)
    np.testing.assert_allclose(tests.p_adjusted, [*stats.false_discovery_control(tests.p[:2]), np.nan])


def test_p_is_1_where_no_case_changed_and_0_where_all_changed_alike():
    assert run_paired_tests(np.array([[0, 1e-16, 2]] * 4)).p.tolist() == [1, 1, 0]


def test_an_undefined_case_is_left_out_of_that_test_alone():
    changes = np.array([[1, 1], [2, 2], [4, 4], [np.nan, 9]])
    expected = [stats.ttest_1samp(values, 0).pvalue for values in ([1, 2, 4], [1, 2, 4, 9])]
    assert run_paired_tests(changes).p == pytest.approx(expected)


def test_the_stratified_bootstrap_agrees_with_scipy():
    rng = np.random.default_rng(0)
    samples = [rng.lognormal(size=size) + 10 * group for group, size in enumerate((5, 8, 11))]
    expected = stats.bootstrap(
        samples,
        lambda *drawn, axis: np.concatenate(drawn, axis=axis).mean(axis=axis),
        n_resamples=RESAMPLE_COUNT,
        method="percentile",
        random_state=rng,
    )
    order = rng.permutation(24)
    groups = np.repeat(["AMD", "DME", "healthy"], (5, 8, 11))[order].tolist()
    actual = compute_bootstrap_interval(np.concatenate(samples)[order, None], groups, seed=1)[:, 0]
    assert actual == pytest.approx(expected.confidence_interval, abs=0.1 * expected.standard_error)


def test_every_condition_gets_the_same_resamples():
    values, groups = np.random.default_rng(0).normal(size=(9, 1)), list("aaabbbccc")
    np.testing.assert_allclose(
        compute_bootstrap_interval(values + 3, groups, 7), compute_bootstrap_interval(values, groups, 7) + 3
    )


def test_groups_of_one_case_do_not_give_an_interval_of_no_width():
    low, high = compute_bootstrap_interval(np.array([[1.0], [2], [6]]), ["a", "b", "c"], 0)
    assert (low, high) == (1, 6)
