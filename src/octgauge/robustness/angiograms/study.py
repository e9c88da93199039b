"""Run the crash test on angiograms, from the dataset to the tables and the report."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from octgauge import __version__
from octgauge.core.errors import DatasetError, ModelError
from octgauge.datasets.grades import is_graded_set, load_graded_set
from octgauge.evaluation.study.aggregation import CaseAccumulator, CaseScores, average_realizations
from octgauge.evaluation.study.models import TRIAL_SCAN_COUNT, describe_model
from octgauge.evaluation.study.notes import (
    describe_selection,
    describe_training_overlap,
)
from octgauge.evaluation.study.score_store import open_score_store
from octgauge.evaluation.study.selection import UNKNOWN_CASE, Selection
from octgauge.inference.model_reference import compute_model_fingerprint, read_model_spec
from octgauge.robustness import tables
from octgauge.robustness.angiograms.limits import build_detection_table, build_limits_table, build_overview
from octgauge.robustness.angiograms.models import assign_vessel_models
from octgauge.robustness.angiograms.scoring import (
    MARGINS,
    OUTCOMES,
    AngiogramEvaluator,
    AngiogramPlan,
    AngiogramScores,
    build_artifact_conditions,
    score_angiogram,
)
from octgauge.robustness.result import CrashtestResult, Findings, begin_crashtest, finish_crashtest
from octgauge.robustness.settings import StudySettings
from octgauge.robustness.statistics_text import (
    describe_case_count,
    describe_statistical_limits,
    describe_statistical_methods,
)
from octgauge.robustness.unlabelled import read_listed_images, select_unlabelled
from octgauge.simulation.degradations.conditions import REALIZATION_COUNT
from octgauge.storage.output_directory import OutputDirectory

MAX_CLEAN_GRADE = 1  # an image of a graded set is a clean baseline if no reading exceeds it


def run_angiogram_study(settings: StudySettings) -> CrashtestResult:
    """Measure every slab under every artifact and grade, and write the results."""
    models, grader = assign_vessel_models(settings.models)
    plan = AngiogramPlan(
        models=models,
        grader=grader,
        conditions=build_artifact_conditions(settings.families),
        seed=settings.seed,
    )
    selection, notes = _select_clean_angiograms(settings)
    _validate_models(plan, selection)
    model_keys = (
        [(model.method, model.fingerprint) for model in models],
        compute_model_fingerprint(grader, "artifacts"),
    )
    cache_settings = (model_keys, [condition.cache_key for condition in plan.conditions], plan.seed)
    with OutputDirectory(settings.output) as output, open_score_store(output, settings.execution) as store:
        begin_crashtest(output)
        scored_scans = store.score_scans(
            partial(score_angiogram, plan),
            AngiogramScores,
            selection.scans,
            cache_settings,
            [model.model for model in models],
            "Angiograms",
        )
        values, clean_flags, first_error = CaseAccumulator(), CaseAccumulator(), ""
        for scan, scan_scores in scored_scans:
            values.add_scan(scan, average_realizations(scan_scores.outcomes, plan.conditions))
            clean_flags.add_scan(scan, scan_scores.clean_flags)
            first_error = first_error or str(scan_scores.first_error)
        names = tuple(model.name for model in models)
        scores = CaseScores(
            **values.build_fields(),
            model_names=names,
            conditions=plan.conditions,
            outcomes=OUTCOMES,
            seed=plan.seed,
        )
        results = _build_tables(scores, selection, clean_flags.compute_means())
        findings = Findings(
            selection=selection,
            scored_scans=scored_scans,
            scores=scores,
            tables=results,
            overviews=[
                build_overview(scores, name, rows)
                for name, rows in results["limits"].groupby("model", sort=False)
            ],
            notes=[
                *_build_notes(plan, scores),
                *notes,
                *describe_selection(selection, scored_scans.unscored, "angiograms"),
            ],
            methods=_build_methods_paragraph(scores, selection),
            first_error=first_error,
        )
        report_files = None
        if settings.report:
            from octgauge.robustness.angiograms.report import generate_report_files  # imports Matplotlib

            report_files = generate_report_files(findings, plan)
        run_info = {
            "models": [
                describe_model(model.name, model.model, "vessels") | {"method": model.method}
                for model in models
            ],
            "grader": describe_model("grader", grader, "artifacts")["sha256"],
            "settings": {"modality": "octa", "split": selection.split, "seed": plan.seed, "margins": MARGINS},
            "counts": {"cases": len(set(scores.cases) - {UNKNOWN_CASE}), "scans": sum(scores.scan_counts)},
        }
        return finish_crashtest(output, settings.output, findings, report_files, run_info)


def _build_tables(
    scores: CaseScores, selection: Selection, clean_flags: np.ndarray
) -> dict[str, pd.DataFrame]:
    return {
        "limits": build_limits_table(scores),
        "summary": tables.build_means_table(scores, OUTCOMES),
        "tests": tables.build_tests_table(scores, MARGINS, _find_constant_models(scores)),
        "detection": build_detection_table(scores, clean_flags),
        "cases": tables.build_cases_table(scores),
        "split": tables.build_split_table(selection),
        "leave_one_out": tables.build_leave_one_out_table(scores, list(MARGINS)),
        "comparison": tables.build_comparison_table(scores, [*MARGINS, "density_error", "faz_error_percent"]),
    }


def _select_clean_angiograms(settings: StudySettings) -> tuple[Selection, list[str]]:
    listed = read_listed_images(settings.dataset)
    if not (listed and isinstance(settings.dataset, Path) and is_graded_set(settings.dataset)):
        return select_unlabelled(settings, listed), []
    degraded = {
        path.absolute()
        for scan in load_graded_set(settings.dataset)
        if scan.poor_fraction or np.nanmax(scan.readings) > MAX_CLEAN_GRADE
        for path in scan.images.values()
    }
    if not (clean := {path: image for path, image in listed.items() if path not in degraded}):
        raise DatasetError(
            f"Every image of the set has an artifact above grade {MAX_CLEAN_GRADE}, so none is a "
            "clean baseline."
        )
    note = f"Only images that no reading calls poor or grades above {MAX_CLEAN_GRADE} were used."
    return select_unlabelled(settings, clean), [note]


def _validate_models(plan: AngiogramPlan, selection: Selection) -> None:
    """Stop before the study if a user's model cannot measure any of the first images."""
    for model in (model for model in plan.models if model.method == "user"):
        trial_plan = AngiogramPlan(models=(model,), grader=plan.grader, conditions=(), seed=plan.seed)
        errors = []
        for scan in islice(selection.scans, TRIAL_SCAN_COUNT):
            if not (errors := AngiogramEvaluator(trial_plan, scan).errors):
                break
        if errors:
            raise ModelError(f"{model.name}: {errors[0]}")


