"""What a reader must know before trusting a crash test's figures, and its methods paragraph."""

from collections.abc import Mapping

import numpy as np

from octgauge import __version__
from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.evaluation.study.aggregation import LayerCaseScores
from octgauge.evaluation.study.selection import Selection
from octgauge.robustness.layers.limits import BREAKING_DICE_LOSS
from octgauge.robustness.statistics_text import (
    describe_case_count,
    describe_statistical_limits,
    describe_statistical_methods,
)
from octgauge.simulation.degradations.conditions import REALIZATION_COUNT
from octgauge.simulation.degradations.ladders import LADDERS, Ladder

MIN_SHIFT_RESPONSE = 0.25  # a working model follows nearly all of a known shift
_INVARIANCE_TOLERANCE_PX = 0.02


def find_constant_models(scores: LayerCaseScores) -> np.ndarray:
    """Return, for each model, whether its output hardly depends on its input."""
    return scores.shift_response < MIN_SHIFT_RESPONSE


def build_notes(scores: LayerCaseScores, is_labelled: bool) -> list[str]:
    """Return the caveats of a crash test of layer models."""
    notes = []
    if not is_labelled:
        notes.append(
            "Without labels this measures stability, not accuracy: the reference is each model's own result "
            "on the clean scan, and a model can be stable and wrong."
        )
    used_families = dict.fromkeys(
        family.name for condition in scores.conditions for family, _ in condition.steps
    )
    for index, model in enumerate(scores.plan.models):
        if find_constant_models(scores)[index]:
            notes.append(
                f"The output of {model.name} hardly depends on its input: its boundaries followed "
                f"{scores.shift_response[index]:.0%} of a known shift of the scan. Its stability "
                "means nothing."
            )
        elif invariant_families := _find_invariant_families(scores, index):
            notes.append(
                f"{model.name} gives the same result at every severity of "
                f"{' and '.join(invariant_families)}, as a "
                "model does that normalises its input. That is no evidence of robustness to weak signal: "
                "the harsh ladder rounds to 8 bits, so that the loss is real."
            )
        if trained_families := [family for family in used_families if family in (model.trained_on or ())]:
            notes.append(
                f"{model.name} was trained on these degradations ({', '.join(trained_families)}), so "
                "they favour it "
                "over a model that never saw them, and real faults may affect it more."
            )
    return notes + describe_statistical_limits(scores)


def _find_invariant_families(scores: LayerCaseScores, model_index: int) -> list[str]:
    errors = scores.get_values("macro_mae")[:, model_index]
    changes = compute_nan_mean(np.abs(errors - errors[:, :1]))
    families = np.array([condition.family for condition in scores.conditions])
    if changes.max() < _INVARIANCE_TOLERANCE_PX:  # normalisation would not explain invariance to everything
        return []
    return [
        family
        for family in ("contrast", "attenuation")
        if family in families and changes[families == family].max() < _INVARIANCE_TOLERANCE_PX
    ]


def build_methods_paragraph(
    scores: LayerCaseScores,
    selection: Selection,
    ladder: Ladder,
    margins: Mapping[str, float],
    bisection_count: int,
) -> str:
    """Return a description of the study that a paper can quote."""
    plan = scores.plan
    families = [
        f"{name} ({ladder.get_family(name).unit or 'parameter'}: "
        f"{', '.join(f'{step:g}' for step in ladder.steps[name])})"
        if name in ladder.steps
        else f"{name} (in that order, at equal severities)"
        for name in dict.fromkeys(condition.family for condition in plan.conditions[1:])
    ]
    sentences = [
        f"{' and '.join(scores.model_names)} segmented {sum(scores.scan_counts)} B-scans from "
        f"{describe_case_count(scores)} (split: {selection.split}; octgauge {__version__}), scored on "
        f"{', '.join(plan.names)}.",
        "The reference was the graders' median, in the columns where every grader marked every boundary in "
        f"order ({scores.valid_fraction:.1%} of columns)."
        if selection.names
        else "The reference was each model's own result on the clean scan: the outcomes measure stability.",
        *(
            f"Labels or class scores from {model.name} were decoded, per column, to the ordered sequence "
            "with the fewest changes."
            for model in plan.models
            if model.is_decoded
        ),
        f"Each scan was degraded by {', '.join(families)} on the ladder '{ladder.name}'"
        + (", whose parameters are octgauge's own" if ladder.name in LADDERS else "")
        + f", and clipped to [0, 1]{' and rounded to 8 bits' if ladder.eight_bit else ''}. With "
        f"{REALIZATION_COUNT} realizations of random families (seed {plan.seed}), that made "
        f"{len(plan.evaluations)} evaluations per scan.",
        "The outcomes were the mean absolute boundary error (MAE, pixels) and the Dice of the regions "
        "between boundaries, averaged over realizations, then over a case's scans, then over cases with "
        "equal weight. A column without an answer had the worst score.",
        f"A parameter failed if mean Dice fell by {BREAKING_DICE_LOSS} or more. The bracket around "
        "each family's "
        f"first failure was bisected up to {bisection_count} times, and nothing was interpolated.",
        *describe_statistical_methods(
            scores, f"±{margins['macro_mae']:g} px and ±{margins['macro_dice']:g} Dice"
        ),
    ]
    return " ".join(sentences)
