"""Heidelberg's raw export (.vol): volumes, lines, circles and radial patterns."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from octgauge.core.geometry import Anatomy, Pattern, Point, Spacing
from octgauge.core.scan import OctScan, compute_volume_id
from octgauge.readers.binary import BinaryFile, create_corruption_error, define_record
from octgauge.readers.formats.heidelberg import CIRCLE_START, DEVICE
from octgauge.readers.frames import LazyFrames
from octgauge.readers.geometry import build_oct_scan, select_standard_circles
from octgauge.readers.header import OctHeader, convert_filetime, match_laterality
from octgauge.readers.intensity import apply_fourth_root, to_display_uint8
from octgauge.readers.limits import check_size
from octgauge.readers.source import ReadResult, ScanSource, read_series

_FILE_HEADER_BYTES = 2048
_FILE_HEADER = define_record(
    columns=(12, "<i4"),
    bscans=(16, "<i4"),
    rows=(20, "<i4"),
    lateral_mm=(24, "<f8"),
    bscan_mm=(32, "<f8"),
    axial_mm=(40, "<f8"),
    localizer_px=(48, "(2,)<u4"),
    eye=(84, "S2"),
    exam_time=(88, "<i8"),
    pattern=(96, "<i4"),
    bscan_header_bytes=(100, "<i4"),
    grid_type=(208, "<i4"),
    grid_offset=(212, "<i4"),
)
# For a circle, `endpoints_mm` holds its start and its centre.
_BSCAN_HEADER = define_record(header_bytes=(12, "<i4"), endpoints_mm=(16, "(2,2)<f8"), quality=(56, "<f4"))
_GRID = define_record(centre_mm=(28, "(2,)<f8"))
_CIRCULAR_GRID_TYPES = (1, 2, 3)
_RADIAL_AND_CIRCLES, _TRAILING_CIRCLE_COUNT = 6, 3
_PATTERNS = {
    1: Pattern.OTHER,
    2: Pattern.CIRCLE,
    3: Pattern.RASTER,
    4: Pattern.RASTER,
    5: Pattern.RADIAL,
    _RADIAL_AND_CIRCLES: Pattern.RADIAL,
}

_Record = dict[str, Any]


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read a .vol file: one scan, or the radial lines and then the circles of the disc protocol."""
    with source.path.open("rb") as stream:
        file = BinaryFile(stream)
        record = file.read_record(0, _FILE_HEADER)
        bscans = _read_bscan_headers(file, record)
        header = OctHeader(
            pattern=_PATTERNS.get(record["pattern"]),
            spacing=Spacing(*(record[name] * 1000 for name in ("axial_mm", "lateral_mm", "bscan_mm"))),
            device_centre=_read_grid_centre(file, record),
            circle_start=CIRCLE_START,
            laterality=match_laterality(record["eye"].decode("latin-1")),
            device=DEVICE,
            acquisition_date=convert_filetime(record["exam_time"]),
        )
        read_scan = partial(_read_scan, file, (record["rows"], record["columns"]))
        if record["pattern"] != _RADIAL_AND_CIRCLES or len(bscans) <= _TRAILING_CIRCLE_COUNT:
            yield ReadResult(source.path, scan=read_scan(header, bscans))
            return
        header = replace(header, anatomy=Anatomy.DISC)
        lines, circles = bscans[:-_TRAILING_CIRCLE_COUNT], bscans[-_TRAILING_CIRCLE_COUNT:]
        circle_header = _build_circle_header(header, circles, record["columns"])
        # The lines carry the ID of all frames, under which stored reviews know this file.
        file_id = compute_volume_id(_open_frames(file, (record["rows"], record["columns"]), bscans))
        yield from read_series(
            source.path,
            [partial(read_scan, header, lines, file_id), partial(read_scan, circle_header, circles)],
        )


def _read_bscan_headers(file: BinaryFile, record: _Record) -> list[_Record]:
    check_size(record["bscans"], record["rows"], record["columns"])
    offset = _FILE_HEADER_BYTES + record["localizer_px"][0] * record["localizer_px"][1]
    # Each B-scan repeats the size of its header, and eyepy's writer gets only that copy right.
    header_bytes = file.read_record(offset, _BSCAN_HEADER)["header_bytes"] or record["bscan_header_bytes"]
    if header_bytes < _BSCAN_HEADER.itemsize:
        raise create_corruption_error("its B-scans have no headers")
    stride = header_bytes + 4 * record["rows"] * record["columns"]
    file.check_range(offset, record["bscans"] * stride)
    starts = range(offset, offset + record["bscans"] * stride, stride)
    return [file.read_record(start, _BSCAN_HEADER) | {"offset": start + header_bytes} for start in starts]


def _read_grid_centre(file: BinaryFile, record: _Record) -> Point | None:
    if record["grid_type"] not in _CIRCULAR_GRID_TYPES or record["grid_offset"] <= 0:
        return None
    return tuple(file.read_record(record["grid_offset"], _GRID)["centre_mm"])


def _build_circle_header(header: OctHeader, circles: list[_Record], column_count: int) -> OctHeader:
    """The file's lateral spacing is that of its radial lines, so the circles' follows from their radii."""
    diameters_mm = [2 * math.dist(*circle["endpoints_mm"]) for circle in circles]
    standard_bscans = select_standard_circles(diameters_mm)
    spacing = Spacing(header.spacing.axial_um, diameters_mm[standard_bscans[0]] * np.pi * 1000 / column_count)
    return replace(header, pattern=Pattern.CIRCLE, spacing=spacing, standard_bscans=standard_bscans)


def _open_frames(file: BinaryFile, shape: tuple[int, int], bscans: list[_Record]) -> LazyFrames:
    return LazyFrames(len(bscans), lambda index: file.read_array(bscans[index]["offset"], "<f4", *shape))


def _read_scan(
    file: BinaryFile,
    shape: tuple[int, int],
    header: OctHeader,
    bscans: list[_Record],
    scan_id: str | None = None,
) -> OctScan:
    stored = _open_frames(file, shape, bscans)
    # The device writes linear intensities up to 1; other programs have written display intensities.
    middle = stored[len(stored) // 2]
    if np.mean((middle > 2) & (middle < 2**16)) > 0.1:
        pixels = to_display_uint8(stored.to_array())
    else:
        pixels = stored.map_frames(apply_fourth_root).to_array()
    positions, quality = (np.array([bscan[name] for bscan in bscans]) for name in ("endpoints_mm", "quality"))
    return build_oct_scan(
        stored, replace(header, positions=positions, device_quality=quality), pixels=pixels, scan_id=scan_id
    )
