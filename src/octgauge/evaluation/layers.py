"""The accuracy of layer models on a set with annotated boundaries, lesion masks or both."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from octgauge.core.errors import SettingsError
from octgauge.datasets.layers import load_layer_set
from octgauge.evaluation.lesions import score_lesions, select_lesion_models
from octgauge.evaluation.metrics.lesions import SCORED_LESIONS
from octgauge.evaluation.metrics.statistics import (
    MIN_CASE_COUNT,
    compute_bootstrap_interval,
    run_paired_tests,
)
from octgauge.evaluation.study.aggregation import LayerCaseScores, aggregate_scores, build_baseline_table
from octgauge.evaluation.study.models import describe_model, find_common_boundaries, validate_models
from octgauge.evaluation.study.notes import (
    describe_models,
    describe_selection,
    describe_training_overlap,
    list_unreadable_files,
)
from octgauge.evaluation.study.output import begin_study, describe_layer_study, write_tables
from octgauge.evaluation.study.score_store import Execution, ScoredScans, open_score_store
from octgauge.evaluation.study.scoring import ScanScores, StudyPlan
from octgauge.evaluation.study.selection import UNKNOWN_CASE, select_labelled
from octgauge.inference.model_reference import Model, read_model_spec
from octgauge.simulation.degradations.conditions import CLEAN
from octgauge.simulation.degradations.ladders import SEED
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.run_info import write_run_info

TABLE_NAMES = ("summary", "images", "cases", "comparison", "confusion")  # of either kind of evaluation
_IMAGE_KEYS = ["image", "case", "group", "model"]
_SUMMARY_COLUMNS = ["outcome", "mean", "ci_low", "ci_high", "sd", "mean_of_images"]


@dataclass(frozen=True, eq=False)
class LayerEvaluation:
    """The result of `evaluate` on B-scans.

    `summary` has a row per model and outcome; `images` and `cases` have a column per outcome. `comparison`
    has the paired differences between models, or is None for one model. `unreadable` maps what was left out
    to the cause, and `first_error` is the first that a model raised.
    """

    summary: pd.DataFrame
    images: pd.DataFrame
    cases: pd.DataFrame
    headline: str
    notes: list[str]
    unreadable: dict[str, str]
    first_error: str
    comparison: pd.DataFrame | None = None


def evaluate_layers(
    dataset: Path,
    output_directory: Path,
    models: Mapping[str, Model],
    *,
    split: str | None,
    boundaries: tuple[str, ...] | None,
    ignore_label: int | None,
    execution: Execution,
) -> LayerEvaluation:
    """Score `models` on the boundaries and the lesion masks of a set, and write the tables."""
    selection, lesion_scans = select_labelled(load_layer_set(dataset), models.values(), split, SEED)
    lesion_models = select_lesion_models(models, bool(selection.scans)) if lesion_scans else {}
    plan = None
    if selection.scans:
        evaluated = validate_models(
            models, selection.iterate_images, boundaries, selection.names, ignore_label
        )
        plan = StudyPlan(
            evaluated, find_common_boundaries(evaluated, selection.names, boundaries), (CLEAN,), SEED
        )
    elif boundaries is not None or ignore_label is not None:
        raise SettingsError("--boundaries and --ignore-label do not apply: the scans have only lesion masks.")
    with OutputDirectory(output_directory) as output, open_score_store(output, execution) as store:
        begin_study(output, "evaluate", TABLE_NAMES)
        image_tables, case_tables, notes, unscored, scores = [], [], [], {}, None
        if plan:
            scored_scans = store.score_layers(plan, selection.scans)
            scores = aggregate_scores(plan, scored_scans)
            image_tables.append(_build_image_table(plan, scored_scans))
            case_tables.append(_build_case_table(scores))
            notes, unscored = describe_models(scores), scored_scans.unscored
        lesions = score_lesions(lesion_models, lesion_scans, execution) if lesion_models else None
        if lesions:
            image_tables.append(lesions.images)
            case_tables.append(lesions.cases)
            unscored |= lesions.unscored
        images = _join_tables(image_tables, _IMAGE_KEYS)
        cases = _join_tables([table.drop(columns="group") for table in case_tables], ["case", "model"])
        cases = _add_case_details(cases, images)
        summary = _build_summary(images, cases, scores, lesions and lesions.pooled)
        comparison = _compare_models(cases)

        case_names = set(cases["case"])
        for name, model in models.items():
            if lesion_scans and name not in lesion_models:
                notes.append(f"{name} has no lesion outputs, so it was scored on the boundaries only.")
            if not plan:
                notes += describe_training_overlap(name, read_model_spec(model).training_cases, case_names)
        notes += describe_selection(selection, unscored) + _describe_cases(case_names)
        run_info = (
            describe_layer_study(scores, {"split": selection.split})
            if scores
            else {
                "models": [describe_model(*entry) for entry in models.items()],
                "settings": {"split": selection.split, "seed": SEED},
                "counts": {"cases": len(case_names - {UNKNOWN_CASE}), "scans": images["image"].nunique()},
            }
        )
        write_tables(
            output,
            {"summary": summary, "images": images, "cases": cases, "comparison": comparison},
            TABLE_NAMES,
        )
        output.remove_stale_files("figures")
        write_run_info(output, "evaluate", run_info | {"notes": notes})
    scope = f"(B-scans: {images['image'].nunique()}, cases: {len(case_names)}, split: {selection.split})"
    return LayerEvaluation(
        summary,
        images,
        cases,
        _build_headline(summary, comparison, scope),
        notes + output.describe_backups(),
        list_unreadable_files(selection, unscored),
        scores.first_error if scores else "",
        comparison,
    )


def _build_image_table(plan: StudyPlan, scored_scans: ScoredScans[ScanScores]) -> pd.DataFrame:
    rows = [
        (scan.key, scan.case, scan.group, *outcomes[0], scores.valid_fraction, model.name)
        for scan, scores in scored_scans
        for model, outcomes in zip(plan.models, scores.outcomes, strict=True)
    ]
    return pd.DataFrame(rows, columns=["image", "case", "group", *plan.outcomes, "valid_share", "model"])


def _build_case_table(scores: LayerCaseScores) -> pd.DataFrame:
    rows = [
        (case, group, *values[index, 0], name)
        for index, name in enumerate(scores.model_names)
        for case, group, values in zip(scores.cases, scores.groups, scores.values, strict=True)
    ]
    return pd.DataFrame(rows, columns=["case", "group", *scores.outcomes, "model"])


def _join_tables(tables: list[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    joined = reduce(lambda left, right: left.merge(right, "outer", keys), tables)
    return joined[[*joined.columns.drop("model"), "model"]]


def _add_case_details(cases: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    details = images.groupby("case").agg(group=("group", "first"), scans=("image", "nunique")).reset_index()
    details.loc[details["case"] == UNKNOWN_CASE, "group"] = ""
    return details.merge(cases, "right", "case")


def _get_outcomes(cases: pd.DataFrame) -> list[str]:
    return cases.columns.drop(["case", "group", "scans", "model"]).tolist()


def _build_summary(
    images: pd.DataFrame, cases: pd.DataFrame, scores: LayerCaseScores | None, pooled: pd.DataFrame | None
) -> pd.DataFrame:
    outcomes, tables = _get_outcomes(cases), []
    for name, model_cases in cases.groupby("model", sort=False):
        values = model_cases[outcomes]
        resampled = values[:1] if UNKNOWN_CASE in set(model_cases["case"]) else values
        low, high = compute_bootstrap_interval(resampled.to_numpy(float), model_cases["group"].tolist(), SEED)
        image_means = images.loc[images["model"] == name, outcomes].mean()
        columns = (outcomes, values.mean(), low, high, values.std(), image_means)
        tables.append(pd.DataFrame(zip(*columns, strict=True), columns=_SUMMARY_COLUMNS).assign(model=name))
    summary = pd.concat([*tables, pooled], ignore_index=True)
    if scores is None:
        return summary
    graders = build_baseline_table(scores).drop(columns=["mean", "sd"])
    summary = summary.merge(graders, "left", ["outcome", "model"])
    return summary[[*summary.columns.drop("model"), "model"]]


def _compare_models(cases: pd.DataFrame) -> pd.DataFrame | None:
    """Each pair of models on the same cases: `model` minus `against`, all adjusted together."""
    outcomes = [
        name for name in _get_outcomes(cases) if name.startswith(("macro_", "mae_", "dice_", "area_error_"))
    ]
    by_model = {name: rows.set_index("case")[outcomes] for name, rows in cases.groupby("model", sort=False)}
    differences = {
        (second, first): by_model[second] - by_model[first] for first, second in combinations(by_model, 2)
    }
    if not differences:
        return None
    table = pd.concat(differences, axis=1, names=["model", "against", "outcome"])
    tests = run_paired_tests(table.to_numpy(float), is_independent=UNKNOWN_CASE not in table.index)
    return (
        table.columns.to_frame(index=False)
        .assign(**vars(tests))
        .rename(columns={"mean_change": "mean_difference"})
    )


def _describe_cases(case_names: set[str]) -> list[str]:
    if UNKNOWN_CASE in case_names:
        return ["Scans of unknown case are pooled as one case, and there are no intervals."]
    if len(case_names) < MIN_CASE_COUNT:
        return [f"With fewer than {MIN_CASE_COUNT} cases, the figures say little about other eyes."]
    return []


def _build_headline(summary: pd.DataFrame, comparison: pd.DataFrame | None, scope: str) -> str:
    lines = []
    for name, rows in summary.groupby("model", sort=False):
        mean = rows.set_index("outcome")["mean"].dropna()
        if "macro_mae" in mean:
            lines.append(
                f"{name}: MAE {mean['macro_mae']:.2f} px, Dice {mean.get('macro_dice', np.nan):.3f}, "
                f"{mean['missing_share']:.2%} of valid columns unanswered {scope}"
            )
            errors = mean[mean.index.str.startswith("mae_")]
            lines.append(
                ", ".join(f"{key.removeprefix('mae_')} {error:.2f}" for key, error in errors.items())
            )
        else:
            lines.append(f"{name} {scope}")
        lines += [
            f"{lesion}: pooled Dice {mean[f'pooled_dice_{lesion}']:.3f}, per case "
            f"{mean[f'dice_{lesion}']:.3f}, "
            f"area error {mean[f'area_error_px_{lesion}']:.0f} of {mean[f'area_px_{lesion}']:.0f} px "
            "per B-scan"
            for lesion in SCORED_LESIONS
            if f"pooled_dice_{lesion}" in mean
        ]
    if comparison is not None:
        for row in comparison[comparison["outcome"].isin(["macro_mae", "dice_fluid"])].itertuples():
            interval = f" ({row.ci_low:+.3f} to {row.ci_high:+.3f})" if np.isfinite(row.ci_low) else ""
            if np.isfinite(row.mean_difference):
                lines.append(
                    f"{row.model} minus {row.against}: {row.outcome} {row.mean_difference:+.3f}{interval}"
                )
    return "\n".join(lines)
