"""Measuring two scans of one eye in the baseline's grid, over the area that both cover."""

import math
from dataclasses import replace

import numpy as np

from octgauge.core.geometry import AngioGeometry
from octgauge.core.results.oct import GridPlacement, OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.longitudinal.change.noise import ANGIOGRAM_NOISE, RASTER_NOISE
from octgauge.longitudinal.registration.features import COURSE_INDEX, STEP_MM, FeatureMaps, get_scale_mm
from octgauge.longitudinal.registration.prepared_scan import Alignment, PreparedScan, Result
from octgauge.longitudinal.registration.profile_alignment import align_profiles
from octgauge.longitudinal.registration.rigid import Registration, register_maps
from octgauge.longitudinal.rows import PairOutcome, PairStatus
from octgauge.oct.measure import measure_oct
from octgauge.octa.measure import measure_angiogram

MIN_OVERLAP = 0.4
MAX_ERROR_MM = 0.15
# Different eyes reach 5 to 7 at the best of the searched alignments, since all vessels run towards the fovea.
MIN_MATCH_SCORE = 7.0
# Sparse B-scans share little fine detail. A lower score suffices if the large vessels take the same course,
# whose maps correlate by 0.8 in one phantom eye and by up to 0.3 between two.
MIN_COURSE_CORRELATION, MIN_SCORE_WITH_SAME_COURSE = 0.45, 3.0
# Across wider gaps, one eye's scores overlap those of different eyes, so a low one proves nothing.
MAX_GAP_MM, MIN_SPARSE_SCORE = 0.4, 4.0
MIN_SHAPE_CORRELATION = 0.6  # where no vessels are visible
_MASK_SIDE_PX = 128


def align_scans(baseline: PreparedScan, follow_up: PreparedScan) -> Alignment:
    """Register `follow_up` to `baseline`, and measure both."""
    is_angiogram = isinstance(baseline.automatic.geometry, AngioGeometry)
    if not is_angiogram and (baseline.raster is None or follow_up.raster is None):
        return align_profiles(baseline, follow_up)
    if baseline.raster and follow_up.raster and baseline.raster.is_to_scale != follow_up.raster.is_to_scale:
        return Alignment(
            PairOutcome(
                status=PairStatus.REGISTRATION_FAILED, message="Only one of the scans has a known spacing."
            )
        )
    registration = register_maps(baseline.features, follow_up.features)
    outcome = _assess_registration(registration, baseline, follow_up)
    if outcome.status is not PairStatus.COMPARED:
        return Alignment(outcome)
    measure_pair = _measure_angiograms if is_angiogram else _measure_rasters
    noise = ANGIOGRAM_NOISE if is_angiogram else RASTER_NOISE
    return Alignment(outcome, (*measure_pair(baseline, follow_up, registration), noise), registration)


def _assess_registration(
    registration: Registration, baseline: PreparedScan, follow_up: PreparedScan
) -> PairOutcome:
    def build_failure(status: PairStatus, message: str) -> PairOutcome:
        return PairOutcome(status=status, message=message, match_score=registration.match_score)

    is_sparse = any(_is_sparse(scan) for scan in (baseline, follow_up))
    min_score = MIN_SPARSE_SCORE if is_sparse else MIN_MATCH_SCORE
    if baseline.raster and registration.texture_correlations[COURSE_INDEX] >= MIN_COURSE_CORRELATION:
        min_score = MIN_SCORE_WITH_SAME_COURSE
    if registration.match_score < min_score:
        if is_sparse:
            return build_failure(
                PairStatus.REGISTRATION_FAILED,
                f"The vessels do not match. With B-scans over {MAX_GAP_MM} mm apart, that can happen in one "
                "eye too, but check the participant and the eye.",
            )
        if baseline.features.has_vessels and follow_up.features.has_vessels:
            return build_failure(
                PairStatus.DIFFERENT_EYE,
                "The vessels do not match at any shift or rotation. Check the participant and the eye.",
            )
        if registration.shape_correlations.max() < MIN_SHAPE_CORRELATION:
            return build_failure(
                PairStatus.REGISTRATION_FAILED,
                "Too few vessels are visible, and the layer maps do not match.",
            )
    if registration.overlap < MIN_OVERLAP:
        return build_failure(
            PairStatus.REGISTRATION_FAILED,
            f"The scans have only {registration.overlap:.0%} of their area in common.",
        )
    if registration.error_mm > MAX_ERROR_MM:
        return build_failure(
            PairStatus.REGISTRATION_FAILED, f"The alignment is uncertain by over {MAX_ERROR_MM} mm."
        )
    centres_mm = [_get_centre_mm(scan.features) for scan in (baseline, follow_up)]
    shift_mm = np.subtract(registration.transform_points(*centres_mm[0]), centres_mm[1])
    geometry = baseline.automatic.geometry
    is_to_scale = (
        baseline.raster.is_to_scale if baseline.raster else bool(getattr(geometry, "field_mm", None))
    )
    scale = 1.0 if is_to_scale else math.nan
    return PairOutcome(
        status=PairStatus.COMPARED,
        shift_x_mm=scale * float(shift_mm[0]),
        shift_y_mm=scale * float(shift_mm[1]),
        rotation_deg=registration.rotation_deg,
        registration_error_mm=scale * registration.error_mm,
        overlap=registration.overlap,
        match_score=registration.match_score,
    )


