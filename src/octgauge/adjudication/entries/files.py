"""Read the entries of review files and corrections tables, however they were saved."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from octgauge.adjudication.entries.authorship import assign_reviewer
from octgauge.adjudication.entries.common_columns import STORE_COLUMNS, CommonColumns
from octgauge.adjudication.entries.correction_rows import parse_correction_rows
from octgauge.adjudication.entries.entry import Entry
from octgauge.adjudication.entries.review_rows import parse_review_rows
from octgauge.core.errors import SettingsError, TableError
from octgauge.results.review_schema import CORRECTION_COLUMNS, HEADING_ALIASES, REVIEW_COLUMNS
from octgauge.tabular.cells import is_blank
from octgauge.tabular.reader import MAX_SHEET_BYTES, read_sheet

# The report of 0.1.0 wrote `alias` without being asked, so it may name another person.
_COLUMNS = tuple(dict.fromkeys((*REVIEW_COLUMNS, *CORRECTION_COLUMNS, *STORE_COLUMNS, "alias")))


def read_incoming_entries(
    files: Sequence[Path | pd.DataFrame], stored: Sequence[Entry] = (), reviewer: str | None = None
) -> tuple[list[Entry], list[str]]:
    """Read the files of one merge, and give every entry a reviewer.

    Parameters
    ----------
    files
        Each holds reviews, corrections or both.
    stored
        The entries of earlier merges, whose names a file without names must not take by accident.
    reviewer
        The author of files that name nobody.

    Returns
    -------
    entries
    notices
        On the names that were chosen, and on aliases that were not applied.
    """
    entries: list[Entry] = []
    notices: list[str] = []
    has_unnamed_file = False
    for file in {id(f) if isinstance(f, pd.DataFrame) else f.resolve(): f for f in files}.values():
        sheet = _read_entry_sheet(file, MAX_SHEET_BYTES)
        sheet["reviewer"] = sheet.reviewer.mask(sheet.reviewer.map(is_blank).astype(bool), "")
        file_entries = _parse_entries(sheet)
        if file_entries and not file_entries[0].reviewer:
            has_unnamed_file = True
            path = None if isinstance(file, pd.DataFrame) else file
            file_entries = assign_reviewer(file_entries, path, (*stored, *entries), reviewer)
            if reviewer is None:
                name = file_entries[0].reviewer
                notices.append(
                    f'{file} names no reviewer, so its rows count as those of "{name}". '
                    f'To say whose they are: --rename "{name}=NAME".'
                )
        entries += file_entries
        notices += [
            f'{name} has the alias "{alias}", which counts as another reviewer. '
            f'If both are one person: --rename "{alias}={name}".'
            for name, alias in sheet[["reviewer", "alias"]].drop_duplicates().itertuples(index=False)
            if any(entry.reviewer == alias for entry in (*stored, *entries))
        ]
    if reviewer is not None and not has_unnamed_file:
        raise SettingsError(
            f"reviewer is {reviewer}, but no file lacks a reviewer's name. To change a name, use --rename."
        )
    return entries, notices


def read_stored_entries(path: Path) -> list[Entry]:
    """Read a table that `review` wrote, in this or an earlier format."""
    sheet = _read_entry_sheet(path, None)
    # In format 1, `alias` records a rename that has been applied.
    sheet["renamed_from"] = sheet.renamed_from.mask(sheet.renamed_from == "", sheet.alias)
    return _parse_entries(sheet)


def _read_entry_sheet(file: Path | pd.DataFrame, max_bytes: int | None) -> pd.DataFrame:
    """Return the file with all of `_COLUMNS`, blank where it lacks them."""
    sheet = read_sheet(
        file, required=["scan_id"], known=_COLUMNS, aliases=HEADING_ALIASES, max_bytes=max_bytes
    )
    source = sheet.attrs["source"]
    if "boundary" in sheet:
        if missing := [column for column in ("x", "y") if column not in sheet]:
            raise TableError(f"{source} has a column boundary, but no column {' and '.join(missing)}.")
    elif "decision" not in sheet or {"x", "y"} <= set(sheet):
        raise TableError(
            f"{source} has no column {'boundary' if 'decision' in sheet else 'decision or boundary'}. A "
            "review needs scan_id and decision; corrections need scan_id, bscan, boundary, x and y. Its "
            f"headings are: {', '.join(sheet)[:200]}."
        )
    else:
        sheet = sheet.drop(columns=["bscan", "x", "y"], errors="ignore")  # R calls its row numbers X
    sheet = sheet.reindex(columns=_COLUMNS, fill_value="")
    sheet.attrs["source"] = source
    return sheet


def _parse_entries(sheet: pd.DataFrame) -> list[Entry]:
    common = CommonColumns(sheet)
    return [*parse_review_rows(sheet, common), *parse_correction_rows(sheet, common)]
