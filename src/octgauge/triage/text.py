"""Detection of burned-in text: glyph-sized, high-contrast strokes that share a baseline."""

import cv2
import numpy as np

from octgauge.triage.box import Box, find_runs

GLYPH_HEIGHTS_PX = (5, 64)
STROKE_KERNEL_PX = 11  # wider than a bold stroke of the largest glyph
MIN_STROKE_CONTRAST = 45  # gray levels against the local background
MIN_EDGE_STEP = 60  # gray levels over two columns
SATURATED_LEVEL = 240
MIN_GLYPH_COUNT = 4
MAX_GAP_PER_HEIGHT = 1.6  # admits the space between words


def find_text_boxes(image: np.ndarray, *, textured: bool = False) -> list[Box]:
    """Locate horizontal lines of text, bright on dark or dark on bright.

    Parameters
    ----------
    image
        uint8, rows x columns.
    textured
        Whether the background is itself made of thin bright lines, as an angiogram is. Only very
        bright strokes are then told from it.

    Returns
    -------
    list of Box
        One box per line of text, with a margin for ascenders, descenders and undetected glyphs.
    """
    boxes = []
    for start, stop in _find_candidate_rows(image):
        for mask in _threshold_strokes(image[start:stop], textured):
            glyphs = _find_glyphs(mask) + np.array([0, start, 0, 0])
            boxes += _group_into_lines(glyphs, image.shape)
    return boxes


def _find_candidate_rows(image: np.ndarray) -> list[tuple[int, int]]:
    """Return the row ranges with enough sharp vertical edges to hold text; most scans have none."""
    if image.shape[1] < 3:
        return []
    is_edge = (cv2.absdiff(image[:, 2:], image[:, :-2]) > MIN_EDGE_STEP).view(np.uint8)
    is_edge = is_edge[:-2] & is_edge[1:-1] & is_edge[2:] if len(image) > 2 else is_edge  # stems, not speckle
    is_candidate = (cv2.reduce(is_edge, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S) >= 2 * MIN_GLYPH_COUNT).view(
        np.uint8
    )
    return find_runs(cv2.dilate(is_candidate, np.ones((2 * STROKE_KERNEL_PX + 1, 1), np.uint8))[:, 0] > 0)


def _threshold_strokes(image: np.ndarray, textured: bool) -> list[np.ndarray]:
    """Return masks of thin strokes. The higher thresholds separate glyphs that the background joins."""
    kernel = np.ones((STROKE_KERNEL_PX, STROKE_KERNEL_PX), np.uint8)
    bright = cv2.morphologyEx(image, cv2.MORPH_TOPHAT, kernel)
    is_stroke = bright > MIN_STROKE_CONTRAST
    masks = [is_stroke & (image >= SATURATED_LEVEL), bright > 3 * MIN_STROKE_CONTRAST]
    if textured:
        return masks
    dark = cv2.morphologyEx(image, cv2.MORPH_BLACKHAT, kernel)
    return [*masks, is_stroke, dark > 2 * MIN_STROKE_CONTRAST]


def _find_glyphs(mask: np.ndarray) -> np.ndarray:
    """Return (left, top, width, height) of the glyph-shaped components, from left to right."""
    if not mask.any():
        return np.empty((0, 4), int)
    # With statistics, the default algorithm takes three times as long.
    labelled = cv2.connectedComponentsWithStatsWithAlgorithm(mask.view(np.uint8), 8, cv2.CV_32S, cv2.CCL_BBDT)
    statistics = labelled[2][1:]
    width, height, area = statistics[:, 2:].T
    is_glyph = (height >= GLYPH_HEIGHTS_PX[0]) & (height <= GLYPH_HEIGHTS_PX[1])
    is_glyph &= (width <= 5 * height) & (area >= 0.15 * width * height)  # small letters run together
    glyphs = statistics[is_glyph, :4]
    return glyphs[np.argsort(glyphs[:, 0])]


def _group_into_lines(glyphs: np.ndarray, shape: tuple[int, ...]) -> list[Box]:
    left, top, width, height = glyphs.T
    baseline = top + height
    boxes = []
    for row in np.flatnonzero(np.bincount(baseline) >= MIN_GLYPH_COUNT):
        members = np.flatnonzero(baseline == row)
        gaps = left[members[1:]] - (left + width)[members[:-1]]
        limits = MAX_GAP_PER_HEIGHT * np.maximum(height[members[1:]], height[members[:-1]])
        for run in np.split(members, np.flatnonzero(gaps > limits) + 1):
            if len(run) >= MIN_GLYPH_COUNT and _is_typeset(glyphs[run]):
                size = int(height[run].max())
                boxes.append(
                    Box(
                        max(int(row) - size - size // 2, 0),
                        min(int(row) + size // 2, shape[0]),
                        max(int(left[run[0]]) - 3 * size, 0),
                        min(int((left + width)[run].max()) + 3 * size, shape[1]),
                    )
                )
    return boxes


def _is_typeset(glyphs: np.ndarray) -> bool:
    """Glyphs have few distinct heights and fill their line; aligned speckle grains do neither."""
    left, _, width, height = glyphs.T
    modal_count = np.bincount(height).max()
    fill = width.sum() / (left[-1] + width[-1] - left[0])
    required_count = MIN_GLYPH_COUNT if np.median(height) >= 8 else MIN_GLYPH_COUNT + 1
    return bool(modal_count >= required_count and modal_count >= 0.4 * len(height) and fill >= 0.45)
