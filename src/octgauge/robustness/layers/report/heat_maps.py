"""The paper's Figure 9, and the change against the clean scans: outcomes by boundary and layer."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from octgauge.results.figures.canvas import create_panels
from octgauge.robustness.report.content import ReportContent

_TITLES = {"mae_": "Boundary MAE, px", "dice_": "Layer Dice", "bias_": "Thickness bias, px"}


def draw_layer_heat_maps(content: ReportContent, model: str, names: Sequence[str]) -> Figure:
    """Draw the means at each family's highest severity, and the changes at its first failed one."""
    table = content.get_table("layers", model)
    means = table.pivot(index=["family", "severity"], columns="outcome", values="mean")[
        table["outcome"].unique()
    ]
    highest = [(condition.family, condition.severity) for condition in content.extreme_conditions]
    breaking = content.get_table("families", model).set_index("family")["breaking_severity"].dropna()
    first_failed = [(family, int(breaking.get(family, severity))) for family, severity in highest]
    label_length = max(len(family) for family, _ in highest) + 2
    size = (max(2.0, 0.42 * len(names)), 0.26 * len(highest))
    figure, axes = create_panels(6, 3, size, (0.15 + 0.065 * label_length, 0.6, 0.3))
    changes = (means - means.loc["clean", 0]).loc[first_failed[1:]]
    for upper, lower, (prefix, title) in zip(axes[:3], axes[3:], _TITLES.items(), strict=True):
        _draw_heat_map(upper, means.loc[highest], prefix, title, is_change=False)
        _draw_heat_map(lower, changes, prefix, f"Change against clean: {title}", is_change=True)
    return figure


def _draw_heat_map(panel: Axes, table: pd.DataFrame, prefix: str, title: str, *, is_change: bool) -> None:
    """Darker is worse, on the same scale in every study: logarithmic up to 100 px."""
    columns = [name for name in table.columns if name.startswith(prefix)]
    values = table[columns].to_numpy()
    if prefix == "dice_":
        strength, decimals = np.sqrt(((0 if is_change else 1) - values).clip(0, 1)), 2
    else:
        strength, decimals = np.sign(values) * np.log10(1 + np.abs(values)) / 2, 1
    colour_map, low = ("PuOr_r", -1) if prefix == "bias_" else ("Oranges", 0)
    panel.pcolormesh(strength, cmap=colour_map, vmin=low, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        text = "" if np.isnan(value) else f"{value:z.{0 if abs(value) >= 99.95 else decimals}f}"
        colour = "white" if abs(max(strength[row, column], low)) > 0.62 else "black"
        panel.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=7.5)
    headings = [name.removeprefix(prefix).replace("_", " ") for name in columns]
    panel.set_xticks(np.arange(len(columns)) + 0.5, headings, rotation=35, ha="right", rotation_mode="anchor")
    panel.set_yticks(
        np.arange(len(table)) + 0.5, [f"{family} {severity or ''}" for family, severity in table.index]
    )
    panel.set_title(title)
    panel.invert_yaxis()
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
