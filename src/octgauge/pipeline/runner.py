"""Bring a cohort's records and per-scan files up to date, processing only what has changed."""

import heapq
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from octgauge.core.modality import Modality
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.inference.model_reference import is_picklable
from octgauge.metadata.sheet import CohortMetadata
from octgauge.parallel import WorkerDied, map_items
from octgauge.pipeline.cache_keys import compute_config_key, compute_source_keys, compute_source_size
from octgauge.pipeline.choices import ReportImages
from octgauge.pipeline.config import CheckConfig, ExecutionOptions
from octgauge.pipeline.process_scan import ProcessedSource, SourceJob, process_source
from octgauge.pipeline.scan_access import ScanOrigin
from octgauge.readers.source import ArraySource, FileFormat, ScanSource
from octgauge.results.records import ScanRecord, build_failure_record, decode_records, encode_records
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.result_cache import ResultCache

MAX_WORST_SCANS = 500  # that have images under `--report worst`
# A job of this size finishes before workers would have imported their libraries.
SMALL_JOB_SOURCES = 16
SMALL_JOB_BYTES = 8 * 2**20
_WORST_FIRST = (Verdict.POOR, Verdict.SUFFICIENT, Verdict.UNGRADED)
_TRANSIENT_REASONS = frozenset({Reason.CRASHED, Reason.MODEL_FAILED})


class Original(NamedTuple):
    """The copy of a scan that represents its duplicates. The least is the best described, then the first."""

    negative_fact_count: int
    source_index: int
    record_index: int
    verdict: Verdict
    severity: float
    modality: Modality | None


