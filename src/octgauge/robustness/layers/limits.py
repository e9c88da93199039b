"""Bracket the parameter at which each family breaks a model. Only parameters that were tried are reported."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from octgauge.evaluation.metrics.statistics import ALPHA
from octgauge.evaluation.study.selection import StudyScan
from octgauge.robustness.tables import WORSE_SIGN
from octgauge.simulation.degradations.conditions import Condition, build_conditions
from octgauge.simulation.degradations.ladders import HARSH, STANDARD, Ladder

BREAKING_DICE_LOSS = 0.02  # the paper's criterion for its Figure 8
BISECTION_COUNT = 3
MIN_BOUNDARY_CHANGE_PX = 0.005  # below it, no boundary is named


def get_limit_parameter(condition: Condition) -> float:
    """Return a condition's parameter; for a pair of families, which has two, its severity."""
    return condition.parameter if len(condition.steps) == 1 else condition.severity


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One model under one condition, in case-weighted means against the clean scans.

    `boundary` is the one whose MAE rose most. `example` is the scan and realization nearest its mean MAE.
    """

    condition: Condition
    dice_loss: float
    boundary: str
    boundary_change_px: float
    example: tuple[StudyScan, int]

    @property
    def has_failed(self) -> bool:
        return self.dice_loss >= BREAKING_DICE_LOSS

    @property
    def parameter(self) -> float:
        return get_limit_parameter(self.condition)


@dataclass(frozen=True, kw_only=True)
class Limit:
    """The trials of one model and family, mildest first. Without `is_testable`, they show nothing."""

    family: str
    unit: str
    trials: Sequence[Trial]
    is_testable: bool = True

    @property
    def first_failed(self) -> Trial | None:
        return next((trial for trial in self.trials if trial.has_failed and self.is_testable), None)

    @property
    def last_passed(self) -> Trial | None:
        """The trial before the first failure; a pass after a failure does not count."""
        passed_count = self.trials.index(self.first_failed) if self.first_failed else len(self.trials)
        return self.trials[passed_count - 1] if passed_count and self.is_testable else None

    @property
    def shown_trial(self) -> Trial:
        return self.first_failed or self.trials[-1]


RunTrials = Callable[[Sequence[Condition]], Sequence[Trial]]


def find_limits(
    trials: Sequence[Trial],
    ladder: Ladder,
    run_trials: RunTrials,
    bisection_count: int,
    *,
    is_testable: bool = True,
) -> list[Limit]:
    """Narrow each family's bracket, and return the families in the order of how soon they break.

    Parameters
    ----------
    trials
        One model's results on the ladder.
    run_trials
        Evaluates the model under further conditions, on the same scans.
    """
    limits = {
        family: Limit(
            family=family,
            unit=f"severity, {ladder.name}" if "+" in family else ladder.get_family(family).unit,
            trials=[trial for trial in trials if trial.condition.family == family],
            is_testable=is_testable,
        )
        for family in dict.fromkeys(trial.condition.family for trial in trials)
    }
    if ladder is HARSH and is_testable:
        limits |= _prepend_standard_ladder(list(limits.values()), run_trials)
    for _ in range(bisection_count):
        midpoints = [midpoint for limit in limits.values() if (midpoint := _choose_midpoint(limit))]
        for trial in run_trials(midpoints) if midpoints else ():
            limit = limits[trial.condition.family]
            index = limit.trials.index(limit.shown_trial)
            limits[limit.family] = replace(
                limit, trials=[*limit.trials[:index], trial, *limit.trials[index:]]
            )
    return sorted(
        limits.values(), key=lambda limit: (_rank_limit(limit, ladder), -limit.shown_trial.dice_loss)
    )


def _prepend_standard_ladder(limits: Sequence[Limit], run_trials: RunTrials) -> dict[str, Limit]:
    """Search the milder parameters exactly as a standard run does, so that the two ladders always agree.

    A pass at the first harsh step does not imply one before it: a model may fail mid-ladder and recover.
    """
    limits = [limit for limit in limits if "+" not in limit.family]
    if not limits:
        return {}
    standard_trials = run_trials(build_conditions(STANDARD, [limit.family for limit in limits])[1:])
    extended = {}
    for limit in limits:
        milder = [trial for trial in standard_trials if trial.condition.family == limit.family]
        harsher = [trial for trial in limit.trials if trial.parameter != milder[-1].parameter]
        extended[limit.family] = replace(limit, trials=milder + harsher)
    return extended


def _choose_midpoint(limit: Limit) -> Condition | None:
    """A round parameter near the middle of the bracket, with the failed condition's random numbers."""
    if limit.first_failed is None or len(limit.first_failed.condition.steps) != 1:
        return None
    ((family, failed),) = limit.first_failed.condition.steps
    passed = limit.last_passed.parameter if limit.last_passed else family.neutral
    if not abs(failed - passed) > 1e-9:  # also if the neutral parameter is unknown
        return None
    decimals = 0 if family.is_integer else -math.floor(math.log10(abs(failed - passed) / 4))
    midpoint = round((passed + failed) / 2, decimals)
    if midpoint in (passed, failed):
        return None
    return replace(limit.first_failed.condition, steps=((family, float(midpoint)),))


