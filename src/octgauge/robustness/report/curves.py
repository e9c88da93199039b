"""The paper's Figures 6 and 7: an outcome against severity."""

from itertools import cycle

from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from octgauge.results.figures.canvas import create_panels
from octgauge.robustness.report.content import OutcomeStyle, ReportContent

MODEL_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000")  # Okabe and Ito's
_COLUMN_COUNT = 4


def draw_severity_curves(content: ReportContent, outcome: str, style: OutcomeStyle) -> Figure:
    """Draw a panel per family: thin lines are cases, the thick one their mean, with its bootstrap band."""
    figure, axes = create_panels(len(content.families), _COLUMN_COUNT, (2.0, 1.6), (0.6, 0.5, 0.3))
    for model, colour, marker in zip(content.model_names, cycle(MODEL_COLOURS), cycle("osD^v")):
        summary, cases = content.get_table("summary", model), content.get_table("cases", model)
        for panel, family in zip(axes, content.families, strict=True):
            means = summary[summary["family"].isin(["clean", family]) & (summary["outcome"] == outcome)]
            by_case = cases[cases["family"].isin(["clean", family])][["severity", outcome]].to_numpy()
            case_curves = list(by_case.reshape(-1, len(means), 2))
            case_colour = colour if len(content.model_names) > 1 else "0.35"
            panel.add_collection(LineCollection(case_curves, colors=case_colour, linewidths=0.6, alpha=0.45))
            panel.fill_between(
                means["severity"], means["ci_low"], means["ci_high"], color=colour, alpha=0.2, lw=0
            )
            panel.plot(means["severity"], means["mean"], color=colour, marker=marker, ms=3, clip_on=False)
    for panel, (family, conditions) in zip(axes, content.families.items(), strict=True):
        is_single = len(conditions[0].steps) == 1
        ticks = [f"{condition.parameter if is_single else condition.severity:g}" for condition in conditions]
        panel.set_xticks(range(len(ticks) + 1), ["clean", *(tick.removeprefix("0") or "0" for tick in ticks)])
        panel.set(title=family, xlabel=conditions[0].steps[0][0].unit if is_single else "severity")
        panel.locator_params(axis="y", nbins=4)
        low, high = panel.dataLim.intervaly
        panel.set_ylim(min(style.min_range[0], low), max(style.min_range[1], high))
    for panel in axes[::_COLUMN_COUNT]:
        panel.set_ylabel(style.label)
    figure.legend(axes[0].lines, content.model_names, loc="lower center", ncols=len(content.model_names))
    return figure
