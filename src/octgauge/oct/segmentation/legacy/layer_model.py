"""The segmenter for layer models that octgauge 0.1.0 shipped or trained."""

import math

import numpy as np

from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import NOMINAL_AXIAL_UM, ColumnStatus, OctSegmentation
from octgauge.inference.session import Network
from octgauge.oct.segmentation.circle import segment_closed_circle
from octgauge.oct.segmentation.legacy.postprocessing import (
    classify_columns,
    compute_expected_error,
    compute_hole_shifts,
)
from octgauge.oct.segmentation.legacy.prediction import HAS_RETINA, LOG_SCALE, FramePrediction, predict_frame
from octgauge.oct.segmentation.prediction import interpolate_columns
from octgauge.oct.segmentation.sampling import compute_column_count

NATIVE_ROWS, TALL_ROWS, MAX_ROWS = 496, 700, 2048  # a tall frame is first taken to be finely sampled
STATED_ROW_TOLERANCE, ROW_TOLERANCE, ROW_SCALE_RANGE, MAX_SCALE_ITERATIONS = 1.15, 1.25, (0.25, 2.5), 2


class LegacyLayerModel:
    def __init__(self, network: Network) -> None:
        self.network, self.names = network, network.spec.boundary_names

    def segment(self, bscans: np.ndarray, spacing: Spacing, *, is_circle: bool = False) -> OctSegmentation:
        """Segment B-scans x rows x columns; see `Segmenter`."""
        if is_circle:
            return segment_closed_circle(self.segment, bscans, spacing)
        count, height, width = bscans.shape
        probe = self._predict_at_native_scale(bscans[count // 2], spacing)
        shape, parameters = (len(probe.image), probe.image.shape[1]), self.network.spec.parameters
        boundaries, errors = np.empty((2, count, len(self.names), width), np.float32)
        status = np.empty((count, width), np.uint8)
        for index, bscan in enumerate(bscans):
            prediction = probe if index == count // 2 else predict_frame(self.network, bscan, shape)
            shifts = compute_hole_shifts(prediction)
            rows = prediction.boundaries + shifts
            rows[-1] = np.maximum(rows[-1] + parameters.get("bruch_shift_rows", 0.0), rows[-2])
            error = np.maximum(compute_expected_error(prediction, parameters.get("calibration")), shifts / 2)
            status[index] = classify_columns(prediction, width)
            factor = np.where(status[index] == ColumnStatus.NONE, height / shape[0], np.nan)
            boundaries[index], errors[index] = (
                interpolate_columns(values, width) * factor for values in (rows, error)
            )
        return OctSegmentation(self.names, boundaries, errors, status, height / shape[0])

    def _predict_at_native_scale(self, bscan: np.ndarray, spacing: Spacing) -> FramePrediction:
        """Without a spacing, follow the network's own estimate of the scale."""
        height, column_count = len(bscan), compute_column_count(bscan.shape[1], spacing)

        def predict(scale: float) -> FramePrediction:
            row_count = min(round(height * min(max(scale, ROW_SCALE_RANGE[0]), ROW_SCALE_RANGE[1])), MAX_ROWS)
            return predict_frame(self.network, bscan, (max(row_count, 1), column_count))

        if spacing.axial_um is not None:
            scale = spacing.axial_um / NOMINAL_AXIAL_UM
            return predict(scale if abs(math.log(scale)) > math.log(STATED_ROW_TOLERANCE) else 1)
        best = predict(NATIVE_ROWS / height if height > TALL_ROWS else 1)
        for _ in range(MAX_SCALE_ITERATIONS):
            has_retina = best.auxiliary[HAS_RETINA] > 0
            log_scale = np.median(best.auxiliary[LOG_SCALE, has_retina]) if has_retina.any() else 0
            if abs(log_scale) <= math.log(ROW_TOLERANCE):
                break
            other = predict(len(best.image) / height / math.exp(log_scale))
            # Blur and swelling also look like fine sampling; resizing then raises the uncertainty.
            if _compute_relative_uncertainty(other) > _compute_relative_uncertainty(best) * ROW_TOLERANCE:
                break
            best = other
        return best


def _compute_relative_uncertainty(prediction: FramePrediction) -> float:
    has_retina = prediction.auxiliary[HAS_RETINA] > 0
    return (
        prediction.uncertainty[:, has_retina].mean() / len(prediction.image) if has_retina.any() else math.inf
    )
