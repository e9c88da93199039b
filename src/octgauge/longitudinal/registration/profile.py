"""Registration of scans that span no area, such as lines and circles: a shift along the B-scans."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.geometry import OctGeometry, Pattern
from octgauge.longitudinal.registration.features import NOMINAL_FIELD_MM, filter_band
from octgauge.oct.measurement.layer_samples import LayerSamples

SAMPLE_COUNT = 256
PROFILE_BAND_MM = (0.03, 1.5)
MAX_LINE_SHIFT = 0.2  # as a fraction of the B-scan's length
MAX_CIRCLE_SHIFT = 15 / 360  # the eye's torsion


@dataclass(frozen=True, kw_only=True)
class ProfileRegistration:
    """`shift` is the fraction of the B-scan's length by which a feature lies further on in the follow-up."""

    shift: float
    correlation: float


def register_profiles(
    geometry: OctGeometry, baseline: LayerSamples, follow_up: LayerSamples
) -> ProfileRegistration:
    """Find the shift at which the thickness profiles of all common layers agree best."""
    is_circle = geometry.pattern is Pattern.CIRCLE
    length_mm = (geometry.spacing.lateral_um or 0) * geometry.shape[2] / 1000 or NOMINAL_FIELD_MM
    layers = [layer for layer in baseline.layers if layer in follow_up.layers]
    fixed, moving = (_extract_profiles(samples, layers, length_mm) for samples in (baseline, follow_up))
    if fixed.shape != moving.shape:
        return ProfileRegistration(shift=0.0, correlation=0.0)
    margin = int(SAMPLE_COUNT * (MAX_CIRCLE_SHIFT if is_circle else MAX_LINE_SHIFT))
    padded = np.pad(moving, ((0, 0), (margin, margin)), "wrap" if is_circle else "constant")
    correlations = cv2.matchTemplate(padded, fixed, cv2.TM_CCORR_NORMED)[0]
    best = int(correlations.argmax())
    return ProfileRegistration(shift=(best - margin) / SAMPLE_COUNT, correlation=float(correlations[best]))


def _extract_profiles(samples: LayerSamples, layers: list[str], length_mm: float) -> np.ndarray:
    thickness = np.concatenate([samples.get_thickness(layer) for layer in layers])
    detail = np.nan_to_num(
        filter_band(thickness, PROFILE_BAND_MM, length_mm / thickness.shape[1], along_rows_only=True)
    )
    profiles = cv2.resize(detail, (SAMPLE_COUNT, len(detail)), interpolation=cv2.INTER_AREA)
    # A layer counts by its relief up to a row, so that one lesion does not outweigh the other layers.
    return np.tanh(profiles / np.maximum(2 * profiles.std(axis=1, keepdims=True), 1)).astype(np.float32)
