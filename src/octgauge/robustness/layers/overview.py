"""Say what breaks a layer model first, at what strength, and at which boundary."""

import math
from collections.abc import Sequence

from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.evaluation.study.aggregation import LayerCaseScores
from octgauge.robustness.layers.limits import BREAKING_DICE_LOSS, Limit, Trial, get_named_boundary
from octgauge.robustness.overview import BLANK, Overview, format_number
from octgauge.robustness.statistics_text import describe_case_count


def build_overview(
    scores: LayerCaseScores, model: str, limits: Sequence[Limit], is_labelled: bool
) -> Overview:
    """Return the overview of one model's `limits`, which are sorted."""
    index = scores.model_names.index(model)
    mae, dice = (
        compute_nan_mean(scores.get_values(name)[:, index, 0]) for name in ("macro_mae", "macro_dice")
    )
    baseline = (
        f"Clean: MAE {mae:.2f} px, Dice {dice:.3f}"
        if is_labelled
        else "Stability against its own clean result"
    )
    return Overview(
        model=model,
        answer=_build_answer(model, limits),
        context=f"{baseline}, on {sum(scores.scan_counts)} B-scans from {describe_case_count(scores)}. "
        f"A parameter fails if mean Dice falls by {BREAKING_DICE_LOSS}.",
        headings=("Family", "Last passed", "First failed", "Unit", "Boundary", "Dice change"),
        rows=[
            (
                limit.family,
                _format_parameter(limit.last_passed),
                _format_parameter(limit.first_failed),
                limit.unit,
                format_boundary_change(limit.shown_trial),
                format_number(-limit.shown_trial.dice_loss, "+z.3f"),
            )
            for limit in limits
        ],
        statuses=[
            "failed" if limit.first_failed else "passed" if limit.is_testable else "untested"
            for limit in limits
        ],
    )


def format_boundary_change(trial: Trial) -> str:
    boundary = get_named_boundary(trial)
    return f"{boundary} {trial.boundary_change_px:+.2f} px" if boundary else BLANK


def _format_parameter(trial: Trial | None) -> str:
    return format_number(trial.parameter if trial else math.nan)


def _build_answer(model: str, limits: Sequence[Limit]) -> str:
    limit = limits[0]
    if not limit.is_testable:
        return f"{model} cannot be tested: its output ignores the image, or is already wrong on clean scans."
    trial, unit = limit.shown_trial, f" ({limit.unit})" if limit.unit else ""
    boundary = (
        f" The boundary that changes most is {format_boundary_change(trial)}."
        if get_named_boundary(trial)
        else ""
    )
    if limit.first_failed is None:
        return (
            f"{model} passes every parameter tried. It comes closest to failing under {limit.family} at "
            f"{trial.parameter:g}{unit}.{boundary}"
        )
    if limit.last_passed is None:
        bracket = f"it fails at {trial.parameter:g}{unit}, the mildest tried"
    else:
        bracket = f"it passes {limit.last_passed.parameter:g} and fails at {trial.parameter:g}{unit}"
    return f"{model} breaks first under {limit.family}: {bracket}.{boundary}"
