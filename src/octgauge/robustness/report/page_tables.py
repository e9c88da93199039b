"""The report's tables as text: the paper's Tables 1, 3, 6 and 7, and the comparisons of cases and models."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from octgauge.datasets.splits import SPLITS
from octgauge.evaluation.metrics.statistics import ALPHA
from octgauge.robustness.overview import BLANK, format_number
from octgauge.robustness.report.content import OutcomeStyle, ReportContent
from octgauge.simulation.degradations.conditions import Condition

MAX_LISTED_CASES = 12
STATUS_STYLES = {"passed": "good", "inconclusive": "sufficient", "failed": "poor", "untested": "ungraded"}


@dataclass(frozen=True)
class Cell:
    text: str
    style: str = ""


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]


def format_p(value: float) -> str:
    return "< 0.001" if value < 0.001 else format_number(value, ".3f")


def format_parameters(condition: Condition) -> str:
    return " + ".join(f"{parameter:g}" for _, parameter in condition.steps)


def index_by_condition(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index(["family", "severity", "outcome"]).sort_index()


def build_severity_table(
    content: ReportContent, rows: Sequence[Sequence[str | Cell]], *key_headings: str
) -> Table:
    """Return a table with a column per severity; rows of families with fewer severities are padded."""
    severity_count = max(map(len, content.families.values()))
    headings = [*key_headings, *(f"Severity {severity + 1}" for severity in range(severity_count))]
    return Table(headings, [[*row, *[""] * (len(headings) - len(row))] for row in rows])


def build_partition_table(content: ReportContent) -> Table:
    table = content.get_table("split")
    splits = [split for split in (*SPLITS, "") if split in set(table["split"])]

    def format_counts(cases: pd.DataFrame) -> list[str]:
        subsets = [cases[cases["split"] == split] for split in splits]
        return [
            f"{'?' if '' in set(subset['case']) else len(subset)} / {subset['scans'].sum()}"
            for subset in subsets
        ]

    rows = [[str(group) or "not given", *format_counts(cases)] for group, cases in table.groupby("group")]
    total = [["all groups", *format_counts(table)]] if len(rows) > 1 else []
    return Table(["Group", *(split.capitalize() or "Not split" for split in splits)], rows + total)


def build_ladder_table(content: ReportContent) -> Table:
    rows = []
    for family, conditions in content.families.items():
        units = " + ".join(definition.unit or "parameter" for definition, _ in conditions[0].steps)
        rows.append([f"{family} ({units})", *map(format_parameters, conditions)])
    return build_severity_table(content, rows, "Family")


def build_highest_severity_table(content: ReportContent, model: str) -> Table:
    summary, tests, layers = (content.get_table(name, model) for name in ("summary", "tests", "layers"))
    summary, tests = index_by_condition(summary), index_by_condition(tests)
    rows = []
    for condition in content.extreme_conditions:
        row = [f"{condition.family} {condition.severity or ''}"]
        for outcome, style in content.outcomes.items():
            key = condition.family, condition.severity, outcome
            row.append(_format_interval(summary.loc[key], "mean", style))
            row += _format_test(tests.loc[key], "mean_change", style) if condition.steps else ["", ""]
        rows.append(row)
    headings = [text for style in content.outcomes.values() for text in (style.label, "Change", "Adjusted p")]
    if not layers.empty:
        means = index_by_condition(layers)["mean"]
        headings.append("Unanswered")
        for row, condition in zip(rows, content.extreme_conditions, strict=True):
            row.append(f"{means[condition.family, condition.severity, 'missing_share']:.2%}")
    return Table(["Condition", *headings], rows)


def build_significance_table(content: ReportContent, model: str) -> Table:
    tests = index_by_condition(content.get_table("tests", model))
    rows = []
    for family, conditions in content.families.items():
        for index, (outcome, style) in enumerate(content.outcomes.items()):
            cells = []
            for test in (tests.loc[family, condition.severity, outcome] for condition in conditions):
                text = format_number(test["mean_change"], f"+z.{style.decimals}f")
                mark = " ✓" if test["p_adjusted"] < ALPHA else ""
                cells.append(Cell(text + mark, f"verdict {STATUS_STYLES[test['margin_result']]}"))
            rows.append([Cell("" if index else family), Cell(style.label), *cells])
    return build_severity_table(content, rows, "Family", "Change in")


def build_leave_one_out_table(content: ReportContent, model: str) -> Table | None:
    if (table := content.get_table("leave_one_out", model)).empty:
        return None
    tests = content.get_table("tests", model)
    with_all = (tests["p_adjusted"] < ALPHA).to_numpy()
    labels = tests["outcome"].map(
        {name: style.label.split(",")[0] for name, style in content.outcomes.items()}
    )
    names = tests["family"] + " " + tests["severity"].astype(str) + " " + labels
    without = {
        case: (rows["p_adjusted"] < ALPHA).to_numpy() for case, rows in table.groupby("left_out", sort=False)
    }
    rows = []
    for case in sorted(without, key=lambda case: -(without[case] != with_all).sum())[:MAX_LISTED_CASES]:
        significant = without[case]
        changes = [
            Cell(", ".join(names[mask]) or BLANK, "wrap")
            for mask in (with_all & ~significant, significant & ~with_all)
        ]
        rows.append([Cell(str(case)), Cell(f"{significant.sum()} of {len(significant)}"), *changes])
    return Table(
        [
            "Left out",
            f"Significant (with all: {with_all.sum()})",
            "No longer significant",
            "Newly significant",
        ],
        rows,
    )


def build_comparison_tables(content: ReportContent) -> dict[str, Table]:
    """Return a table per pair of models, with the clean scans and each family's highest severity."""
    if (comparison := content.get_table("comparison")).empty:
        return {}
    headings = [
        "Condition",
        *(text for style in content.outcomes.values() for text in (style.label, "Adjusted p")),
    ]
    tables = {}
    for (model, against), pair in comparison.groupby(["model", "against"], sort=False):
        tests, rows = index_by_condition(pair), []
        for condition in content.extreme_conditions:
            row = [f"{condition.family} {condition.severity or ''}"]
            for outcome, style in content.outcomes.items():
                row += _format_test(
                    tests.loc[condition.family, condition.severity, outcome], "mean_difference", style
                )
            rows.append(row)
        tables[f"{model} minus {against}"] = Table(headings, rows)
    return tables


def _format_test(test: pd.Series, column: str, style: OutcomeStyle) -> list[str]:
    return [_format_interval(test, column, style, "+"), format_p(test["p_adjusted"])]


def _format_interval(row: pd.Series, column: str, style: OutcomeStyle, sign: str = "") -> str:
    spec = f"{sign}z.{style.decimals}f"
    interval = "" if pd.isna(row["ci_low"]) else f" ({row['ci_low']:{spec}} to {row['ci_high']:{spec}})"
    return format_number(row[column], spec) + interval
