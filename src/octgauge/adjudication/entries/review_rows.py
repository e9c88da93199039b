"""Convert between the rows of a review file and `ReviewEntry`."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from octgauge.adjudication.entries.common_columns import CommonColumns, format_common_cells, parse_flag
from octgauge.adjudication.entries.entry import ReviewEntry
from octgauge.core.errors import TableError
from octgauge.core.sectors import ETDRS_SECTORS
from octgauge.datasets.grade_cells import parse_grades
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.results.review_schema import DECISION_SPELLINGS, Decision, normalize_keyword
from octgauge.tabular.cells import is_blank


def parse_review_rows(sheet: pd.DataFrame, common: CommonColumns) -> Iterator[ReviewEntry]:
    """Yield an entry for each row that holds a review, or that withdraws one by naming only its reviewer."""
    for line, row, grade_row in zip(sheet.index, sheet.to_dict("records"), parse_grades(sheet), strict=True):
        location = common.format_location(line)
        common.parse_scan_id(line, row["scan_id"])
        decision = _parse_decision(row["decision"], location)
        rejected_sectors = _parse_sectors(row["rejected_fields"], location)
        grades = {
            name: int(grade) for name, grade in zip(ARTIFACTS, grade_row, strict=True) if np.isfinite(grade)
        }
        has_content = decision or rejected_sectors or grades or not is_blank(row["note"])
        # A row with only a scan_id lists a scan that nobody has reviewed yet.
        if has_content or (row["reviewer"] and is_blank(row["boundary"])):
            yield ReviewEntry(
                **common.parse_fields(line, row),
                decision=decision,
                note=row["note"],
                rejected_sectors=rejected_sectors,
                grades=grades,
                blind=parse_flag(row, "blind", location),
                audit=parse_flag(row, "audit", location),
            )


def format_review_row(entry: ReviewEntry) -> dict[str, object]:
    """Return an entry's cells by column."""
    return format_common_cells(entry) | {
        "decision": entry.decision,
        "note": entry.note,
        "rejected_fields": " ".join(entry.rejected_sectors),
        **entry.grades,
        "blind": entry.blind,
        "audit": entry.audit,
    }


def _parse_decision(text: str, location: str) -> Decision | None:
    decision = DECISION_SPELLINGS.get(normalize_keyword(text))
    if decision is None and not is_blank(text):
        raise TableError(f"{location}: the decision is {text[:40]!r}. Write accept or reject.")
    return decision


def _parse_sectors(text: str, location: str) -> tuple[str, ...]:
    names = set() if is_blank(text) else set(re.findall(r"\w+", text.upper()))
    if unknown := sorted(names - set(ETDRS_SECTORS)):
        raise TableError(
            f"{location}: {unknown[0][:40]!r} is not an ETDRS field ({' '.join(ETDRS_SECTORS)})."
        )
    return tuple(sector for sector in ETDRS_SECTORS if sector in names)
