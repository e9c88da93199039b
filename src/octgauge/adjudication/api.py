"""`octgauge review`: merge people's decisions and corrections into the table for the statistics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from octgauge.adjudication.check_tables import CheckTables, read_check_tables, require_check_results
from octgauge.adjudication.corrections.remeasurement import validate_incoming_corrections
from octgauge.adjudication.entries.entry import CorrectionEntry, Entry, ReviewEntry
from octgauge.adjudication.entries.files import read_incoming_entries
from octgauge.adjudication.entries.merging import MergeCounts, merge_entries
from octgauge.adjudication.entries.store import (
    CORRECTIONS,
    DECISIONS,
    list_store_files,
    load_store,
    save_store,
)
from octgauge.adjudication.methods.paragraph import compose_methods
from octgauge.adjudication.outputs.agreement import compute_agreement
from octgauge.adjudication.outputs.audit import Audit, build_audit_table, compute_audit
from octgauge.adjudication.outputs.disagreements import list_disagreements
from octgauge.adjudication.outputs.flow import build_exclusion_flow
from octgauge.adjudication.outputs.flow_figure import draw_exclusion_flow
from octgauge.adjudication.outputs.measurements import build_measurements
from octgauge.adjudication.outputs.notices import describe_merge, describe_study
from octgauge.adjudication.study import build_study
from octgauge.core.errors import SettingsError, TableError
from octgauge.storage.output_directory import OutputDirectory
from octgauge.tabular.writer import write_dataframe

if TYPE_CHECKING:
    from octgauge.pipeline.result import CheckResult

MEASUREMENTS_FILE = "measurements.csv"
DISAGREEMENTS_FILE = "review/disagreements.csv"
METHODS_FILE = "review/methods.txt"

ReviewFile: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class ReviewResult:
    """What `review` wrote into `folder`.

    Attributes
    ----------
    measurements, decisions, corrections, agreement, disagreements, flow
        The tables of those names.
    methods
        The text of `methods.txt`.
    decision_changes, correction_changes
        How many entries this merge added, replaced, withdrew and renamed.
    datasets
        With `dataset`, the directory of each labelled set, by the recipe that trains on it.
    notices
        What the merge changed, and what deserves a look.
    """

    folder: Path
    measurements: pd.DataFrame
    decisions: pd.DataFrame
    corrections: pd.DataFrame
    agreement: pd.DataFrame
    disagreements: pd.DataFrame
    flow: pd.DataFrame
    audit: Audit | None
    methods: str
    decision_changes: MergeCounts
    correction_changes: MergeCounts
    datasets: Mapping[str, Path] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    _check_result: "CheckResult | None" = field(default=None, repr=False)  # keeps a temporary `folder` alive


def review(
    folder: "str | PathLike[str] | CheckResult",
    files: ReviewFile | Iterable[ReviewFile] = (),
    *,
    adjudicator: str | None = None,
    reviewer: str | None = None,
    rename: Mapping[str, str] | None = None,
    keep_retakes: bool = False,
    keep_poor_values: bool = False,
    fresh: bool = False,
    dataset: str | PathLike[str] | None = None,
) -> ReviewResult:
    """Merge reviews and corrections into the results of `check`, and write `measurements.csv` there.

    Parameters
    ----------
    folder
        The output directory of `check`, or its result.
    files
        Paths or DataFrames. Each holds reviews, corrections or both. Earlier merges stay.
    adjudicator
        The reviewer whose answer resolves a disagreement. Later merges remember it.
    reviewer
        The author of the files that name nobody.
    rename
        New names of reviewers, by their old names.
    keep_retakes
        Include every usable retake, not only the best.
    keep_poor_values
        Leave the `poor` values of included scans in their columns.
    fresh
        Leave out earlier merges. Their tables are kept under new names.
    dataset
        A directory for the graded angiograms and the corrected B-scans, as labelled sets.

    Returns
    -------
    ReviewResult
        The tables that were written.

    Raises
    ------
    OctgaugeError
        If a file or an argument is invalid. Nothing is merged then.
    """
    directory, check_result = _resolve_directory(folder)
    sheets = _list_sheets(files)
    require_check_results(directory)
    with OutputDirectory(directory) as output:
        tables = read_check_tables(directory)
        stored = [] if fresh else load_store(directory)
        incoming, authorship_notices = read_incoming_entries(sheets, stored, reviewer)
        _require_matching_scans(incoming, tables)
        incoming = validate_incoming_corrections(incoming, stored, tables)
        merge = merge_entries(stored, incoming, adjudicator=adjudicator, renames=rename)

        study = build_study(tables, merge, keep_retakes=keep_retakes)
        measurements = build_measurements(study, keep_poor_values=keep_poor_values)
        flow, agreement, audit = build_exclusion_flow(study), compute_agreement(study), compute_audit(study)
        result = ReviewResult(
            folder=directory,
            measurements=measurements.table,
            decisions=DECISIONS.build_frame(merge.entries),
            corrections=CORRECTIONS.build_frame(merge.entries),
            agreement=agreement,
            disagreements=list_disagreements(study),
            flow=flow,
            audit=audit,
            methods=compose_methods(study, measurements, flow, agreement, audit),
            decision_changes=merge.count_changes(ReviewEntry),
            correction_changes=merge.count_changes(CorrectionEntry),
            _check_result=check_result,
        )
        contents = _collect_derived_files(result)
        output.require_no_foreign_files([*list_store_files(), *contents])
        copies = save_store(output, merge, is_fresh=fresh)
        for name, content in contents.items():
            with output.open_file(name) as stream:
                if isinstance(content, pd.DataFrame):
                    write_dataframe(stream, content)
                else:
                    stream.write(content)
    notices = (
        *describe_merge(merge, incoming),
        *authorship_notices,
        *describe_study(study, merge, incoming, measurements),
        *(f"The earlier merges are kept as {path}." for path in copies),
        *output.describe_backups(),
    )
    if dataset is None:
        return replace(result, notices=notices)
    from octgauge.adjudication.datasets.writer import write_datasets  # imports the readers

    return replace(result, notices=notices, datasets=write_datasets(Path(dataset), study))


def _resolve_directory(folder: "str | PathLike[str] | CheckResult") -> tuple[Path, "CheckResult | None"]:
    if isinstance(folder, str | PathLike):
        return Path(folder), None
    from octgauge.pipeline.result import CheckResult

    if not isinstance(folder, CheckResult):
        raise SettingsError(f"folder must be a path or the result of check, got {type(folder).__name__}.")
    return folder.folder, folder


def _list_sheets(files: ReviewFile | Iterable[ReviewFile]) -> list[Path | pd.DataFrame]:
    if isinstance(files, str | PathLike | pd.DataFrame) or not isinstance(files, Iterable):
        files = [files]
    sheets: list[Path | pd.DataFrame] = []
    for file in files:
        if not isinstance(file, str | PathLike | pd.DataFrame):
            raise SettingsError(
                f"Each of the files must be a path or a DataFrame, got {type(file).__name__}."
            )
        sheets.append(file if isinstance(file, pd.DataFrame) else Path(file))
    return sheets


def _require_matching_scans(incoming: Sequence[Entry], tables: CheckTables) -> None:
    present = [entry for entry in incoming if entry.scan_id in tables.scans.index]
    if incoming and not present:
        raise TableError(
            f"None of the reviewed scans is in these results ({incoming[0].location} has "
            f"{incoming[0].scan_id}). Give the directory whose report was reviewed."
        )
    for entry in present:
        if isinstance(entry, ReviewEntry) and entry.grades and entry.scan_id not in tables.grades:
            raise TableError(f"{entry.location}: {entry.scan_id} is no angiogram, so it takes no grades.")


def _collect_derived_files(result: ReviewResult) -> dict[str, pd.DataFrame | bytes]:
    return {
        MEASUREMENTS_FILE: result.measurements,
        DISAGREEMENTS_FILE: result.disagreements,
        "review/agreement.csv": result.agreement,
        "review/audit.csv": build_audit_table(result.audit),
        "review/flow.csv": result.flow,
        "review/flow.svg": draw_exclusion_flow(result.flow),
        METHODS_FILE: f"{result.methods}\n".encode(),
    }
