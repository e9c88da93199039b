"""Elements that the figures of single scans share."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from octgauge.core.geometry import Laterality
from octgauge.core.quality import Verdict
from octgauge.core.results.oct import ThicknessResult

COLUMN_WIDTH_INCHES, PAGE_WIDTH_INCHES = 3.4, 7.0  # of a typical journal
# Okabe and Ito's palette for colour vision deficiency, with violet in place of its black.
PALETTE = ("#56B4E9", "#E69F00", "#009E73", "#F0E442", "#CC79A7", "#0072B2", "#D55E00", "#9467FF")
# White text that stays legible on any image.
LABEL_STYLE: dict[str, Any] = {
    "color": "white",
    "fontsize": 7,
    "bbox": {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "boxstyle": "round,pad=0.15"},
}
POOR_VALUE_NOTE = "Values in parentheses are poor."


def format_title(subject: str, laterality: Laterality | None, verdict: Verdict) -> str:
    """Return a title. It always states the verdict, so that no figure hides a poor scan."""
    return ", ".join(filter(None, (subject, laterality))) + f" (verdict: {verdict})"


def format_thickness(row: ThicknessResult, unit: str) -> str:
    """Return a sector's thickness in `um` or `px`: in parentheses if it is poor, a dash if it is missing."""
    value = row.thickness_um if unit == "um" else row.thickness_px
    if math.isnan(value):
        return "\N{EN DASH}"
    return f"({value:.0f})" if row.verdict is Verdict.POOR else f"{value:.0f}"


def format_unit(unit: str) -> str:
    """Return `um` or `px` as it is printed."""
    return unit.replace("um", "\N{MICRO SIGN}m")


def draw_scale_bar(axes: Axes, label: str, width: float, height: float = 0.0) -> None:
    """Draw a bar in the lower left corner, or an L with `height`. Both are fractions of the axes."""
    left, bottom = 0.025, 0.04
    x, y = [left, left, left + width], [bottom + height, bottom, bottom]
    outline = [withStroke(linewidth=2.4, foreground="black")]
    axes.plot(x, y, color="white", linewidth=1.2, transform=axes.transAxes, path_effects=outline)
    axes.annotate(label, (left, bottom), (4, 4), "axes fraction", "offset points", **LABEL_STYLE)


def draw_directions(axes: Axes, laterality: Laterality | None, *, is_vertical_known: bool) -> None:
    """Label the edges of an en face view with the directions that are known."""
    labels = {(0.5, 0.965): "S", (0.5, 0.035): "I"} if is_vertical_known else {}
    if laterality is not None:
        labels |= zip(((0.03, 0.5), (0.97, 0.5)), "TN" if laterality is Laterality.OD else "NT", strict=True)
    for (x, y), label in labels.items():
        axes.text(x, y, label, transform=axes.transAxes, ha="center", va="center", **LABEL_STYLE)
