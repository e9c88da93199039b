"""Measuring two lines or circles over the columns that both cover."""

import math
from dataclasses import replace

import cv2
import numpy as np

from octgauge.core.geometry import OctGeometry, Pattern
from octgauge.core.segmentation import ColumnStatus
from octgauge.longitudinal.change.noise import CIRCLE_NOISE, LINE_NOISE
from octgauge.longitudinal.registration.prepared_scan import Alignment, PreparedScan
from octgauge.longitudinal.registration.profile import register_profiles
from octgauge.longitudinal.rows import PairOutcome, PairStatus
from octgauge.oct.measure import measure_oct
from octgauge.oct.measurement.layer_samples import compute_layer_samples
from octgauge.results.segmentation_file import StoredScan

MIN_PROFILE_CORRELATION = 0.5


def align_profiles(baseline: PreparedScan, follow_up: PreparedScan) -> Alignment:
    """Shift `follow_up` along its B-scans to match `baseline`, and measure both."""
    geometry = follow_up.automatic.geometry
    assert isinstance(geometry, OctGeometry)
    match = register_profiles(geometry, baseline.samples, follow_up.samples)
    if match.correlation < MIN_PROFILE_CORRELATION:
        message = "The layer profiles do not match: the B-scans lie elsewhere, or show another eye."
        return Alignment(PairOutcome(status=PairStatus.REGISTRATION_FAILED, message=message))
    is_circle, column_count = geometry.pattern is Pattern.CIRCLE, geometry.shape[2]
    shifted = _shift_columns(follow_up.corrected, round(match.shift * column_count), wrap=is_circle)
    is_measured = np.isfinite(compute_layer_samples(shifted.segmentation).thickness_px).any(axis=0)

    def resize_mask(mask: np.ndarray, like: np.ndarray) -> np.ndarray:
        return cv2.resize(mask.view(np.uint8), like.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0

    first, second = (
        measure_oct(scan.geometry, scan.segmentation, mask=resize_mask(other_mask, own_mask))
        for scan, own_mask, other_mask in (
            (baseline.corrected, baseline.is_measured, is_measured),
            (shifted, is_measured, baseline.is_measured),
        )
    )
    length_mm = (geometry.spacing.lateral_um or math.nan) * column_count / 1000
    outcome = PairOutcome(
        status=PairStatus.COMPARED,
        shift_x_mm=math.nan if is_circle else match.shift * length_mm,
        rotation_deg=360 * match.shift if is_circle else math.nan,
        overlap=1.0 if is_circle else 1 - abs(match.shift),
    )
    return Alignment(outcome, (first, second, CIRCLE_NOISE if is_circle else LINE_NOISE))


def _shift_columns(scan: StoredScan, shift_px: int, *, wrap: bool) -> StoredScan:
    """Move every per-column array back by `shift_px`. Without `wrap`, the columns that enter are padding."""
    segmentation, column_count = scan.segmentation, scan.segmentation.boundaries.shape[-1]
    arrays = {
        name: np.roll(values, -shift_px, axis=-1)
        for name, values in vars(segmentation).items()
        if isinstance(values, np.ndarray) and values.ndim > 1 and values.shape[-1] == column_count
    }
    if not wrap:
        source_columns = np.arange(column_count) + shift_px
        is_outside = (source_columns < 0) | (source_columns >= column_count)
        arrays["boundaries"][..., is_outside] = np.nan
        if "column_status" in arrays:
            arrays["column_status"][..., is_outside] = ColumnStatus.PADDING
    return replace(scan, segmentation=replace(segmentation, **arrays))
