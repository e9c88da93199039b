"""Choose the scans that the report shows, by rule and not by eye, and run the models on them again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from octgauge.core.pixels import to_uint8
from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.evaluation.study.aggregation import LayerCaseScores, average_realizations
from octgauge.evaluation.study.score_store import ScoredScans
from octgauge.evaluation.study.scoring import ScanEvaluator, ScanScores, StudyPlan
from octgauge.evaluation.study.selection import StudyScan
from octgauge.robustness.layers.limits import BREAKING_DICE_LOSS, Trial
from octgauge.robustness.report.example_view import Example, ExampleView, build_curve, build_example_view
from octgauge.simulation.degradations.conditions import CLEAN, Condition
from octgauge.triage.text import find_text_boxes

MAX_SHOWN_GROUPS = 3
_MAE, _DICE = 0, 1
_CONTEXT_ROWS = 30
_MAX_STRAY_ROWS = 70  # a prediction further from the retina is drawn at the edge of the crop


@dataclass(frozen=True, eq=False, kw_only=True)
class Overlay:
    """One image with its boundaries (boundaries x columns; `gradings` for each grader) and its outcomes."""

    title: str
    image: np.ndarray
    reference: np.ndarray
    predicted: np.ndarray
    gradings: np.ndarray | None
    outcomes: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class FigureExamples:
    """The scans for the paper's Figures 2, 4, 5 and 8. `degraded` has each family before and after."""

    groups: Sequence[Overlay]
    typical: Overlay
    worst_clean_boundary: int
    worst: Overlay
    degraded: Sequence[Sequence[Overlay]]


def choose_figure_examples(
    scores: LayerCaseScores, scored_scans: ScoredScans[ScanScores], model_index: int
) -> FigureExamples:
    """Return, for each role, the scan whose outcome is nearest the relevant mean."""
    plan, values = scores.plan, scores.values[:, model_index]
    means = compute_nan_mean(values)
    titles = _choose_conditions(plan.conditions, means[0, _DICE] - means[:, _DICE])
    groups = list(dict.fromkeys(scores.groups))[:MAX_SHOWN_GROUPS]
    worst_case = int(values[:, 0, _MAE].argmax())

    nearest: dict[object, tuple[float, StudyScan]] = {}
    for scan, scan_scores in scored_scans:
        outcomes = average_realizations(scan_scores.outcomes, plan.conditions)[model_index]
        clean_distance = abs(outcomes[0, _MAE] - means[0, _MAE])
        distances: dict[object, float] = {
            index: abs(outcomes[index, _DICE] - means[index, _DICE]) for index in titles
        }
        distances[("group", scan.group if scan.case else "")] = clean_distance
        # Prefer a scan that several graders annotated.
        distances["typical"] = clean_distance + (0 if np.isfinite(scan_scores.graders).all() else 1e6)
        if scan.case == scores.cases[worst_case]:
            distances["worst"] = abs(outcomes[0, _MAE] - values[worst_case, 0, _MAE])
        for role, distance in distances.items():
            if role not in nearest or distance < nearest[role][0]:
                nearest[role] = distance, scan

    def run_role(role: object, title: str, condition: Condition = CLEAN) -> list[Overlay]:
        return _run_overlays(plan, model_index, nearest[role][1], title, condition)

    return FigureExamples(
        groups=[run_role(("group", group), group)[-1] for group in groups],
        typical=run_role("typical", "")[-1],
        worst_clean_boundary=int(
            np.argmax([means[0, plan.outcomes.index(f"mae_{name}")] for name in plan.names])
        ),
        worst=run_role("worst", scores.cases[worst_case])[-1],
        degraded=[run_role(index, title, plan.conditions[index]) for index, title in titles.items()],
    )


