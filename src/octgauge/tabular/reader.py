"""Read a user's sheet as a table of strings: find its header, and match its headings."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from octgauge.core.errors import TableError
from octgauge.tabular.cells import (
    format_typed_cell,
    normalize_heading,
    unescape_cell,
)
from octgauge.tabular.delimited import parse_delimited
from octgauge.tabular.row import Row

if TYPE_CHECKING:
    import pandas as pd


SheetInput: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"

MAX_SHEET_BYTES = 256 * 2**20  # unpacked; a row for each of a million scans fits
_HEADER_SEARCH_ROW_COUNT = 30
_ZIP_SIGNATURE, _OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Sheet:
    """A table of stripped strings, by line number. `source` names it in error messages."""

    columns: tuple[str, ...]
    rows: dict[int, list[str]]
    source: str

    def get_column(self, name: str) -> dict[int, str]:
        """Return a column's cells by line number."""
        index = self.columns.index(name)
        return {line: cells[index] for line, cells in self.rows.items()}


@dataclass(frozen=True)
class _Table:
    """One worksheet, or the text under one delimiter. `columns` are the header's canonical names."""

    score: tuple[int, ...]
    header: Row
    columns: list[str]
    body: Iterator[Row]
    invalid_row: Row | None


def read_sheet(
    sheet: SheetInput,
    *,
    required: Sequence[str] = (),
    known: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    max_bytes: int | None = MAX_SHEET_BYTES,
) -> "pd.DataFrame":
    """Return `read_cells` as a DataFrame, indexed by line number, with the name in `attrs["source"]`."""
    import pandas as pd

    table = read_cells(sheet, required=required, known=known, aliases=aliases, max_bytes=max_bytes)
    is_plain = all(type(line) is int for line in table.rows)  # else they print with their worksheet
    index = pd.Index(list(table.rows), name="line", dtype=int if is_plain else object)
    frame = pd.DataFrame(list(table.rows.values()), columns=list(table.columns), index=index, dtype=str)
    frame.attrs["source"] = table.source
    return frame


def read_cells(
    sheet: SheetInput,
    *,
    required: Sequence[str] = (),
    known: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    max_bytes: int | None = MAX_SHEET_BYTES,
) -> Sheet:
    """Read a CSV, TSV or Excel file, or a DataFrame. Titles above the header and empty rows are skipped.

    Parameters
    ----------
    sheet
        A path or a DataFrame. All visible worksheets that have the `required` headings are read.
    required, known
        Headings, matched in any case and spacing and returned in this spelling. Other columns are kept.
    aliases
        Maps further headings to those of `required` and `known`.
    max_bytes
        The limit on the file's unpacked size; None for no limit.

    Raises
    ------
    TableError
        If the sheet is unreadable, ambiguous or lacks a `required` column.
    """
    names = {normalize_heading(alias): name for alias, name in (aliases or {}).items()}
    names |= {normalize_heading(name): name for name in (*known, *required)}
    source, candidates, are_worksheets = _parse_input(sheet, max_bytes or sys.maxsize)
    tables = [table for rows in candidates if (table := _find_header(rows, names, set(required)))]
    if not tables:
        raise TableError(f"{source} is empty.")
    best = max(tables, key=lambda table: table.score)
    if best.invalid_row:
        raise _create_row_error(source, best.invalid_row)
    if missing := [name for name in required if name not in best.columns]:
        headings = ", ".join(filter(None, best.header.cells))[:200]
        raise TableError(f"{source} has no column {', '.join(missing)}. Its headings are: {headings}.")
    # One matching heading is too few: a worksheet that documents the columns has one in each row.
    familiar = {*names.values(), *filter(None, best.columns)}
    selected = [
        table
        for table in tables
        if table is best
        or (
            are_worksheets
            and set(required) <= set(table.columns)
            and (len(familiar.intersection(table.columns)) > 1 or table.columns == best.columns)
        )
    ]
    return _join_tables(source, selected)


