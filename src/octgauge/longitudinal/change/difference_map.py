"""Where the total retinal thickness changed between two aligned volumes."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import smooth_known_values
from octgauge.core.segmentation import RETINA
from octgauge.longitudinal.change.noise import SD_PER_MEAN_ABSOLUTE_ERROR, Z_95
from octgauge.longitudinal.registration.features import STEP_MM, build_lattice, get_scale_mm
from octgauge.longitudinal.registration.prepared_scan import PreparedScan
from octgauge.longitudinal.registration.rigid import Registration
from octgauge.oct.quality.expected_error import compute_image_errors

SMOOTHING_MM = 0.1
MIN_AREA_MM2 = 0.2  # smaller clusters arise by chance among thousands of points


@dataclass(frozen=True, eq=False, kw_only=True)
class DifferenceMap:
    """Follow-up minus baseline, as rows x columns of `STEP_MM` in the baseline's frame; NaN if unknown.

    `bscan_pairs` gives for each B-scan of the baseline the nearest one of the follow-up, or -1, and
    `bscan_lines` its ends as (x, y) fractions of the map.
    """

    values: np.ndarray
    is_significant: np.ndarray
    unit: str
    bscan_pairs: np.ndarray
    bscan_lines: np.ndarray


def compute_difference_map(
    baseline: PreparedScan, follow_up: PreparedScan, registration: Registration
) -> DifferenceMap | None:
    """Map the change of total retinal thickness; None for scans that are not rasters with that layer."""
    if not (baseline.raster and follow_up.raster and RETINA in baseline.samples.layers):
        return None
    scale_mm = get_scale_mm(baseline.raster)
    x, y = build_lattice(baseline.raster)
    moved_x, moved_y = registration.transform_points(x * scale_mm, y * scale_mm)
    is_in_um = bool(
        baseline.automatic.geometry.spacing.axial_um and follow_up.automatic.geometry.spacing.axial_um
    )
    first, first_noise = _sample_thickness(baseline, x, y, is_in_um)
    second, second_noise = _sample_thickness(follow_up, moved_x / scale_mm, moved_y / scale_mm, is_in_um)
    slope = np.hypot(*np.gradient(np.nan_to_num(first, nan=float(np.nanmean(first))), STEP_MM))
    noise = np.sqrt(first_noise**2 + second_noise**2 + (slope * registration.error_mm) ** 2)
    difference = smooth_known_values(second - first, SMOOTHING_MM / STEP_MM)
    exceeds = np.abs(difference) > Z_95 * smooth_known_values(noise, SMOOTHING_MM / STEP_MM)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(exceeds.view(np.uint8))
    is_large = statistics[:, cv2.CC_STAT_AREA] * STEP_MM**2 >= MIN_AREA_MM2
    middles = baseline.raster.endpoints.mean(axis=1).T * scale_mm
    rank, _, is_inside = follow_up.raster.locate_points(
        *np.divide(registration.transform_points(*middles), scale_mm)
    )
    return DifferenceMap(
        values=difference,
        is_significant=exceeds & is_large[labels],
        unit="um" if is_in_um else "px",
        bscan_pairs=np.where(is_inside, follow_up.raster.order[np.rint(rank).astype(int)], -1),
        bscan_lines=baseline.raster.convert_to_fractions(baseline.raster.endpoints),
    )


def _sample_thickness(
    scan: PreparedScan, x: np.ndarray, y: np.ndarray, is_in_um: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the thickness at some points, and its standard deviation from the image and from sampling."""
    raster, segmentation = scan.raster, scan.corrected.segmentation
    assert raster is not None
    thickness = scan.samples.get_thickness(RETINA)
    noise = np.full_like(thickness, np.nan)
    if (errors := segmentation.expected_error) is not None:
        upper, lower = scan.samples.layers[RETINA]
        noise = SD_PER_MEAN_ABSOLUTE_ERROR * compute_image_errors(
            segmentation, np.hypot(errors[:, upper], errors[:, lower])
        )
        # Linear interpolation is off by up to an eighth of the second difference between B-scans.
        curvature = np.zeros_like(thickness)
        curvature[raster.order[1:-1]] = np.nan_to_num(np.diff(thickness[raster.order], 2, axis=0))
        noise = np.hypot(noise, curvature / 4)
    unit = scan.automatic.geometry.spacing.axial_um if is_in_um else 1.0
    values, deviations = raster.sample_points(np.stack([thickness, noise]), x, y) * unit
    return values, deviations
