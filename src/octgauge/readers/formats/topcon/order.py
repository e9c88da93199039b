"""The order of the B-scans in a Topcon cube, which the header does not state and which varies.

The device's layer contours are stored inferior first: a published reader for Maestro and Triton files puts
their origin at the bottom left, and a real 3D OCT-1000 file agrees with its thumbnail. That reader,
LibOctData and RETIMAT reverse the contours to fit the B-scans, whereas the B-scan of the 3D OCT-1000 file
fits them unreversed.
"""

import cv2
import numpy as np

from octgauge.core.geometry import BscanOrder
from octgauge.readers.binary import define_record
from octgauge.readers.formats.topcon.chunks import ChunkFile

_HARDWARE = dict.fromkeys((b"@HW_INFO_03", b"@HW_INFO_02", b"@HW_INFO_01"), define_record(model=(0, "S16")))
_INFERIOR_FIRST_MODEL = b"3DOCT-1000"
# Unsigned 16-bit heights above the last row follow this header, if `sample_type` is 0.
_CONTOUR_HEADER = define_record(
    sample_type=(20, "<u2"), columns=(22, "<u4"), bscans=(26, "<u4"), _=(30, "<u4")
)
_MAX_CONTOUR_COUNT = 12
_SAMPLED_BSCAN_COUNT = 8
_MIN_FIT_RATIO = 1.25


def determine_bscan_order(chunks: ChunkFile, pixels: np.ndarray) -> BscanOrder | None:
    """Return the order that fits the file's contours, else that of its model, else None."""
    if contours := _read_contours(chunks, pixels.shape):
        forward, backward = _measure_contour_fit(pixels, np.stack(contours))
        if max(forward, backward) > _MIN_FIT_RATIO * min(forward, backward):
            return BscanOrder.INFERIOR_FIRST if forward > backward else BscanOrder.SUPERIOR_FIRST
    model = chunks.read_record(_HARDWARE).get("model", b"")
    return BscanOrder.INFERIOR_FIRST if model.replace(b" ", b"").startswith(_INFERIOR_FIRST_MODEL) else None


def _read_contours(chunks: ChunkFile, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Return each contour's rows as B-scans x columns, in the stored order."""
    bscan_count, row_count, column_count = shape
    contours = []
    for content in chunks.ranges.get(b"@CONTOUR_INFO", [])[:_MAX_CONTOUR_COUNT]:
        if len(content) < _CONTOUR_HEADER.itemsize + 2 * bscan_count * column_count:
            continue
        header = chunks.file.read_record(content.start, _CONTOUR_HEADER)
        if (header["sample_type"], header["bscans"], header["columns"]) == (0, bscan_count, column_count):
            heights = chunks.file.read_array(
                content.start + _CONTOUR_HEADER.itemsize, "<u2", bscan_count, column_count
            )
            contours.append((row_count - heights.astype(np.int32)).clip(0, row_count - 1))
    return contours


def _measure_contour_fit(pixels: np.ndarray, contours: np.ndarray) -> tuple[float, float]:
    """Sum the vertical edge strength along the contours, in their stored and in their reversed order."""
    columns = np.arange(pixels.shape[2])
    fits = np.zeros(2)
    for index in np.unique(np.linspace(0, len(pixels) - 1, _SAMPLED_BSCAN_COUNT).astype(int)):
        edges = cv2.Sobel(cv2.GaussianBlur(pixels[index], (0, 0), 2), cv2.CV_32F, 0, 1)
        # Speckle cancels in the signed mean along a contour; a layer's edge does not.
        fits += [np.abs(edges[contours[:, row], columns].mean(axis=1)).sum() for row in (index, -1 - index)]
    return float(fits[0]), float(fits[1])
