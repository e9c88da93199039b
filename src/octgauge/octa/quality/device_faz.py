"""AROMA's `faz_segmentation`: how the device's FAZ outline compares with the network's."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark
from octgauge.core.pixels import to_float32
from octgauge.octa.outlines import compute_centroid, rasterize_marks, rasterize_outline
from octgauge.octa.quality.grades import MAX_GRADE

RAYS_PER_QUARTER = 18
STEPS_PER_RADIUS = 40
RAY_TOLERANCE = 0.25  # of the FAZ's radius; two careful outlines of one FAZ seldom lie further apart
MIN_WRONG_FRACTION = 0.45  # of a quarter-circle, for it to count
MIN_CHROMA = 0.2  # of full scale: a colored overlay, and not a gray pixel that JPEG tinted


def grade_device_faz(
    device_image: np.ndarray, outline: np.ndarray | None, marks: Sequence[ArtifactMark] = ()
) -> int | None:
    """Count the quarter-circles, at most 3, in which the device's outline differs from `outline`.

    `device_image` is a mask, or an angiogram with the FAZ drawn on it in color. Differences within the
    `marks` of other artifacts do not count. The result is None if either outline is missing.
    """
    device_mask = extract_device_faz_mask(device_image)
    if device_mask is None or outline is None:
        return None
    reference = rasterize_outline(outline, device_mask.shape)
    differs = ((device_mask ^ reference) & ~rasterize_marks(marks, reference.shape)).view(np.uint8)
    centre = np.multiply(compute_centroid(outline), reference.shape[::-1]) - 0.5
    radius_px = math.sqrt(max(reference.sum(), 1) / math.pi)
    size = (4 * STEPS_PER_RADIUS, 4 * RAYS_PER_QUARTER)  # out to four radii
    rays = cv2.warpPolar(differs, size, centre.tolist(), 4 * radius_px, cv2.WARP_FILL_OUTLIERS)
    # Counted by angle, so that an error across the border of two quadrants counts once.
    quarters = np.count_nonzero(rays.sum(axis=1) > RAY_TOLERANCE * STEPS_PER_RADIUS) / RAYS_PER_QUARTER
    return min(MAX_GRADE, math.floor(quarters + 1 - MIN_WRONG_FRACTION))


def extract_device_faz_mask(device_image: np.ndarray) -> np.ndarray | None:
    """Return the area that a FAZ image encloses; None for a grayscale image with no outline."""
    values = np.atleast_3d(to_float32(device_image) if device_image.dtype != bool else device_image * 1.0)
    channels = list(np.moveaxis(values, -1, 0))
    brightest = np.maximum.reduce(channels)
    is_drawn = brightest - np.minimum.reduce(channels) > MIN_CHROMA
    is_overlay = bool(is_drawn.any())
    if not is_overlay:
        level = brightest / max(float(brightest.max()), 1e-6)
        if np.mean((level > 0.1) & (level < 0.9)) > 0.05:
            return None
        is_drawn = (level > 0.5) ^ (np.mean(level > 0.5) > 0.5)
    closed = cv2.morphologyEx(is_drawn.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    contours = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    # Devices also draw crosshairs and frames, which span the image.
    outlines = [line for line in contours if max(cv2.boundingRect(line)[2:]) < 0.9 * max(is_drawn.shape)]
    if is_overlay and not outlines:
        return None
    mask = np.zeros(is_drawn.shape, np.uint8)
    cv2.drawContours(mask, sorted(outlines, key=cv2.contourArea)[-1:], -1, 1, cv2.FILLED)
    return mask.view(bool)
