"""Read the tables that `check` wrote. pandas is imported on demand, since `check` itself does not need it."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from octgauge.core.errors import OutputError, TableError
from octgauge.results.schemas import LESIONS, get_sheet_column_names
from octgauge.storage.run_info import read_run_info
from octgauge.tabular.cells import unescape_cell
from octgauge.tabular.schema import ID_COLUMN, TableSchema

if TYPE_CHECKING:
    import pandas as pd

MAX_BUFFERED_BYTES = 2**20  # a table this small is held in memory, and so outlives its file
# The sheet's columns follow these, and may have names that octgauge has used for its own since.
_VERSION_1_COLUMN_COUNTS = {"scans": 24, "bscans": 11, "thickness": 10, "angiograms": 18, "vessels": 15}


def read_result_table(
    directory: Path, schema: TableSchema[Any], *, columns: Sequence[str] | None = None
) -> "pd.DataFrame":
    """Read one table of a results directory, of any format version.

    Parameters
    ----------
    directory
        The output directory of `check`.
    schema
        The table. Columns that an earlier version did not write are blank, and so is its `lesions.csv`.
    columns
        For tables of millions of rows: only these of the declared columns are read, and text is categorical.

    Returns
    -------
    pandas.DataFrame
        The declared columns, then the sheet's, which stay text. A blank cell is NaN.
    """
    path = directory / schema.file_name
    is_absent = schema is LESIONS and not path.exists()
    source = io.BytesIO(",".join(schema.column_names).encode()) if is_absent else path
    is_version_1 = (read_run_info(directory) or {}).get("format_version") == 1
    own_count = _VERSION_1_COLUMN_COUNTS.get(schema.name) if is_version_1 else None
    return _parse_table(source, schema, columns=columns, own_column_count=own_count)


def _parse_table(
    source: Path | io.BytesIO,
    schema: TableSchema[Any],
    *,
    columns: Sequence[str] | None = None,
    own_column_count: int | None = None,
) -> "pd.DataFrame":
    import pandas as pd

    numeric = {column.name for column in schema.columns if column.is_number}
    text_type = str if columns is None else "category"
    declared = schema.column_names if columns is None else columns
    try:
        with source.open("rb") if isinstance(source, Path) else source as file:
            headings = list(pd.read_csv(file, nrows=0).columns)
            if not {ID_COLUMN, *schema.keys} <= set(headings):
                raise ValueError("a key column is missing")
            if own_column_count is not None:
                headings[own_column_count:] = get_sheet_column_names(headings[own_column_count:])
            all_headings = headings
            headings = [name for name in headings if columns is None or name in columns]
            file.seek(0)
            types = {name: text_type for name in headings if name not in numeric}
            frame = pd.read_csv(
                file,
                header=0,
                names=all_headings,
                usecols=headings,
                dtype=types,
                keep_default_na=False,
                na_values=[""],
            )
        for name in numeric & set(headings):
            frame[name] = pd.to_numeric(frame[name])
    except (OSError, ValueError) as error:
        raise TableError(
            f"{schema.file_name} is missing, or is not as check wrote it. Run check again to restore it."
        ) from error
    for name in types:
        if escaped := {text: unescape_cell(text) for text in frame[name].dropna().unique() if text[0] == "'"}:
            frame[name] = frame[name].astype(object).replace(escaped).astype(text_type)
    for name in declared:
        if name not in frame:
            frame[name] = pd.Series(index=frame.index, dtype=float if name in numeric else text_type)
    ordered = [*declared, *(name for name in headings if name not in declared)]
    return frame[ordered].rename(columns=unescape_cell)


class StoredTable:
    """A table as one run left it. It is read on demand, and never shows a later run's values."""

    def __init__(self, directory: Path, schema: TableSchema[Any]) -> None:
        self._path, self._schema = directory / schema.file_name, schema
        self._state = self._get_file_state()
        self._content = self._path.read_bytes() if self._path.stat().st_size <= MAX_BUFFERED_BYTES else None

    def require_unchanged(self) -> None:
        """Raise `OutputError` if the file has been replaced or removed since."""
        if self._get_file_state() != self._state:
            raise OutputError(
                f"{self._path} has been replaced or removed since this result's run. Call check again."
            )

    def read_frame(self) -> "pd.DataFrame":
        """Return the table as `read_result_table` does."""
        if self._content is None:
            self.require_unchanged()
        source = self._path if self._content is None else io.BytesIO(self._content)
        return _parse_table(source, self._schema)

    def _get_file_state(self) -> tuple[int, int] | None:
        try:
            stat = self._path.stat()
        except FileNotFoundError:
            return None
        return stat.st_size, stat.st_mtime_ns
