"""Convert between the rows of a corrections table and `CorrectionEntry`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from octgauge.adjudication.entries.common_columns import CommonColumns, format_common_cells
from octgauge.adjudication.entries.entry import CorrectionEntry, CorrectionPoint, EntryKey
from octgauge.core.errors import TableError
from octgauge.results.review_schema import CorrectionTarget
from octgauge.tabular.cells import is_blank, normalize_heading
from octgauge.tabular.numbers import parse_number_column

_COORDINATE_DECIMALS = 4  # so that a stored point equals the file's when that is merged again
_TARGET_SPELLINGS = {normalize_heading(target): target for target in CorrectionTarget} | {
    "gridcenter": CorrectionTarget.GRID_CENTRE
}


def parse_correction_rows(sheet: pd.DataFrame, common: CommonColumns) -> list[CorrectionEntry]:
    """Group the rows that name a `boundary` into entries. Rows without x and y give a withdrawal.

    Whether the points fit their scan is checked later, against its stored segmentation.
    """
    coordinates = zip(*(_parse_coordinates(sheet, column) for column in ("bscan", "x", "y")), strict=True)
    entries: dict[EntryKey, CorrectionEntry] = {}
    points: dict[EntryKey, dict[int, CorrectionPoint]] = defaultdict(dict)
    for line, row, (bscan, x, y) in zip(sheet.index, sheet.to_dict("records"), coordinates, strict=True):
        location = common.format_location(line)
        if is_blank(row["boundary"]):
            if x is not None or y is not None:
                raise TableError(f"{location}: the point has no boundary. Name the boundary in every row.")
            continue
        boundary = _TARGET_SPELLINGS.get(normalize_heading(row["boundary"]), row["boundary"])
        entry = CorrectionEntry(
            **common.parse_fields(line, row),
            boundary=boundary,
            bscan=_parse_bscan_index(bscan, boundary, location),
            slab=row["slab"] if boundary is CorrectionTarget.FAZ and not is_blank(row["slab"]) else "",
        )
        key = entry.key
        if key not in entries or entry.is_later_than(entries[key]):
            entries[key] = entry
        if x is not None:
            points[key][line] = CorrectionPoint(
                "" if is_blank(row["segment"]) else row["segment"], bscan, x, y
            )
        elif y is not None:
            raise TableError(f"{location}: x is blank. Give the point's column.")
    return [
        replace(entry, points=tuple(points[key].values()), source=common.source, lines=tuple(points[key]))
        for key, entry in entries.items()
    ]


def format_correction_rows(entry: CorrectionEntry) -> Iterator[dict[str, object]]:
    """Yield an entry's rows, as cells by column."""
    cells = format_common_cells(entry) | {
        "boundary": entry.boundary,
        "bscan": entry.bscan,
        "slab": entry.slab,
    }
    if entry.is_withdrawal:
        yield cells
    for point in entry.points:
        yield cells | point._asdict()


def _parse_coordinates(sheet: pd.DataFrame, column: str) -> Sequence[float | None]:
    values = parse_number_column(sheet, column).round(_COORDINATE_DECIMALS).tolist()
    return [None if math.isnan(value) else value for value in values]


def _parse_bscan_index(bscan: float | None, boundary: str, location: str) -> int | None:
    """Return the B-scan that the entry belongs to. A grid centre and a FAZ outline belong to the scan."""
    if boundary in (CorrectionTarget.GRID_CENTRE, CorrectionTarget.FAZ):
        return None
    if bscan is None or bscan < 0 or not bscan.is_integer():
        value = "blank" if bscan is None else f"{bscan:g}"
        raise TableError(f"{location}: bscan is {value}. Give the B-scan's index, a whole number from 0.")
    return int(bscan)
