"""The centrelines of arterioles and venules, from which their diameter and tortuosity follow."""

import cv2
import numpy as np

from octgauge.octa.measurement.centrelines import skeletonize_mask

MIN_VESSEL_FRACTION = 0.45  # a vessel one pixel wide that straddles two pixels covers half of each
MIN_VESSEL_AREA_PX = 15
MIN_BRANCH_LENGTH_PX = 12  # in a shorter branch, the pixel grid decides the tortuosity
_POLYLINE_TOLERANCE_PX = 0.9  # just removes the pixel staircase of a straight line
_KERNEL = np.ones((3, 3), np.uint8)


def map_large_vessel_geometry(fractions: np.ndarray, perfused: np.ndarray) -> dict[str, np.ndarray]:
    """Distribute the geometry of the large vessels over their pixels, so that a sector can sum it.

    Parameters
    ----------
    fractions
        Float32: the fraction of each pixel that lies in a large vessel.
    perfused
        Float32: the fraction of each pixel that lies in any vessel.

    Returns
    -------
    dict
        Float32 maps in pixels: `trunk_area` and `trunk_length` of all vessels, and `arc` and `chord` of the
        branches (between two junctions or ends) that are long enough.
    """
    _, labels, stats, _ = cv2.connectedComponentsWithStats((fractions > MIN_VESSEL_FRACTION).view(np.uint8))
    is_kept = stats[:, cv2.CC_STAT_AREA] >= MIN_VESSEL_AREA_PX
    is_kept[0] = False
    mask = is_kept.take(np.asarray(labels, np.int32)).view(np.uint8)
    margin = 12  # replicated, or thinning would shorten each vessel that leaves the image
    padded = cv2.copyMakeBorder(mask, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    skeleton = np.ascontiguousarray(skeletonize_mask(padded)[margin:-margin, margin:-margin]).view(np.uint8)
    branches = skeleton * (_count_neighbours(skeleton) < 3)
    length, arc, chord = np.zeros((3, *fractions.shape), np.float32)
    length += skeleton
    if paths := _trace_branches(branches):
        counts = np.array([len(path) for path in paths])
        polylines = (cv2.approxPolyDP(path, _POLYLINE_TOLERANCE_PX, closed=False) for path in paths)
        arcs_px = np.array([cv2.arcLength(polyline, closed=False) for polyline in polylines])
        points, stops = np.concatenate(paths), counts.cumsum()
        chords_px = np.hypot(*(points[stops - 1] - points[stops - counts]).T)
        is_long = arcs_px >= MIN_BRANCH_LENGTH_PX
        for plane, totals in ((length, arcs_px), (arc, arcs_px * is_long), (chord, chords_px * is_long)):
            plane[points[:, 1], points[:, 0]] = np.repeat(totals / (counts - 1), counts)
    # `fractions` includes the probability that a vessel is large, which must not reduce its width.
    ridge, perfused_ridge = (cv2.dilate(plane, _KERNEL, iterations=2) for plane in (fractions, perfused))
    probability = np.clip(ridge / np.maximum(perfused_ridge, 1e-3), MIN_VESSEL_FRACTION, 1)
    area = fractions / probability * cv2.dilate(mask, _KERNEL)
    return {"trunk_area": area, "trunk_length": length, "arc": arc, "chord": chord}


def _trace_branches(branches: np.ndarray) -> list[np.ndarray]:
    """Return the (x, y) of each branch's pixels from end to end, leaving out loops and short branches."""
    contours = cv2.findContours(branches, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    contours = [contour for contour in contours if len(contour) >= MIN_BRANCH_LENGTH_PX]
    if not contours:
        return []
    points, stops = np.concatenate(contours)[:, 0], np.cumsum([len(contour) for contour in contours])
    starts = np.r_[0, stops[:-1]]
    previous, following = np.roll(points, 1, axis=0), np.roll(points, -1, axis=0)
    previous[starts], following[stops - 1] = points[stops - 1], points[starts]
    # The contour of a line runs to one end and back, so an end is where it reverses.
    is_end = (previous == following).all(1)
    has_two_ends = np.repeat(np.add.reduceat(is_end, starts) == 2, stops - starts)
    ends = np.flatnonzero(is_end & has_two_ends).reshape(-1, 2)
    return [points[first : last + 1] for first, last in ends.tolist()]


def _count_neighbours(mask: np.ndarray) -> np.ndarray:
    return cv2.boxFilter(mask, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT) - mask
