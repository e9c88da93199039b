"""Notes that any reader of a study's figures needs. They hold no path, so a shared report can show them."""

from collections.abc import Collection, Iterable, Mapping

from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.evaluation.study.aggregation import LayerCaseScores
from octgauge.evaluation.study.scoring import UnscoredScan
from octgauge.evaluation.study.selection import Selection

MIN_NOTED_MISSING_FRACTION = 0.0005  # of the columns; in a B-scan of 496 rows that adds 0.25 px of MAE


def list_unreadable_files(selection: Selection, unscored: Mapping[str, UnscoredScan]) -> dict[str, str]:
    """Return the cause for each file or scan that an error kept out of the study."""
    return {**selection.unreadable, **{key: scan.cause for key, scan in unscored.items() if scan.is_error}}


def describe_training_overlap(name: str, training_cases: Iterable[str], cases: Collection[str]) -> list[str]:
    """Return a note if the model `name` was trained on cases with the names of some of `cases`."""
    if not (overlap := set(training_cases).intersection(cases)):
        return []
    return [
        f"{name} was trained on cases with the names of {len(overlap)} of these {len(cases)}. If they "
        "are the "
        "same eyes, its figures are too good."
    ]


def describe_models(scores: LayerCaseScores) -> list[str]:
    """Return notes on training cases, failures and unanswered columns."""
    notes = []
    missing_fractions = compute_nan_mean(scores.get_values("missing_share")).max(axis=1)
    for model, failure_count, missing_fraction in zip(
        scores.plan.models, scores.failure_counts, missing_fractions, strict=True
    ):
        notes += describe_training_overlap(model.name, model.training_cases, scores.cases)
        if failure_count:
            notes.append(
                f"{model.name} gave no answer in {failure_count} of "
                f"{sum(scores.scan_counts) * len(scores.plan.evaluations)} evaluations. Each has the worst "
                "score: Dice 0, and the image's height as MAE."
            )
        elif missing_fraction >= MIN_NOTED_MISSING_FRACTION:
            notes.append(
                f"{model.name} left up to {missing_fraction:.1%} of the valid columns unanswered. "
                "Each counts as "
                "an error of the image's height, so that abstaining never improves a score; a few "
                "can dominate the MAE."
            )
    return notes


def describe_selection(
    selection: Selection, unscored: Mapping[str, UnscoredScan], scan_kind: str = "upright B-scans"
) -> list[str]:
    """Return notes on the scans that were left out."""
    notes = []
    if selection.is_split_by_model:
        notes.append(
            f"Only the {selection.split} cases of the split saved in the model were scored. If it was "
            "trained on another set with the same case names, use --split all."
        )
    if unreadable_count := len(list_unreadable_files(selection, unscored)):
        notes.append(
            f"Left out because they could not be read or processed: {unreadable_count} files or images."
        )
    if unmarked_count := sum(not scan.is_error for scan in unscored.values()):
        notes.append(f"Left out because they have no valid column: {unmarked_count} B-scans.")
    if selection.skipped:
        notes.append(
            f"Left out because they are not {scan_kind}: {len(selection.skipped)} files (see scans.csv)."
        )
    return notes
