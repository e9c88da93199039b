"""The results of `check` together with people's reviews and corrections. Nothing here writes a file."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import union_categoricals

from octgauge.adjudication.check_tables import CheckTables, read_check_tables
from octgauge.adjudication.corrections.remeasurement import (
    CorrectedScan,
    apply_to_stored_scan,
    correct_scan,
    load_stored_scan,
    measure_stored_scan,
)
from octgauge.adjudication.entries.entry import CorrectionEntry, ReviewEntry
from octgauge.adjudication.entries.merging import MergeResult, merge_entries
from octgauge.adjudication.entries.store import load_store
from octgauge.adjudication.inclusion import decide_inclusion
from octgauge.adjudication.resolution import ScanReview, resolve_reviews
from octgauge.adjudication.study_design import build_study_design
from octgauge.core.corrections import Corrections
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.results.segmentation_file import StoredScan
from octgauge.results.stored_table import read_result_table
from octgauge.tabular.schema import ID_COLUMN, TableSchema, to_cell


@dataclass(frozen=True, eq=False)
class Study:
    """Every DataFrame is indexed by `scan_id`, in the same order.

    Attributes
    ----------
    tables
        What `check` wrote.
    scans
        The rows of `scans.csv`, with a corrected scan's verdict, reasons, error and grid.
    design
        Participant, eye, visit and protocol: see `build_study_design`.
    inclusion
        Inclusion, retakes and the reviewers' outcome: see `decide_inclusion`.
    reviews, corrected_scans
        By `scan_id`, for the scans that have any.
    """

    tables: CheckTables
    scans: pd.DataFrame
    design: pd.DataFrame
    inclusion: pd.DataFrame
    reviews: Mapping[str, ScanReview]
    corrected_scans: Mapping[str, CorrectedScan]

    def get_corrections(self, scan_id: str) -> Corrections:
        """Return the corrections that apply to a scan, which may be empty."""
        corrected = self.corrected_scans.get(scan_id)
        return corrected.resolved.corrections if corrected else Corrections()

    def get_rejected_sectors(self, scan_id: str) -> list[str]:
        """Return the ETDRS sectors that reviewers rejected or dispute."""
        return self.reviews[scan_id].rejected_sectors if scan_id in self.reviews else []

    def load_automatic_scan(self, scan_id: str) -> StoredScan:
        """Load a scan's geometry and the model's segmentation."""
        return load_stored_scan(self.tables, scan_id)

    def load_corrected_scan(self, scan_id: str) -> StoredScan:
        """Load a scan's geometry and its segmentation with the corrections applied."""
        return apply_to_stored_scan(self.load_automatic_scan(scan_id), self.get_corrections(scan_id))

    def measure_scan(self, scan_id: str) -> OctResult | AngioResult:
        """Return the result behind a scan's row of `measurements.csv`."""
        scan = self.load_automatic_scan(scan_id)
        return measure_stored_scan(scan, self.get_corrections(scan_id), self.tables.grid_mode)

    def read_table(self, schema: TableSchema[Any], columns: Sequence[str]) -> pd.DataFrame:
        """Read `scan_id` and other columns of a table, with the corrected scans' rows replaced."""
        table = read_result_table(self.tables.directory, schema, columns=[ID_COLUMN, *columns])
        rows_by_scan = {
            key: scan.rows for key, scan in self.corrected_scans.items() if schema.name in scan.rows
        }
        if not rows_by_scan:
            return table
        cells = [schema.to_cells(key, row) for key, rows in rows_by_scan.items() for row in rows[schema.name]]
        new_rows = pd.DataFrame(cells, columns=schema.column_names)
        table = table[~table.scan_id.isin(rows_by_scan)]
        return pd.DataFrame({name: _append_values(table[name], new_rows[name]) for name in table})


def load_study(directory: str | Path, *, keep_retakes: bool = False) -> Study:
    """Load a results directory with the reviews and corrections that were merged into it, if any.

    Parameters
    ----------
    directory
        The output directory of `check`.
    keep_retakes
        Include every usable retake, not only the best.
    """
    tables = read_check_tables(Path(directory))
    return build_study(tables, merge_entries(load_store(tables.directory)), keep_retakes=keep_retakes)


def build_study(tables: CheckTables, merge: MergeResult, *, keep_retakes: bool) -> Study:
    """Resolve the merged entries, measure the corrected scans again, and decide what is included."""
    review_entries: dict[str, list[ReviewEntry]] = defaultdict(list)
    correction_entries: dict[str, list[CorrectionEntry]] = defaultdict(list)
    for entry in merge.entries:
        if entry.is_withdrawal or entry.scan_id not in tables.scans.index:
            continue
        if isinstance(entry, ReviewEntry):
            review_entries[entry.scan_id].append(entry)
        elif isinstance(entry, CorrectionEntry):
            correction_entries[entry.scan_id].append(entry)
    reviews = {
        scan_id: resolve_reviews(entries, tables.grades.get(scan_id, {}), merge.adjudicator)
        for scan_id, entries in review_entries.items()
    }
    corrected_scans = {
        scan_id: correct_scan(tables, scan_id, entries, merge.adjudicator)
        for scan_id, entries in correction_entries.items()
    }
    scans = _replace_outcomes(tables.scans, corrected_scans)
    design = build_study_design(tables)
    inclusion = decide_inclusion(tables, scans, design, reviews, corrected_scans, keep_retakes=keep_retakes)
    return Study(tables, scans, design, inclusion, reviews, corrected_scans)


def _replace_outcomes(scans: pd.DataFrame, corrected_scans: Mapping[str, CorrectedScan]) -> pd.DataFrame:
    cells_by_column: dict[str, dict[str, Any]] = defaultdict(dict)
    for scan_id, scan in corrected_scans.items():
        for column, value in scan.outcome.items():
            cells_by_column[column][scan_id] = to_cell(value)
    scans = scans.copy()
    for column, cells in cells_by_column.items():
        if pd.api.types.is_numeric_dtype(scans[column]):
            scans[column], values = scans[column].astype(float), pd.Series(cells, dtype=float)
        else:
            values = pd.Series({scan_id: str(cell or "") for scan_id, cell in cells.items()})
        scans.loc[values.index, column] = values
    return scans


def _append_values(values: pd.Series, new_values: pd.Series) -> Any:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return pd.concat([values.astype(float), new_values.astype(float)], ignore_index=True)
    parts = (pd.Categorical(part) for part in (values, new_values.map(str, na_action="ignore")))
    return union_categoricals([part.set_categories(part.categories.astype(str)) for part in parts])
