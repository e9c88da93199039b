"""Apply a reviewer's corrections to a segmentation. The report's editor follows the same rules."""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from octgauge.core.corrections import BoundaryCorrection, Corrections, LesionDismissal
from octgauge.core.errors import SettingsError
from octgauge.core.geometry import Crop
from octgauge.core.segmentation import LESION_BOUNDS, OctSegmentation, round_to_stored_precision

GRADER_ERROR_UM = 3.2  # the mean difference between the two tracings of the Miami set


def apply_corrections(
    segmentation: OctSegmentation, corrections: Corrections, *, crop: Crop | None = None
) -> OctSegmentation:
    """Return the segmentation with boundaries redrawn and lesions dismissed.

    A redrawn stretch gets a grader's expected error, also where the model had no boundary. Other boundaries
    and the lesions give way to it. The grid's centre is applied by `measure_oct`.

    Parameters
    ----------
    segmentation
        It is not modified.
    corrections
        Parts that lie beside the scan's columns have no effect.
    crop
        The geometry's crop, which converts the corrections' coordinates to the scan's.

    Raises
    ------
    SettingsError
        If a correction names a B-scan or a boundary that the segmentation does not have.
    """
    _validate_corrections(segmentation, corrections)
    origin = np.array([crop.left, crop.top] if crop else [0, 0])
    if corrections.dismissed_lesions and segmentation.lesions is not None:
        lesions = segmentation.lesions.copy()
        for dismissal in corrections.dismissed_lesions:
            _dismiss_lesions(lesions[dismissal.bscan], segmentation.lesion_names, dismissal, origin)
        segmentation = replace(segmentation, lesions=lesions)
    if corrections.boundaries:
        segmentation = _redraw_boundaries(segmentation, corrections.boundaries, origin)
    return segmentation


def _validate_corrections(segmentation: OctSegmentation, corrections: Corrections) -> None:
    bscan_count = len(segmentation.boundaries)
    indices = [c.bscan for c in corrections.boundaries] + [c.bscan for c in corrections.dismissed_lesions]
    for index in indices:
        if not 0 <= index < bscan_count:
            raise SettingsError(f"bscan must be from 0 to {bscan_count - 1}, got {index}.")
    for correction in corrections.boundaries:
        if correction.boundary not in segmentation.names:
            raise SettingsError(
                f"boundary must be one of {', '.join(segmentation.names)}, got {correction.boundary!r}."
            )


def _redraw_boundaries(
    segmentation: OctSegmentation, corrections: Iterable[BoundaryCorrection], origin: np.ndarray
) -> OctSegmentation:
    drawn = np.full_like(segmentation.boundaries, np.nan)
    for correction in corrections:
        x, y = (np.array(sorted(correction.points, key=lambda point: point[0]), float) - origin).T
        columns = np.arange(max(math.ceil(x[0]), 0), min(math.floor(x[-1]) + 1, drawn.shape[-1]))
        boundary_index = segmentation.names.index(correction.boundary)
        drawn[correction.bscan, boundary_index, columns] = round_to_stored_precision(np.interp(columns, x, y))
    is_drawn = np.isfinite(drawn)
    # Where two redrawn boundaries cross, the upper one holds. The model's are clamped between them.
    nearest_above = np.fmax.accumulate(drawn, axis=1)
    drawn = np.where(is_drawn, nearest_above, np.nan)
    nearest_below = np.fmin.accumulate(drawn[:, ::-1], axis=1)[:, ::-1]
    clamped = np.fmin(np.fmax(segmentation.boundaries, nearest_above), nearest_below)
    boundaries = np.where(is_drawn | np.isfinite(segmentation.boundaries), clamped, np.nan)

    expected_error = segmentation.expected_error
    if expected_error is not None:
        # The model was wrong by at least the distance that clamping moved a boundary.
        expected_error = np.fmax(expected_error, np.abs(boundaries - segmentation.boundaries))
        grader_error_px = np.array(segmentation.convert_to_rows(GRADER_ERROR_UM))
        expected_error[is_drawn] = round_to_stored_precision(grader_error_px)
    corrected = is_drawn if segmentation.corrected is None else is_drawn | segmentation.corrected
    redrawn = replace(segmentation, boundaries=boundaries, expected_error=expected_error, corrected=corrected)
    return replace(redrawn, lesions=_clip_lesions(redrawn, is_drawn.any(axis=1)))


def _clip_lesions(segmentation: OctSegmentation, is_redrawn: np.ndarray) -> np.ndarray | None:
    """Remove the lesion pixels that lie outside their `LESION_BOUNDS` in the redrawn columns."""
    if segmentation.lesions is None:
        return None
    lesions = segmentation.lesions.copy()
    row_centres = np.arange(lesions.shape[1])[:, None] + 0.5
    for label, name in enumerate(segmentation.lesion_names, start=1):
        if name not in LESION_BOUNDS or not set(LESION_BOUNDS[name]) <= set(segmentation.names):
            continue
        upper, lower = (segmentation.get_boundary(boundary) for boundary in LESION_BOUNDS[name])
        for bscan in np.flatnonzero(is_redrawn.any(axis=1)):
            is_outside = (row_centres < upper[bscan]) | (row_centres > lower[bscan])
            lesions[bscan][is_outside & is_redrawn[bscan] & (lesions[bscan] == label)] = 0
    return lesions


def _dismiss_lesions(
    labels: np.ndarray, lesion_names: tuple[str, ...], dismissal: LesionDismissal, origin: np.ndarray
) -> None:
    """Clear the dismissed components of one B-scan's label image in place."""
    pixels = np.floor(np.array(dismissal.points) - origin + (0.5, 0)).astype(int)
    (left, top), (right, bottom) = pixels.min(axis=0).clip(0), (pixels.max(axis=0) + 1).clip(0)
    for label, name in enumerate(lesion_names, start=1):
        if dismissal.lesion in (None, name):
            _, components = cv2.connectedComponents((labels == label).astype(np.uint8))
            touched = components[top:bottom, left:right]
            labels[np.isin(components, touched[touched > 0])] = 0