def _parse_input(sheet: SheetInput, max_bytes: int) -> tuple[str, Sequence[Iterable[Row]], bool]:
    """Return the sheet's name, its candidate tables, and whether those are worksheets."""
    if not isinstance(sheet, str | os.PathLike):
        return "The DataFrame", [_convert_dataframe(sheet)], False
    path = Path(sheet)
    try:
        if path.stat().st_size > max_bytes:
            raise TableError(f"{path.name} is over {max_bytes >> 20} MB, too large for a sheet.")
        data = path.read_bytes()
    except OSError as error:
        raise TableError(f"Cannot open {path.name}: {error.strerror}.") from error
    if data.startswith(_OLE_SIGNATURE):
        raise TableError(f"{path.name} is an old or password-protected workbook. Save it as .xlsx or CSV.")
    if not data.startswith(_ZIP_SIGNATURE):
        return path.name, parse_delimited(data), False
    from octgauge.tabular.workbook import parse_workbook

    return path.name, parse_workbook(data, path.name, max_bytes), True


def _convert_dataframe(frame: "pd.DataFrame") -> list[Row]:
    """Number the rows as `to_csv` would write them. A named index counts as a column."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise TableError(f"A sheet must be a path or a DataFrame, got {type(frame).__name__}.")
    if set(frame.index.names) - {None, *frame.columns}:
        frame = frame.reset_index(allow_duplicates=True)
    values = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [
        Row(line, list(map(format_typed_cell, row))) for line, row in enumerate([frame.columns, *values], 1)
    ]


def _find_header(raw_rows: Iterable[Row], names: Mapping[str, str], required: set[str]) -> _Table | None:
    def score_row(row: Row) -> tuple[int, int, int]:
        matches = {names.get(normalize_heading(cell)) for cell in row.cells} - {None}
        # Among rows with equally many known headings, the first wins; a title has fewer cells than a header.
        return len(matches & required), len(matches), min(sum(map(bool, row.cells)), 2)

    unescaped = (Row(line, list(map(unescape_cell, cells)), problem) for line, cells, problem in raw_rows)
    rows = (row for row in unescaped if any(row.cells) or row.problem)
    if not (top_rows := list(islice(rows, _HEADER_SEARCH_ROW_COUNT))):
        return None
    header = max(top_rows, key=score_row)
    return _Table(
        score=(*score_row(header), -header.line, len(header.cells)),
        header=header,
        columns=[names.get(normalize_heading(heading), heading) for heading in header.cells],
        body=chain(top_rows[top_rows.index(header) + 1 :], rows),
        invalid_row=next((row for row in top_rows if row.problem), None),
    )


def _join_tables(source: str, tables: Sequence[_Table]) -> Sheet:
    """Concatenate tables under the union of their columns."""
    spellings: dict[str, str] = {}
    indices = [_index_columns(source, table, spellings) for table in tables]
    columns = tuple(dict.fromkeys(chain.from_iterable(indices)))
    rows = {}
    for table, index_by_name in zip(tables, indices, strict=True):
        width = len(table.columns)
        order = [index_by_name.get(name, width) for name in columns]
        for row in table.body:
            if row.problem:
                raise _create_row_error(source, row)
            if any(row.cells[width:]):
                raise TableError(
                    f"{source}, line {row.line}: more cells than headings. Give each column a heading, and "
                    "put quotes around a value that holds the separator."
                )
            if row.cells != table.header.cells:  # concatenated files repeat it
                cells = row.cells + [""] * (width + 1 - len(row.cells))
                rows[row.line] = [cells[index] for index in order]
    return Sheet(columns, rows, source)


def _index_columns(source: str, table: _Table, spellings: dict[str, str]) -> dict[str, int]:
    """Map a table's headings, as earlier tables spell them, to their indices. Updates `spellings`."""
    names = [spellings.get(normalize_heading(name), name) for name in table.columns]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise TableError(f"{source} has more than one column {repeated[0]}. Remove or rename one.")
    spellings |= {key: name for name in names if (key := normalize_heading(name))}
    return {name: index for index, name in enumerate(names) if name}


def _create_row_error(source: str, row: Row) -> TableError:
    return TableError(f"{source}, line {row.line}: {row.problem}.")
