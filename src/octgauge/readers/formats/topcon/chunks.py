"""The container of a Topcon file: a sequence of named chunks."""

from collections import defaultdict
from typing import Any

import numpy as np

from octgauge.readers.binary import BinaryFile, create_corruption_error

_FIRST_CHUNK_OFFSET = 15
_MAX_CHUNK_COUNT = 10_000  # real files have a few dozen


class ChunkFile:
    """`ranges` holds the byte range of each chunk's content, by name. A name may repeat."""

    def __init__(self, file: BinaryFile) -> None:
        self.file = file
        self.ranges = _index_chunks(file)

    def read_record(self, record_types: dict[bytes, np.dtype]) -> dict[str, Any]:
        """Read the first chunk of `record_types` that is present and long enough; empty if there is none."""
        for name, record_type in record_types.items():
            for content in self.ranges.get(name, ()):
                if len(content) >= record_type.itemsize:
                    return self.file.read_record(content.start, record_type)
        return {}


def _index_chunks(file: BinaryFile) -> dict[bytes, list[range]]:
    ranges: dict[bytes, list[range]] = defaultdict(list)
    offset = _FIRST_CHUNK_OFFSET
    for _ in range(_MAX_CHUNK_COUNT):
        # A file with its images and scan parameters may lack the terminating zero.
        is_complete = offset == file.size and all(
            any(name.startswith(prefix) for name in ranges) for prefix in (b"@IMG_", b"@PARAM_SCAN")
        )
        if is_complete or not (name_length := file.read_bytes(offset, 1)[0]):
            return dict(ranges)
        head = file.read_bytes(offset + 1, name_length + 4)
        start, length = offset + 1 + len(head), int.from_bytes(head[-4:], "little")
        file.check_range(start, length)
        ranges[head[:-4]].append(range(start, start + length))
        offset = start + length
    raise create_corruption_error(f"it has over {_MAX_CHUNK_COUNT:,} chunks")
