"""Decode 8-bit grayscale JPEG 2000 frames in threads.

Pillow and OpenCV both use OpenJPEG and return the same samples, but only OpenCV releases the GIL.
"""

import struct
from collections.abc import Sequence

import cv2
import numpy as np

from octgauge.readers.binary import create_corruption_error
from octgauge.readers.frames import LazyFrames

_CODESTREAM_START = b"\xff\x4f\xff\x51"
_JP2_SIGNATURE = b"\0\0\0\x0cjP  "
# After the start: the image's size and offset, the number of components, and the first one's depth and step.
_SIZ_SEGMENT = struct.Struct(">8x4I16xH3B")
_MAX_JP2_HEADER_BYTES = 256  # a longer one may hold a palette


def is_grayscale_jpeg2000(data: bytes, row_count: int, column_count: int) -> bool:
    """Whether `data` is one unsigned 8-bit component of this size, which `decode_jpeg2000_frames` takes."""
    start = data.find(_CODESTREAM_START, 0, _MAX_JP2_HEADER_BYTES)
    if (
        not data.startswith((_CODESTREAM_START, _JP2_SIGNATURE))
        or not 0 <= start <= len(data) - _SIZ_SEGMENT.size
    ):
        return False
    return _SIZ_SEGMENT.unpack_from(data, start) == (column_count, row_count, 0, 0, 1, 7, 1, 1)


def decode_jpeg2000_frames(codestreams: Sequence[bytes], row_count: int, column_count: int) -> np.ndarray:
    """Decode to uint8 frames x rows x columns. Raises ReadError for a damaged codestream."""

    def decode_frame(index: int) -> np.ndarray:
        frame = cv2.imdecode(np.frombuffer(codestreams[index], np.uint8), cv2.IMREAD_UNCHANGED)
        if frame is None or frame.shape != (row_count, column_count):
            raise create_corruption_error(f"B-scan {index + 1} cannot be decoded")
        return frame

    # OpenCV would print a warning for each raw codestream, since those name no colour space.
    log_level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        return LazyFrames(len(codestreams), decode_frame).to_array(threaded=True)
    finally:
        cv2.utils.logging.setLogLevel(log_level)
