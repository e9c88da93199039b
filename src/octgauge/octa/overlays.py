"""Removing the horizontal and vertical lines that a viewer draws over an exported angiogram.

An opaque line has any gray level, but lacks the speckle of the rows beside it. A translucent one only has
less, so it is removed only as part of a crosshair. Shorter and curved overlays stay in the image; the vessel
model is trained to ignore them.
"""

import cv2
import numpy as np

from octgauge.core.pixels import to_uint8

MAX_THICKNESS_FRACTION = 0.012  # of the image
MAX_LINE_COUNT = 4  # along one axis; more are motion or a raster
MIN_EXCESS, MIN_EDGE_EXCESS = 0.3, 0.12  # of a line's flat fraction over that of its neighbours
MAX_TRANSLUCENT_CONTRAST = 0.65  # of a line's mean step between adjacent pixels, over that of its neighbours
_FLAT_STEP_RATIO = 0.25  # of the mean step between adjacent pixels


def remove_overlay_lines(image: np.ndarray, *, crosshair_only: bool = False) -> np.ndarray:
    """Replace overlay lines by interpolation, and return `image` itself if it has none.

    With `crosshair_only`, lines are removed only if some run along each axis.
    """
    levels = to_uint8(image)
    if min(levels.shape) < 32:
        return image
    masks, translucent_masks = zip(*map(_find_overlay_rows, (levels, cv2.transpose(levels))), strict=True)
    if all(mask.any() for mask in translucent_masks):
        masks = tuple(map(np.logical_or, masks, translucent_masks))
    has_lines = [mask.any() for mask in masks]
    if not (all(has_lines) if crosshair_only else any(has_lines)):
        return image
    cleaned = image.copy()
    for plane, is_line in zip((cleaned, cleaned.T), masks, strict=True):
        intact, rows = np.flatnonzero(~is_line), np.flatnonzero(is_line)
        position = np.interp(rows, intact, np.arange(len(intact)))
        above, below = (plane[intact[index.astype(int)]] for index in (np.floor(position), np.ceil(position)))
        weight = (position % 1)[:, None]
        plane[rows] = above * (1 - weight) + below * weight
    return cleaned


def _find_overlay_rows(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows are opaque lines, and which have the low contrast of a translucent one."""
    steps = cv2.absdiff(levels[:, 1:], levels[:, :-1])
    is_flat = steps <= int(_FLAT_STEP_RATIO * cv2.mean(steps)[0])
    flat_fraction = cv2.reduce(is_flat.view(np.uint8), 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)
    kernel = np.ones((2 * max(2, round(MAX_THICKNESS_FRACTION * len(levels) / 2)) + 1, 1), np.uint8)
    excess = cv2.morphologyEx(flat_fraction, cv2.MORPH_TOPHAT, kernel)[:, 0]
    is_opaque = _reject_many_lines(excess > MIN_EXCESS)
    # Resizing or antialiasing blends a line into the adjacent rows.
    is_opaque = np.convolve(is_opaque, [True, True, True], "same") & (excess > MIN_EDGE_EXCESS)
    contrast = cv2.reduce(steps, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)
    is_faint = contrast < MAX_TRANSLUCENT_CONTRAST * cv2.morphologyEx(contrast, cv2.MORPH_CLOSE, kernel)
    is_faint[: len(kernel)] = is_faint[-len(kernel) :] = False  # an export's border is no crosshair
    return is_opaque, _reject_many_lines(is_faint[:, 0])


def _reject_many_lines(is_line: np.ndarray) -> np.ndarray:
    edge_count = np.count_nonzero(np.diff(is_line, prepend=False, append=False))
    return is_line & (edge_count <= 2 * MAX_LINE_COUNT)
