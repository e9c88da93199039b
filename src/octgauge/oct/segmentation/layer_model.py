"""The segmenter for octgauge's own layer models: boundaries, expected errors, column status and lesions."""

import numpy as np

from octgauge.core.errors import ModelError
from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import (
    BOUNDARY_NAMES,
    LESION_NAMES,
    NOMINAL_AXIAL_UM,
    ColumnStatus,
    OctSegmentation,
)
from octgauge.inference.session import Network
from octgauge.oct.segmentation.calibration import ErrorCalibration
from octgauge.oct.segmentation.circle import segment_closed_circle
from octgauge.oct.segmentation.lesions import decode_lesions
from octgauge.oct.segmentation.prediction import (
    Extent,
    interpolate_columns,
    locate_retinas,
    predict_band,
)
from octgauge.oct.segmentation.row_scale import Probes, estimate_row_scale
from octgauge.oct.segmentation.sampling import compute_column_count, quantize_row_scale
from octgauge.parallel.threads import map_in_threads

DECODER = "cumulative"  # in the model's metadata; it also fixes the preprocessing
SCALE_PROBE_COUNT = 3


class LayerModel:
    """A model from the `layers` recipe. `calibration` replaces the one in its metadata."""

    def __init__(self, network: Network, calibration: ErrorCalibration | None = None) -> None:
        spec = network.spec
        if (spec.boundary_names, spec.lesion_names) != (BOUNDARY_NAMES, LESION_NAMES):
            raise ModelError(
                f"A layer model with decoder='{DECODER}' must have octgauge's boundaries and lesions, "
                f"got {spec.boundary_names} and {spec.lesion_names}."
            )
        self.network, self.names = network, spec.boundary_names
        self._calibration = calibration or ErrorCalibration(**spec.parameters.get("error_calibration", {}))

    def get_input_key(self, shape: tuple[int, ...], spacing: Spacing) -> tuple[float | None, int]:
        """Return all that `segment` takes from the spacing: the row scale, if known, and the column count."""
        row_scale = quantize_row_scale(spacing.axial_um / NOMINAL_AXIAL_UM) if spacing.axial_um else None
        return row_scale, compute_column_count(shape[-1], spacing)

    def segment(self, bscans: np.ndarray, spacing: Spacing, *, is_circle: bool = False) -> OctSegmentation:
        """Segment B-scans x rows x columns; see `Segmenter`."""
        if is_circle:
            return segment_closed_circle(self.segment, bscans, spacing)
        count, height, width = bscans.shape
        row_scale, column_count = self.get_input_key(bscans.shape, spacing)
        extents = locate_retinas(self.network, bscans)
        probes: Probes = {}
        if row_scale is None:
            row_scale, probes = self._estimate_row_scale(bscans, extents, column_count)
        shape = _scale_rows(height, row_scale), column_count
        zoom = shape[0] / height

        boundaries, errors = np.empty((2, count, len(self.names), width), np.float32)
        status = np.empty((count, width), np.uint8)
        lesions = np.zeros(bscans.shape, np.uint8)
        lesion_errors = np.empty((count, len(LESION_NAMES), width), np.float32)

        def segment_bscan(index: int) -> None:
            prediction = probes.get(index) or predict_band(self.network, bscans[index], extents[index], shape)
            band_top = interpolate_columns(prediction.band.top[None], width)[0]
            status[index] = interpolate_columns(prediction.status, width).argmax(axis=0)
            # Rounding in the interpolation could otherwise cross the boundaries of an empty layer.
            rows = np.maximum.accumulate(interpolate_columns(prediction.boundaries, width))
            boundaries[index] = ((rows + band_top) / zoom).clip(0, height)
            errors[index] = (
                interpolate_columns(self._calibration.compute_boundary_error(prediction.log_error), width)
                / zoom
            )
            is_missing = status[index] != ColumnStatus.NONE
            boundaries[index][:, is_missing] = errors[index][:, is_missing] = np.nan
            uncertainty = decode_lesions(
                prediction.lesions, band_top, zoom, boundaries[index], lesions[index]
            )
            lesion_errors[index] = self._calibration.compute_lesion_error(uncertainty)

        map_in_threads(segment_bscan, range(count))
        return OctSegmentation(
            self.names,
            boundaries,
            errors,
            status,
            1 / row_scale,
            lesions=lesions,
            lesion_names=LESION_NAMES,
            lesion_error=lesion_errors,
        )

    def _estimate_row_scale(
        self, bscans: np.ndarray, extents: list[Extent], column_count: int
    ) -> tuple[float, Probes]:
        count, height = bscans.shape[:2]
        indices = {count * (number + 1) // (SCALE_PROBE_COUNT + 1) for number in range(SCALE_PROBE_COUNT)}

        def predict_probes(row_scale: float) -> Probes:
            shape = _scale_rows(height, row_scale), column_count
            return {
                index: predict_band(self.network, bscans[index], extents[index], shape) for index in indices
            }

        thickness = height * np.concatenate([thickness[thickness > 0] for _, thickness in extents])
        return estimate_row_scale(predict_probes, thickness)


def _scale_rows(height: int, row_scale: float) -> int:
    return max(round(height * row_scale), 1)
