"""Blanking everything but tissue in shareable images, since burned-in text may identify a patient."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import to_uint8
from octgauge.core.segmentation import OctSegmentation
from octgauge.triage.box import Box
from octgauge.triage.text import find_text_boxes

# In rows of 3.87 micrometres: room to correct the ILM, and the choroid.
MARGIN_ABOVE_ROWS, MARGIN_BELOW_ROWS = 24, 64
MAX_CONFIDENT_ERROR_ROWS = 4.0
BLOCK_PX = 8  # the resolution at which tissue is found without a model
MIN_TISSUE_CONTRAST = 0.2  # as a fraction of the brightest tissue's
MIN_TISSUE_WIDTH = 0.2  # as a fraction of the image width
TEXT_PROBE_COUNT = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class TissueMask:
    """The pixels of a scan that may be shown: rows `top` to `bottom` (B-scans x columns), less the text."""

    top: np.ndarray
    bottom: np.ndarray
    text_boxes: tuple[Box, ...]

    def get_row_range(self, index: int) -> tuple[int, int]:
        """Return the (start, stop) rows outside which B-scan `index` is blank; never an empty range."""
        is_visible = self.bottom[index] > self.top[index]
        if not is_visible.any():
            return 0, 1
        return int(self.top[index, is_visible].min()), int(self.bottom[index, is_visible].max())

    def redact_bscan(self, bscan: np.ndarray, index: int) -> np.ndarray:
        """Return a copy of B-scan `index` (rows x columns) that is black wherever it may not be shown."""
        start, stop = self.get_row_range(index)
        rows = np.arange(start, stop, dtype=np.int16)[:, None]
        redacted = np.zeros_like(bscan)
        is_visible = (rows >= self.top[index]) & (rows < self.bottom[index])
        np.multiply(bscan[start:stop], is_visible, out=redacted[start:stop])
        for box in self.text_boxes:
            box.crop(redacted)[:] = 0
        return redacted


def find_tissue(pixels: np.ndarray, segmentation: OctSegmentation) -> TissueMask:
    """Find the retina and choroid of each B-scan.

    Where the segmentation is missing or uncertain the image itself decides, because a reviewer must see
    the tissue that the model missed in order to correct it.

    Parameters
    ----------
    pixels
        B-scans x rows x columns.
    segmentation
        The segmentation of those pixels.
    """
    bscan_count, row_count, _ = pixels.shape
    # Burned-in text is in the same position in every frame, and most tissue is not.
    probes = pixels[np.unique(np.linspace(0, bscan_count - 1, TEXT_PROBE_COUNT).astype(int))]
    text_boxes = tuple(find_text_boxes(to_uint8(probes.min(axis=0))))
    top = np.fmin.reduce(segmentation.boundaries, axis=1)
    bottom = np.fmax.reduce(segmentation.boundaries, axis=1)
    scale = segmentation.axial_scale
    is_confident = np.zeros(top.shape, bool)
    if segmentation.expected_error is not None:
        is_confident = segmentation.expected_error.max(axis=1) <= MAX_CONFIDENT_ERROR_ROWS * scale
    for index in np.flatnonzero(~is_confident.all(axis=1)):
        bright_top, bright_bottom = _find_bright_band(to_uint8(pixels[index]), text_boxes)
        # A model draws uncertain boundaries through captions too, so those count only in tissue columns.
        has_tissue = is_confident[index] | np.isfinite(bright_top)
        bright_top[is_confident[index]] = bright_bottom[is_confident[index]] = np.nan
        top[index] = _bridge_gaps(np.fmin(top[index], bright_top), has_tissue)
        bright_bottom -= (MARGIN_BELOW_ROWS - MARGIN_ABOVE_ROWS) * scale  # it includes the choroid already
        bottom[index] = _bridge_gaps(np.fmax(bottom[index], bright_bottom), has_tissue)

    def to_row_indices(rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num(rows).clip(0, row_count).astype(np.int16)

    return TissueMask(
        top=to_row_indices(top - MARGIN_ABOVE_ROWS * scale),
        bottom=to_row_indices(bottom + MARGIN_BELOW_ROWS * scale),
        text_boxes=text_boxes,
    )


def redact_text(image: np.ndarray) -> np.ndarray:
    """Return an en face image (gray or RGB) as uint8, with each line of burned-in text blanked."""
    image = to_uint8(image)
    boxes = find_text_boxes(image if image.ndim == 2 else image.max(axis=2), textured=True)
    redacted = image.copy() if boxes else image
    for box in boxes:
        box.crop(redacted)[:] = 0
    return redacted


def _find_bright_band(bscan: np.ndarray, text_boxes: tuple[Box, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return per column the first and last row of the wide bright regions; NaN where there is none."""
    row_count, column_count = bscan.shape
    size = max(column_count // BLOCK_PX, 1), max(row_count // BLOCK_PX, 1)
    # Opening removes strokes. Flat areas are padding or a window's bars: tissue always has speckle.
    opened = cv2.morphologyEx(bscan, cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))
    for box in text_boxes:
        box.crop(opened)[:] = 0
    blocks = cv2.resize(opened, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    is_textured = cv2.resize(cv2.absdiff(bscan, opened), size, interpolation=cv2.INTER_AREA) > 0
    background = float(np.quantile(blocks, 0.25))
    contrast = (blocks - background) * is_textured
    is_bright = contrast > max(MIN_TISSUE_CONTRAST * float(np.quantile(contrast, 0.99)), 1)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(is_bright.view(np.uint8))
    width, height = statistics[:, cv2.CC_STAT_WIDTH], statistics[:, cv2.CC_STAT_HEIGHT]
    is_tissue = (width >= MIN_TISSUE_WIDTH * size[0]) & (height >= 4)
    is_tissue[0] = False
    tissue = is_tissue[labels.astype(np.intp)]
    block_of_column = np.arange(column_count) * size[0] // column_count
    rows_per_block = np.where(tissue.any(axis=0), row_count / size[1], np.nan)
    first, last = tissue.argmax(axis=0), size[1] - tissue[::-1].argmax(axis=0)
    return (first * rows_per_block)[block_of_column], (last * rows_per_block)[block_of_column]


def _bridge_gaps(rows: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Interpolate across shadows and the optic disc; beyond the outermost known columns give NaN."""
    columns = np.flatnonzero(is_known)
    if not len(columns):
        return np.full_like(rows, np.nan)
    return np.interp(np.arange(len(rows)), columns, rows[columns], left=np.nan, right=np.nan)
