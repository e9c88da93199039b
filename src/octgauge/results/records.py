"""The typed record of each scan or failure, and its serialization for the cache."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.results.scan_row import ScanRow
from octgauge.results.schemas import MEASUREMENT_SCHEMAS, SCANS

_SCHEMAS_BY_NAME = {schema.name: schema for schema in MEASUREMENT_SCHEMAS}


@dataclass(frozen=True, kw_only=True)
class ScanRecord:
    """One row of `scans.csv`, and everything else that the cohort's files need of that scan.

    Attributes
    ----------
    scan_id
        Empty for a file that gave no scan.
    tables
        The typed rows of the other tables, by `TableSchema.name`.
    file_index
        The index of its file in `ScanSource.files`; None for the source's own path.
    summary
        Its entry in the report's list.
    has_images
        Whether the report has its images.
    file_digests
        The digest of each file that was written for it, by name.
    ignored_flags
        The flags that its file overruled.
    missing_metadata
        The names of the `MissingMetadata` that would give it more measurements.
    """

    row: ScanRow
    scan_id: str = ""
    tables: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    file_index: int | None = None
    summary: Mapping[str, Any] | None = None
    has_images: bool = False
    file_digests: Mapping[str, str] = field(default_factory=dict)
    ignored_flags: Sequence[str] = ()
    missing_metadata: Sequence[str] = ()

    @property
    def series(self) -> str:
        """The series as the metadata sheet addresses it."""
        return str(self.row.series or "")


def build_failure_record(reason: Reason, message: str, *, is_skipped: bool = False) -> ScanRecord:
    """Build the record of a file that gave no scan."""
    verdict = Verdict.SKIPPED if is_skipped else Verdict.ERROR
    return ScanRecord(row=ScanRow(verdict=verdict, reasons=(reason,), message=message))


def encode_records(records: Sequence[ScanRecord]) -> bytes:
    """Serialize as two lines of JSON. The tables have the second, so that they can be left unparsed."""
    headers = [vars(record) | {"row": SCANS.to_values(record.row), "tables": {}} for record in records]
    tables = [
        {name: list(map(_SCHEMAS_BY_NAME[name].to_values, rows)) for name, rows in record.tables.items()}
        for record in records
    ]
    return "\n".join(
        json.dumps(part, default=lambda number: number.item()) for part in (headers, tables)
    ).encode()


def decode_records(content: bytes, *, with_tables: bool) -> list[ScanRecord]:
    """Invert `encode_records`. Without `with_tables`, each record's `tables` is empty."""
    header_line, _, table_line = content.partition(b"\n")
    headers = json.loads(header_line)
    for header, tables in zip(headers, json.loads(table_line) if with_tables else (), strict=False):
        header["tables"] = {
            name: list(map(_SCHEMAS_BY_NAME[name].from_values, rows)) for name, rows in tables.items()
        }
    return [ScanRecord(**header | {"row": SCANS.from_values(header["row"])}) for header in headers]
