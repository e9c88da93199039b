"""Run the crash test of layer models, from the dataset to the tables and the report."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from octgauge.core.errors import DatasetError, SettingsError
from octgauge.datasets.layers import is_layer_set, load_layer_set
from octgauge.evaluation.metrics.boundaries import PRIMARY_OUTCOMES
from octgauge.evaluation.study.aggregation import LayerCaseScores, aggregate_scores, build_baseline_table
from octgauge.evaluation.study.models import find_common_boundaries, validate_models
from octgauge.evaluation.study.notes import describe_models, describe_selection
from octgauge.evaluation.study.output import describe_layer_study
from octgauge.evaluation.study.score_store import open_score_store
from octgauge.evaluation.study.scoring import StudyPlan
from octgauge.evaluation.study.selection import Selection, select_labelled
from octgauge.robustness import tables
from octgauge.robustness.layers.limits import (
    Limit,
    build_families_table,
    build_limits_table,
    build_trials_table,
)
from octgauge.robustness.layers.notes import build_methods_paragraph, build_notes, find_constant_models
from octgauge.robustness.layers.overview import build_overview
from octgauge.robustness.layers.trials import search_limits
from octgauge.robustness.result import CrashtestResult, Findings, begin_crashtest, finish_crashtest
from octgauge.robustness.settings import StudySettings
from octgauge.robustness.unlabelled import read_listed_images, select_unlabelled
from octgauge.simulation.degradations.conditions import build_conditions
from octgauge.simulation.degradations.ladders import Ladder
from octgauge.storage.output_directory import OutputDirectory


@dataclass(frozen=True, kw_only=True)
class LayerSettings:
    """The arguments of `crashtest` that apply to B-scans only. `margins` has one per primary outcome."""

    ladder: Ladder
    boundaries: tuple[str, ...] | None
    ignore_label: int | None
    margins: Mapping[str, float]
    bisection_count: int


def run_layer_study(settings: StudySettings, options: LayerSettings) -> CrashtestResult:
    """Score every condition, search each family's limit, and write the results."""
    ladder = options.ladder
    conditions = build_conditions(ladder, settings.families)
    selection = _select_scans(settings)
    is_labelled = selection.names is not None
    models = validate_models(
        settings.models, selection.iterate_images, options.boundaries, selection.names, options.ignore_label
    )
    plan = StudyPlan(
        models, find_common_boundaries(models, selection.names, options.boundaries), conditions, settings.seed
    )
    if len(plan.names) < 2:
        raise SettingsError(f"Dice needs two boundaries, but only {plan.names[0]} can be scored.")

    with OutputDirectory(settings.output) as output, open_score_store(output, settings.execution) as store:
        begin_crashtest(output)
        scored_scans = store.score_layers(plan, selection.scans)
        scores = aggregate_scores(plan, scored_scans)
        limits = {
            name: search_limits(store, scores, scored_scans, index, ladder, options.bisection_count)
            for index, name in enumerate(scores.model_names)
        }
        findings = Findings(
            selection=selection,
            scored_scans=scored_scans,
            scores=scores,
            tables=_build_tables(scores, selection, limits, options.margins),
            overviews=[build_overview(scores, name, limits[name], is_labelled) for name in limits],
            notes=[
                *build_notes(scores, is_labelled),
                *describe_models(scores),
                *describe_selection(selection, scored_scans.unscored),
            ],
            methods=build_methods_paragraph(
                scores, selection, ladder, options.margins, options.bisection_count
            ),
            first_error=scores.first_error,
        )
        report_files = None
        if settings.report:
            from octgauge.robustness.layers.report.page import generate_report_files  # imports Matplotlib

            report_files = generate_report_files(findings, scores, limits)
        run_settings = {
            "measures": "accuracy" if is_labelled else "stability",
            "split": selection.split,
            "ladder": ladder.name,
            "parameters": {
                family.name: ladder.steps[family.name]
                for condition in conditions
                for family, _ in condition.steps
            },
            "eight_bit": ladder.eight_bit,
            "margins": options.margins,
            "bisections": options.bisection_count,
        }
        run_info = describe_layer_study(scores, run_settings)
        return finish_crashtest(output, settings.output, findings, report_files, run_info)


def _select_scans(settings: StudySettings) -> Selection:
    dataset = settings.dataset
    is_array = isinstance(dataset, np.ndarray)
    layer_set = (
        None if isinstance(dataset, np.ndarray) or not is_layer_set(dataset) else load_layer_set(dataset)
    )
    if settings.stack and (is_array or layer_set):
        raise SettingsError("--stack applies to a directory of images, not to a labelled set or an array.")
    if layer_set and layer_set.names:
        selection, _ = select_labelled(layer_set, settings.models.values(), settings.split, settings.seed)
        if not selection.scans:
            raise DatasetError(f"No scan of the {selection.split} split has boundaries. Use --split all.")
        return selection
    return select_unlabelled(settings, read_listed_images(dataset))


def _build_tables(
    scores: LayerCaseScores,
    selection: Selection,
    limits: dict[str, list[Limit]],
    margins: Mapping[str, float],
) -> dict[str, pd.DataFrame | None]:
    tests = tables.build_tests_table(scores, margins, find_constant_models(scores))
    detailed_outcomes = [name for name in scores.outcomes if name not in (*PRIMARY_OUTCOMES, "failed")]
    return {
        "limits": build_limits_table(limits),
        "trials": build_trials_table(limits),
        "summary": tables.build_means_table(scores, PRIMARY_OUTCOMES),
        "tests": tests,
        "families": build_families_table(tests),
        "layers": tables.build_means_table(scores, detailed_outcomes),
        "cases": tables.build_cases_table(scores),
        "baseline": build_baseline_table(scores),
        "split": tables.build_split_table(selection),
        "leave_one_out": tables.build_leave_one_out_table(scores, PRIMARY_OUTCOMES),
        "comparison": tables.build_comparison_table(scores, PRIMARY_OUTCOMES),
    }