def _rank_limit(limit: Limit, ladder: Ladder) -> float:
    """The first failure as a fractional severity, because the families' units are not comparable."""
    if limit.first_failed is None:
        return math.inf
    is_harsh = ladder is HARSH
    if "+" in limit.family:
        return limit.first_failed.parameter + is_harsh * (len(STANDARD.steps[limit.family.split("+")[0]]) - 1)
    steps = [*dict.fromkeys((STANDARD.steps[limit.family] if is_harsh else ()) + ladder.steps[limit.family])]
    neutral = ladder.get_family(limit.family).neutral
    origin = steps[0] if math.isnan(neutral) else neutral
    strengths = np.abs(np.array([origin, *steps]) - origin)
    return float(np.interp(abs(limit.first_failed.parameter - origin), strengths, range(len(strengths))))


def get_named_boundary(trial: Trial) -> str:
    """Return the boundary that changed most, or "" if none changed noticeably."""
    return trial.boundary if trial.boundary_change_px >= MIN_BOUNDARY_CHANGE_PX else ""


def build_limits_table(limits_by_model: dict[str, list[Limit]]) -> pd.DataFrame:
    """Return `limits.csv`. The last three columns describe the first failure, or else the last trial."""
    rows = [
        {
            "model": model,
            "family": limit.family,
            "last_passed": limit.last_passed.parameter if limit.last_passed else np.nan,
            "first_failed": limit.first_failed.parameter if limit.first_failed else np.nan,
            "unit": limit.unit,
            "boundary": get_named_boundary(limit.shown_trial),
            "boundary_change_px": limit.shown_trial.boundary_change_px,
            "dice_loss": limit.shown_trial.dice_loss,
        }
        for model, limits in limits_by_model.items()
        for limit in limits
    ]
    return pd.DataFrame(rows)


def build_trials_table(limits_by_model: dict[str, list[Limit]]) -> pd.DataFrame:
    """Return `trials.csv`: every parameter behind `limits.csv`."""
    rows = [
        (
            model,
            limit.family,
            trial.parameter,
            trial.condition.eight_bit,
            trial.dice_loss,
            trial.has_failed,
            get_named_boundary(trial),
            trial.boundary_change_px,
        )
        for model, limits in limits_by_model.items()
        for limit in limits
        for trial in limit.trials
    ]
    columns = [
        "model",
        "family",
        "parameter",
        "eight_bit",
        "dice_loss",
        "failed",
        "boundary",
        "boundary_change_px",
    ]
    return pd.DataFrame(rows, columns=columns)


def build_families_table(tests: pd.DataFrame) -> pd.DataFrame:
    """Return each family's first significant worsening (the paper's Table 8) and first failed step."""
    rows = []
    for (model, family), family_tests in tests.groupby(["model", "family"], sort=False):
        row = {"family": family}
        for outcome, worse_sign in WORSE_SIGN.items():
            steps = family_tests[family_tests["outcome"] == outcome]
            first = steps[(steps["p_adjusted"] < ALPHA) & (steps["mean_change"] * worse_sign > 0)].head(1)
            for column in ("severity", "parameter", "p_adjusted"):
                row[f"{outcome}_first_{column}"] = first[column].min()
        dice = family_tests[family_tests["outcome"] == "macro_dice"]
        first_failed = dice[-dice["mean_change"] >= BREAKING_DICE_LOSS].head(1)
        results = family_tests["margin_result"]
        passed_count = (results == "passed").groupby(family_tests["severity"]).all().cummin().sum()
        row |= {
            "breaking_severity": first_failed["severity"].min(),
            "breaking_parameter": first_failed["parameter"].min(),
            "passed_up_to": np.nan if (results == "untested").all() else passed_count,
            "model": model,
        }
        rows.append(row)
    return pd.DataFrame(rows)
