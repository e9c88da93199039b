"""The merged entries in `review/`, and the history of those that were superseded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from octgauge.adjudication.entries.common_columns import STORE_COLUMNS
from octgauge.adjudication.entries.correction_rows import format_correction_rows
from octgauge.adjudication.entries.entry import CorrectionEntry, Entry, ReviewEntry
from octgauge.adjudication.entries.files import read_stored_entries
from octgauge.adjudication.entries.merging import MergeResult
from octgauge.adjudication.entries.review_rows import format_review_row
from octgauge.results.review_schema import CORRECTION_COLUMNS, REVIEW_COLUMNS
from octgauge.storage.output_directory import OutputDirectory
from octgauge.tabular.reader import read_sheet
from octgauge.tabular.writer import encode_dataframe


@dataclass(frozen=True)
class StoredTable:
    """The table of one type of entry. It can be merged like any reviewer's file."""

    name: str
    entry_type: type[Entry]
    columns: tuple[str, ...]
    format_rows: Callable[[Any], Iterable[dict[str, object]]]

    @property
    def file_name(self) -> str:
        return f"review/{self.name}.csv"

    @property
    def history_file_name(self) -> str:
        return f"review/{self.name}_history.csv"

    def build_frame(self, entries: Iterable[Entry]) -> pd.DataFrame:
        """Return the rows of those entries that belong in this table."""
        rows = [row for entry in entries for row in self._list_rows(entry)]
        return pd.DataFrame(rows, columns=[*self.columns, *STORE_COLUMNS])

    def build_history_frame(self, merge: MergeResult) -> pd.DataFrame:
        """Return the rows that a merge superseded, with what happened to each and when."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        rows = [
            row | {"change": change, "changed_at": now}
            for entry, change in merge.superseded
            for row in self._list_rows(entry)
        ]
        return pd.DataFrame(rows, columns=[*self.columns, "change", "changed_at"])

    def _list_rows(self, entry: Entry) -> Iterable[dict[str, object]]:
        return self.format_rows(entry) if isinstance(entry, self.entry_type) else ()


DECISIONS = StoredTable("decisions", ReviewEntry, REVIEW_COLUMNS, lambda entry: [format_review_row(entry)])
CORRECTIONS = StoredTable("corrections", CorrectionEntry, CORRECTION_COLUMNS, format_correction_rows)
STORED_TABLES = (DECISIONS, CORRECTIONS)


def load_store(directory: Path) -> list[Entry]:
    """Return the entries of all earlier merges into a results directory."""
    paths = (directory / table.file_name for table in STORED_TABLES)
    return [entry for path in paths if path.is_file() for entry in read_stored_entries(path)]


def save_store(output: OutputDirectory, merge: MergeResult, *, is_fresh: bool = False) -> list[Path]:
    """Write the merged entries. Whatever they supersede is written first, so an interruption loses nothing.

    Parameters
    ----------
    is_fresh
        Whether the merge left out the stored entries. Their tables are then copied to new names.

    Returns
    -------
    list of Path
        Those copies.
    """
    copies = []
    for table in STORED_TABLES:
        content = encode_dataframe(table.build_frame(merge.entries))
        path = output.path / table.file_name
        if is_fresh and path.is_file() and (earlier := path.read_bytes()) != content:
            names = (f"review/{table.name}.earlier-{number}.csv" for number in count(1))
            copies.append(
                output.write_file(next(n for n in names if not (output.path / n).exists()), earlier)
            )
        _append_history(output, table.history_file_name, table.build_history_frame(merge))
        output.write_file(table.file_name, content)
    return copies


def list_store_files() -> Sequence[str]:
    """List the names that `save_store` may replace."""
    return [name for table in STORED_TABLES for name in (table.file_name, table.history_file_name)]


def _append_history(output: OutputDirectory, name: str, rows: pd.DataFrame) -> None:
    if rows.empty:
        return
    if (output.path / name).is_file():
        earlier = read_sheet(output.path / name, required=["scan_id"], max_bytes=None)
        rows = pd.concat([earlier, rows.astype(object)])
    output.write_file(name, encode_dataframe(rows))
