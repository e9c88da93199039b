"""What `crashtest` returns, and the files that either modality writes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from octgauge.evaluation.study.aggregation import CaseScores
from octgauge.evaluation.study.notes import list_unreadable_files
from octgauge.evaluation.study.output import REPORT_FILE, begin_study, write_tables
from octgauge.evaluation.study.score_store import ScoredScans
from octgauge.evaluation.study.selection import Selection
from octgauge.robustness.overview import Overview, format_overviews
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.run_info import write_run_info
from octgauge.tabular.writer import encode_csv_rows

TABLE_NAMES = (
    "limits", "trials", "summary", "tests", "families", "layers", "detection", "cases", "baseline", "split",
    "leave_one_out", "comparison",
)  # fmt: skip


@dataclass(frozen=True, eq=False, kw_only=True)
class CrashtestResult:
    """The tables of the output directory, by the names of their files. Those that do not apply are None.

    `headline` is the text that the command prints. `unreadable` maps what was left out to the cause;
    `first_error` is the first that a model raised. `reused` counts the images that an earlier run had
    finished.
    """

    output: Path
    report: Path | None
    limits: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame
    cases: pd.DataFrame
    split: pd.DataFrame
    trials: pd.DataFrame | None = None
    families: pd.DataFrame | None = None
    layers: pd.DataFrame | None = None
    baseline: pd.DataFrame | None = None
    detection: pd.DataFrame | None = None
    leave_one_out: pd.DataFrame | None = None
    comparison: pd.DataFrame | None = None
    headline: str
    methods: str
    notes: list[str]
    unreadable: dict[str, str]
    first_error: str
    reused: int

    @property
    def evaluations(self) -> pd.DataFrame:
        """Read on demand: this is the one table that grows with the number of scans."""
        text_columns = dict.fromkeys(("image", "case", "group", "model"), str)
        return pd.read_csv(
            self.output / "evaluations.csv", dtype=text_columns, keep_default_na=False, na_values=""
        )


def begin_crashtest(output: OutputDirectory) -> None:
    """Start a run, unless one of the files that it may write belongs to the user."""
    begin_study(output, "crashtest", (*TABLE_NAMES, "evaluations", "scans"), REPORT_FILE)


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """Everything that a study of either modality found. Each of `scored_scans` has an array `outcomes`."""

    selection: Selection
    scored_scans: ScoredScans[Any]
    scores: CaseScores
    tables: Mapping[str, pd.DataFrame | None]
    overviews: Sequence[Overview]
    notes: list[str]
    methods: str
    first_error: str


def finish_crashtest(
    output: OutputDirectory,
    output_directory: Path,
    findings: Findings,
    report_files: Iterable[tuple[str, bytes]] | None,
    run_info: Mapping[str, Any],
) -> CrashtestResult:
    """Write the tables, the report if there is one, and `run.json`."""
    selection, scored_scans = findings.selection, findings.scored_scans
    output.remove_file(REPORT_FILE)  # an earlier run's report would not match the tables
    with output.open_file("evaluations.csv") as file:
        for rows in _generate_evaluation_rows(findings.scores, scored_scans):
            file.write(encode_csv_rows(rows))
    write_tables(output, {**findings.tables, "scans": _build_path_table(selection)}, (*TABLE_NAMES, "scans"))
    for name, content in report_files or ():
        output.write_file(name, content)
    output.remove_stale_files("figures")
    write_run_info(output, "crashtest", {**run_info, "notes": findings.notes})
    return CrashtestResult(
        output=output_directory,
        report=None if report_files is None else output_directory / REPORT_FILE,
        headline=format_overviews(findings.overviews),
        methods=findings.methods,
        notes=findings.notes + output.describe_backups(),
        unreadable=list_unreadable_files(selection, scored_scans.unscored),
        first_error=findings.first_error,
        reused=scored_scans.reused_count,
        **findings.tables,
    )


def _generate_evaluation_rows(
    scores: CaseScores, scored_scans: ScoredScans[Any]
) -> Iterator[list[Sequence[object]]]:
    yield [
        (
            "image",
            "case",
            "group",
            "family",
            "severity",
            "realization",
            *scores.outcomes,
            "parameter",
            "model",
        )
    ]
    evaluations = [
        (condition, number) for condition in scores.conditions for number in condition.realizations
    ]
    for scan, scan_scores in scored_scans:
        yield [
            (
                scan.key,
                scan.case,
                scan.group,
                condition.family,
                condition.severity,
                number,
                *values,
                condition.parameter,
                name,
            )
            for name, model_outcomes in zip(scores.model_names, scan_scores.outcomes.tolist(), strict=True)
            for (condition, number), values in zip(evaluations, model_outcomes, strict=True)
        ]


def _build_path_table(selection: Selection) -> pd.DataFrame | None:
    if not selection.paths:
        return None
    used = [(scan_id, path, "") for scan_id, path in selection.paths.items()]
    left_out = [("", path, cause) for path, cause in {**selection.unreadable, **selection.skipped}.items()]
    return pd.DataFrame(used + left_out, columns=["scan_id", "path", "left_out"])
