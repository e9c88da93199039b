"""Summarise scored conditions as trials, and evaluate further ones for the search of limits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.evaluation.study.aggregation import LayerCaseScores, aggregate_scores
from octgauge.evaluation.study.score_store import ScoredScans, ScoreStore
from octgauge.evaluation.study.scoring import ScanScores
from octgauge.robustness.layers.limits import BREAKING_DICE_LOSS, Limit, Trial, find_limits
from octgauge.robustness.layers.notes import find_constant_models
from octgauge.simulation.degradations.conditions import Condition
from octgauge.simulation.degradations.ladders import Ladder


def search_limits(
    store: ScoreStore,
    scores: LayerCaseScores,
    scored_scans: ScoredScans[ScanScores],
    model_index: int,
    ladder: Ladder,
    bisection_count: int,
) -> list[Limit]:
    """Return one model's limits, from the study's scores and further evaluations on the same scans."""
    clean = dict(zip(scores.cases, scores.values[:, model_index, 0], strict=True))
    scans = [scan for scan, _ in scored_scans.keys]

    def run_trials(conditions: Sequence[Condition]) -> list[Trial]:
        plan = replace(scores.plan, models=(scores.plan.models[model_index],), conditions=tuple(conditions))
        further_scans = store.score_layers(plan, scans, "Narrowing the limits")
        return _summarize_trials(aggregate_scores(plan, further_scans), further_scans, 0, clean)

    # A model that ignores its input, or has no overlap to lose, would pass everything.
    clean_dice = compute_nan_mean(scores.get_values("macro_dice")[:, model_index, 0])
    is_testable = clean_dice >= BREAKING_DICE_LOSS and not find_constant_models(scores)[model_index]
    trials = _summarize_trials(scores, scored_scans, model_index, clean)[1:]
    return find_limits(trials, ladder, run_trials, bisection_count, is_testable=bool(is_testable))


def _summarize_trials(
    scores: LayerCaseScores,
    scored_scans: ScoredScans[ScanScores],
    model_index: int,
    clean: dict[str, np.ndarray],
) -> list[Trial]:
    """A trial for each condition of `scores`. `clean` has each case's outcomes on clean scans."""
    plan, values = scores.plan, scores.values[:, model_index]
    changes = compute_nan_mean(values - np.array([clean[case] for case in scores.cases])[:, None])
    mae_columns = np.array([plan.outcomes.index(f"mae_{name}") for name in plan.names])
    boundaries = changes[:, mae_columns].argmax(axis=1)
    columns = mae_columns[boundaries]

    conditions = np.repeat(
        np.arange(len(columns)), [len(condition.realizations) for condition in plan.conditions]
    )
    mean_errors = compute_nan_mean(values)[conditions, columns[conditions]]
    min_distances, nearest_scans = np.full(len(conditions), np.inf), np.zeros(len(conditions), int)
    for scan_index, (_, scan_scores) in enumerate(scored_scans):
        errors = scan_scores.outcomes[model_index, np.arange(len(conditions)), columns[conditions]]
        distances = np.abs(errors - mean_errors)
        nearest_scans[distances < min_distances] = scan_index
        min_distances = np.fmin(min_distances, distances)

    trials = []
    for index, condition in enumerate(plan.conditions):
        realization = int(min_distances[conditions == index].argmin())
        scan, _ = scored_scans.keys[nearest_scans[conditions == index][realization]]
        trials.append(
            Trial(
                condition=condition,
                dice_loss=0 - float(changes[index, plan.outcomes.index("macro_dice")]),
                boundary=plan.names[boundaries[index]],
                boundary_change_px=float(changes[index, columns[index]]),
                example=(scan, condition.realizations[realization]),
            )
        )
    return trials
