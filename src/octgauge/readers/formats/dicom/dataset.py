"""Parse a DICOM file, and look up attributes in its nested sequences."""

import io
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pydicom.datadict import add_dict_entries, dictionary_has_tag
from pydicom.filereader import read_partial

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.limits import check_size

# A file's class, series and size come early, before the per-frame attributes and the pixels.
_HEAD_BYTES = 2**16
_BITS_ALLOCATED_TAG = 0x00280100
_MAX_INFLATION_RATIO = 200  # scans deflate to about half
_DEFLATED_SYNTAX = uid.DeflatedExplicitVRLittleEndian.encode()
_RECENT_ATTRIBUTES = {  # newer than pydicom's dictionary
    0x00221623: ("FL", "OphthalmicAnatomicReferencePointFrameCoordinate"),
    0x00221632: ("SQ", "OphthalmicAnatomicReferencePointSequence"),
    0x00221634: ("IS", "PrimaryAnatomicStructureItemIndex"),
}
add_dict_entries(
    {
        tag: (vr, "1", keyword, "", keyword)
        for tag, (vr, keyword) in _RECENT_ATTRIBUTES.items()
        if not dictionary_has_tag(tag)
    }
)


@contextmanager
def suppress_header_values() -> Iterator[None]:
    """Hide pydicom's warnings and replace its exceptions, since both quote header values."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ReadError, MemoryError):
        raise
    except Exception:
        raise ReadError("The DICOM file is damaged or truncated. Export the scan again.") from None


def read_head(file: Path) -> Dataset:
    """Parse a file's attributes up to BitsAllocated."""
    with file.open("rb") as stream:
        data = stream.read(_HEAD_BYTES)
        with suppress(ReadError), suppress_header_values():
            if "BitsAllocated" in (head := parse_dataset(data, last_tag=_BITS_ALLOCATED_TAG)):
                return head
        data += stream.read()  # it is deflated, or private data comes first
    with suppress_header_values():
        return parse_dataset(data, last_tag=_BITS_ALLOCATED_TAG)


def parse_dataset(data: bytes, *, last_tag: int = 0xFFFFFFFF) -> Dataset:
    """Parse the attributes up to `last_tag`, with or without a preamble."""
    if _DEFLATED_SYNTAX in data[:1024]:
        _check_inflated_size(data)
    dataset = read_partial(io.BytesIO(data), lambda tag, *_: tag > last_tag, force=True)
    dataset.buffer = None  # or the file's bytes would stay in memory beside PixelData
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian
        )
    return dataset


def get_nested(dataset: Dataset | None, *keywords: str) -> Any:
    """Return a value through the first items of sequences; None where it is absent or empty."""
    for keyword in keywords[:-1]:
        items = None if dataset is None else dataset.get(keyword)
        dataset = items[0] if items else None
    value = None if dataset is None else dataset.get(keywords[-1])
    return None if value == "" else value


def get_frame_values(datasets: Sequence[Dataset], sequence: str, keyword: str) -> list[Any]:
    """Return an attribute for each frame: its own, else the shared one, else the top-level one."""
    values = []
    for dataset in datasets:
        shared = get_nested(dataset, "SharedFunctionalGroupsSequence", sequence, keyword) or get_nested(
            dataset, keyword
        )
        groups, frame_count = dataset.get("PerFrameFunctionalGroupsSequence") or [], count_frames(dataset)
        if len(groups) == frame_count:
            values += [get_nested(group, sequence, keyword) or shared for group in groups]
        else:
            values += [shared] * frame_count
    return values


def count_frames(dataset: Dataset) -> int:
    """Return the validated NumberOfFrames. Zeiss leaves a null and stray bytes after the number."""
    frame_count = int(str(dataset.get("NumberOfFrames") or 1).partition("\0")[0])
    check_size(frame_count, dataset.get("Rows") or 1, dataset.get("Columns") or 1)
    return frame_count


def get_instance_number(dataset: Dataset) -> int:
    """Return a file's position in its concatenation or series."""
    return int(dataset.get("InConcatenationNumber") or dataset.get("InstanceNumber") or 0)


def _check_inflated_size(data: bytes) -> None:
    pending = data[144 + int.from_bytes(data[140:144], "little") :]  # after the file meta information
    inflater, remaining_bytes = zlib.decompressobj(-zlib.MAX_WBITS), _MAX_INFLATION_RATIO * len(data)
    while pending:
        remaining_bytes -= len(inflater.decompress(pending, 2**20))
        pending = inflater.unconsumed_tail
        if remaining_bytes < 0:
            raise ReadError(
                f"The file unpacks to over {_MAX_INFLATION_RATIO} times its size.", Reason.TOO_LARGE
            )
