"""Rigid registration of two scans' feature maps: an exhaustive search, then OpenCV's ECC refinement."""

import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from octgauge.longitudinal.registration.features import STEP_MM, FeatureMaps

SEARCHED_ROTATIONS_DEG = np.arange(-12, 13, 3)
MAX_SHIFT_FRACTION = 0.4  # of the baseline's shorter side
MAX_REFINEMENT_MM = 0.3  # a refinement that moves further has diverged
ERROR_BLOCK_MM = 0.75  # beyond this distance, residuals are taken as independent
NULL_RADIUS_MM = (0.3, 1.2)  # shifts at which the two textures agree only by chance
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-5)


@dataclass(frozen=True, eq=False, kw_only=True)
class Registration:
    """A rigid transform from baseline to follow-up coordinates, in millimetres, and its quality.

    Attributes
    ----------
    matrix
        2 x 3.
    error_mm
        The root mean square error to expect of a transformed point.
    overlap
        The fraction of the baseline that the follow-up covers.
    match_score
        The agreement of the aligned textures, in standard deviations of their chance agreement.
    texture_correlations, shape_correlations
        The correlation of each aligned map.
    """

    matrix: np.ndarray
    error_mm: float
    overlap: float
    match_score: float
    texture_correlations: np.ndarray
    shape_correlations: np.ndarray

    @property
    def rotation_deg(self) -> float:
        """Clockwise in the examiner's view."""
        return math.degrees(math.atan2(self.matrix[1, 0], self.matrix[0, 0]))

    def transform_points(
        self, x: np.ndarray, y: np.ndarray, *, inverse: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Map baseline points to the follow-up, or with `inverse` the other way."""
        (xx, xy, x0), (yx, yy, y0) = cv2.invertAffineTransform(self.matrix) if inverse else self.matrix
        return xx * x + xy * y + x0, yx * x + yy * y + y0


def register_maps(baseline: FeatureMaps, follow_up: FeatureMaps) -> Registration:
    """Find the shift and rotation that align `follow_up` with `baseline`."""
    texture_count = min(len(baseline.texture), len(follow_up.texture))
    shape_count = min(len(baseline.shape), len(follow_up.shape))
    fixed, moving = (
        np.concatenate([maps.texture[:texture_count], maps.shape[:shape_count]])
        for maps in (baseline, follow_up)
    )
    warp = _search_transform(fixed, baseline.is_valid, moving, follow_up.is_valid)
    for _ in range(2):
        # Maps that agree get the weight, so that one which disease has changed does not pull.
        correlations = _correlate_maps(
            fixed, *_warp_maps(moving, follow_up.is_valid, warp, baseline.is_valid)
        )
        weights = correlations.clip(0.01, 0.9) / (1 - correlations.clip(0, 0.9))
        weights[texture_count:] *= 0.5  # a smooth map has fewer independent samples
        template, image = (
            np.tensordot(np.sqrt(weights), maps, 1).astype(np.float32) for maps in (fixed, moving)
        )
        warp = _refine_transform(template, image, follow_up.is_valid, warp)
    aligned, is_common = _warp_maps(moving, follow_up.is_valid, warp, baseline.is_valid)
    correlations = _correlate_maps(fixed, aligned, is_common)
    rotation = warp[:, :2]
    offset_mm = follow_up.origin_mm + warp[:, 2] * STEP_MM - rotation @ baseline.origin_mm
    return Registration(
        matrix=np.column_stack([rotation, offset_mm]),
        error_mm=_estimate_error_px(template, np.tensordot(np.sqrt(weights), aligned, 1), is_common)
        * STEP_MM,
        overlap=float(is_common.sum() / max(baseline.is_valid.sum(), 1)),
        match_score=_score_match(fixed[:texture_count] * is_common, aligned[:texture_count] * is_common),
        texture_correlations=correlations[:texture_count],
        shape_correlations=correlations[texture_count:],
    )


def _search_transform(
    fixed: np.ndarray, is_fixed_valid: np.ndarray, moving: np.ndarray, is_moving_valid: np.ndarray
) -> np.ndarray:
    """Return the warp (fixed to moving pixels) of highest correlation, searched at half the resolution."""
    fixed_small, moving_small = (
        cv2.pyrDown(np.dstack([maps[index::3].sum(axis=0) for index in range(min(len(maps), 3))]))
        for maps in (fixed, moving)
    )
    height, width = fixed_small.shape[:2]
    margin = int(MAX_SHIFT_FRACTION * min(height, width))
    centre = np.array([width - 1, height - 1]) / 2
    moving_centre = (np.array(moving_small.shape[1::-1]) - 1) / 2
    size, flags = (width + 2 * margin, height + 2 * margin), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

    def build_warp(rotation_deg: float) -> np.ndarray:
        rotation = cv2.getRotationMatrix2D((0, 0), -rotation_deg, 1)[:, :2]
        return np.column_stack([rotation, moving_centre - rotation @ (centre + margin)])

    fixed_area, moving_area = (
        cv2.pyrDown(mask.astype(np.float32)) for mask in (is_fixed_valid, is_moving_valid)
    )
    overlap = cv2.matchTemplate(
        cv2.warpAffine(moving_area, build_warp(0), size, flags=flags), fixed_area, cv2.TM_CCORR
    )
    normalizer = np.sqrt(np.maximum(overlap, 1))
    best_score, best_warp = -math.inf, build_warp(0)
    for rotation_deg in SEARCHED_ROTATIONS_DEG:
        warp = build_warp(float(rotation_deg))
        scores = cv2.matchTemplate(
            cv2.warpAffine(moving_small, warp, size, flags=flags), fixed_small, cv2.TM_CCORR
        )
        _, score, _, position = cv2.minMaxLoc(scores / normalizer)
        score *= 1 - 0.001 * abs(rotation_deg)  # a rotationally symmetric macula keeps the angle 0
        if score > best_score:
            best_score, best_warp = score, np.column_stack([warp[:, :2], warp @ (*position, 1)])
    return best_warp * (1, 1, 2)


def _refine_transform(
    template: np.ndarray, image: np.ndarray, is_valid: np.ndarray, warp: np.ndarray
) -> np.ndarray:
    with suppress(cv2.error):  # ECC raises when it does not converge; the match score then decides
        mask = is_valid.view(np.uint8)
        refined = cv2.findTransformECC(
            template, image, warp.astype(np.float32), cv2.MOTION_EUCLIDEAN, _ECC_CRITERIA, mask, 3
        )[1]
        centre = (template.shape[1] / 2, template.shape[0] / 2, 1)
        if np.linalg.norm((refined - warp) @ centre) * STEP_MM <= MAX_REFINEMENT_MM:
            return refined.astype(float)
    return warp


def _warp_maps(
    maps: np.ndarray, is_valid: np.ndarray, warp: np.ndarray, is_fixed_valid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the maps in the fixed lattice, and where both scans are valid."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    *aligned, area = (
        cv2.warpAffine(plane, warp, is_fixed_valid.shape[::-1], flags=flags)
        for plane in (*maps, is_valid.astype(np.float32))
    )
    return np.stack(aligned), (area > 0.99) & is_fixed_valid


def _correlate_maps(fixed: np.ndarray, aligned: np.ndarray, is_common: np.ndarray) -> np.ndarray:
    first, second = fixed[:, is_common], aligned[:, is_common]
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(axis=1) / np.maximum(norms, 1e-6)


def _estimate_error_px(template: np.ndarray, aligned: np.ndarray, is_common: np.ndarray) -> float:
    """Return the RMS error of a point, by the cluster-robust covariance of the linearized fit."""
    rows, columns = np.nonzero(is_common)
    if len(rows) < 100:
        return math.inf
    x, y = columns - columns.mean(), rows - rows.mean()

    def compute_jacobian(image: np.ndarray) -> np.ndarray:
        row_gradient, column_gradient = (
            gradient[is_common] for gradient in np.gradient(cv2.GaussianBlur(image, (3, 3), 0))
        )
        return np.stack([column_gradient, row_gradient, x * row_gradient - y * column_gradient])

    first, second = compute_jacobian(template), compute_jacobian(aligned.astype(np.float32))
    # The cross product counts only the gradients that both scans share, and not those of their noise.
    hessian = (first @ second.T + second @ first.T) / 2
    if np.linalg.eigvalsh(hessian)[0] <= 0:
        return math.inf
    block_px = round(ERROR_BLOCK_MM / STEP_MM)
    blocks = rows // block_px * template.shape[1] + columns // block_px
    scores = np.stack(
        [np.bincount(blocks, row) for row in (first + second) / 2 * (aligned - template)[is_common]]
    )
    variances = np.square(np.linalg.solve(hessian, scores)).sum(axis=1)
    return math.sqrt(variances[0] + variances[1] + variances[2] * np.mean(x**2 + y**2))


def _score_match(fixed: np.ndarray, aligned: np.ndarray) -> float:
    """Compare the textures' correlation when aligned with its distribution over wrong alignments.

    The best quadrant is left out, because the search can always line up one vessel of another eye.
    """
    radius = round(NULL_RADIUS_MM[1] / STEP_MM)
    offsets = np.arange(-radius, radius + 1)
    is_null = np.hypot(offsets[:, None], offsets) >= NULL_RADIUS_MM[0] / STEP_MM
    padded = np.pad(aligned, ((0, 0), (radius, radius), (radius, radius)))
    height, width = (side // 2 for side in fixed.shape[1:])
    scores = np.zeros((4, len(fixed)))
    for quadrant, (top, left) in enumerate(product((0, height), (0, width))):
        for index, (first, second) in enumerate(zip(fixed, padded, strict=True)):
            window = second[top : top + height + 2 * radius, left : left + width + 2 * radius]
            correlations = cv2.matchTemplate(
                window, first[top : top + height, left : left + width], cv2.TM_CCORR
            )
            scores[quadrant, index] = correlations[radius, radius] / max(
                np.sqrt(np.mean(correlations[is_null] ** 2)), 1e-3
            )
    by_map = np.delete(scores, scores.sum(axis=1).argmax(), axis=0).sum(axis=0) / math.sqrt(3)
    return float(by_map.clip(0).sum() / math.sqrt(len(by_map)))
