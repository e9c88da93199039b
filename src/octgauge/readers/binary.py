"""Bounds-checked reads from a binary file."""

import math
import os
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason


def define_record(**fields: tuple[int, DTypeLike]) -> np.dtype:
    """Define a record type from the (offset, dtype) of each field that is read."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "offsets": list(offsets), "formats": list(formats)})


def create_open_error(error: OSError) -> ReadError:
    """Describe an OSError without its path."""
    return ReadError(f"The file cannot be opened: {error.strerror or type(error).__name__}.")


def create_truncation_error(required_bytes: int, file_bytes: int) -> ReadError:
    """Describe a file that is shorter than its header implies."""
    message = f"The file is truncated: it has {file_bytes:,} bytes and needs at least {required_bytes:,}."
    return ReadError(f"{message} Copy it again.", Reason.TRUNCATED)


def create_corruption_error(problem: str) -> ReadError:
    """Describe a file that contradicts its format."""
    return ReadError(f"The file is damaged: {problem}. Export the scan again.")


class BinaryFile:
    """A stream whose every read is checked against its size before anything is allocated."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.size = stream.seek(0, os.SEEK_END)

    def check_range(self, offset: int, length: int) -> None:
        """Raise ReadError unless the file holds `length` bytes at `offset`."""
        if offset < 0 or length < 0:
            raise create_corruption_error("it gives a negative size")
        if offset + length > self.size:
            raise create_truncation_error(offset + length, self.size)

    def read_bytes(self, offset: int, length: int) -> bytes:
        """Read exactly `length` bytes."""
        self.check_range(offset, length)
        self._stream.seek(offset)
        return self._stream.read(length)

    def read_array(self, offset: int, dtype: DTypeLike, *shape: int) -> np.ndarray:
        """Read a read-only array in C order."""
        length = np.dtype(dtype).itemsize * math.prod(shape)
        return np.frombuffer(self.read_bytes(offset, length), dtype).reshape(shape)

    def read_record(self, offset: int, record_type: np.dtype) -> dict[str, Any]:
        """Read a record's fields as Python values, whose arithmetic cannot overflow."""
        record = self.read_array(offset, record_type, 1)[0]
        return {name: record[name].tolist() for name in record_type.names or ()}
