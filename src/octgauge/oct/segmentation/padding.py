"""White padding at a B-scan's top and bottom edges, which exports add after registration."""

from dataclasses import dataclass

import numpy as np

WHITE_FRACTION = 0.92  # of the image's own range, so that dimmed or JPEG-compressed padding is still found
FRINGE_ROWS = 2  # resampling and JPEG leave a gray edge
_GAP_ROWS = 3  # this many darker rows end the padding; fewer are noise


@dataclass(frozen=True, eq=False)
class Frame:
    """Per column, the image's first row and the row after its last; the rest is padding."""

    top: np.ndarray
    bottom: np.ndarray


def find_frame(image: np.ndarray) -> Frame:
    """Find the white padding of an image of rows x columns."""
    darkest, brightest = float(image.min()), float(image.max())
    threshold = darkest + WHITE_FRACTION * (brightest - darkest)
    return Frame(
        _count_padding_rows(image, threshold), len(image) - _count_padding_rows(image[::-1], threshold)
    )


def _count_padding_rows(image: np.ndarray, threshold: float) -> np.ndarray:
    counts = np.zeros(image.shape[1], np.int32)
    columns = np.flatnonzero((image[:_GAP_ROWS] >= threshold).any(axis=0))
    if len(columns):
        is_white = np.pad(image[:, columns] >= threshold, ((0, _GAP_ROWS), (0, 0)))
        end = (is_white[:-2] | is_white[1:-1] | is_white[2:]).argmin(axis=0)
        white_count = (is_white & (np.arange(len(is_white))[:, None] < end)).sum(axis=0)
        counts[columns] = np.minimum(end + FRINGE_ROWS, len(image)) * (white_count >= 2)
    return counts
