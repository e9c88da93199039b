"""Encode a scan's images as JPEGs. They are redacted here, because the report is meant to be shared."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import resize_image, to_uint8
from octgauge.core.segmentation import OctSegmentation
from octgauge.results.redaction import find_tissue, redact_text

MAX_EN_FACE_SIDE_PX = 1024
EN_FACE_QUALITY = 80
# B-scans keep their resolution, so that a boundary can be placed within a pixel.
VOLUME_QUALITY, SINGLE_BSCAN_QUALITY = 50, 75
# A browser decodes a sheet whole, so it stays small enough to appear at once.
MAX_SHEET_ROWS = 4096
_JPEG_BLOCK_PX = 8


@dataclass(frozen=True)
class BscanSheets:
    """JPEGs that each hold the tissue rows of several B-scans, one below another.

    `frames` has, per B-scan, the sheet's index, the first row in the sheet and in the B-scan, and the row
    count.
    """

    jpegs: list[bytes]
    frames: list[tuple[int, int, int, int]]


def encode_bscan_sheets(pixels: np.ndarray, segmentation: OctSegmentation) -> BscanSheets:
    """Encode the tissue of B-scans x rows x columns at full resolution, each pixel once."""
    mask = find_tissue(pixels, segmentation)
    sheets: list[list[np.ndarray]] = [[]]
    frames, sheet_row = [], 0
    for index, bscan in enumerate(pixels):
        start, stop = mask.get_row_range(index)
        if sheet_row and sheet_row + stop - start > MAX_SHEET_ROWS:
            sheets.append([])
            sheet_row = 0
        frames.append((len(sheets) - 1, sheet_row, start, stop - start))
        # Each frame ends on a block boundary, so that none bleeds into the next.
        padding = np.zeros(((start - stop) % _JPEG_BLOCK_PX, bscan.shape[1]), np.uint8)
        sheets[-1] += [mask.redact_bscan(to_uint8(bscan), index)[start:stop].copy(), padding]
        sheet_row += stop - start + len(padding)
    quality = VOLUME_QUALITY if len(pixels) > 1 else SINGLE_BSCAN_QUALITY
    return BscanSheets([_encode_jpeg(np.vstack(parts), quality) for parts in sheets], frames)


def encode_en_face_image(image: np.ndarray) -> bytes:
    """Encode a gray or RGB input image without its burned-in text."""
    return encode_map(redact_text(image), EN_FACE_QUALITY)


def redact_slab(image: np.ndarray, vessel_map: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blank the burned-in text in an angiogram and in its vessel map, where strokes pass for vessels."""
    image = to_uint8(image)
    redacted = redact_text(image)
    if redacted is image:
        return image, vessel_map
    is_text = resize_image((redacted != image).astype(np.float32), vessel_map.shape) > 0
    return redacted, np.where(is_text, 0, vessel_map)


def encode_map(image: np.ndarray, quality: int) -> bytes:
    """Encode a uint8 image that needs no redaction, no larger than `MAX_EN_FACE_SIDE_PX`."""
    scale = min(1, MAX_EN_FACE_SIDE_PX / max(image.shape[:2]))
    image = resize_image(image, tuple(max(round(side * scale), 1) for side in image.shape[:2]))
    return _encode_jpeg(cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image, quality)


def _encode_jpeg(image: np.ndarray, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