def _is_sparse(scan: PreparedScan) -> bool:
    return bool(scan.raster and scan.raster.strip_widths.mean() * get_scale_mm(scan.raster) > MAX_GAP_MM)


def _get_centre_mm(features: FeatureMaps) -> np.ndarray:
    return features.origin_mm + (np.array(features.is_valid.shape[::-1]) - 1) / 2 * STEP_MM


def _measure_rasters(
    baseline: PreparedScan, follow_up: PreparedScan, registration: Registration
) -> tuple[Result, Result]:
    assert isinstance(baseline.result, OctResult)
    placements: list[GridPlacement | None] = [None, None]
    if (placement := baseline.result.placement) is not None:
        # An error of the baseline's centre moves both grids alike, so only the registration's error counts.
        x, y = registration.transform_points(*np.array(placement.centre_mm))
        placements = [
            replace(placement, displacement_mm=0.0),
            replace(
                placement,
                centre_mm=(float(x), float(y)),
                rotation_deg=placement.rotation_deg + registration.rotation_deg,
                displacement_mm=registration.error_mm,
            ),
        ]
    first, second = (
        measure_oct(
            scan.automatic.geometry,
            scan.automatic.segmentation,
            corrections=scan.corrections,
            placement=placement,
            mask=_find_common_columns(scan, other, registration, inverse=scan is follow_up),
        )
        for scan, other, placement in zip(
            (baseline, follow_up), (follow_up, baseline), placements, strict=True
        )
    )
    return first, second


def _find_common_columns(
    scan: PreparedScan, other: PreparedScan, registration: Registration, *, inverse: bool
) -> np.ndarray:
    """Return which of a raster's columns (B-scans x columns) the other scan measures too."""
    assert scan.raster and other.raster
    scale_mm, ends = get_scale_mm(scan.raster), scan.raster.endpoints
    points = np.linspace(ends[:, 0], ends[:, 1], scan.raster.column_count, axis=1) * scale_mm
    x, y = registration.transform_points(points[..., 0], points[..., 1], inverse=inverse)
    # An outermost B-scan stands for a strip on both of its sides.
    low, high = other.raster.bounds
    clipped_x, clipped_y = (np.clip(values / scale_mm, low[k], high[k]) for k, values in enumerate((x, y)))
    is_near = (
        np.hypot(clipped_x - x / scale_mm, clipped_y - y / scale_mm) <= other.raster.strip_widths.mean() / 2
    )
    return is_near & (other.raster.sample_points(other.is_measured[None], clipped_x, clipped_y)[0] > 0.5)


def _measure_angiograms(
    baseline: PreparedScan, follow_up: PreparedScan, registration: Registration
) -> tuple[Result, Result]:
    assert isinstance(baseline.result, AngioResult)
    centre = baseline.result.slabs[0].grid_centre
    x, y = np.divide(registration.transform_points(*np.multiply(centre, baseline.size_mm)), follow_up.size_mm)
    fractions = (np.arange(_MASK_SIDE_PX) + 0.5) / _MASK_SIDE_PX

    def measure_scan(
        scan: PreparedScan, other: PreparedScan, centre: tuple[float, float], rotation_deg: float
    ) -> AngioResult:
        other_x, other_y = registration.transform_points(
            fractions * scan.size_mm[0], fractions[:, None] * scan.size_mm[1], inverse=scan is follow_up
        )
        is_common = (
            (other_x >= 0) & (other_x <= other.size_mm[0]) & (other_y >= 0) & (other_y <= other.size_mm[1])
        )
        return measure_angiogram(
            scan.corrected.geometry,
            scan.corrected.segmentation,
            centre=centre,
            rotation_deg=rotation_deg,
            area_mask=is_common,
        )

    return (
        measure_scan(baseline, follow_up, centre, 0.0),
        measure_scan(follow_up, baseline, (float(x), float(y)), registration.rotation_deg),
    )
