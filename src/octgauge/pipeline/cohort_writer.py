"""Write the cohort's tables, report and metadata template, streamed from its records."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.metadata.sheet import SourceMetadata
from octgauge.pipeline.export_writer import ExportWriter
from octgauge.pipeline.notes import CohortCounts
from octgauge.pipeline.runner import CohortRunner
from octgauge.report.cohort import ReportRow, write_report
from octgauge.results.records import ScanRecord
from octgauge.results.scan_row import ScanRow
from octgauge.results.schemas import ALL_SCHEMAS, MEASUREMENT_SCHEMAS, SCANS, get_sheet_column_names
from octgauge.storage.output_directory import OutputDirectory
from octgauge.tabular.writer import TableWriter

METADATA_TEMPLATE = "metadata_template.csv"
_MAX_LISTED_ERRORS = 5


@dataclass(frozen=True)
class _CohortEntry:
    """A record in its cohort. `original` is the record itself, unless it is a duplicate's."""

    path: str
    record: ScanRecord
    metadata: SourceMetadata
    original: ScanRecord
    original_metadata: SourceMetadata

    @property
    def is_duplicate(self) -> bool:
        return self.record is not self.original

    @cached_property
    def sheet_cells(self) -> dict[str, str]:
        return self.metadata.get_columns(self.record.series)

    @cached_property
    def conflicting_columns(self) -> list[str]:
        """The columns that both a duplicate and its original fill, with different values."""
        if not self.is_duplicate:
            return []
        own = self.record.row.get_description() | self.sheet_cells
        other = self.original.row.get_description() | self.original_metadata.get_columns(self.original.series)
        return [name for name in own if name != "spacing_source" and other.get(name, own[name]) != own[name]]

    def build_row(self) -> ScanRow:
        """A duplicate keeps its own description, and shows its original's outcome as the other tables do."""
        row = replace(
            self.record.row, path=self.path, duplicate=self.is_duplicate, **self.original.row.get_outcome()
        )
        if names := ", ".join(self.conflicting_columns):
            return replace(
                row, message=f"The copy that the tables use has the same pixels but another {names}."
            )
        return row


def write_cohort(cohort: CohortRunner, output: OutputDirectory, export: ExportWriter) -> CohortCounts:
    """Write the tables, the export's index and the report in one pass over the records."""
    counts = CohortCounts()
    headings = cohort.metadata.columns
    sheet_columns = get_sheet_column_names(headings)
    with ExitStack() as stack:
        writers = {
            schema.name: TableWriter(
                stack.enter_context(output.open_file(schema.file_name)), schema, sheet_columns
            )
            for schema in ALL_SCHEMAS
        }
        stack.enter_context(
            export.open_indexes({original.modality for original in cohort.originals.values()})
        )

        def write_entries() -> Iterator[ReportRow]:
            for entry in _generate_entries(cohort, with_tables=True):
                record, row = entry.record, entry.build_row()
                cells = [entry.sheet_cells.get(heading) for heading in headings]
                writers[SCANS.name].write_rows(record.scan_id, [row], cells)
                if not entry.is_duplicate:
                    for schema in MEASUREMENT_SCHEMAS:
                        writers[schema.name].write_rows(
                            record.scan_id, record.tables.get(schema.name, ()), cells
                        )
                    export.add_scan(record, entry.sheet_cells)
                    output.retain_files(record.file_digests)
                _count_entry(entry, counts)
                summary = entry.original.summary
                yield ReportRow(
                    row.path,
                    row.verdict,
                    row.reasons,
                    record.scan_id,
                    summary,
                    row.message,
                    entry.sheet_cells,
                )

        write_report(write_entries(), output.open_file)
    return counts


def write_metadata_template(cohort: CohortRunner, output: OutputDirectory) -> None:
    """Write a row for each scan, unless the user has edited the previous template."""
    if output.is_replaceable(METADATA_TEMPLATE):
        rows = (
            entry.metadata.build_template_row(entry.path, entry.record.series)
            for entry in _generate_entries(cohort, with_tables=False)
            if entry.record.scan_id or Reason.CONFLICT in entry.record.row.reasons
        )
        output.write_file(METADATA_TEMPLATE, cohort.metadata.encode_template(rows))


def _generate_entries(cohort: CohortRunner, *, with_tables: bool) -> Iterator[_CohortEntry]:
    for source_index, source in enumerate(cohort.sources):
        metadata = cohort.metadata.get_source_metadata(source)
        for record_index, record in enumerate(cohort.load_records(source_index, with_tables=with_tables)):
            path = source.path if record.file_index is None else source.files[record.file_index]
            original, original_metadata = record, metadata
            chosen = cohort.originals.get(record.scan_id)
            if chosen is not None and (chosen.source_index, chosen.record_index) != (
                source_index,
                record_index,
            ):
                original = cohort.load_records(chosen.source_index)[chosen.record_index]
                original_metadata = cohort.metadata.get_source_metadata(cohort.sources[chosen.source_index])
            yield _CohortEntry(str(path), record, metadata, original, original_metadata)


def _count_entry(entry: _CohortEntry, counts: CohortCounts) -> None:
    record, row = entry.record, entry.record.row
    if entry.is_duplicate:
        counts.duplicates += 1
        counts.conflicting_duplicates += bool(entry.conflicting_columns)
        return
    counts.verdicts[row.verdict] += 1
    if row.modality:
        counts.modalities[row.modality] += 1
        counts.missing_metadata.update(record.missing_metadata)
        counts.ignored_flags.update(record.ignored_flags)
        counts.without_sheet_row += not entry.metadata.has_row(record.series)
    if row.verdict is Verdict.ERROR and len(counts.first_errors) < _MAX_LISTED_ERRORS:
        counts.first_errors.append((entry.path, row.message))
