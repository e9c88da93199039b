"""The row scale of B-scans without a spacing, from the locator's and the network's estimates."""

from collections.abc import Callable

import numpy as np

from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.segmentation.prediction import BandPrediction
from octgauge.oct.segmentation.sampling import quantize_row_scale

Probes = dict[int, BandPrediction]  # by B-scan index

MAX_SCALE_ITERATIONS = 3
LOG_SCALE_GAIN = 1.3  # the network underestimates how far a phantom is from its sampling by this factor
TYPICAL_RETINA_ROWS = 78  # 300 micrometres
PLAUSIBLE_THICKNESS_FACTOR = 1.6
# In native rows: the error that stands for a column without boundaries, and the least of a doubtful result.
LOST_COLUMN_ROWS, DOUBTFUL_ERROR_ROWS = 10.0, 3.0
MAX_FALLBACK_ERROR_RATIO = 0.75


def estimate_row_scale(
    predict_probes: Callable[[float], Probes], thickness: np.ndarray
) -> tuple[float, Probes]:
    """Start from the retina's thickness, and follow the network's estimate on a few B-scans.

    Parameters
    ----------
    predict_probes
        Segments those B-scans at a row scale.
    thickness
        The locator's thickness in rows, of every column that has a retina.

    Returns
    -------
    tuple
        The row scale, and the predictions at it.
    """
    # The lower quartile is least affected by edema.
    ratio = TYPICAL_RETINA_ROWS / float(np.quantile(thickness, 0.25)) if len(thickness) else 1.0
    is_plausible = 1 / PLAUSIBLE_THICKNESS_FACTOR < ratio < PLAUSIBLE_THICKNESS_FACTOR
    next_scale = 1.0 if is_plausible else quantize_row_scale(ratio)
    tried: dict[float, Probes] = {}
    while next_scale not in tried and len(tried) < MAX_SCALE_ITERATIONS:
        scale = next_scale
        tried[scale] = predict_probes(scale)
        log_scales = np.concatenate([probe.log_scale[_has_layers(probe)] for probe in tried[scale].values()])
        if len(log_scales):
            next_scale = quantize_row_scale(scale * float(np.exp(-LOG_SCALE_GAIN * np.median(log_scales))))
    scale = next_scale if next_scale in tried else scale
    # In a damaged image, a magnified part of the retina can pass for all of it.
    if scale != 1 and (error := _compute_native_error(tried[scale])) > DOUBTFUL_ERROR_ROWS:
        unscaled = tried.get(1.0) or predict_probes(1.0)
        if error >= LOST_COLUMN_ROWS or _compute_native_error(unscaled) < MAX_FALLBACK_ERROR_RATIO * error:
            return 1.0, unscaled
    return scale, tried[scale]


def _has_layers(probe: BandPrediction) -> np.ndarray:
    return probe.status.argmax(axis=0) == ColumnStatus.NONE


def _compute_native_error(probes: Probes) -> float:
    """Return the mean of the network's boundary errors, in rows of its native sampling."""
    errors = [
        np.where(
            _has_layers(probe), np.exp(probe.log_error - LOG_SCALE_GAIN * probe.log_scale), LOST_COLUMN_ROWS
        )
        for probe in probes.values()
    ]
    return float(np.mean(errors))
