"""The statistical tables of a crash test, from the means by case. Each has a `model` column."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from octgauge.evaluation.metrics.statistics import (
    MIN_CASE_COUNT,
    compute_bootstrap_interval,
    compute_nan_mean,
    run_paired_tests,
)
from octgauge.evaluation.study.aggregation import CaseScores
from octgauge.evaluation.study.selection import Selection

# The sign of a change for the worse. For any other outcome, a change in either direction is.
WORSE_SIGN = {"macro_mae": 1, "macro_dice": -1}


def build_means_table(scores: CaseScores, outcomes: Sequence[str]) -> pd.DataFrame:
    """Return case-weighted means with their bootstrap intervals."""
    tables = []
    for values in _select_outcomes(scores, outcomes):
        resampled = values if scores.is_independent else values[:1]
        # One outcome at a time bounds the memory; the seed gives each the same resamples.
        intervals = [
            compute_bootstrap_interval(outcome_values, scores.groups, scores.seed)
            for outcome_values in resampled.transpose(2, 0, 1)
        ]
        low, high = _flatten_by_case(np.stack(intervals, axis=-1))
        tables.append(
            _build_keys(scores, outcomes).assign(
                mean=compute_nan_mean(_flatten_by_case(values)), ci_low=low, ci_high=high
            )
        )
    return _stack_models(scores, tables)


def build_cases_table(scores: CaseScores) -> pd.DataFrame:
    """Return every outcome by model, case and condition."""
    rows = [
        (case, group, scan_count, condition.family, condition.severity)
        for case, group, scan_count in zip(scores.cases, scores.groups, scores.scan_counts, strict=True)
        for condition in scores.conditions
    ]
    keys = pd.DataFrame(rows, columns=["case", "group", "scans", "family", "severity"])
    by_model = scores.values.swapaxes(0, 1).reshape(len(scores.model_names), len(rows), -1)
    return _stack_models(
        scores, [keys.join(pd.DataFrame(values, columns=scores.outcomes)) for values in by_model]
    )


def build_tests_table(
    scores: CaseScores, margins: Mapping[str, float], ignores_input: np.ndarray
) -> pd.DataFrame:
    """Test each condition against clean. Passing requires evidence of no harm, which a large p is not.

    A model that `ignores_input` passes nothing. Nor does a condition in which the model gave no answer: from
    the worst score to the worst score is no change.
    """
    tables, outcomes = [], list(margins)
    for index, values in enumerate(_select_outcomes(scores, outcomes)):
        table = _test_against_clean(scores, values, outcomes)
        margin = table["outcome"].map(margins)
        worse_sign = table["outcome"].map(WORSE_SIGN).fillna(np.sign(table["mean_change"]))
        min_harm = np.minimum(table["ci_low"] * worse_sign, table["ci_high"] * worse_sign)
        is_inside = (table["ci_low"] > -margin) & (table["ci_high"] < margin)
        has_failed = scores.get_values("failed")[:, index].max(axis=0) > 0
        is_inside &= ~np.repeat(has_failed[1:] | has_failed[0], len(outcomes))
        result = np.select(
            [table["p"].isna() | ignores_input[index], is_inside, min_harm > margin],
            ["untested", "passed", "failed"],
            "inconclusive",
        )
        parameters = np.repeat([condition.parameter for condition in scores.conditions[1:]], len(outcomes))
        tables.append(table.assign(parameter=parameters, margin=margin, margin_result=result))
    return _stack_models(scores, tables)


def build_leave_one_out_table(scores: CaseScores, outcomes: Sequence[str]) -> pd.DataFrame | None:
    """Return the tests without each case in turn; None where that would leave too few."""
    if not scores.is_independent or len(scores.cases) <= MIN_CASE_COUNT:
        return None
    tables = [
        pd.concat(
            _test_against_clean(scores, np.delete(values, index, axis=0), outcomes).assign(left_out=case)
            for index, case in enumerate(scores.cases)
        )
        for values in _select_outcomes(scores, outcomes)
    ]
    return _stack_models(scores, tables)


def build_comparison_table(scores: CaseScores, outcomes: Sequence[str]) -> pd.DataFrame | None:
    """Compare each pair of models on the same images: `model` minus `against`, all adjusted together."""
    by_model = dict(zip(scores.model_names, _select_outcomes(scores, outcomes), strict=True))
    if not (pairs := list(combinations(by_model, 2))):
        return None
    differences = np.hstack([_flatten_by_case(by_model[second] - by_model[first]) for first, second in pairs])
    keys = [_build_keys(scores, outcomes).assign(model=second, against=first) for first, second in pairs]
    tests = run_paired_tests(differences, is_independent=scores.is_independent)
    table = pd.concat(keys, ignore_index=True).assign(**vars(tests))
    return table.rename(columns={"mean_change": "mean_difference"})


def build_split_table(selection: Selection) -> pd.DataFrame:
    """Return every case of the set with its split: what the paper's Table 1 counts."""
    rows = [(case, group, split, count) for (group, split, case), count in selection.partitions.items()]
    return pd.DataFrame(sorted(rows), columns=["case", "group", "split", "scans"])


def _select_outcomes(scores: CaseScores, outcomes: Sequence[str]) -> np.ndarray:
    """Models x cases x conditions x `outcomes`."""
    return scores.values[..., [scores.outcomes.index(outcome) for outcome in outcomes]].swapaxes(0, 1)


def _build_keys(scores: CaseScores, outcomes: Sequence[str], first_condition: int = 0) -> pd.DataFrame:
    """A row for each condition and outcome, in the order of the flattened values."""
    conditions = scores.conditions[first_condition:]
    rows = [
        (condition.family, condition.severity, outcome) for condition in conditions for outcome in outcomes
    ]
    return pd.DataFrame(rows, columns=["family", "severity", "outcome"])


def _test_against_clean(scores: CaseScores, values: np.ndarray, outcomes: Sequence[str]) -> pd.DataFrame:
    tests = run_paired_tests(
        _flatten_by_case(values[:, 1:] - values[:, :1]), is_independent=scores.is_independent
    )
    return _build_keys(scores, outcomes, first_condition=1).assign(**vars(tests))


def _stack_models(scores: CaseScores, tables: list[pd.DataFrame]) -> pd.DataFrame:
    named = [table.assign(model=name) for table, name in zip(tables, scores.model_names, strict=True)]
    return pd.concat(named, ignore_index=True)


def _flatten_by_case(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)
