"""The container of an E2E file: a linked list of directories, whose entries point to typed records."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from octgauge.readers.binary import BinaryFile, create_corruption_error, define_record

_WRAPPER_SIGNATURE, _WRAPPER_BYTES = b"E2EMultipleVolumeFile", 64
_MAIN_DIRECTORY_OFFSET, _RECORD_HEADER_BYTES = 36, 60
_DIRECTORY = define_record(entry_count=(36, "<u4"), current=(40, "<u4"), previous=(44, "<u4"), _=(48, "<u4"))
# `ids` are those of the patient, study, series and slice.
_ENTRY = define_record(
    start=(4, "<u4"), size=(8, "<u4"), ids=(16, "(4,)<i4"), type=(36, "<u4"), _=(40, "<u4")
)


class Entry(NamedTuple):
    slice_id: int
    content: range


SeriesEntries = dict[int, list[Entry]]  # by record type, in file order


def index_series(file: BinaryFile, record_types: Collection[int]) -> list[SeriesEntries]:
    """Return each series' entries of `record_types`, ordered by patient, study and series ID."""
    base = _WRAPPER_BYTES if file.read_bytes(0, len(_WRAPPER_SIGNATURE)) == _WRAPPER_SIGNATURE else 0
    main = file.read_record(base + _MAIN_DIRECTORY_OFFSET, _DIRECTORY)
    rows: list[tuple[int, int, int, list[int]]] = []
    position, remaining_bytes = main["current"] or main["previous"], file.size
    while position:
        directory = file.read_record(base + position, _DIRECTORY)
        entries = file.read_array(base + position + _DIRECTORY.itemsize, _ENTRY, directory["entry_count"])
        # The directories cannot be larger than the file, so this ends a cyclic list.
        if (remaining_bytes := remaining_bytes - _DIRECTORY.itemsize - entries.nbytes) < 0:
            raise create_corruption_error("its directories form a cycle")
        selected = entries[np.isin(entries["type"], list(record_types)) & (entries["start"] > 0)]
        rows += zip(*(selected[name].tolist() for name in ("start", "size", "type", "ids")), strict=True)
        position = directory["previous"]
    series: dict[tuple[int, ...], SeriesEntries] = defaultdict(lambda: defaultdict(list))
    for start, size, record_type, (*series_ids, slice_id) in sorted(rows):
        offset = base + start + _RECORD_HEADER_BYTES
        series[tuple(series_ids)][record_type].append(Entry(slice_id, range(offset, offset + size)))
    return [entries for _, entries in sorted(series.items())]
