"""The parser of `dataset.csv`, the index of every kind of labelled set."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from octgauge.core.errors import DatasetError
from octgauge.datasets.splits import parse_split
from octgauge.tabular.cells import is_blank
from octgauge.tabular.reader import read_cells

INDEX_FILE_NAME = "dataset.csv"
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
PATH_COLUMNS = ("image", "boundaries", "lesions", "vessels", "large_vessels", "faz")
_CASE_COLUMNS = ("case", "group", "split")


@dataclass(frozen=True)
class IndexFile:
    """A parsed `dataset.csv`. `rows` maps line numbers to cells by column.

    Every row has `case`, `group` and `split`, empty where unstated and with one spelling of each value. A
    split stated on one row of a case is on all of them. Paths are relative to `path`, with forward slashes.
    """

    path: Path
    columns: tuple[str, ...]
    rows: dict[int, dict[str, str]]

    def get_file(self, line: int, column: str) -> Path | None:
        """Return the existing file that a cell names, or None if the cell is blank or the column absent."""
        cell = self.rows[line].get(column, "")
        return self.require_file(line, column) if cell else None

    def require_file(self, line: int, column: str) -> Path:
        """Return the existing file that a cell names."""
        cell = self.rows[line][column]
        file = self.path.parent / cell
        if not file.is_file():
            raise DatasetError(f"{self.path.name}, line {line}: {column} is {cell!r}, which is not a file.")
        return file


def find_index_file(path: Path) -> Path | None:
    """Return the index of a set that is given as its directory or as the index itself; None without one."""
    if path.is_file():
        return path if path.suffix.lower() in TABLE_SUFFIXES else None
    return next((file for file in sorted(path.glob("*")) if file.name.lower() == INDEX_FILE_NAME), None)


def read_index_columns(
    path: Path, *, known: Sequence[str] = (), aliases: Mapping[str, str] | None = None
) -> tuple[str, ...]:
    """Return the columns of a set's index without validating its rows; empty if it has no index."""
    index_path = find_index_file(path)
    if index_path is None:
        return ()
    return read_cells(index_path, known=(*PATH_COLUMNS, *_CASE_COLUMNS, *known), aliases=aliases).columns


def read_index_file(
    path: Path, *, known: Sequence[str] = (), aliases: Mapping[str, str] | None = None
) -> IndexFile:
    """Read and validate a set's index.

    Parameters
    ----------
    path
        The set's directory, or the index itself. It must have the column `image`, and at least one row.
    known, aliases
        Further columns, and other headings for any column, as in `read_cells`.
    """
    index_path = find_index_file(path)
    if index_path is None:
        raise DatasetError(f"{path} has no {INDEX_FILE_NAME} that lists its images.")
    known = (*PATH_COLUMNS, *_CASE_COLUMNS, "grader", *known)
    sheet = read_cells(index_path, required=("image",), known=known, aliases=aliases)
    rows = {line: dict(zip(sheet.columns, cells, strict=True)) for line, cells in sheet.rows.items()}
    if not rows:
        raise DatasetError(f"{index_path} lists no image.")
    spellings: dict[tuple[str, ...], str] = {}
    for line, row in rows.items():
        for column in row.keys() & PATH_COLUMNS:
            row[column] = "" if is_blank(row[column]) else Path(row[column].replace("\\", "/")).as_posix()
        # Two spellings of one case could put an eye on both sides of a split.
        for column in ("case", "group"):
            cell = row.get(column, "")
            words = unicodedata.normalize("NFKC", cell).casefold().rstrip(".").split()
            is_unstated = is_blank(cell) and (column == "case" or words != ["none"])
            row[column] = "" if is_unstated else spellings.setdefault((column, *words), cell)
        row["split"] = parse_split(row.get("split", ""), f"{index_path.name}, line {line}")
    _propagate_splits(rows.values())
    return IndexFile(index_path, sheet.columns, rows)


def get_unique_value(rows: Iterable[Mapping[str, str]], column: str, owner: str) -> str:
    """Return the one value that `rows` state in `column`, or "" for none. `owner` names them in the error."""
    values = sorted({row.get(column, "") for row in rows} - {""})
    if len(values) > 1:
        raise DatasetError(f"The {owner} has more than one {column}: {', '.join(values)}. Keep one.")
    return values[0] if values else ""


def _propagate_splits(rows: Iterable[dict[str, str]]) -> None:
    rows_by_owner: dict[str, list[dict[str, str]]] = {}
    for row in rows:
        owner = f"case {row['case']}" if row["case"] else f"image {row['image']}"
        rows_by_owner.setdefault(owner, []).append(row)
    for owner, owned_rows in rows_by_owner.items():
        split = get_unique_value(owned_rows, "split", owner)
        for row in owned_rows:
            row["split"] = split
