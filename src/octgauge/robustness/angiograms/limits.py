"""The first grade of each artifact that moves a measure too far, and how often the grader finds it."""

import numpy as np
import pandas as pd

from octgauge.evaluation.metrics.statistics import compute_bootstrap_interval, compute_nan_mean
from octgauge.evaluation.study.aggregation import CaseScores
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.robustness.angiograms.scoring import MARGINS
from octgauge.robustness.overview import Overview, format_number
from octgauge.robustness.statistics_text import describe_case_count

_ERROR_MARGINS = {
    "density_error": MARGINS["vessel_density"],
    "faz_error_percent": MARGINS["faz_area_percent"],
}
_MEASURES = {"density_error": "vessel density", "faz_error_percent": "FAZ area"}


def build_limits_table(scores: CaseScores) -> pd.DataFrame:
    """Return `limits.csv`, sorted by how soon each artifact breaks a model.

    The columns from `measure` on describe the first failed grade, or else the highest, which is
    `shown_grade`.
    """
    tables = []
    keys = pd.DataFrame([(c.family, c.severity) for c in scores.conditions], columns=["family", "grade"])
    for name, means in zip(scores.model_names, compute_nan_mean(scores.values), strict=True):
        table = keys.join(pd.DataFrame(means, columns=scores.outcomes))
        table["density_change"] = table["vessel_density"] - table["vessel_density"][0]
        relative_errors = (table[list(_ERROR_MARGINS)] / pd.Series(_ERROR_MARGINS)).fillna(0)
        table = table.assign(
            excess=relative_errors.max(axis=1), measure=relative_errors.idxmax(axis=1).map(_MEASURES)
        )
        rows = []
        for family, grades in table[1:].groupby("family", sort=False):
            first_failed = grades.loc[grades["excess"] >= 1, "grade"].min()
            last_passed = grades.loc[~(grades["grade"] >= first_failed), "grade"].max()
            shown = grades[grades["grade"] == np.fmin(first_failed, grades["grade"].max())].iloc[0]
            limit = {
                "model": name,
                "family": family,
                "last_passed": last_passed,
                "first_failed": first_failed,
            }
            details = shown[["measure", "density_change", *_ERROR_MARGINS, "caught", "called_poor", "excess"]]
            rows.append(
                limit | {"unit": "grade", "boundary": "", "shown_grade": shown["grade"]} | details.to_dict()
            )
        tables.append(
            pd.DataFrame(rows).sort_values(["first_failed", "excess"], ascending=[True, False], kind="stable")
        )
    return pd.concat(tables, ignore_index=True).drop(columns="excess")


def build_detection_table(scores: CaseScores, clean_flags: np.ndarray) -> pd.DataFrame:
    """Return how often the grader finds each artifact, and calls the image poor, with bootstrap intervals.

    Severity 0 is the clean images, from `clean_flags`: cases x `ARTIFACTS`.
    """
    columns: dict[tuple[str, int, str], np.ndarray] = {}
    for index, condition in enumerate(scores.conditions[1:], 1):
        family = condition.family
        columns.setdefault((family, 0, "caught"), clean_flags[:, ARTIFACTS.index(family)])
        columns.setdefault((family, 0, "called_poor"), scores.get_values("called_poor")[:, 0, 0])
        for outcome in ("caught", "called_poor"):
            columns[family, condition.severity, outcome] = scores.get_values(outcome)[:, 0, index]
    values = np.column_stack(list(columns.values()))
    low, high = compute_bootstrap_interval(
        values if scores.is_independent else values[:1], scores.groups, scores.seed
    )
    keys = pd.DataFrame(list(columns), columns=["family", "severity", "outcome"])
    return keys.assign(mean=compute_nan_mean(values), ci_low=low, ci_high=high)


def build_overview(scores: CaseScores, model: str, limits: pd.DataFrame) -> Overview:
    """Return the overview of one model's rows of `limits.csv`."""
    first = limits.iloc[0]
    if pd.isna(first["first_failed"]):
        answer = f"{model} passes every grade of every artifact tried."
    else:
        caught = "" if pd.isna(first["caught"]) else f" The grader catches {first['caught']:.0%} of those."
        answer = (
            f"{model} breaks first under {first['family']}: its {first['measure']} fails at grade "
            f"{first['first_failed']:g}.{caught}"
        )
    density = compute_nan_mean(scores.get_values("vessel_density")[:, scores.model_names.index(model), 0])
    return Overview(
        model=model,
        answer=answer,
        context=f"Clean: vessel density {density:.3f}, on {sum(scores.scan_counts)} angiograms from "
        f"{describe_case_count(scores)}. "
        f"A grade fails if the mean absolute change reaches {MARGINS['vessel_density']:g} in density or "
        f"{MARGINS['faz_area_percent']:g}% of the FAZ area.",
        headings=(
            "Artifact",
            "Last passed",
            "First failed",
            "Density change",
            "Density error",
            "FAZ error",
            "Caught",
            "Called poor",
        ),
        rows=[
            (
                row.family,
                format_number(row.last_passed),
                format_number(row.first_failed),
                format_number(row.density_change, "+z.3f"),
                format_number(row.density_error, ".3f"),
                format_number(row.faz_error_percent / 100, ".1%"),
                format_number(row.caught, ".0%"),
                format_number(row.called_poor, ".0%"),
            )
            for row in limits.itertuples()
        ],
        statuses=["passed" if pd.isna(grade) else "failed" for grade in limits["first_failed"]],
    )
