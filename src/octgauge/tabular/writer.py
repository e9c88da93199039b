"""Write tables as CSV in which text cannot run as a formula."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, Generic

import numpy as np

from octgauge.tabular.cells import FORMULA_PATTERN, NUMBER_PATTERN
from octgauge.tabular.schema import DECIMALS, Column, Row, TableSchema, to_cell

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELL_COUNT = 1_000_000


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        return f"'{value}" if FORMULA_PATTERN.match(value) and not NUMBER_PATTERN.fullmatch(value) else value
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return (
            "" if math.isnan(value) else f"{value:.7g}" if isinstance(value, np.float32) else f"{value:.12g}"
        )
    return "" if value is None else _format_cell(str(value))


def encode_csv_rows(rows: Iterable[Iterable[object]]) -> bytes:
    """Encode rows as UTF-8 CSV. None and NaN are blank, and text that looks like a formula stays text."""
    return _encode_text_rows(map(_format_cell, row) for row in rows)


def _encode_text_rows(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")


class RowWriter:
    """Streams a table to a binary file: the header at once, then rows as they come."""

    def __init__(self, stream: IO[bytes], columns: Sequence[str]) -> None:
        self._stream, self._columns = stream, tuple(columns)
        stream.write(encode_csv_rows([self._columns]))

    def write_rows(self, rows: Iterable[Mapping[str, object]]) -> None:
        """Append rows; a column that a row lacks is blank."""
        self._stream.write(encode_csv_rows(map(row.get, self._columns) for row in rows))


class TableWriter(Generic[Row]):
    """Streams typed rows to a binary file. `extra_columns` follow the schema's."""

    def __init__(
        self, stream: IO[bytes], schema: TableSchema[Row], extra_columns: Sequence[str] = ()
    ) -> None:
        self._stream, self._schema = stream, schema
        stream.write(encode_csv_rows([[*schema.column_names, *extra_columns]]))

    def write_rows(self, scan_id: str, rows: Iterable[Row], extra_cells: Sequence[object] = ()) -> None:
        """Append one scan's rows, each with the same `extra_cells`."""
        # The main process writes every row of a cohort, so each column is formatted in one tight loop.
        values = zip(*map(self._schema.to_values, rows), strict=True)
        if columns := [_format_values(*pair) for pair in zip(self._schema.columns[1:], values, strict=False)]:
            ending = tuple(map(_format_cell, extra_cells))
            self._stream.write(
                _encode_text_rows((scan_id, *cells, *ending) for cells in zip(*columns, strict=True))
            )


def _format_values(column: Column, values: Sequence[Any]) -> list[str]:
    """Format one column as `_format_cell(to_cell(value))` does."""
    if column.value_type is float:
        return [
            "" if value is None or not math.isfinite(value) else f"{round(float(value), DECIMALS) + 0.0:.12g}"
            for value in values
        ]
    texts = {value: _format_cell(to_cell(value)) for value in set(values)}
    return [texts[value] for value in values]


def write_dataframe(stream: IO[bytes], frame: "pd.DataFrame") -> None:
    """Write a DataFrame as `encode_csv_rows` does, without its index, and a block of rows at a time."""
    stream.write(encode_csv_rows([frame.columns]))
    arrays = [column.array for _, column in frame.items()]
    block_size = _BLOCK_CELL_COUNT // (len(arrays) + 1) + 1
    for start in range(0, len(frame), block_size):
        columns = [_format_column(array[start : start + block_size]) for array in arrays]
        stream.write(_encode_text_rows(zip(*columns, strict=True)))


def encode_dataframe(frame: "pd.DataFrame") -> bytes:
    """Return what `write_dataframe` writes."""
    stream = io.BytesIO()
    write_dataframe(stream, frame)
    return stream.getvalue()


def _format_column(array: "pd.api.extensions.ExtensionArray") -> list[str]:
    import pandas as pd

    # These two types hold nearly all the cells of a wide table.
    if isinstance(array, pd.Categorical):
        labels = [*map(_format_cell, array.categories), ""]
        return [labels[code] for code in array.codes.tolist()]
    if array.dtype.name == "float64":
        return ["" if value != value else f"{value:.12g}" for value in np.asarray(array).tolist()]
    return ["" if value is pd.NA or value is pd.NaT else _format_cell(value) for value in array]
