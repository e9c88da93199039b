"""The input and output types of a reader."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.scan import Scan


class FileFormat(StrEnum):
    IMAGE = "image"
    STACK = "stack"
    ANGIOGRAM = "angiogram"
    LOCALIZER = "localizer"  # named so, beside the slabs of an angiogram
    NUMPY = "numpy"
    HEIDELBERG_XML = "heidelberg-xml"
    HEIDELBERG_VOL = "heidelberg-vol"
    HEIDELBERG_E2E = "heidelberg-e2e"
    DICOM = "dicom"
    TOPCON = "topcon"
    CIRRUS = "cirrus"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class ScanSource:
    """Files that are read together. `path` is their main file, or the directory of a stack."""

    path: Path
    files: tuple[Path, ...]
    format: FileFormat


@dataclass(frozen=True)
class ArraySource(ScanSource):
    """Pixels that the caller holds in memory. `path` is only a label."""

    array: np.ndarray = field(compare=False)


def create_array_source(array: np.ndarray, label: str = "array") -> ArraySource:
    """Wrap an image (rows x columns) or a volume (B-scans x rows x columns) as a source."""
    return ArraySource(Path(label), (), FileFormat.NUMPY, array)


@dataclass(frozen=True, eq=False)
class ReadResult:
    """One scan, or the error that prevents it.

    Attributes
    ----------
    series
        Counts from "1" in a file that holds several scans, and is empty otherwise.
    modality_assumed
        The scan is an OctScan only because the format does not say what its pixels show.
    colour
        uint8 frames x rows x columns x RGB (of an AngioScan, the image that gave its ID); None for grayscale.
    slab
        The slab that the file's name suggests, should the scan be an angiogram.
    hint
        Advice to add if triage refuses the scan.
    """

    path: Path
    series: str = ""
    scan: Scan | None = None
    error: ReadError | None = None
    modality_assumed: bool = False
    colour: np.ndarray | None = None
    slab: str = "unknown"
    hint: str = ""


def read_series(path: Path, scan_readers: Sequence[Callable[[], Scan]]) -> Iterator[ReadResult]:
    """Read each series of a container, so that one's error does not affect the others."""
    for number, read_scan in enumerate(scan_readers, 1):
        series = str(number) if len(scan_readers) > 1 else ""
        try:
            yield ReadResult(path, series, scan=read_scan())
        except ReadError as error:
            yield ReadResult(path, series, error=error)
