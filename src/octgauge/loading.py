"""From a source to its scans: read, triage, apply the user's metadata. Every command loads scans here."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from octgauge.core.errors import OctgaugeError, ReadError
from octgauge.core.modality import Modality
from octgauge.core.reasons import Reason
from octgauge.core.scan import Scan
from octgauge.metadata.merging import apply_overrides
from octgauge.metadata.sheet import SourceMetadata
from octgauge.readers.registry import read_source
from octgauge.readers.source import ReadResult, ScanSource
from octgauge.triage.identify import identify_scans


@dataclass(frozen=True, eq=False)
class LoadedScan:
    """A scan that is ready to segment.

    `path` is the source's path or one of its files. `series` counts from "1" in a file with several scans,
    and is empty otherwise. `ignored_flags` names the flags, such as `--spacing`, that the file overruled.
    """

    path: Path
    series: str
    scan: Scan
    ignored_flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class ScanFailure:
    """Why a file, or one series of it, gives no scan."""

    path: Path
    series: str
    reason: Reason
    message: str

    @property
    def is_skipped(self) -> bool:
        """Whether the file is intact but holds nothing to measure, as opposed to an error."""
        return self.reason in (Reason.NOT_A_SCAN, Reason.WRONG_ORIENTATION)


def load_scans(
    source: ScanSource,
    metadata: SourceMetadata | None = None,
    *,
    modality: Modality | None = None,
    triage_model: Path | None = None,
) -> Iterator[LoadedScan | ScanFailure]:
    """Load each scan of a source, one at a time. No fault of a file raises.

    Parameters
    ----------
    source
        From `discover_sources`, or an `ArraySource`.
    metadata
        The flags and sheet rows that apply to the source.
    modality
        The modality of images whose format does not state one; by default triage decides.
    triage_model
        A model from `train triage`, in place of the shipped one.

    Yields
    ------
    LoadedScan or ScanFailure
        At least one.
    """
    metadata = metadata or SourceMetadata()
    try:
        for result in read_source(source):
            try:
                yield from _load_result(result, metadata, modality, triage_model)
            except Exception as error:
                yield _create_failure(result.path, result.series, error)
    except Exception as error:  # one file must not end a cohort's run
        yield _create_failure(source.path, "", error)


def describe_crash(error: Exception) -> str:
    """Name an unexpected exception's type and origin, without its message, which could quote a header."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    advice = "Use fewer workers." if isinstance(error, MemoryError) else "Please report it as a bug."
    return f"{type(error).__name__} at {Path(frame.filename).name}, line {frame.lineno}. {advice}"


def _load_result(
    result: ReadResult, metadata: SourceMetadata, modality: Modality | None, triage_model: Path | None
) -> Iterator[LoadedScan | ScanFailure]:
    if result.error is not None:
        raise result.error
    try:
        scans = identify_scans(result, modality, triage_model)
    except ReadError as error:
        raise ReadError(f"{error} {result.hint}".rstrip(), error.reason) from error
    for number, scan in enumerate(scans, 1):
        series = str(number) if len(scans) > 1 else result.series  # the panels of a figure
        try:
            yield LoadedScan(result.path, series, *apply_overrides(scan, metadata.resolve_overrides(series)))
        except ReadError as error:
            yield _create_failure(result.path, series, error)


def _create_failure(path: Path, series: str, error: Exception) -> ScanFailure:
    """Convert a file's fault. An error in the run's settings or models is raised again."""
    if isinstance(error, ReadError):
        return ScanFailure(path, series, error.reason, str(error))
    if isinstance(error, OctgaugeError):
        raise error
    return ScanFailure(path, series, Reason.CRASHED, describe_crash(error))