class CohortRunner:
    """The sources in order, with their records in the cache. Memory holds only a few values of each.

    `is_protected` says of a file's name whether the existing file must be left as it is.
    """

    def __init__(
        self,
        sources: Sequence[ScanSource],
        metadata: CohortMetadata,
        config: CheckConfig,
        output: OutputDirectory,
        cache: ResultCache,
        is_protected: Callable[[str], bool],
    ) -> None:
        self.sources, self.metadata = sources, metadata
        self._config, self._output, self._cache, self._is_protected = config, output, cache, is_protected
        config_key = compute_config_key(config)
        self._keys = [
            compute_source_keys(s, metadata.get_source_metadata(s), config, config_key) for s in sources
        ]
        self.originals: dict[str, Original] = {}

    def load_records(self, source_index: int, *, with_tables: bool = False) -> list[ScanRecord]:
        """Load a source's records from the cache; there are none before it is processed."""
        content = self._cache.get(self._keys[source_index].records)
        return decode_records(content, with_tables=with_tables) if content else []

    def list_origins(self) -> dict[str, ScanOrigin]:
        """Return the source of each measured scan, by ID."""
        sources = (
            (scan_id, o.modality, self.sources[o.source_index]) for scan_id, o in self.originals.items()
        )
        return {
            scan_id: ScanOrigin(
                modality, _to_absolute_source(source), self.metadata.get_source_metadata(source)
            )
            for scan_id, modality, source in sources
        }

    def update_records(self, images: ReportImages, execution: ExecutionOptions) -> int:
        """Process the sources that need it, and return the number that did not."""
        # The worst scans are known only at the end, so a large cohort gets their images in a second pass.
        is_small = len(self.sources) <= MAX_WORST_SCANS
        by_verdict = {ReportImages.ALL: tuple(Verdict), ReportImages.WORST: _WORST_FIRST if is_small else ()}
        with_images: Container[str] = by_verdict.get(images, ())
        pending = [index for index in range(len(self.sources)) if not _is_final(self.load_records(index))]
        self._process_sources(pending, with_images, execution, "Checking")
        self._choose_originals()

        if images is ReportImages.WORST:
            with_images = self._select_worst_scans()
        incomplete = {
            o.source_index for o in self.originals.values() if not self._is_complete(o, with_images)
        }
        if incomplete:
            self._process_sources(sorted(incomplete), with_images, execution, "Drawing")
            self._choose_originals()
        if self.originals:  # only now, so that a mistaken or interrupted run discards no finished work
            self._cache.retain_only(key for keys in self._keys for key in keys)
        return len(self.sources) - len({*pending, *incomplete})

    def _process_sources(
        self, indices: Sequence[int], with_images: Container[str], execution: ExecutionOptions, label: str
    ) -> None:
        in_process = self._should_run_in_process(indices, execution)

        def generate_jobs() -> Iterator[SourceJob]:
            for index in indices:
                if in_process and not self.originals:
                    # If this process does not survive the file, the next run gives it to a worker.
                    self._store_crash(index, "The run ended on this file.")
                source = self.sources[index]
                metadata, memo = (
                    self.metadata.get_source_metadata(source),
                    self._cache.get(self._keys[index].triage),
                )
                yield SourceJob(index, _to_absolute_source(source), metadata, with_images, memo)

        results = map_items(
            partial(process_source, self._config, self._output.staging),
            generate_jobs(),
            total=len(indices),
            workers=1 if in_process and len(indices) > 1 else execution.workers,
            scheduler=execution.scheduler,
            progress=label if execution.progress else None,
            isolate=not in_process,
        )
        with closing(results):
            for job, processed in results:
                if isinstance(processed, WorkerDied):
                    self._store_crash(job.index, f"Processing failed: {processed.cause}.")
                else:
                    self._store_source(job.index, processed)

    def _store_crash(self, source_index: int, message: str) -> None:
        records = [build_failure_record(Reason.CRASHED, message)]
        self._cache.put(self._keys[source_index].records, encode_records(records))

    def _store_source(self, source_index: int, processed: ProcessedSource) -> None:
        for record_index, scan in enumerate(processed.scans):
            # Once the originals are known, a duplicate must not replace their files.
            original = self.originals.get(scan.record.scan_id)
            if original is None or (original.source_index, original.record_index) == (
                source_index,
                record_index,
            ):
                self._output.commit_files(
                    {n: file for n, file in scan.files.items() if not self._is_protected(n)}
                )
        keys = self._keys[source_index]
        self._cache.put(keys.triage, processed.triage_memo)
        self._cache.put(keys.records, encode_records([scan.record for scan in processed.scans]))

    def _should_run_in_process(self, indices: Sequence[int], execution: ExecutionOptions) -> bool:
        """Workers take time to start, but a crash in one costs only that file."""
        models = self._config.models
        if execution.scheduler:
            return False
        workers_requested = (execution.workers or 1) > 1
        if callable(models.layers):  # a worker would import it afresh, without the caller's state
            return not (workers_requested and is_picklable(models.layers))
        if len(indices) > SMALL_JOB_SOURCES or workers_requested or models.has_layer_function:
            return False
        sources = [self.sources[index] for index in indices]
        if any(source.format is FileFormat.DICOM for source in sources):  # GDCM aborts on damaged frames
            return False
        if any(Reason.CRASHED in record.row.reasons for i in indices for record in self.load_records(i)):
            return False
        return len(sources) == 1 or sum(map(compute_source_size, sources)) <= SMALL_JOB_BYTES

    def _choose_originals(self) -> None:
        self.originals = {}
        for source_index, source in enumerate(self.sources):
            for record_index, record in enumerate(self.load_records(source_index)):
                if record.scan_id:
                    row, sheet_cells = (
                        record.row,
                        self.metadata.get_source_metadata(source).get_columns(record.series),
                    )
                    fact_count = len(row.get_description()) + len(row.slabs) + len(sheet_cells)
                    fact_count -= len(record.missing_metadata)
                    severity = (record.summary or {}).get("severity", 0.0)
                    copy = Original(
                        -fact_count, source_index, record_index, row.verdict, severity, row.modality
                    )
                    self.originals[record.scan_id] = min(copy, self.originals.get(record.scan_id, copy))

    def _select_worst_scans(self) -> frozenset[str]:
        ranked = (
            (_WORST_FIRST.index(original.verdict), -original.severity, scan_id)
            for scan_id, original in self.originals.items()
            if original.verdict in _WORST_FIRST
        )
        return frozenset(scan_id for *_, scan_id in heapq.nsmallest(MAX_WORST_SCANS, ranked))

    def _is_complete(self, original: Original, with_images: Container[str]) -> bool:
        """Return whether a scan has the files that this run expects, unchanged."""
        record = self.load_records(original.source_index)[original.record_index]
        if record.has_images != (record.scan_id in with_images or record.row.verdict in with_images):
            return False
        return all(
            self._is_protected(name) or self._output.get_digest(name) == digest
            for name, digest in record.file_digests.items()
        )


def _is_final(records: Sequence[ScanRecord]) -> bool:
    """Return whether a retry would give the same records. Errors are retried, except one series' of many."""
    errors = [record.row for record in records if record.row.verdict is Verdict.ERROR]
    return len(errors) < len(records) and all(
        error.series and _TRANSIENT_REASONS.isdisjoint(error.reasons) for error in errors
    )


def _to_absolute_source(source: ScanSource) -> ScanSource:
    """Make the paths valid for a worker with another working directory."""
    if isinstance(source, ArraySource):
        return source
    return replace(source, path=source.path.absolute(), files=tuple(file.absolute() for file in source.files))
