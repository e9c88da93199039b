"""Cropping the captions, title bars and margins around a scan. Images are uint8, rows x columns."""

import cv2
import numpy as np

from octgauge.triage.box import Box, find_runs
from octgauge.triage.text import find_text_boxes

FLAT_RANGE = 3  # gray levels within which a line counts as one color
FRAME_PX = 4  # a window's frame may cross the ends of a flat line
MIN_PANEL_FRACTION = 0.15
MIN_INK_CONTRAST = 50
MIN_LETTER_PX, MAX_LOGO_PX = 5, 40
MAX_BAR_FRACTION = 0.35
MIN_SMOOTH_FRACTION = 0.85  # of the last lines of a bar


def crop_captions(image: np.ndarray, box: Box) -> Box:
    """Crop text that flat lines separate from the largest block, and then the flat margins."""
    box = _crop_shaded_bars(image, box)
    inner = unframed = crop_margins(image, box)
    for axis in (0, 1, 0):
        lines = inner.get_lines(image, axis)
        blocks = find_runs(~find_flat_lines(lines))
        if len(blocks) < 2:
            continue
        main = max(blocks, key=lambda block: block[1] - block[0])
        if main[1] - main[0] < MIN_PANEL_FRACTION * len(lines):
            break  # a page of text
        captions = [block for block in blocks if block != main and _is_caption(lines, *block)]
        start = max((stop for _, stop in captions if stop <= main[0]), default=0)
        stop = min((start for start, _ in captions if start >= main[1]), default=len(lines))
        inner = inner.narrow(axis, start, stop)
    return box if inner == unframed else crop_margins(image, inner, max_drift=255)


def crop_margins(image: np.ndarray, box: Box, max_drift: int = FLAT_RANGE) -> Box:
    """Crop flat margins that end in a straight edge. A black vitreous ends in the retina's curve.

    A margin's gray level may change by `max_drift` from its first line to its last.
    """
    for axis in (0, 1):
        lines = box.get_lines(image, axis)
        start, stop = _measure_margin(lines, max_drift), len(lines) - _measure_margin(lines[::-1], max_drift)
        if start < stop:  # otherwise the image is two flat fields, each the other's margin
            box = box.narrow(axis, start, stop)
    return box


def crop_flat_rows(image: np.ndarray, box: Box) -> Box:
    """Crop all flat rows at the top and bottom, whatever edge they end in."""
    blocks = find_runs(~find_flat_lines(box.crop(image)))
    return box.narrow(0, blocks[0][0], blocks[-1][1]) if blocks else box


def find_flat_lines(lines: np.ndarray, tolerance: int = FLAT_RANGE) -> np.ndarray:
    """Return for each line (the first axis) whether it has one gray level."""
    interior = lines[:, FRAME_PX:-FRAME_PX] if lines.shape[1] > 4 * FRAME_PX else lines
    return np.ptp(interior, axis=1) <= tolerance


def _crop_shaded_bars(image: np.ndarray, box: Box) -> Box:
    """Crop title, status and side bars whose background is a gradient, and so has no flat line."""
    for axis in (0, 1):
        lines = box.get_lines(image, axis)
        start = _measure_bar(lines)
        if start and not _is_caption_bar(image, box.narrow(axis, 0, start)):
            start = 0
        stop = len(lines) - _measure_bar(lines[::-1])
        if stop < len(lines) and not _is_caption_bar(image, box.narrow(axis, stop, len(lines))):
            stop = len(lines)
        box = box.narrow(axis, start, stop)
    return box


def _is_caption_bar(image: np.ndarray, box: Box) -> bool:
    bar = np.ascontiguousarray(box.crop(image))
    is_smooth = np.mean(cv2.absdiff(bar[:, 1:], bar[:, :-1]) <= 2 * FLAT_RANGE) > 0.6
    return bool(is_smooth and find_text_boxes(bar))


def _measure_bar(lines: np.ndarray) -> int:
    """Return the depth of a noise-free bar that ends in a straight step; 0 if there is none."""
    if min(lines.shape) < 8 * MIN_LETTER_PX or np.abs(np.diff(lines[1].astype(np.int16))).mean() > 1:
        return 0
    strip = lines[: int(MAX_BAR_FRACTION * len(lines)), :: max(lines.shape[1] // 128, 1)].astype(np.int16)
    steps = np.abs(np.diff(strip, axis=0))
    # A row of text changes under half of a bar's length, and a gradient changes it by a constant.
    is_edge = np.mean(steps > np.median(steps[: 2 * MIN_LETTER_PX]) + 2 * FLAT_RANGE, axis=1) > 0.7
    is_edge[: 2 * MIN_LETTER_PX] = False
    depth = int(is_edge.argmax()) + 1
    if not is_edge.any() or np.ptp(strip[[1, depth - 2]]) <= FLAT_RANGE:  # flat bars are cropped as captions
        return 0
    # Where a scan is narrower than the bar, its edge is missed and the step lies inside the scan.
    is_smooth = np.abs(np.diff(lines[depth - 3].astype(np.int16))) <= 2 * FLAT_RANGE
    return depth if is_smooth.mean() > MIN_SMOOTH_FRACTION else 0


def _is_caption(lines: np.ndarray, start: int, stop: int) -> bool:
    """Text is sharp and strong, with gaps. A strip of a scan is grainy, soft or unbroken."""
    if stop - start < MIN_LETTER_PX or stop - start == len(lines):
        return False
    background = int(lines[start - 1 if start else stop, lines.shape[1] // 2])
    contrast = np.abs(lines[start:stop].astype(np.int16) - background)
    is_marked = contrast > 4 * FLAT_RANGE  # above JPEG ringing
    is_ink = (contrast > MIN_INK_CONTRAST).view(np.uint8)
    solid = cv2.morphologyEx(is_ink, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    if stop - start > MAX_LOGO_PX and np.count_nonzero(solid) > 0.3 * np.count_nonzero(is_ink):
        return False  # part of a B-scan beyond a black band
    return bool(
        np.abs(np.diff(contrast, axis=1)).max() > MIN_INK_CONTRAST
        and is_marked.mean() < 0.5
        and is_marked.any(axis=0).mean() < 0.9
        and np.count_nonzero(is_ink) > 0.4 * np.count_nonzero(is_marked)
    )


def _measure_margin(lines: np.ndarray, max_drift: int) -> int:
    if not find_flat_lines(lines[:1])[0]:
        return 0
    middle = lines[:, lines.shape[1] // 2].astype(int)
    depth = int(np.argmin(find_flat_lines(lines) & (np.abs(middle - middle[0]) <= max_drift)))
    return depth if depth and np.mean(lines[depth : depth + 3] != middle[depth - 1]) > 0.5 else 0
