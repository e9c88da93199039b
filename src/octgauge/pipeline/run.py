"""One run of `check` on an output directory, from its lock to `run.json`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from octgauge.core.modality import Modality
from octgauge.core.quality import Verdict
from octgauge.metadata.sheet import CohortMetadata
from octgauge.pipeline.choices import ReportImages
from octgauge.pipeline.cohort_writer import write_cohort, write_metadata_template
from octgauge.pipeline.config import CheckConfig, ExecutionOptions
from octgauge.pipeline.export_writer import ExportWriter
from octgauge.pipeline.notes import generate_notes, generate_stack_hint
from octgauge.pipeline.result import REPORT_PAGE, CheckResult
from octgauge.pipeline.runner import CohortRunner
from octgauge.pipeline.scan_access import ScanAccess
from octgauge.readers.source import ScanSource
from octgauge.results.schemas import ALL_SCHEMAS
from octgauge.results.segmentation_file import SEGMENTATION_DIRECTORIES
from octgauge.results.stored_table import StoredTable
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.result_cache import ResultCache
from octgauge.storage.run_info import RUN_FILE, read_run_info, write_run_info

FORMAT_VERSION = 2
_COHORT_FILES = (*(schema.file_name for schema in ALL_SCHEMAS), "paths.js", REPORT_PAGE, RUN_FILE)
_DERIVED_TABLES = {"measurements.csv": "review", "changes.csv": "compare-visits"}


def run_check(
    sources: Sequence[ScanSource],
    metadata: CohortMetadata,
    output: str | PathLike[str] | None,
    config: CheckConfig,
    images: ReportImages,
    execution: ExecutionOptions,
    settings: Mapping[str, Any],
) -> CheckResult:
    """Process the sources and write the results. `settings` is recorded in `run.json`.

    A run that measures nothing removes nothing. If `output` holds measured scans, such a run writes its
    tables to a temporary directory instead.
    """
    temporary = None
    if output is None:
        temporary = TemporaryDirectory(prefix="octgauge-")
        output = temporary.name
    with ExitStack() as stack:
        directory = stack.enter_context(OutputDirectory(output))
        directory.begin_run("check", entry_page=REPORT_PAGE)
        directory.require_no_foreign_files(_COHORT_FILES)
        cache = stack.enter_context(ResultCache(directory))
        export_writer = ExportWriter(directory, config.export)
        cohort = CohortRunner(sources, metadata, config, directory, cache, export_writer.is_protected)
        reused_count = cohort.update_records(images, execution)

        notes = []
        if not cohort.originals and _has_measured_scans(directory.path):
            notes.append(f"The earlier results in {directory.path} were left as they are.")
            temporary = TemporaryDirectory(prefix="octgauge-")
            directory = stack.enter_context(OutputDirectory(temporary.name))
            export_writer = ExportWriter(directory, ())
        counts = write_cohort(cohort, directory, export_writer)
        write_metadata_template(cohort, directory)
        if cohort.originals:
            export_writer.remove_stale_files()
            for subdirectory in (*SEGMENTATION_DIRECTORIES.values(), "report"):
                directory.remove_stale_files(subdirectory)
        verdict_counts = {verdict: counts.verdicts[verdict] for verdict in Verdict}
        run_counts = (
            verdict_counts | {m: counts.modalities[m] for m in Modality} | {"duplicates": counts.duplicates}
        )
        details = {"models": config.models.describe_hashes(), "settings": settings, "counts": run_counts}
        write_run_info(directory, "check", details, format_version=FORMAT_VERSION)
        tables = {schema.name: StoredTable(directory.path, schema) for schema in ALL_SCHEMAS}

    origins = cohort.list_origins()
    notes += [*generate_notes(counts, metadata), *generate_stack_hint(sources, origins.values())]
    for name, command in _DERIVED_TABLES.items():
        if (directory.path / name).exists():
            notes.append(f"{name} is from before this run. To update it: octgauge {command} {directory.path}")
    return CheckResult(
        folder=directory.path,
        counts=verdict_counts,
        duplicates=counts.duplicates,
        reused=reused_count,
        first_errors=tuple(counts.first_errors),
        notes=(*notes, *export_writer.get_notes(), *directory.describe_backups()),
        _tables=tables,
        _scans=ScanAccess(directory.path, config, origins),
        _temporary_directory=temporary,
    )


def _has_measured_scans(directory: Path) -> bool:
    counts = (read_run_info(directory) or {}).get("counts", {})
    return any(counts.get(modality) for modality in Modality)
