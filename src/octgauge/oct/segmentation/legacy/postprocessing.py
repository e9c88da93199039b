"""The rules that a 0.1.0 network relies on: for column status, macular holes and the expected error."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from octgauge.core.pixels import resize_image
from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.segmentation.band import mask_rows
from octgauge.oct.segmentation.calibration import MAX_ERROR_ROWS
from octgauge.oct.segmentation.legacy.decoding import smooth_boundaries
from octgauge.oct.segmentation.legacy.prediction import (
    BACKGROUND_LEVEL,
    COLUMN_STRIDE,
    HAS_RETINA,
    IS_FOLDED,
    LOG_ERROR,
    LOG_SCALE,
    MIN_UNCERTAINTY_ROWS,
    FramePrediction,
)
from octgauge.oct.segmentation.prediction import interpolate_columns

EDGE_ROWS, NEAR_EDGE_ROWS = 0.75, 8
DARK_LEVEL = BACKGROUND_LEVEL + 0.17
MIN_RUN_COLUMNS = 5  # decoded columns with boundaries, between two gaps
MIN_TISSUE_FRACTION, MIN_RPE_CONTRAST, CLEARANCE_ROWS = 0.12, 0.3, 3
NEIGHBOURHOOD_COLUMNS, BRUCH_STIFFNESS, MAX_LOG_GAIN = 9, 3000.0, 3.0


def classify_columns(prediction: FramePrediction, width: int) -> np.ndarray:
    """Return a `ColumnStatus` for each of the input's `width` columns."""
    image = prediction.image
    top = prediction.frame.top.reshape(-1, COLUMN_STRIDE).max(axis=1)
    bottom = prediction.frame.bottom.reshape(-1, COLUMN_STRIDE).min(axis=1)
    clearance = np.minimum(prediction.boundaries[0] - top, bottom - prediction.boundaries[-1])
    is_folded = prediction.auxiliary[IS_FOLDED] > 0
    is_missing = (prediction.auxiliary[HAS_RETINA] < 0) | (clearance < EDGE_ROWS) | is_folded
    kernel = np.ones((1, MIN_RUN_COLUMNS), np.uint8)
    is_missing = cv2.morphologyEx(is_missing[None].astype(np.uint8), cv2.MORPH_CLOSE, kernel)[0] > 0
    is_flat = (np.ptp(image, axis=0) < 0.01).reshape(-1, COLUMN_STRIDE).any(axis=1)
    rules = (
        (~is_missing, ColumnStatus.NONE),
        (
            np.logical_and.accumulate(is_flat) | np.logical_and.accumulate(is_flat[::-1])[::-1],
            ColumnStatus.PADDING,
        ),
        (is_folded, ColumnStatus.FOLDED),
        (
            resize_image(image, (max(len(image) // 8, 1), len(top))).max(axis=0) < DARK_LEVEL,
            ColumnStatus.DARK,
        ),
        (clearance < NEAR_EDGE_ROWS, ColumnStatus.CUT_OFF),
    )
    status = np.select([where for where, _ in rules], [value for _, value in rules], ColumnStatus.NO_LAYERS)
    # An input column is interpolated from two decoded ones, and has no boundaries if either has none.
    is_affected = interpolate_columns(is_missing[None].astype(np.float32), width)[0] > 0
    dilated = cv2.dilate(status[None].astype(np.uint8), np.ones((1, 3), np.uint8))
    return cv2.resize(dilated, (width, 1), interpolation=cv2.INTER_NEAREST_EXACT)[0] * is_affected


def compute_hole_shifts(prediction: FramePrediction) -> np.ndarray:
    """Return boundaries x columns: each boundary's height above the RPE, where no tissue lies between."""
    ilm, photoreceptors, rpe, bruch = prediction.boundaries[[0, -3, -2, -1]]
    smooth = cv2.blur(resize_image(prediction.image, (len(prediction.image), len(ilm))), (1, 6))

    def measure_contrast(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        return (smooth * mask_rows(len(smooth), top, bottom)).max(axis=0) - BACKGROUND_LEVEL

    inner = measure_contrast(ilm - CLEARANCE_ROWS, photoreceptors - 2 * CLEARANCE_ROWS)
    outer = measure_contrast(rpe, bruch + CLEARANCE_ROWS)
    return np.maximum(rpe - prediction.boundaries, 0) * (
        (outer > MIN_RPE_CONTRAST) & (inner < MIN_TISSUE_FRACTION * outer)
    )


def compute_expected_error(prediction: FramePrediction, calibration: Mapping[str, Any] | None) -> np.ndarray:
    """Apply the regression of one hidden layer that is stored in the model's metadata, if there is one."""
    if not calibration:
        return prediction.uncertainty
    weights = {name: np.array(values, np.float32) for name, values in calibration.items()}
    hidden = np.tanh(
        weights["hidden_weight"] @ _compute_error_features(prediction) + weights["hidden_bias"][:, None]
    )
    log_gain = weights["output_weight"] @ hidden + weights["output_bias"][:, None]
    return np.minimum(
        prediction.uncertainty * np.exp(log_gain.clip(-MAX_LOG_GAIN, MAX_LOG_GAIN)), MAX_ERROR_ROWS
    )


def _compute_error_features(prediction: FramePrediction) -> np.ndarray:
    uncertainty, bruch, auxiliary = prediction.uncertainty, prediction.boundaries[-1:], prediction.auxiliary
    bulge = np.abs(
        bruch - smooth_boundaries(bruch, np.full_like(bruch, 1 / BRUCH_STIFFNESS)), dtype=np.float32
    )
    local = np.vstack([uncertainty, prediction.smoothing_shift, bulge])
    local = cv2.blur(local, (NEIGHBOURHOOD_COLUMNS, 1), borderType=cv2.BORDER_REPLICATE)
    depths = (bruch - prediction.boundaries[[0, 2, 5]] + 10) / 50
    sizes = np.log(np.vstack([uncertainty, local + np.float32(MIN_UNCERTAINTY_ROWS), depths]))
    overall = np.vstack([sizes[: len(uncertainty)].mean(axis=0), auxiliary[[LOG_ERROR, LOG_SCALE]]])
    median = np.sort(overall)[:, overall.shape[1] // 2, None]
    return np.vstack(
        [
            sizes,
            np.tanh(auxiliary[HAS_RETINA] / 8),
            auxiliary[LOG_ERROR],
            np.broadcast_to(median, overall.shape),
        ]
    )
