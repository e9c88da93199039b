"""The quality of each B-scan: its expected error, verdict, reasons and signal indices."""

import math

import numpy as np

from octgauge.core.geometry import OctGeometry
from octgauge.core.results.oct import BScanResult
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.quality.expected_error import ColumnErrors, compute_bscan_errors
from octgauge.oct.quality.reasons import find_bscan_reasons
from octgauge.oct.quality.verdicts import grade_bscans


def assess_bscans(
    geometry: OctGeometry,
    segmentation: OctSegmentation,
    samples: LayerSamples,
    columns: ColumnErrors,
    jumps_px: np.ndarray,
) -> tuple[BScanResult, ...]:
    """Return a row for each B-scan. `jumps_px` comes from `check_neighbours`."""
    errors_px = compute_bscan_errors(segmentation, samples.has_retina)
    verdicts = grade_bscans(segmentation, samples, columns, errors_px)
    signal = segmentation.signal
    indices = (signal.snr_db, signal.cnr, signal.mtci, signal.device_quality) if signal else None
    numbers = (
        errors_px,
        errors_px * (geometry.spacing.axial_um or math.nan),
        np.isfinite(segmentation.boundaries).all(axis=1).mean(axis=1),
        *(indices or np.full((4, len(verdicts)), np.nan)),
    )
    reasons = find_bscan_reasons(geometry, segmentation, verdicts, jumps_px)
    rows = zip(verdicts, reasons, *(values.tolist() for values in numbers), strict=True)
    return tuple(BScanResult(index, *row) for index, row in enumerate(rows))
