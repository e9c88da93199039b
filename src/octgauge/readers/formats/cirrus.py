"""Zeiss .img exports: raw 8-bit samples, whose shape and spacing follow from the protocol in the name."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Anatomy, BscanOrder, Pattern, Spacing
from octgauge.core.reasons import Reason
from octgauge.readers.binary import BinaryFile
from octgauge.readers.device_names import find_acquisition_date, find_field_size, find_laterality
from octgauge.readers.frames import LazyFrames
from octgauge.readers.geometry import build_oct_scan
from octgauge.readers.header import OctHeader, match_anatomy
from octgauge.readers.limits import check_size
from octgauge.readers.source import ReadResult, ScanSource

_CIRRUS_ROW_COUNT, _PLEX_ROW_COUNT = 1024, 1536
_AXIAL_UM = 2000 / _CIRRUS_ROW_COUNT  # 2 mm deep; the PLEX Elite's 3 mm have the same spacing
_CUBE_SIZE_MM = 6.0
_HD_LINE_COLUMN_COUNT, _LINE_COLUMN_COUNT = 1024, 4096
_CUBE_SHAPES_BY_SIZE = {512 * 128 * _CIRRUS_ROW_COUNT: (128, 512), 200 * 200 * _CIRRUS_ROW_COUNT: (200, 200)}


@dataclass(frozen=True)
class _Protocol:
    """Without `is_named`, the shape was inferred from the file's size, and the spacing is unknown."""

    bscan_count: int
    column_count: int
    row_count: int = _CIRRUS_ROW_COUNT
    field_mm: float | None = None
    pattern: Pattern = Pattern.RASTER
    anatomy: Anatomy = Anatomy.UNKNOWN
    is_named: bool = True


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read the source's main file; a `cube_raw` beside it is the same acquisition."""
    name = source.path.stem
    with source.path.open("rb") as stream:
        file = BinaryFile(stream)
        protocol = _identify_protocol(name, file.size)
        stored, pixels = _read_frames(file, protocol)
        field_um = protocol.field_mm and protocol.field_mm * 1000
        spacing = Spacing(
            _AXIAL_UM,
            field_um and field_um / protocol.column_count,
            field_um and field_um / protocol.bscan_count,
        )
        header = OctHeader(
            pattern=protocol.pattern,
            spacing=spacing if protocol.is_named else Spacing(),
            spacing_source="name",
            bscan_order=BscanOrder.SUPERIOR_FIRST,  # as RETIMAT reads them
            laterality=find_laterality(name),
            anatomy=protocol.anatomy,
            device="Zeiss PLEX Elite" if protocol.row_count == _PLEX_ROW_COUNT else "Zeiss Cirrus",
            acquisition_date=find_acquisition_date(name),
        )
        scan = build_oct_scan(stored, header, pixels=pixels)
    yield ReadResult(source.path, scan=scan)


def _identify_protocol(name: str, file_bytes: int) -> _Protocol:
    if re.search(r"flowcube|_(noise|hidef)", name, re.IGNORECASE):
        message = "This is a flow cube, noise or preview file. The structural scan is the one named cube_z."
        raise ReadError(message, Reason.NOT_A_SCAN)
    if cube := re.search(r"(macular|disc)[ _]?cube[ _]?(\d{1,4})x(\d{1,4})", name, re.IGNORECASE):
        return _Protocol(int(cube[3]), int(cube[2]), field_mm=_CUBE_SIZE_MM, anatomy=match_anatomy(cube[1]))
    if lines := re.search(r"(hd)?[ _]?(?<!\d)(\d{1,2})[ _]?line", name, re.IGNORECASE):
        # The operator sets these lines' length, angle and gap, and the name does not record them.
        is_hd = lines[1] and file_bytes != int(lines[2]) * _LINE_COLUMN_COUNT * _CIRRUS_ROW_COUNT
        return _Protocol(
            int(lines[2]), _HD_LINE_COLUMN_COUNT if is_hd else _LINE_COLUMN_COUNT, pattern=Pattern.OTHER
        )
    if "angio" in name.lower() and (field_mm := find_field_size(name)[0]):
        row_count = _CIRRUS_ROW_COUNT if "angiography" in name.lower() else _PLEX_ROW_COUNT
        side = math.isqrt(file_bytes // row_count)
        if side * side * row_count == file_bytes:
            return _Protocol(side, side, row_count, field_mm, anatomy=match_anatomy(name))
    elif file_bytes in _CUBE_SHAPES_BY_SIZE:
        return _Protocol(*_CUBE_SHAPES_BY_SIZE[file_bytes], anatomy=match_anatomy(name), is_named=False)
    raise ReadError(
        "The name and size of this .img file fit no known protocol, or it is truncated. Keep the name that "
        "the device gave (with, say, Macular Cube 512x128 in it), or export DICOM.",
        Reason.UNSUPPORTED,
    )


def _read_frames(file: BinaryFile, protocol: _Protocol) -> tuple[LazyFrames, np.ndarray]:
    """Return the stored frames, and the upright B-scans."""
    bscan_count, row_count, column_count = protocol.bscan_count, protocol.row_count, protocol.column_count
    check_size(bscan_count, row_count, column_count)
    frame_bytes = row_count * column_count
    file.check_range(0, bscan_count * frame_bytes)
    if file.size > bscan_count * frame_bytes:
        raise ReadError(
            f"The file has {file.size:,} bytes, but its protocol has {bscan_count * frame_bytes:,}."
        )
    middle_frame = file.read_array(bscan_count // 2 * frame_bytes, np.uint8, frame_bytes)
    is_column_major = _is_column_major(middle_frame, row_count, column_count)
    shape = (column_count, row_count) if is_column_major else (row_count, column_count)
    stored = LazyFrames(bscan_count, lambda index: file.read_array(index * frame_bytes, np.uint8, *shape))
    return stored, stored.map_frames(
        cv2.transpose if is_column_major else partial(cv2.flip, flipCode=-1)
    ).to_array()


def _is_column_major(samples: np.ndarray, row_count: int, column_count: int) -> bool:
    """Whether a B-scan is stored A-scan by A-scan, as OCT-Converter assumes, and not row by row.

    Published readers disagree, but only the true stride makes neighbouring samples similar.
    """
    sums = np.cumsum(samples, dtype=np.int64)
    smoothed = sums[16:] - sums[:-16]  # without speckle

    def measure_roughness(stride: int) -> float:
        return float(np.abs(smoothed[stride:] - smoothed[:-stride]).mean())

    return column_count > 1 and measure_roughness(row_count) < 0.8 * measure_roughness(column_count)
