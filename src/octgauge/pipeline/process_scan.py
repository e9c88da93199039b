"""One scan's path from file to record: load, segment, measure, stage its files. Workers run this."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

from octgauge.core.errors import OctgaugeError, ReadError
from octgauge.core.geometry import AngioGeometry, OctGeometry
from octgauge.core.reasons import Reason
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.inference.output_memo import OutputMemo
from octgauge.loading import LoadedScan, ScanFailure, describe_crash, load_scans
from octgauge.metadata.missing import find_missing_metadata
from octgauge.metadata.sheet import SourceMetadata
from octgauge.pipeline.config import CheckConfig
from octgauge.pipeline.segmentation_stage import SegmenterFailure, obtain_segmentation
from octgauge.readers.source import ScanSource
from octgauge.report.scan_page import build_scan_assets, build_scan_summary
from octgauge.results.exports.scan_files import encode_export_files
from octgauge.results.records import ScanRecord, build_failure_record
from octgauge.results.scan_row import build_scan_row
from octgauge.results.schemas import get_table_rows
from octgauge.results.segmentation_file import encode_segmentation_file
from octgauge.storage.staging import StagedFile, StagingArea


@dataclass(frozen=True)
class SourceJob:
    """A scan gets report images if its ID or its verdict is in `with_images`."""

    index: int
    source: ScanSource
    metadata: SourceMetadata
    with_images: Container[str]
    triage_memo: bytes | None = None


@dataclass(frozen=True)
class ProcessedScan:
    """A record, with the files that were staged for it by name."""

    record: ScanRecord
    files: dict[str, StagedFile] = field(default_factory=dict)


class ProcessedSource(NamedTuple):
    scans: list[ProcessedScan]
    triage_memo: bytes


def process_source(config: CheckConfig, staging: StagingArea, job: SourceJob) -> ProcessedSource:
    """Process each scan of a source. A fault of its files gives a failure record, and never raises."""
    staging.require_access()
    memo, scans, source = OutputMemo("triage", job.triage_memo), [], job.source
    with memo.intercept_predictions():
        for loaded in load_scans(
            source, job.metadata, modality=config.modality, triage_model=config.models.triage
        ):
            processed = _process_or_fail(loaded, config, staging, job.with_images)
            record = replace(
                processed.record,
                row=replace(processed.record.row, series=int(loaded.series) if loaded.series else None),
                file_index=None if loaded.path == source.path else source.files.index(loaded.path),
            )
            scans.append(replace(processed, record=record))
    return ProcessedSource(scans, memo.encode_outputs())


def _process_or_fail(
    loaded: LoadedScan | ScanFailure, config: CheckConfig, staging: StagingArea, with_images: Container[str]
) -> ProcessedScan:
    if isinstance(loaded, ScanFailure):
        return ProcessedScan(
            build_failure_record(loaded.reason, loaded.message, is_skipped=loaded.is_skipped)
        )
    try:
        return process_scan(loaded, config, staging, with_images)
    except SegmenterFailure as error:
        return ProcessedScan(build_failure_record(Reason.MODEL_FAILED, str(error)))
    except ReadError as error:  # this scan lacks an image that the grader needs
        return ProcessedScan(build_failure_record(error.reason, str(error)))
    except OctgaugeError:
        raise
    except Exception as error:  # one scan must not end a cohort's run
        return ProcessedScan(build_failure_record(Reason.CRASHED, describe_crash(error)))


def process_scan(
    loaded: LoadedScan, config: CheckConfig, staging: StagingArea, with_images: Container[str]
) -> ProcessedScan:
    """Segment and measure one scan, stage its files, and build its record."""
    scan = loaded.scan
    segmentation, segmentation_name, input_key = obtain_segmentation(scan, config, staging.output_directory)
    result = measure_scan(scan.geometry, segmentation, config)
    has_images = scan.scan_id in with_images or result.verdict in with_images

    stored = encode_segmentation_file(
        scan.geometry, segmentation, reported=result.segmentation, input_key=input_key
    )
    report_assets = build_scan_assets(scan, result, with_images=has_images)
    contents = chain(
        [(segmentation_name, stored)],
        ((f"report/{name}", content) for name, content in report_assets.items()),
        encode_export_files(scan, result, config.export),
    )
    files = {name: staging.stage_file(content) for name, content in contents}
    record = ScanRecord(
        scan_id=scan.scan_id,
        row=build_scan_row(scan, result),
        tables=get_table_rows(result),
        summary=build_scan_summary(scan, result),
        has_images=has_images,
        file_digests={name: file.digest for name, file in files.items()},
        ignored_flags=loaded.ignored_flags,
        missing_metadata=find_missing_metadata(scan.geometry),
    )
    return ProcessedScan(record, files)


def measure_scan(
    geometry: OctGeometry | AngioGeometry, segmentation: Any, config: CheckConfig
) -> OctResult | AngioResult:
    """Measure a segmentation of either modality."""
    if isinstance(geometry, OctGeometry):
        from octgauge.oct.measure import measure_oct

        return measure_oct(geometry, segmentation, grid=config.grid)
    from octgauge.octa.measure import measure_angiogram

    return measure_angiogram(geometry, segmentation, grid=config.grid)
