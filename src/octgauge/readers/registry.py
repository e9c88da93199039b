"""Dispatch a source to the reader of its format."""

from collections.abc import Iterator
from importlib import import_module

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.binary import create_open_error
from octgauge.readers.signatures import explain_unknown_format
from octgauge.readers.source import FileFormat, ReadResult, ScanSource

# Each module has `read_scans(source) -> Iterator[ReadResult]`, and is imported on first use.
_READER_MODULES = {
    FileFormat.IMAGE: "image",
    FileFormat.STACK: "image",
    FileFormat.ANGIOGRAM: "en_face.acquisition",
    FileFormat.NUMPY: "npy",
    FileFormat.HEIDELBERG_XML: "heidelberg.xml",
    FileFormat.HEIDELBERG_VOL: "heidelberg.vol",
    FileFormat.HEIDELBERG_E2E: "heidelberg.e2e",
    FileFormat.DICOM: "dicom.reader",
    FileFormat.TOPCON: "topcon.reader",
    FileFormat.CIRRUS: "cirrus",
}


def read_source(source: ScanSource) -> Iterator[ReadResult]:
    """Yield a result for each scan of a source, or for each error. There is always at least one."""
    try:
        if source.format is FileFormat.UNKNOWN:
            raise explain_unknown_format(source.path)
        if source.format is FileFormat.LOCALIZER:
            message = (
                "The image is named as the localizer of the angiograms beside it. If it is a scan, rename it."
            )
            raise ReadError(message, Reason.NOT_A_SCAN)
        yield from import_module(f"octgauge.readers.formats.{_READER_MODULES[source.format]}").read_scans(
            source
        )
    except ReadError as error:
        yield ReadResult(source.path, error=error)
    except OSError as error:
        yield ReadResult(source.path, error=create_open_error(error))
    except MemoryError:
        message = "The scan does not fit into memory. Use fewer workers or a larger machine."
        yield ReadResult(source.path, error=ReadError(message, Reason.TOO_LARGE))
