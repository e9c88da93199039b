"""Finding an angiogram that is set into a fundus image. Images are uint8, rows x columns."""

import cv2
import numpy as np

from octgauge.triage.box import SQUARE_TOLERANCE, Box
from octgauge.triage.captions import FLAT_RANGE, MIN_PANEL_FRACTION

# Across an inset's edge, adjacent lines differ at least this many times more than just outside it.
MIN_EDGE_RATIO = 2.0
SQUARE_PRIOR = 8.0  # nearly every angiogram is square, which tells its edge from that of a blink within it
EDGE_CANDIDATE_COUNT = 6
MAX_BLINK_BRIGHTNESS = 0.25  # as a fraction of the angiogram's mean


def find_inset(image: np.ndarray, box: Box) -> Box:
    """Return the rectangle at whose straight edges a smooth surround ends; `box` if there is none."""
    inset = box
    for _ in range(2):  # the second pass scores the edges along the inset alone
        row_spans, row_scores = _score_spans(box._replace(left=inset.left, right=inset.right).crop(image))
        column_spans, column_scores = _score_spans(
            cv2.transpose(inset._replace(left=box.left, right=box.right).crop(image))
        )
        heights, widths = np.diff(row_spans), np.diff(column_spans).T
        squareness = np.maximum(0, 1 - np.abs(np.log(heights / widths)) / SQUARE_TOLERANCE)
        scores = np.outer(row_scores, column_scores) * SQUARE_PRIOR**squareness
        row_index, column_index = np.unravel_index(scores.argmax(), scores.shape)
        inset = box.narrow(0, *row_spans[row_index].tolist()).narrow(1, *column_spans[column_index].tolist())
        if inset == box:
            break
    return _include_edge_blink(image, inset, box)


def _include_edge_blink(image: np.ndarray, inset: Box, box: Box) -> Box:
    """A blink at the edge of `box` looks like the frame. It belongs to the inset if that makes a square."""
    height, width = inset.shape
    if inset.is_square or height > width:
        return inset
    for band in (
        inset._replace(top=box.top, bottom=inset.top),
        inset._replace(top=inset.bottom, bottom=box.bottom),
    ):
        union = inset._replace(top=min(inset.top, band.top), bottom=max(inset.bottom, band.bottom))
        if union.is_square and band.crop(image).mean() < MAX_BLINK_BRIGHTNESS * inset.crop(image).mean():
            return union
    return inset


def _score_spans(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return candidates x (start, stop), and how much each resembles the two edges of an inset."""
    steps = cv2.reduce(cv2.absdiff(lines[1:], lines[:-1]), 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[:, 0]
    (starts, start_scores), (from_end, stop_scores) = _score_edges(steps), _score_edges(steps[::-1])
    spans = np.stack(np.meshgrid(starts, len(lines) - from_end, indexing="ij"), axis=-1).reshape(-1, 2)
    is_long_enough = spans[:, 1] - spans[:, 0] >= 2 * MIN_PANEL_FRACTION * len(lines)
    return spans[is_long_enough], np.outer(start_scores, stop_scores).ravel()[is_long_enough]


def _score_edges(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lines at which the texture begins most abruptly, after line 0 as the baseline."""
    # Resampling spreads an edge over the two lines before it, so those do not describe the surround.
    preceding = steps[np.maximum(0, np.arange(len(steps))[:, None] - np.arange(3, 10))]
    ratios = steps / (np.sort(preceding)[:, 3] + FLAT_RANGE)
    ratios[1:] *= 1 - 0.5 * (ratios[:-1] > 0.7 * ratios[1:])  # the line after an edge is as rough as the edge
    best = np.argsort(ratios)[-EDGE_CANDIDATE_COUNT:]
    best = best[ratios[best] > 0.75 * MIN_EDGE_RATIO]
    return np.append(0, best + 1), np.append(MIN_EDGE_RATIO, ratios[best])
