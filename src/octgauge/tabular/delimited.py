"""Parse CSV and TSV text into rows."""

import csv
import io
from collections.abc import Iterator

from octgauge.tabular.row import Row

_DELIMITERS = ",;\t|"
_UNCLOSED_QUOTE = (
    'a quote (") opens a cell and is not closed, so the following lines would be lost. Close or remove it'
)
_MIN_COLUMNS_TO_RECOGNIZE_ROW = 3


def parse_delimited(data: bytes) -> list[Iterator[Row]]:
    """Return the rows of UTF-8, UTF-16 or Windows-1252 text, lazily, once for each possible delimiter."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    # With the appended lines, an unclosed quote always spans several lines, even in the last row.
    lines = list(io.StringIO(f"{text or ''}\n\n", newline=""))
    return [_parse_rows(lines, delimiter) for delimiter in _DELIMITERS]


def _parse_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            is_unclosed = reader.line_num > start + 1 and _has_stray_quote(
                lines[start : reader.line_num], delimiter, len(cells)
            )
            yield Row(start + 1, cells, _UNCLOSED_QUOTE if is_unclosed else "")
            start = reader.line_num
    except csv.Error:
        too_long = f"a cell exceeds {csv.field_size_limit():,} characters. Save the table again as CSV"
        yield Row(start + 1, [], _UNCLOSED_QUOTE if reader.line_num > start + 1 else too_long)


def _has_stray_quote(lines: list[str], delimiter: str, cell_count: int) -> bool:
    """Whether a record spans `lines` because of a stray quote, and not of a line break in a cell."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    # A second stray quote closes the first. Then each line is a complete row by itself.
    return cell_count >= _MIN_COLUMNS_TO_RECOGNIZE_ROW and all(
        line.count(delimiter) == cell_count - 1 for line in lines if line.strip()
    )
