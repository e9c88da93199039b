"""The accuracy of graders on a set of graded angiograms, with intervals from resampling whole cases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from octgauge.core.angio_segmentation import Grading
from octgauge.core.errors import DatasetError, ModelError, ReadError
from octgauge.core.quality import Verdict
from octgauge.datasets.graded_scan import GradedScan
from octgauge.datasets.grades import load_graded_set, split_cases_as_aroma
from octgauge.evaluation.layers import TABLE_NAMES
from octgauge.evaluation.metrics.grades import Agreement, count_confusion
from octgauge.evaluation.metrics.statistics import ALPHA, MIN_CASE_COUNT, generate_case_resamples
from octgauge.evaluation.study.models import describe_model
from octgauge.evaluation.study.notes import describe_training_overlap
from octgauge.evaluation.study.output import begin_study, write_tables
from octgauge.evaluation.study.score_store import Execution
from octgauge.evaluation.study.selection import ALL, build_empty_split_error, resolve_split
from octgauge.inference.model_reference import Model, resolve_model_path
from octgauge.inference.session import Network
from octgauge.octa.quality.grader import load_grader
from octgauge.octa.quality.grades import ARTIFACTS, IMAGE_ARTIFACTS
from octgauge.octa.segment import grade_angiogram
from octgauge.parallel import WorkerDied, map_items
from octgauge.simulation.degradations.ladders import SEED
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.run_info import write_run_info

MIN_CLASS_SIZE = 20  # below it, one scan moves sensitivity or specificity by over 0.05


@dataclass(frozen=True, eq=False)
class GradeEvaluation:
    """The result of `evaluate` on angiograms.

    For each model, `summary` has a row per metric, `scans` per scan and `confusion` per cell. `comparison`
    has the paired differences between models, or is None for one. `unreadable` maps scans left out to the
    cause.
    """

    summary: pd.DataFrame
    scans: pd.DataFrame
    confusion: pd.DataFrame
    headline: str
    notes: list[str]
    unreadable: dict[str, str]
    first_error: str = ""
    comparison: pd.DataFrame | None = None


def evaluate_grades(
    dataset: Path,
    output_directory: Path,
    models: Mapping[str, Model],
    *,
    split: str | None,
    execution: Execution,
) -> GradeEvaluation:
    """Score `models` on the scans that all of them can grade, and write the tables and figures."""
    from octgauge.evaluation.grade_figures import encode_confusion_and_roc

    paths = {name: _resolve_grader(name, model) for name, model in models.items()}
    split, selected = select_graded_scans(dataset, paths.values(), split)
    figure_stems = {
        name: "figures/confusion_and_roc" + (f"-model{number}" if len(paths) > 1 else "")
        for number, name in enumerate(paths, 1)
    }
    with OutputDirectory(output_directory) as output:
        figure_files = (
            f"{stem}.{extension}" for stem in figure_stems.values() for extension in ("png", "pdf")
        )
        begin_study(output, "evaluate", TABLE_NAMES, *figure_files)
        scans, gradings, unreadable = _grade_scans(selected, paths, execution)
        agreements = {name: Agreement.from_gradings(scans, gradings[name]) for name in paths}
        tables = {
            "summary": _stack_models({name: summarize_agreement(scans, agreements[name]) for name in paths}),
            "images": _stack_models({name: _build_scan_table(scans, gradings[name]) for name in paths}),
            "confusion": _stack_models({name: _build_confusion_table(agreements[name]) for name in paths}),
            "comparison": _compare_graders(scans, agreements),
        }
        write_tables(output, tables, TABLE_NAMES)
        for name, agreement in agreements.items():
            for extension, content in encode_confusion_and_roc(agreement).items():
                output.write_file(f"{figure_stems[name]}.{extension}", content)
        output.remove_stale_files("figures")
        cases, specs = (
            {scan.case for scan in scans},
            {name: load_grader(path).spec for name, path in paths.items()},
        )
        notes = [
            note
            for name in paths
            for note in describe_training_overlap(name, specs[name].training_cases, cases)
        ]
        notes += _describe_readings(scans)
        run_info = {
            "models": [
                describe_model(name, path) | {"task": specs[name].task} for name, path in paths.items()
            ],
            "settings": {"split": split, "seed": SEED},
            "counts": {"cases": len(cases), "scans": len(scans), "left_out": len(unreadable)},
            "notes": notes,
        }
        write_run_info(output, "evaluate", run_info)
    scope = f"(scans: {len(scans)}, cases: {len(cases)}, split: {split})"
    headline = _build_headline(tables["summary"], tables["confusion"], tables["comparison"], scope)
    return GradeEvaluation(
        tables["summary"],
        tables["images"],
        tables["confusion"],
        headline,
        notes + output.describe_backups(),
        unreadable,
        comparison=tables["comparison"],
    )


def _resolve_grader(name: str, model: Model) -> Path:
    path = resolve_model_path(model, "artifacts")
    if path is None:
        raise ModelError(f"A grader of angiograms must be an ONNX file, which {name} is not.")
    load_grader(path)
    return path


def select_graded_scans(
    dataset: Path, models: Iterable[Path], split: str | None
) -> tuple[str, list[GradedScan]]:
    """Return the split to score and its scans: `test` where the set or a model records a split."""
    scans = load_graded_set(dataset)
    recorded = {scan.case: scan.split for scan in scans if scan.split}
    split, split_by_case = resolve_split(recorded, {scan.case for scan in scans}, models, split)
    split_by_case = split_by_case or split_cases_as_aroma(scans, 0)
    selected = [scan for scan in scans if split in (ALL, split_by_case.get(scan.case))]
    if not selected:
        raise build_empty_split_error(split)
    return split, selected


def _grade_scans(
    scans: Sequence[GradedScan], paths: Mapping[str, Path], execution: Execution
) -> tuple[list[GradedScan], dict[str, list[Grading]], dict[str, str]]:
    """The scans that could be graded, each model's gradings of them, and the cause for each of the others."""
    label = "Grading" if execution.progress else None
    results = dict(
        map_items(partial(_grade_with_models, paths), scans, workers=execution.workers, progress=label)
    )
    graded, gradings, unreadable = [], {name: list[Grading]() for name in paths}, {}
    for scan in scans:
        if isinstance(result := results[scan], dict):
            graded.append(scan)
            for name, grading in result.items():
                gradings[name].append(grading)
        else:
            unreadable[scan.name] = result.cause if isinstance(result, WorkerDied) else result
    if not graded:
        raise DatasetError(f"No scan could be graded. {next(iter(unreadable.values()))}")
    return graded, gradings, unreadable


