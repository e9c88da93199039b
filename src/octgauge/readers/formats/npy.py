"""NumPy arrays, in memory or in .npy files."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.binary import BinaryFile, create_corruption_error
from octgauge.readers.decoding.channels import drop_equal_channels
from octgauge.readers.formats.image import build_image_read_result
from octgauge.readers.limits import check_size
from octgauge.readers.source import ArraySource, ReadResult, ScanSource

# No protocol has this many B-scans and so few columns, but a volume with its B-scans on the last axis does.
_MIN_TRANSPOSED_FRAME_COUNT, _MIN_TRANSPOSED_RATIO = 200, 3


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read a .npy file or an ArraySource. Nothing is unpickled."""
    yield read_array(source.array if isinstance(source, ArraySource) else _load_npy(source.path), source.path)


def read_array(array: np.ndarray, path: Path) -> ReadResult:
    """Read an image (rows x columns) or a volume (B-scans x rows x columns), with any colour axis last."""
    shape = frame_count, _, column_count, channel_count = _interpret_shape(array.shape, array.dtype)
    axes = "B-scans x rows (depth) x columns" if frame_count > 1 else "rows (depth) x columns"
    hint = f"The array's shape is {array.shape}, and its axes must be {axes}. If they are not, transpose it."
    if frame_count >= max(_MIN_TRANSPOSED_FRAME_COUNT, _MIN_TRANSPOSED_RATIO * column_count):
        raise ReadError(f"The B-scans seem to lie along the last axis. {hint}", Reason.WRONG_ORIENTATION)
    frames = array.astype(array.dtype.newbyteorder("="), copy=False).reshape(shape)
    if channel_count == 1:
        return replace(build_image_read_result(path, frames[..., 0]), hint=hint)
    rgb_frames = [drop_equal_channels(np.ascontiguousarray(frame[..., :3])) for frame in frames]
    return replace(build_image_read_result(path, rgb_frames), hint=hint)


def _load_npy(path: Path) -> np.ndarray:
    with path.open("rb") as stream:
        try:
            with warnings.catch_warnings(action="ignore"):
                is_version_1 = npy.read_magic(stream) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
                shape, is_fortran, dtype = read_header(stream)
        except Exception as error:  # the header is a Python literal, and fails with many exception types
            raise create_corruption_error("its NumPy header cannot be read") from error
        _interpret_shape(shape, dtype)
        offset = stream.tell()
        samples = BinaryFile(stream).read_array(offset, dtype, math.prod(shape))
    return samples.reshape(shape, order="F" if is_fortran else "C")


def _interpret_shape(shape: tuple[int, ...], dtype: np.dtype) -> tuple[int, int, int, int]:
    """Validate an array's shape and dtype, and return (frames, rows, columns, channels)."""
    if dtype.kind not in "buif":
        message = "The array holds objects or records, which are never loaded. Save an array of numbers."
        raise ReadError(message, Reason.UNSUPPORTED)
    with_channels = shape if len(shape) > 2 and shape[-1] in (1, 3, 4) else (*shape, 1)
    if len(with_channels) not in (3, 4):
        message = f"The array has {len(shape)} axes. Save rows x columns, or B-scans x rows x columns."
        raise ReadError(message, Reason.NOT_A_SCAN if len(shape) < 2 else Reason.UNSUPPORTED)
    frame_count, row_count, column_count, channel_count = (1, *with_channels)[-4:]
    check_size(frame_count, row_count, column_count)
    return frame_count, row_count, column_count, channel_count
