"""Assemble the report on layer models."""

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure

from octgauge.evaluation.study.aggregation import LayerCaseScores
from octgauge.robustness.layers.limits import Limit
from octgauge.robustness.layers.report import overlays, page_tables
from octgauge.robustness.layers.report.examples import build_trial_example, choose_figure_examples
from octgauge.robustness.layers.report.heat_maps import draw_layer_heat_maps
from octgauge.robustness.report.content import OutcomeStyle, ReportContent
from octgauge.robustness.report.curves import draw_severity_curves
from octgauge.robustness.report.page import render_report
from octgauge.robustness.result import Findings


def generate_report_files(
    findings: Findings, scores: LayerCaseScores, limits: Mapping[str, list[Limit]]
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each figure, and then of the page."""
    is_labelled = findings.selection.names is not None
    plan, qualifier = scores.plan, "" if is_labelled else " against clean"
    content = ReportContent(
        title=f"Crash test of {'accuracy' if is_labelled else 'stability'}",
        model_names=scores.model_names,
        conditions=plan.conditions,
        outcomes={
            "macro_mae": OutcomeStyle(label=f"MAE{qualifier}, px", decimals=2, min_range=(0, 2)),
            "macro_dice": OutcomeStyle(label=f"Dice{qualifier}", decimals=3, min_range=(0.85, 1)),
        },
        tables=findings.tables,
        notes=findings.notes,
        methods=findings.methods,
    )
    suffixes = [f"-model{index + 1}" if len(plan.models) > 1 else "" for index in range(len(plan.models))]

    def draw_figures() -> Iterator[tuple[str, Figure]]:
        """Numbered as in the paper."""
        for name, (outcome, style) in zip(
            ("figure6-mae", "figure7-dice"), content.outcomes.items(), strict=True
        ):
            yield name, draw_severity_curves(content, outcome, style)
        for index, suffix in enumerate(suffixes):
            examples = choose_figure_examples(scores, findings.scored_scans, index)
            if is_labelled:
                if index == 0:
                    yield "figure2-consensus", overlays.draw_references(plan.names, examples)
                yield f"figure4-graders{suffix}", overlays.draw_graders(plan.names, examples)
                yield (
                    f"figure5-worst-case{suffix}",
                    overlays.draw_comparisons(plan.names, [[examples.worst]], overlays.WIDE_PANEL),
                )
            yield (
                f"figure8-examples{suffix}",
                overlays.draw_comparisons(plan.names, examples.degraded, overlays.SMALL_PANEL),
            )
            yield (
                f"figure9-layers{suffix}",
                draw_layer_heat_maps(content, scores.model_names[index], plan.names),
            )

    first_screens = [
        (overview, [build_trial_example(plan, index, limit.shown_trial) for limit in limits[overview.model]])
        for index, overview in enumerate(findings.overviews)
    ]
    return render_report(
        "layers.html",
        content,
        first_screens,
        draw_figures(),
        models=plan.models,
        limits=limits,
        suffixes=suffixes,
        is_labelled=is_labelled,
        layer_tables=page_tables,
    )
