"""Heidelberg's E2E files, which hold any number of patients, visits and series."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Anatomy, Laterality, Pattern, Spacing
from octgauge.core.reasons import Reason
from octgauge.core.scan import OctScan, Scan
from octgauge.readers.binary import BinaryFile, create_corruption_error, define_record
from octgauge.readers.formats.heidelberg import CIRCLE_START, DEVICE
from octgauge.readers.formats.heidelberg.e2e_directory import SeriesEntries, index_series
from octgauge.readers.frames import LazyFrames
from octgauge.readers.geometry import build_oct_scan, select_standard_circles
from octgauge.readers.header import OctHeader, convert_filetime, match_anatomy, match_laterality
from octgauge.readers.intensity import apply_fourth_root
from octgauge.readers.limits import check_size
from octgauge.readers.source import ReadResult, ScanSource, read_series

_IMAGE_TYPE, _BSCAN_METADATA_TYPE, _EXAMINED_STRUCTURE_TYPE = 0x40000000, 10004, 9005
_LATERALITY_OFFSETS = {11: 14, 59: 14, 3: 4}  # by record type, the most reliable first
_IMAGE_HEADER = define_record(sample_type=(4, "<u4"), rows=(12, "<u4"), columns=(16, "<u4"))
_BSCAN_SAMPLE_TYPE = 0x02200201
_BSCAN_GEOMETRY = define_record(
    endpoints_deg=(12, "(2,2)<f4"), axial_mm=(36, "<f4"), shape=(72, "<u4"), centre_deg=(76, "(2,)<f4")
)
_OPTIONAL_BSCAN_FIELDS = define_record(time=(88, "<u8")), define_record(quality=(156, "<f4"))
_CIRCLE_SHAPE = 2
_STRING_HEADER_BYTES, _MAX_STRING_BYTES = 8, 256
_NOMINAL_MM_PER_DEGREE = 0.29
_MAX_REVERSED_ROUGHNESS = 0.95

_Bscan = dict[str, Any]


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read each series of an E2E file."""
    with source.path.open("rb") as stream:
        file = BinaryFile(stream)
        record_types = (_IMAGE_TYPE, _BSCAN_METADATA_TYPE, _EXAMINED_STRUCTURE_TYPE, *_LATERALITY_OFFSETS)
        scan_readers = [
            reader
            for entries in index_series(file, record_types)
            if entries[_IMAGE_TYPE] or entries[_BSCAN_METADATA_TYPE]
            for reader in _create_scan_readers(file, entries)
        ]
        if not scan_readers:
            raise ReadError("The file holds no images. Export an OCT series.", Reason.NOT_A_SCAN)
        yield from read_series(source.path, scan_readers)


def _create_scan_readers(file: BinaryFile, entries: SeriesEntries) -> list[Callable[[], Scan]]:
    """Split a series by size and shape: the lines and the circles of a disc protocol are a scan each."""
    try:
        groups = defaultdict(list)
        for bscan in _read_bscan_headers(file, entries):
            groups[bscan["rows"], bscan["columns"], bscan.get("shape") == _CIRCLE_SHAPE].append(bscan)
        is_disc_protocol = len({is_circle for *_, is_circle in groups}) == 2
        anatomy = Anatomy.DISC if is_disc_protocol else _read_anatomy(file, entries)
        header = OctHeader(laterality=_read_laterality(file, entries), anatomy=anatomy, device=DEVICE)
    except ReadError as error:
        return [partial(_raise_error, error)]
    return [partial(_read_scan, file, bscans, header) for bscans in groups.values()]


def _raise_error(error: ReadError) -> Scan:
    raise error


def _read_bscan_headers(file: BinaryFile, entries: SeriesEntries) -> list[_Bscan]:
    bscans = {}
    for slice_id, content in entries[_IMAGE_TYPE]:  # a slice may have a localizer beside its B-scan
        image = file.read_record(content.start, _IMAGE_HEADER)
        if image["sample_type"] == _BSCAN_SAMPLE_TYPE:
            bscans[slice_id] = image | {"content": content}
    metadata = dict(entries[_BSCAN_METADATA_TYPE])
    if missing := metadata.keys() - bscans.keys():
        raise ReadError(
            f"The series lacks {len(missing)} of its B-scans. Export it again.", Reason.MISSING_IMAGE
        )
    if not bscans:
        raise ReadError("This series has fundus images only.", Reason.NOT_A_SCAN)
    for slice_id, content in metadata.items():
        present = (record for record in _OPTIONAL_BSCAN_FIELDS if len(content) >= record.itemsize)
        for record_type in (_BSCAN_GEOMETRY, *present):
            bscans[slice_id] |= file.read_record(content.start, record_type)
    return [bscans[slice_id] for slice_id in sorted(bscans)]


