"""From each scan's scores to means by case."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from octgauge.evaluation.metrics.statistics import MIN_CASE_COUNT, compute_nan_mean
from octgauge.evaluation.study.score_store import ScoredScans
from octgauge.evaluation.study.scoring import ScanScores, StudyPlan
from octgauge.evaluation.study.selection import UNKNOWN_CASE, StudyScan
from octgauge.simulation.degradations.conditions import Condition


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseScores:
    """`values` is cases x models x conditions x outcomes, averaged over realizations and then over scans."""

    model_names: tuple[str, ...]
    conditions: tuple[Condition, ...]
    outcomes: tuple[str, ...]
    seed: int
    cases: list[str]
    groups: list[str]
    scan_counts: list[int]
    values: np.ndarray

    @property
    def is_independent(self) -> bool:
        """Whether the cases are known to be different eyes or patients."""
        return UNKNOWN_CASE not in self.cases

    @property
    def has_tests(self) -> bool:
        return self.is_independent and len(self.cases) >= MIN_CASE_COUNT

    def get_values(self, outcome: str) -> np.ndarray:
        """Return one outcome as cases x models x conditions."""
        return self.values[..., self.outcomes.index(outcome)]


@dataclass(frozen=True, eq=False, kw_only=True)
class LayerCaseScores(CaseScores):
    """`graders` is cases x 2 x boundaries. `shift_response` and `failure_counts` have a value per model."""

    plan: StudyPlan
    graders: np.ndarray
    shift_response: np.ndarray
    failure_counts: np.ndarray
    valid_fraction: float
    first_error: str


class CaseAccumulator:
    """Running means within cases, so that memory does not grow with the number of scans."""

    def __init__(self) -> None:
        self._totals: dict[str, np.ndarray] = {}
        self._groups: dict[str, str] = {}
        self._scan_counts = Counter[str]()

    def add_scan(self, scan: StudyScan, values: np.ndarray) -> None:
        sum_and_count = np.stack([np.nan_to_num(values), np.isfinite(values)])
        self._totals[scan.case] = self._totals.get(scan.case, 0) + sum_and_count
        self._groups[scan.case] = scan.group if scan.case else ""
        self._scan_counts[scan.case] += 1

    def compute_means(self) -> np.ndarray:
        """Return cases x the shape of the values; NaN where a case had no defined value."""
        with np.errstate(invalid="ignore"):
            return np.stack([np.divide(*self._totals[case]) for case in sorted(self._totals)])

    def build_fields(self) -> dict[str, Any]:
        """Return the fields of `CaseScores` that have a value per case."""
        cases = sorted(self._totals)
        return {
            "cases": cases,
            "groups": [self._groups[case] for case in cases],
            "scan_counts": [self._scan_counts[case] for case in cases],
            "values": self.compute_means(),
        }


def average_realizations(outcomes: np.ndarray, conditions: Sequence[Condition]) -> np.ndarray:
    """Reduce one scan's models x evaluations x outcomes to models x conditions x outcomes."""
    ends = np.cumsum([len(condition.realizations) for condition in conditions])
    return np.stack([compute_nan_mean(part, 1) for part in np.split(outcomes, ends[:-1], 1)], axis=1)


def aggregate_scores(plan: StudyPlan, scored_scans: ScoredScans[ScanScores]) -> LayerCaseScores:
    """Average the scores of layer models within each case."""
    values, graders, shift_response = CaseAccumulator(), CaseAccumulator(), CaseAccumulator()
    failure_counts, valid_fraction, first_error = np.zeros(len(plan.models), int), 0.0, ""
    failed_index = plan.outcomes.index("failed")
    for scan, scores in scored_scans:
        values.add_scan(scan, average_realizations(scores.outcomes, plan.conditions))
        graders.add_scan(scan, scores.graders)
        shift_response.add_scan(scan, scores.shift_response)
        failure_counts += scores.outcomes[..., failed_index].sum(axis=1).astype(int)
        valid_fraction += scores.valid_fraction
        first_error = first_error or str(scores.first_error)
    return LayerCaseScores(
        **values.build_fields(),
        model_names=tuple(model.name for model in plan.models),
        conditions=plan.conditions,
        outcomes=plan.outcomes,
        seed=plan.seed,
        plan=plan,
        graders=graders.compute_means(),
        shift_response=compute_nan_mean(shift_response.compute_means()),
        failure_counts=failure_counts,
        valid_fraction=valid_fraction / len(scored_scans.keys),
        first_error=first_error,
    )


def build_baseline_table(scores: LayerCaseScores) -> pd.DataFrame:
    """Return the paper's Table 5: each outcome on clean scans, beside the graders' disagreement."""
    error_outcomes = ["macro_mae", *(f"mae_{name}" for name in scores.plan.names)]
    graders = np.concatenate([scores.graders.mean(axis=2, keepdims=True), scores.graders], axis=2)
    grader_columns: dict[str, pd.Series] = {}
    for index, kind in enumerate(("grader_to_grader", "grader_to_consensus")):
        by_case = pd.DataFrame(graders[:, index], columns=error_outcomes)
        grader_columns |= {kind: by_case.mean(), f"{kind}_sd": by_case.std()}
    tables = []
    for index, name in enumerate(scores.model_names):
        by_case = pd.DataFrame(scores.values[:, index, 0], columns=scores.outcomes)
        table = pd.DataFrame({"mean": by_case.mean(), "sd": by_case.std()}).assign(**grader_columns)
        tables.append(table.rename_axis("outcome").reset_index().assign(model=name))
    return pd.concat(tables, ignore_index=True)
