"""The B-scans of a Topcon file."""

import warnings

import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.binary import BinaryFile, create_corruption_error, define_record
from octgauge.readers.decoding.jpeg2000 import decode_jpeg2000_frames, is_grayscale_jpeg2000
from octgauge.readers.decoding.pages import decode_pages
from octgauge.readers.formats.image import stack_grayscale_frames
from octgauge.readers.formats.topcon.chunks import ChunkFile
from octgauge.readers.limits import check_size

_RAW_FIELDS = {
    "mode": (0, "u1"),
    "columns": (1, "<u4"),
    "rows": (5, "<u4"),
    "bits": (9, "<u4"),
    "bscans": (13, "<u4"),
}
# The chunks that may hold the B-scans, in order of preference. The field `_` ends each header.
_IMAGE_HEADERS = {
    b"@IMG_SCAN_03": define_record(**_RAW_FIELDS, _=(18, "<u4")),
    b"@IMG_SCAN_02": define_record(**_RAW_FIELDS, _=(26, "<u4")),
    b"@IMG_JPEG": define_record(
        mode=(0, "u1"), columns=(9, "<u4"), rows=(13, "<u4"), bscans=(17, "<u4"), _=(21, "<u4")
    ),
    b"@IMG_MOT_COMP_03": define_record(**_RAW_FIELDS, _=(18, "<u4")),
}


def read_bscans(chunks: ChunkFile) -> tuple[int, np.ndarray]:
    """Return the scan mode, and the stored samples as B-scans x rows x columns."""
    name = next((name for name in _IMAGE_HEADERS if name in chunks.ranges and chunks.ranges[name][0]), None)
    if name is None:
        if any(name.startswith((b"@IMG_SCAN", b"@IMG_MOT_COMP")) for name in chunks.ranges):
            raise ReadError("This is an old Topcon format. Export the scan as DICOM.", Reason.UNSUPPORTED)
        raise ReadError("The file holds no B-scans. Export the OCT scan.", Reason.NOT_A_SCAN)
    content, record_type = chunks.ranges[name][0], _IMAGE_HEADERS[name]
    header = chunks.file.read_record(content.start, record_type)
    shape = header["bscans"], header["rows"], header["columns"]
    check_size(*shape)
    body = content[record_type.itemsize :]
    if "bits" not in header:
        return header["mode"], _decode_frames(_read_codestreams(chunks.file, body, shape[0]), *shape[1:])
    dtype = np.dtype("u1" if header["bits"] == 8 else "<u2")
    if dtype.itemsize * shape[0] * shape[1] * shape[2] > len(body):
        raise create_corruption_error("it has fewer pixels than its header says")
    return header["mode"], chunks.file.read_array(body.start, dtype, *shape)


def _read_codestreams(file: BinaryFile, body: range, bscan_count: int) -> list[bytes]:
    codestreams, offset = [], body.start
    for _ in range(bscan_count):
        length = int.from_bytes(file.read_bytes(offset, 4), "little")
        if offset + 4 + length > body.stop:
            raise create_corruption_error("it has fewer B-scans than its header says")
        codestreams.append(file.read_bytes(offset + 4, length))
        offset += 4 + length
    return codestreams


def _decode_frames(codestreams: list[bytes], row_count: int, column_count: int) -> np.ndarray:
    if all(is_grayscale_jpeg2000(data, row_count, column_count) for data in codestreams):
        return decode_jpeg2000_frames(codestreams, row_count, column_count)
    frames = []
    for data in codestreams:
        with warnings.catch_warnings(action="ignore"):
            frames.append(decode_pages(data, ("JPEG2000", "JPEG"))[0].stored)
        if frames[-1].shape[:2] != (row_count, column_count):
            raise create_corruption_error("a B-scan's size differs from its header's")
    return stack_grayscale_frames(frames)
