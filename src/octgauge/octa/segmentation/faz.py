"""The outline of the foveal avascular zone (FAZ) in the network's probability map, and its uncertainty."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark, FazSegmentation, SlabSegmentation
from octgauge.core.pixels import resize_image
from octgauge.core.reasons import Reason
from octgauge.octa.outlines import compute_centroid, compute_marked_fraction
from octgauge.octa.quality import errors

MIN_AREA_PX = 60  # of the network's input: 0.02 square mm in a 6 mm field
MIN_CONFIDENCE = 0.75  # mean probability inside the outline
MAX_SECOND_AREA_FRACTION = 0.5  # a second candidate of this relative area makes the choice ambiguous
MAX_SHADOWED_FRACTION = 0.15  # a shadow that joins the FAZ can multiply its area
MIN_DEEP_AREA_RATIO = 0.8  # of the superficial FAZ
EDGE_GAIN = 2.5  # logits per unit of local contrast; matches the circularity of superficial tracings
# A FAZ of a smaller radius is predicted again in a window that is magnified to the typical training radius.
MAX_MAGNIFIED_RADIUS_PX, TRAINING_RADIUS_PX = 30, 34
WINDOW_SIZE, MAX_MAGNIFICATION, MAGNIFIED_WEIGHT = 160, 2, 0.75
SOFTNESS_LEVEL = 0.2
OVERSAMPLING = 3  # of the map, for tracing the outline


def segment_faz(
    probability: np.ndarray, marks: Sequence[ArtifactMark] = (), *, is_deep: bool = False
) -> FazSegmentation:
    """Outline the FAZ, or give the reason for withholding it. `marks` are artifacts of grade 2 or more."""
    region = find_faz_region(probability)
    if isinstance(region, Reason):
        return FazSegmentation(reasons=(region,))
    outline = trace_outline(probability, region)
    shadows = [mark for mark in marks if mark.artifact == "shadow"]
    if shadows and compute_marked_fraction(outline, shadows) > MAX_SHADOWED_FRACTION:
        return FazSegmentation(reasons=(Reason.SHADOW,))
    relative_error = errors.estimate_faz_error(compute_softness(probability, region), is_deep=is_deep)
    return FazSegmentation(outline=outline, relative_error=relative_error)


def refine_small_faz(
    probability: np.ndarray, normalized: np.ndarray, predict_faz: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Blend in the logits of `predict_faz` on a magnified window, if the FAZ is small, as in a 6 mm field.

    At the original scale, the capillary ring is about one pixel wide, and the outline tends to include it.
    """
    _, _, stats, centroids = cv2.connectedComponentsWithStats((probability > 0.4).view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    radius_px = math.sqrt(areas.max(initial=0) / math.pi)
    size = round(WINDOW_SIZE * max(radius_px / TRAINING_RADIUS_PX, 1 / MAX_MAGNIFICATION))
    if not 0 < radius_px < MAX_MAGNIFIED_RADIUS_PX or size > min(probability.shape):
        return probability
    corner = np.clip(centroids[1 + areas.argmax()] - size / 2, 0, np.subtract(probability.shape[::-1], size))
    left, top = np.rint(corner).astype(int)
    window = np.s_[top : top + size, left : left + size]
    magnified = resize_image(normalized[window], (WINDOW_SIZE, WINDOW_SIZE), cubic=True).clip(0, 1.05)
    # The half turn makes the errors of the two predictions less correlated.
    predicted = cv2.flip(predict_faz(cv2.flip(magnified, -1)), -1)
    first, second = (
        p.clip(1e-5, 1 - 1e-5) for p in (probability[window], resize_image(predicted, (size, size)))
    )
    odds = (first / (1 - first)) ** (1 - MAGNIFIED_WEIGHT) * (second / (1 - second)) ** MAGNIFIED_WEIGHT
    refined = probability.copy()
    refined[window] = odds / (1 + odds)
    return refined


def refine_faz_edge(probability: np.ndarray, normalized: np.ndarray) -> np.ndarray:
    """Move an uncertain edge into dark gaps and off bright capillaries, as a grader traces it.

    The network predicts the mean of the plausible outlines, which is rounder than any of them.
    """
    detail = cv2.GaussianBlur(normalized, (0, 0), 1) - cv2.GaussianBlur(normalized, (0, 0), 4)
    scaled = probability * np.exp(-EDGE_GAIN * detail)
    return scaled / (scaled + 1 - probability)


def compute_softness(probability: np.ndarray, region: np.ndarray) -> float:
    """Return half the area between the contours at `SOFTNESS_LEVEL` and its complement, over the area."""
    labels = cv2.connectedComponents((probability > SOFTNESS_LEVEL).view(np.uint8))[1]
    outer_area = np.count_nonzero(labels == labels[region][0])
    inner_area = np.count_nonzero(probability[region] > 1 - SOFTNESS_LEVEL)
    return float((outer_area - inner_area) / (2 * np.count_nonzero(region)))


def bound_deep_faz(slabs: Sequence[SlabSegmentation]) -> tuple[SlabSegmentation, ...]:
    """Hold the deep FAZ against a usable superficial one, whose centre it contains and which is no larger."""
    reference = next((slab.faz for slab in slabs if slab.slab.startswith("superficial")), None)
    if reference is None or reference.outline is None or reference.relative_error > errors.FAZ_LIMIT:
        return tuple(slabs)
    centre = compute_centroid(reference.outline)
    min_area = MIN_DEEP_AREA_RATIO * cv2.contourArea(reference.outline.astype(np.float32))

    def bound_faz(faz: FazSegmentation | None) -> FazSegmentation | None:
        if faz is None or faz.outline is None:
            return faz
        outline = faz.outline.astype(np.float32)
        if cv2.pointPolygonTest(outline, centre, measureDist=False) < 0:
            return FazSegmentation(reasons=(Reason.FAZ_AMBIGUOUS,))
        return replace(faz, relative_error=max(faz.relative_error, min_area / cv2.contourArea(outline) - 1))

    return tuple(replace(slab, faz=bound_faz(slab.faz)) if slab.slab == "deep" else slab for slab in slabs)


def find_faz_region(probability: np.ndarray) -> np.ndarray | Reason:
    """Return the mask of the FAZ, or the reason why no component of the map can be taken for it."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((probability > 0.5).view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    if areas.max(initial=0) < MIN_AREA_PX:
        return Reason.FAZ_NOT_FOUND
    region = labels == 1 + areas.argmax()
    if region[[0, -1]].any() or region[:, [0, -1]].any():
        return Reason.FAZ_CUT_OFF
    if np.count_nonzero(areas >= MAX_SECOND_AREA_FRACTION * areas.max()) > 1:
        return Reason.FAZ_AMBIGUOUS
    return region if probability[region].mean() >= MIN_CONFIDENCE else Reason.FAZ_UNCERTAIN


def trace_outline(probability: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return the 0.5 contour around `region` as points x (x, y), in fractions of the width and height."""
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    window = np.s_[top - 1 : top + height + 1, left - 1 : left + width + 1]
    fine = cv2.resize(probability[window], None, fx=OVERSAMPLING, fy=OVERSAMPLING)
    contours = cv2.findContours((fine > 0.5).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    points = max(contours, key=cv2.contourArea)[:, 0].astype(float)
    # Without smoothing, the pixel staircase makes a circle's perimeter 5% too long.
    points = np.mean([np.roll(points, shift, axis=0) for shift in range(-3, 4)], axis=0)[::OVERSAMPLING]
    # A contour runs through the centres of the outermost pixels: move it half a pixel out, to their edge.
    tangent = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    points += 0.45 * tangent[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangent.T), 1e-6)[:, None]
    return ((points + 0.5) / OVERSAMPLING + (left - 1, top - 1)) / probability.shape[::-1]
