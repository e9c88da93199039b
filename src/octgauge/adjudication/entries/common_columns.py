"""Parse and format the columns that review rows and correction rows share."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from octgauge.adjudication.entries.entry import Entry
from octgauge.core.errors import TableError
from octgauge.results.review_schema import (
    FLAG_SPELLINGS,
    SCAN_ID_PATTERN,
    normalize_keyword,
    normalize_reviewer_name,
)
from octgauge.tabular.cells import is_blank
from octgauge.tabular.dates import parse_datetimes

STORE_COLUMNS = ("adjudicates", "file_id")  # follow those of `review_schema` in the stored tables
COMMON_COLUMNS = ("scan_id", "reviewer", "reviewed_at", "renamed_from", *STORE_COLUMNS)
_SCAN_ID = re.compile(SCAN_ID_PATTERN)


class CommonColumns:
    """The shared columns of one sheet, which has all of `COMMON_COLUMNS`."""

    def __init__(self, sheet: pd.DataFrame) -> None:
        self.source: str = sheet.attrs["source"]
        self._times = parse_datetimes(sheet.reviewed_at.to_dict(), "reviewed_at", self.source)
        names = sheet.reviewer[sheet.reviewer != ""].unique()
        self._names = list({normalize_reviewer_name(name): name for name in reversed(names)}.values())

    def format_location(self, line: int) -> str:
        return f"{self.source}, line {line}"

    def parse_scan_id(self, line: int, text: str) -> str:
        if not _SCAN_ID.fullmatch(scan_id := text.lower()):
            raise TableError(
                f"{self.format_location(line)}: {text[:40]!r} is not a scan_id (s and 16 hex digits)."
            )
        return scan_id

    def parse_fields(self, line: int, row: Mapping[str, str]) -> dict[str, Any]:
        """Return the fields of `Entry`. A blank reviewer is the sheet's only one, or else stays blank."""
        location = self.format_location(line)
        if not row["reviewer"] and len(self._names) > 1:
            raise TableError(f"{location}: the reviewer is blank, and the file names several. Fill it in.")
        if timestamp := self._times[line]:
            # Stored timestamps have milliseconds, and must equal the file's when it is merged again.
            timestamp = timestamp.replace(microsecond=timestamp.microsecond // 1000 * 1000)
        former_names = (name.strip() for name in row["renamed_from"].splitlines())
        return {
            "scan_id": self.parse_scan_id(line, row["scan_id"]),
            "reviewer": row["reviewer"] or next(iter(self._names), ""),
            "reviewed_at": timestamp,
            "renamed_from": tuple(name for name in former_names if not is_blank(name)),
            "adjudicates": parse_flag(row, "adjudicates", location),
            "file_id": "" if is_blank(row["file_id"]) else row["file_id"],
            "location": location,
        }


def parse_flag(row: Mapping[str, str], column: str, location: str) -> bool:
    """Return a cell as a Boolean; a blank is false."""
    keyword = normalize_keyword(row[column])
    if is_blank(row[column]) or keyword in FLAG_SPELLINGS:
        return FLAG_SPELLINGS.get(keyword, False)
    with suppress(ValueError):
        if (value := float(keyword.replace(",", "."))) in (0, 1):
            return value == 1
    raise TableError(f"{location}: {column} is {row[column][:40]!r}. Write 1 or 0.")


def format_common_cells(entry: Entry) -> dict[str, object]:
    """Return an entry's cells in `COMMON_COLUMNS`."""
    return {
        "scan_id": entry.scan_id,
        "reviewer": entry.reviewer,
        "reviewed_at": entry.reviewed_at and entry.reviewed_at.isoformat(timespec="milliseconds"),
        "renamed_from": "\n".join(entry.renamed_from),
        "adjudicates": entry.adjudicates,
        "file_id": entry.file_id,
    }
