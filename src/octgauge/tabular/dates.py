"""Parse a column of dates and times as people type them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from octgauge.core.errors import TableError
from octgauge.tabular.cells import is_blank

_NUMERIC_DATE = re.compile(r"(?<![\d:])(\d{1,2})([./ -]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])")
_SPREADSHEET_SERIAL = re.compile(r"[2-6]\d{4}([.,]\d+)?")  # 1954 to 2091
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# dateutil inverts the sign of "GMT+1", as POSIX does. People and JavaScript do not.
_UTC_PREFIX = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)")
_ZONE_COMMENT = re.compile(r" \([^()]*\)$")
_MAX_CELL_LENGTH = 100
_ANY_ORDER = "any"


def parse_datetimes(cells: Mapping[int, str], column: str, source: str) -> dict[int, datetime | None]:
    """Parse one column. Its unambiguous cells, such as 25/03/2024, decide the order of day and month.

    Parameters
    ----------
    cells
        The column's text by line number.
    column, source
        The column's heading and the file's name, for error messages.

    Returns
    -------
    dict
        By line number, a timezone-aware datetime (UTC if the cell has no offset), or None for a blank cell.

    Raises
    ------
    TableError
        Naming the line of a cell that is no complete date, or whose day and month cannot be told apart.
    """
    candidates = {text: _parse_candidates(text) for text in set(cells.values()) if not is_blank(text)}
    orders = {"day", "month", "year"}
    for line, text in cells.items():
        if text not in candidates or _ANY_ORDER in candidates[text]:
            continue
        if not candidates[text]:
            raise _create_error(source, line, column, text, "which is not a complete date")
        if not (orders := orders & candidates[text].keys()):
            raise _create_error(source, line, column, text, "but earlier lines order day and month otherwise")
    values: dict[int, datetime | None] = {}
    for line, text in cells.items():
        allowed = {
            value for order, value in candidates.get(text, {}).items() if order in {*orders, _ANY_ORDER}
        }
        if len(allowed) > 1:
            readings = " or ".join(f"{value.day} {value:%B %Y}" for value in sorted(allowed))
            raise _create_error(source, line, column, text, f"which is ambiguous: {readings}")
        values[line] = next(iter(allowed), None)
    return values


def _create_error(source: str, line: int, column: str, text: str, problem: str) -> TableError:
    return TableError(f"{source}, line {line}: {column} is {text[:40]!r}, {problem}. Write it as YYYY-MM-DD.")


def _parse_candidates(text: str) -> dict[str, datetime]:
    """Return the valid readings of a cell, by the field that comes first in it."""
    text = _UTC_PREFIX.sub("", _ZONE_COMMENT.sub("", text.strip()[:_MAX_CELL_LENGTH]))
    if _SPREADSHEET_SERIAL.fullmatch(text):
        seconds = round(float(text.replace(",", ".")) * 86400)
        return {_ANY_ORDER: _SPREADSHEET_EPOCH + timedelta(seconds=seconds)}
    spellings = {_ANY_ORDER: text}
    if match := _NUMERIC_DATE.search(text):
        first, separator, second, last = match.groups()
        fields = {"day": (last, second, first), "month": (last, first, second)}
        if separator == "-" and len(first) == len(last) == 2:
            fields["year"] = first, second, last
        spellings = {
            order: f"{text[: match.start()]}{_expand_year(year)}-{month:0>2}-{day:0>2}{text[match.end() :]}"
            for order, (year, month, day) in fields.items()
            if int(month) <= 12  # dateutil would swap day and month
        }
    elif text.isdecimal() and not re.match(r"(19|20)\d\d(0\d|1[0-2])\d\d", text):
        return {}  # only YYYYMMDD is unambiguous without separators
    candidates = {}
    for order, spelling in spellings.items():
        with suppress(ValueError, OverflowError):
            candidates[order] = _parse_complete(spelling)
    return candidates


def _expand_year(year: str) -> int:
    return parser.parserinfo().convertyear(int(year))


def _parse_complete(text: str) -> datetime:
    # dateutil fills absent fields from `default`, so two defaults reveal an incomplete date.
    value, other = (
        parser.parse(text, default=default, tzinfos=_resolve_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if value != other:
        raise ValueError("incomplete date")
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def _resolve_offset(name: str | None, offset_seconds: int | None) -> int | None:
    if name and offset_seconds is None:
        raise ValueError("time zone abbreviations are ambiguous")
    return offset_seconds