def _find_constant_models(scores: CaseScores) -> np.ndarray:
    """Whether a model's density is the same on every image, degraded or not."""
    densities = scores.get_values("vessel_density")
    return np.fmax.reduce(densities, axis=(0, 2)) == np.fmin.reduce(densities, axis=(0, 2))


def _build_notes(plan: AngiogramPlan, scores: CaseScores) -> list[str]:
    notes = [
        "This measures stability, not accuracy: the reference is each model's own result on the "
        "clean image. The "
        "shipped models were trained on these simulators, so real artifacts may affect them more."
    ]
    failures = scores.get_values("failed").max(axis=(0, 2))
    for model, is_constant, failure in zip(plan.models, _find_constant_models(scores), failures, strict=True):
        if model.method == "network":
            training_cases = read_model_spec(model.model, "vessels").training_cases
            notes += describe_training_overlap(model.name, training_cases, scores.cases)
        elif model.method != "user":
            notes.append(f"{model.name} finds the vessels only; its FAZ is the shipped network's.")
        if is_constant:
            notes.append(
                f"The density of {model.name} does not depend on its input. Its stability means nothing."
            )
        if failure:
            notes.append(
                f"{model.name} gave no answer in some evaluations. Each counts as a density error of 1."
            )
    return notes + describe_statistical_limits(scores)


def _build_methods_paragraph(scores: CaseScores, selection: Selection) -> str:
    artifacts = dict.fromkeys(condition.family for condition in scores.conditions[1:])
    density_margin, faz_margin = MARGINS.values()
    sentences = [
        f"{' and '.join(scores.model_names)} measured {sum(scores.scan_counts)} en face angiograms from "
        f"{describe_case_count(scores)} (split: {selection.split}; octgauge {__version__}).",
        f"Each was degraded by simulated AROMA artifacts ({', '.join(artifacts)}) at grades 1 to 3, with "
        f"{REALIZATION_COUNT} realizations (seed {scores.seed}).",
        "The outcomes were the vessel density of the whole image, and the FAZ area as a percentage "
        "of its clean "
        "value where both were reported, averaged over realizations, then over a case's images, then "
        "over cases "
        "with equal weight. An artifact was caught if the grader gave it a grade of 1 or more.",
        *describe_statistical_methods(
            scores, f"±{density_margin:g} in density and ±{faz_margin:g}% of the FAZ area"
        ),
    ]
    return " ".join(sentences)
