"""Tables on layer models as text: the paper's Tables 5 and 8, and the boundary that changes most."""

import pandas as pd

from octgauge.robustness.layers.limits import Limit, get_limit_parameter
from octgauge.robustness.layers.overview import format_boundary_change
from octgauge.robustness.overview import BLANK, format_number
from octgauge.robustness.report.content import ReportContent
from octgauge.robustness.report.page_tables import (
    Cell,
    Table,
    build_severity_table,
    format_p,
    format_parameters,
)


def build_baseline_table(content: ReportContent, model: str) -> Table:
    table = content.get_table("baseline", model).set_index("outcome")
    columns = {"Model": ("mean", "sd")}
    if table["grader_to_grader"].notna().any():
        kinds = ("grader_to_grader", "grader_to_consensus")
        columns |= {kind.replace("_", " ").capitalize(): (kind, f"{kind}_sd") for kind in kinds}
    rows = []
    for kind, label, spec in (("mae", "MAE, px", ".2f"), ("dice", "Dice", ".3f")):
        for outcome in [*(name for name in table.index if name.startswith(f"{kind}_")), f"macro_{kind}"]:
            pairs = [table.loc[outcome, list(pair)] for pair in columns.values()]
            texts = [
                format_number(mean, spec) + ("" if pd.isna(sd) else f" ± {sd:{spec}}") for mean, sd in pairs
            ]
            is_macro = outcome.startswith("macro")
            name = "Macro" if is_macro else outcome.removeprefix(f"{kind}_").replace("_", " ")
            rows.append([Cell(text, "strong" if is_macro else "") for text in (f"{name} {label}", *texts)])
    return Table(["", *columns], rows)


def build_first_worsening_table(content: ReportContent, model: str) -> Table | None:
    """Return the first significant worsening and the last severity inside the margins; None without tests."""
    if content.get_table("tests", model)["p"].isna().all():
        return None
    rows = []
    for _, row in content.get_table("families", model).iterrows():
        cells = [row["family"]]
        for outcome in content.outcomes:
            severity, p = row[f"{outcome}_first_severity"], row[f"{outcome}_first_p_adjusted"]
            condition = None if pd.isna(severity) else content.families[row["family"]][int(severity) - 1]
            cells.append(
                f"{format_parameters(condition)}, severity {severity:.0f} (p {format_p(p)})"
                if condition
                else BLANK
            )
        rows.append([*cells, f"severity {row['passed_up_to']:.0f}" if row["passed_up_to"] > 0 else BLANK])
    return Table(["Family", "MAE first worse", "Dice first worse", "Inside the margins up to"], rows)


def build_boundary_change_table(content: ReportContent, limits: list[Limit]) -> Table:
    """Return, for every condition of the ladder, the boundary whose MAE rose most."""
    rows = []
    for limit in limits:
        trials = {trial.parameter: trial for trial in limit.trials}
        cells = [
            Cell(
                format_boundary_change(trial),
                "verdict poor" if trial.has_failed else "verdict good",
            )
            if (trial := trials.get(get_limit_parameter(condition)))
            else Cell(BLANK)
            for condition in content.families[limit.family]
        ]
        rows.append([Cell(limit.family), *cells])
    return build_severity_table(content, rows, "Family")