def _grade_with_models(paths: Mapping[str, Path], scan: GradedScan) -> dict[str, Grading] | str:
    try:
        return {name: grade_labelled_scan(scan, load_grader(path)) for name, path in paths.items()}
    except (DatasetError, ReadError) as error:
        return str(error)


def _stack_models(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """`grader` names the model, because the confusion table's column `model` holds its verdict."""
    return pd.concat([table.assign(grader=name) for name, table in tables.items()], ignore_index=True)


def _compare_graders(scans: Sequence[GradedScan], agreements: Mapping[str, Agreement]) -> pd.DataFrame | None:
    tables = [
        summarize_agreement(scans, agreements[second], minus=agreements[first]).assign(
            grader=second, against=first
        )
        for first, second in combinations(agreements, 2)
    ]
    return pd.concat(tables, ignore_index=True) if tables else None


def grade_labelled_scan(scan: GradedScan, network: Network) -> Grading:
    """Return the grading that `check` would give."""
    grading = grade_angiogram(scan.load(), network)
    if grading.verdict is Verdict.UNGRADED:
        raise DatasetError("It has no slab of the retinal plexuses, so it cannot be graded.")
    return grading


def summarize_agreement(
    scans: Sequence[GradedScan], agreement: Agreement, minus: Agreement | None = None
) -> pd.DataFrame:
    """Return each metric with its 95% interval; with `minus`, the paired difference from that grader."""

    def compute_metrics(weights: np.ndarray) -> pd.DataFrame:
        own = pd.DataFrame(agreement.compute_metrics(weights))
        if minus is None:
            return own
        other = pd.DataFrame(minus.compute_metrics(weights))
        shared = [key for key in own.columns if key in other.columns]
        return own[shared] - other[shared]

    cases, first, case_of_scan = np.unique([s.case for s in scans], return_index=True, return_inverse=True)
    summary = compute_metrics(np.ones((1, len(scans)))).T.set_axis(["value"], axis=1)
    summary[["ci_low", "ci_high"]] = np.nan
    if len(cases) >= MIN_CASE_COUNT:
        resamples = generate_case_resamples([scans[index].group for index in first], SEED)
        resampled = pd.concat(compute_metrics(weights[:, case_of_scan]) for weights in resamples)
        summary[["ci_low", "ci_high"]] = resampled.quantile([ALPHA / 2, 1 - ALPHA / 2]).T.to_numpy()
    return summary.rename_axis(["scans", "positive", "outcome"]).reset_index()


def _build_confusion_table(agreement: Agreement) -> pd.DataFrame:
    cells = [(read, called) for read in ("poor", "not_poor") for called in ("poor", "not_poor")]
    rows = [
        (subset, *cell, count.item())
        for subset, member in agreement.get_subsets().items()
        for cell, count in zip(
            cells,
            count_confusion(member[None], agreement.truth, agreement.predicted_poor).values(),
            strict=True,
        )
    ]
    return pd.DataFrame(rows, columns=["scans", "readings", "model", "count"])


def _build_scan_table(scans: Sequence[GradedScan], gradings: Sequence[Grading]) -> pd.DataFrame:
    rows = [
        {"image": scan.name, "case": scan.case, "group": scan.group, "readings": len(scan.readings)}
        | {"read_poor": scan.poor_fraction, "verdict": grading.verdict.value, "p_poor": grading.p_poor}
        | dict(grading.grades)
        for scan, grading in zip(scans, gradings, strict=True)
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(ARTIFACTS, "Int64"))


def _describe_readings(scans: Sequence[GradedScan]) -> list[str]:
    notes = []
    if any(grader.lower().startswith("model") for scan in scans for grader in scan.graders):
        notes.append(
            "The grades are model-labelled, as the column grader says: they are not experts' grades."
        )
    is_ungraded = np.isnan(np.vstack([scan.readings for scan in scans])).all(0)
    if absent := [name for name in IMAGE_ARTIFACTS if is_ungraded[ARTIFACTS.index(name)]]:
        notes.append(f"The readings have no grade for {', '.join(absent)}, so their verdict counts it as 0.")
    if len({scan.case for scan in scans}) < MIN_CASE_COUNT:
        notes.append(f"With fewer than {MIN_CASE_COUNT} cases there are no intervals.")
    if all(scan.case == scan.name for scan in scans):
        notes.append("The set names no cases, so each scan is taken to be of a different patient.")
    if (
        rarer_count := min(sum(scan.poor_fraction == side for scan in scans) for side in (0, 1))
    ) < MIN_CLASS_SIZE:
        notes.append(f"The rarer of poor and not poor has {rarer_count} scans, too few for firm figures.")
    return notes


def _build_headline(
    summary: pd.DataFrame, confusion: pd.DataFrame, comparison: pd.DataFrame | None, scope: str
) -> str:
    lines = []
    for name, metrics in summary.groupby("grader", sort=False):
        caught, missed, false_alarms, passed = confusion.loc[confusion["grader"] == name, "count"][:4]
        lines += [
            *([f"{name}:"] if comparison is not None else []),
            f"Caught {caught:g} of {caught + missed:g} poor scans, and called {false_alarms:g} of "
            f"{false_alarms + passed:g} others poor, where the readings agree {scope}",
            _format_accuracy(metrics, ""),
        ]
        if (metrics["outcome"] == "kappa_mean").any():
            lines.append(
                "Quadratic kappa with the readings, mean over artifacts: "
                f"{_format_metric(metrics, 'kappa_mean')}"
            )
    if comparison is not None:
        for (name, against), differences in comparison.groupby(["grader", "against"], sort=False):
            lines.append(f"{name} minus {against}: {_format_accuracy(differences, '+')}")
    return "\n".join(lines)


def _format_accuracy(metrics: pd.DataFrame, sign: str) -> str:
    balanced_accuracy, auc = (_format_metric(metrics, name, sign) for name in ("balanced_accuracy", "auc"))
    return f"Balanced accuracy {balanced_accuracy}, AUC {auc}"


def _format_metric(metrics: pd.DataFrame, outcome: str, sign: str = "") -> str:
    row = metrics[metrics["outcome"] == outcome].iloc[0]  # the agreed scans come first
    interval = f" ({row.ci_low:{sign}.3f} to {row.ci_high:{sign}.3f})" if np.isfinite(row.ci_low) else ""
    return f"{row.value:{sign}.3f}{interval}" if np.isfinite(row.value) else "not defined"