def _read_laterality(file: BinaryFile, entries: SeriesEntries) -> Laterality | None:
    for record_type, offset in _LATERALITY_OFFSETS.items():
        for content in dict(entries[record_type]).values():
            if laterality := match_laterality(file.read_bytes(content.start + offset, 1).decode("latin-1")):
                return laterality
    return None


def _read_anatomy(file: BinaryFile, entries: SeriesEntries) -> Anatomy:
    contents = [
        content[_STRING_HEADER_BYTES:][:_MAX_STRING_BYTES]
        for _, content in entries[_EXAMINED_STRUCTURE_TYPE][:1]
    ]
    text = b"".join(file.read_bytes(content.start, len(content)) for content in contents)
    return match_anatomy(text.decode("utf-16-le", "replace"))


def _read_scan(file: BinaryFile, bscans: list[_Bscan], header: OctHeader) -> OctScan:
    first = bscans[0]
    shape = first["rows"], first["columns"]
    check_size(len(bscans), *shape)
    record_bytes = _IMAGE_HEADER.itemsize + 2 * shape[0] * shape[1]
    if any(len(bscan["content"]) < record_bytes for bscan in bscans):
        raise create_corruption_error("a B-scan has fewer pixels than its header says")
    file.check_range(0, record_bytes * len(bscans))
    offsets = [bscan["content"].start + _IMAGE_HEADER.itemsize for bscan in bscans]
    stored = LazyFrames(len(bscans), lambda index: file.read_array(offsets[index], "<u2", *shape))
    header = replace(
        header,
        pattern=Pattern.CIRCLE if first.get("shape") == _CIRCLE_SHAPE else Pattern.OTHER,
        # Laterally the file has only degrees, whose size on the retina depends on the eye.
        spacing=Spacing(first["axial_mm"] * 1000) if "axial_mm" in first else Spacing(),
        circle_start=CIRCLE_START,
        device_quality=np.array([bscan.get("quality") or np.nan for bscan in bscans]),
        acquisition_date=convert_filetime(first.get("time", 0)),
    )
    if all("endpoints_deg" in bscan for bscan in bscans):
        header = _add_positions(header, bscans)
    pixels = stored.map_frames(_select_lookup_table(stored[len(stored) // 2]).take).to_array()
    return build_oct_scan(stored, header, pixels=pixels)


def _add_positions(header: OctHeader, bscans: list[_Bscan]) -> OctHeader:
    is_circle = header.pattern is Pattern.CIRCLE
    points = np.array(
        [
            (bscan["endpoints_deg"][0], bscan["centre_deg"]) if is_circle else bscan["endpoints_deg"]
            for bscan in bscans
        ]
    )
    header = replace(header, positions=points, positions_are_relative=True)
    if not (np.abs(points) < 180).all():
        return header
    lengths_deg = np.linalg.norm(points[:, 1] - points[:, 0], axis=1)
    if is_circle:  # then these are radii
        header = replace(
            header, standard_bscans=select_standard_circles(2 * lengths_deg * _NOMINAL_MM_PER_DEGREE)
        )
        lengths_deg = 2 * np.pi * lengths_deg[list(header.standard_bscans or ())]
    return replace(header, lateral_deg=float(np.median(lengths_deg)) / bscans[0]["columns"] or None)


def _select_lookup_table(frame: np.ndarray) -> np.ndarray:
    """The device stores a mantissa's high bit first, and eyepy's encoder last. The wrong order adds noise."""
    tables = [_build_lookup_table(is_reversed) for is_reversed in (False, True)]
    roughness, reversed_roughness = (
        np.square(np.diff(table.take(frame).astype(np.int32))).sum() for table in tables
    )
    return tables[int(reversed_roughness < _MAX_REVERSED_ROUGHNESS * roughness)]


@cache
def _build_lookup_table(is_reversed: bool) -> np.ndarray:
    """Map each sample, an unsigned float with a 6-bit exponent, to uint8. The largest marks missing data."""
    codes = np.arange(2**16)
    mantissas = sum((codes >> bit & 1) << (9 - bit) for bit in range(10)) if is_reversed else codes & 1023
    linear = np.ldexp(1 + mantissas / 1024, (codes >> 10) - 63)
    linear[linear > 1.99] = 0
    return apply_fourth_root(linear)
