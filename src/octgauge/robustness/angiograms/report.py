"""Assemble the report on angiograms."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from octgauge.core.pixels import to_float32
from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.evaluation.study.aggregation import CaseScores
from octgauge.evaluation.study.score_store import ScoredScans
from octgauge.results.redaction import redact_text
from octgauge.robustness.angiograms.models import VesselMeasurement
from octgauge.robustness.angiograms.scoring import (
    DEVICE_FAZ,
    OUTCOMES,
    AngiogramEvaluator,
    AngiogramPlan,
    AngiogramScores,
)
from octgauge.robustness.overview import format_number
from octgauge.robustness.report.content import OutcomeStyle, ReportContent
from octgauge.robustness.report.curves import draw_severity_curves
from octgauge.robustness.report.example_view import (
    Curve,
    Example,
    ExampleView,
    build_curve,
    build_example_view,
)
from octgauge.robustness.report.page import render_report
from octgauge.robustness.report.page_tables import Table, index_by_condition
from octgauge.robustness.result import Findings

_TESTED_OUTCOMES = {
    "vessel_density": OutcomeStyle(label="Vessel density", decimals=3, min_range=(0.3, 0.4)),
    "faz_area_percent": OutcomeStyle(label="FAZ area, % of clean", decimals=1, min_range=(80, 120)),
}


def generate_report_files(findings: Findings, plan: AngiogramPlan) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each figure, and then of the page."""
    scores, scored_scans = findings.scores, findings.scored_scans
    content = ReportContent(
        title="Crash test of angiography",
        model_names=scores.model_names,
        conditions=plan.conditions,
        outcomes=_TESTED_OUTCOMES,
        tables=findings.tables,
        notes=findings.notes,
        methods=findings.methods,
    )
    first_screens = []
    for index, overview in enumerate(findings.overviews):
        shown = content.get_table("limits", overview.model)[["family", "shown_grade"]].itertuples(index=False)
        indices = [plan.conditions.index(content.families[family][grade - 1]) for family, grade in shown]
        first_screens.append(
            (overview, [_build_example(plan, scores, scored_scans, index, i) for i in indices])
        )
    figures = (
        (outcome.replace("_", "-"), draw_severity_curves(content, outcome, style))
        for outcome, style in _TESTED_OUTCOMES.items()
    )
    return render_report(
        "angiograms.html", content, first_screens, figures, detection=_build_detection_table(content)
    )


def _build_detection_table(content: ReportContent) -> Table:
    means = index_by_condition(content.get_table("detection"))["mean"]
    rows = [
        [
            family,
            *(
                " / ".join(
                    format_number(means[family, grade, outcome], ".0%")
                    for outcome in ("caught", "called_poor")
                )
                for grade in range(len(conditions) + 1)
            ),
        ]
        for family, conditions in content.families.items()
    ]
    return Table(["Artifact", "Clean", *(f"Grade {grade}" for grade in range(1, len(rows[0]) - 1))], rows)


def _build_example(
    plan: AngiogramPlan,
    scores: CaseScores,
    scored_scans: ScoredScans[AngiogramScores],
    model_index: int,
    condition_index: int,
) -> Example:
    """The image and realization whose density error is nearest the condition's mean."""
    condition, column = plan.conditions[condition_index], OUTCOMES.index("density_error")
    start = sum(len(earlier.realizations) for earlier in plan.conditions[:condition_index])
    mean_error = compute_nan_mean(scores.values[:, model_index, condition_index, column])
    candidates = (
        (abs(scan_scores.outcomes[model_index, start + offset, column] - mean_error), scan, realization)
        for scan, scan_scores in scored_scans
        for offset, realization in enumerate(condition.realizations)
    )
    _, scan, realization = min(candidates, key=lambda candidate: candidate[0])
    evaluator = AngiogramEvaluator(replace(plan, models=(plan.models[model_index],)), scan)
    _, (measurement,), _ = evaluator.run_condition(condition, realization)
    # Burned-in text is blanked before the artifact is drawn, because afterwards it may not be recognised.
    clean_image = image = to_float32(redact_text(evaluator.image))
    if condition.family != DEVICE_FAZ:
        image = evaluator.degrade_image(clean_image, condition, realization)
    reference = _build_outline(evaluator.clean[0], "reference")

    def build_view(title: str, image: np.ndarray, measurement: VesselMeasurement) -> ExampleView:
        faz = "no FAZ" if np.isnan(measurement.faz_area_px) else f"FAZ {measurement.faz_area_px:.0f} px"
        caption = f"{title}, a typical image: density {format_number(measurement.density, '.3f')}, {faz}"
        return build_example_view(image, reference + _build_outline(measurement, "prediction"), caption)

    return Example(
        clean=build_view("clean", clean_image, evaluator.clean[0]),
        degraded=build_view(f"{condition.family} {condition.severity}", image, measurement),
        legend={"reference": "FAZ, clean result", "prediction": "FAZ, model"},
        keeps_aspect=True,
    )


def _build_outline(measurement: VesselMeasurement, style: str) -> list[Curve]:
    if (outline := measurement.faz_outline) is None:
        return []
    x, y = np.vstack([outline, outline[:1]]).T
    return [build_curve(x, y, style)]