def build_trial_example(plan: StudyPlan, model_index: int, trial: Trial) -> Example:
    """Return the first screen's example of a trial, with its most changed boundary highlighted."""
    scan, realization = trial.example
    title = f"{trial.condition.family} {trial.parameter:g}"
    overlays = _run_overlays(plan, model_index, scan, title, trial.condition, realization)
    index = plan.names.index(trial.boundary)
    top, bottom = find_shown_rows(overlays, slice(index, index + 1))

    def build_view(overlay: Overlay) -> ExampleView:
        image = overlay.image[min(top, len(overlay.image) - 1) : bottom]
        x = np.arange(image.shape[1]) + 0.5
        predicted, reference = (
            np.clip(rows - top, 1, len(image) - 1) for rows in (overlay.predicted, overlay.reference)
        )
        curves = [build_curve(x[::2], rows[::2], "other") for rows in np.delete(predicted, index, axis=0)]
        curves += [
            build_curve(x, reference[index], "reference"),
            build_curve(x, predicted[index], "prediction"),
        ]
        outcomes = overlay.outcomes
        unanswered = (
            f", {outcomes['missing_share']:.0%} unanswered" if outcomes["missing_share"] >= 0.005 else ""
        )
        caption = (
            f"{overlay.title}, a typical scan: {trial.boundary} error "
            f"{outcomes[f'mae_{trial.boundary}']:.1f} px, "
            f"Dice {outcomes['macro_dice']:.3f}{unanswered}"
        )
        return build_example_view(image, curves, caption)

    reference_name = "clean result" if overlays[0].gradings is None else "graders"
    legend = {
        "reference": f"{trial.boundary}, {reference_name}",
        "prediction": f"{trial.boundary}, model",
        "other": "the model's other boundaries",
    }
    return Example(clean=build_view(overlays[0]), degraded=build_view(overlays[1]), legend=legend)


def find_shown_rows(
    overlays: Sequence[Overlay], predicted_boundaries: slice = slice(None)
) -> tuple[int, int]:
    """Return the rows around the retina, the same for all `overlays`, so that distant captions stay out."""
    height = max(len(overlay.image) for overlay in overlays)
    reference = np.concatenate([overlay.reference.ravel() for overlay in overlays])
    if not np.isfinite(reference).any():
        return height // 4, height - height // 4
    first, last = np.nanmin(reference), np.nanmax(reference)
    predicted = np.concatenate([overlay.predicted[predicted_boundaries].ravel() for overlay in overlays])
    rows = np.r_[first, last, predicted.clip(first - _MAX_STRAY_ROWS, last + _MAX_STRAY_ROWS)].clip(
        0, height - 1
    )
    return max(0, int(np.nanmin(rows)) - _CONTEXT_ROWS), min(height, int(np.nanmax(rows)) + _CONTEXT_ROWS)


def _run_overlays(
    plan: StudyPlan, model_index: int, scan: StudyScan, title: str, condition: Condition, realization: int = 1
) -> list[Overlay]:
    """The scan clean, and under `condition`."""
    evaluator = ScanEvaluator(replace(plan, models=(plan.models[model_index],)), scan)
    text_boxes = find_text_boxes(to_uint8(evaluator.image))
    redacted = evaluator.image.copy()
    for box in text_boxes:
        box.crop(redacted)[:] = 0
    overlays = []
    for overlay_title, overlay_condition in (("clean", CLEAN), (title, condition)):
        image, predictions, references = evaluator.run_condition(overlay_condition, realization)
        (outcomes,) = evaluator.score_predictions(image, predictions, references)
        if text_boxes:  # burned-in text may identify a patient, and a degradation may move or copy it
            image, _ = evaluator.degrade_image(redacted, overlay_condition, realization)
        overlays.append(
            Overlay(
                title=overlay_title,
                image=image,
                reference=references[0],
                predicted=predictions[0],
                gradings=evaluator.gradings,
                outcomes=dict(zip(plan.outcomes, outcomes, strict=True)),
            )
        )
    return overlays


def _choose_conditions(conditions: tuple[Condition, ...], dice_losses: np.ndarray) -> dict[int, str]:
    """For each family, the index and title of its first failed condition, or else of its last."""
    titles = {}
    for family in dict.fromkeys(condition.family for condition in conditions[1:]):
        indices = [index for index, condition in enumerate(conditions) if condition.family == family]
        index = next((index for index in indices if dice_losses[index] >= BREAKING_DICE_LOSS), indices[-1])
        titles[index] = (
            f"{family} {conditions[index].severity}{'' if dice_losses[index] >= BREAKING_DICE_LOSS else '*'}"
        )
    return titles
