"""Read a Topcon file's scan and header."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Anatomy, BscanOrder, Laterality, Pattern, Spacing
from octgauge.core.reasons import Reason
from octgauge.readers.binary import BinaryFile, define_record
from octgauge.readers.formats.topcon.bscans import read_bscans
from octgauge.readers.formats.topcon.chunks import ChunkFile
from octgauge.readers.formats.topcon.order import determine_bscan_order
from octgauge.readers.geometry import build_oct_scan
from octgauge.readers.header import OctHeader, create_acquisition_date
from octgauge.readers.intensity import to_display_uint8
from octgauge.readers.source import ReadResult, ScanSource

# `extent` is the length of a B-scan and the size across them in millimetres, then micrometres per row.
_SCAN_PARAMETERS = {
    b"@PARAM_SCAN_04": define_record(fixation=(3, "u1"), extent=(12, "(3,)<f8")),
    b"@PARAM_SCAN_02": define_record(fixation=(8, "u1"), extent=(21, "(3,)<f8")),
}
_CAPTURE_EYE = dict.fromkeys((b"@CAPTURE_INFO_02", b"@CAPTURE_INFO"), define_record(eye=(0, "u1")))
_CAPTURE_DATE = {
    b"@CAPTURE_INFO_02": define_record(date=(106, "(3,)<u2")),
    b"@CAPTURE_INFO": define_record(date=(1, "(3,)<u2")),
}
# The grid's centre as found by the device, then as confirmed by the operator: fractions of the field from its
# bottom left corner. (0.5, 0.5) is the value before any analysis.
_FOVEA = {b"@REGIST_INFO": define_record(centres=(153, "(2,2)<f8"))}
_LATERALITIES = {0: Laterality.OD, 1: Laterality.OS}
_FIXATIONS = {1: Anatomy.DISC, 2: Anatomy.MACULA, 3: Anatomy.WIDE}
_CORNEAL_FIXATION = 4
_HORIZONTAL_CUBE, _VERTICAL_CUBE = 2, 6
_PATTERNS = {
    1: Pattern.CIRCLE,
    _HORIZONTAL_CUBE: Pattern.RASTER,
    3: Pattern.RADIAL,
    _VERTICAL_CUBE: Pattern.RASTER,
}


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read the one scan of an .fda or .fds file."""
    with source.path.open("rb") as stream:
        chunks = ChunkFile(BinaryFile(stream))
        mode, stored = read_bscans(chunks)
        pixels = to_display_uint8(stored)
        scan = build_oct_scan(stored, _read_header(chunks, mode, pixels), pixels=pixels)
    del stored  # 16-bit samples would stay in memory while the scan is measured
    yield ReadResult(source.path, scan=scan)


def _read_header(chunks: ChunkFile, mode: int, pixels: np.ndarray) -> OctHeader:
    bscan_count, _, column_count = pixels.shape
    pattern, spacing = _PATTERNS.get(mode, Pattern.OTHER), Spacing()
    if parameters := chunks.read_record(_SCAN_PARAMETERS):
        width_mm, height_mm, axial_um = parameters["extent"]
        length_mm = width_mm * np.pi if pattern is Pattern.CIRCLE else width_mm
        spacing = Spacing(axial_um, length_mm * 1000 / column_count, height_mm * 1000 / bscan_count)
    if parameters.get("fixation") == _CORNEAL_FIXATION:
        raise ReadError("This is a scan of the cornea. Only the retina is measured.", Reason.NOT_A_SCAN)
    header = OctHeader(
        pattern=pattern,
        spacing=spacing,
        laterality=_LATERALITIES.get(chunks.read_record(_CAPTURE_EYE).get("eye", -1)),
        anatomy=_FIXATIONS.get(parameters.get("fixation", 0), Anatomy.UNKNOWN),
        device="Topcon",
        acquisition_date=create_acquisition_date(*chunks.read_record(_CAPTURE_DATE).get("date", (0, 0, 0))),
    )
    if mode == _VERTICAL_CUBE:  # no source establishes the direction of either axis
        return replace(
            header,
            column_direction=(0, 1),
            vertical_orientation_known=False,
            horizontal_orientation_known=False,
        )
    if mode != _HORIZONTAL_CUBE or (order := determine_bscan_order(chunks, pixels)) is None:
        return header
    return replace(header, bscan_order=order, device_centre_index=_read_fovea(chunks, order, pixels.shape))


def _read_fovea(chunks: ChunkFile, order: BscanOrder, shape: tuple[int, ...]) -> tuple[float, float] | None:
    """Return the device's fovea as a (B-scan, column) index."""
    for x, y in reversed(chunks.read_record(_FOVEA).get("centres", [])):
        if 0 < x < 1 and 0 < y < 1 and (x, y) != (0.5, 0.5):
            return (y if order is BscanOrder.INFERIOR_FIRST else 1 - y) * shape[0] - 0.5, x * shape[2] - 0.5
    return None
