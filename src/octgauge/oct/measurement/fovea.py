"""Locate the fovea of a volume, as the pit in the ganglion cell layer.

Edema, detachment and atrophy change the outer layers and can fill or displace the pit in the total thickness.
The inner layers still thin out at the fovea, and surround it on all sides, which tells it from the temporal
raphe, the optic disc and a segmentation error in one B-scan.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.geometry import Point
from octgauge.core.pixels import smooth_known_values
from octgauge.core.segmentation import RETINA
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.raster import Raster

STEP_MM = 0.07
MAX_SIDE_PX = 256
PIT_SIGMA_MM = 0.12
RIM_RADII_MM = (0.65, 1.0)
RIM_DIRECTIONS = 8
MIN_KNOWN_WEIGHT = 0.4  # of the Gaussian, on measured columns
MAX_BSCAN_GAP_MM = 0.55  # sparser B-scans can miss the pit
FLOOR_RADIUS_MM, FLOOR_LEVEL = 0.6, 0.35  # the floor is the lowest part of the pit's depth
MAX_FLOOR_SD_MM = 0.27  # along the floor's longer axis; beyond it, the floor has no clear centre
RIVAL_DISTANCE_MM = 0.9
EXPECTED_RADIUS_MM, DISTANT_FACTOR = 1.5, 0.75  # a pit far from the fixation point needs more evidence
# The layer to search, by preference, and the relative depth that a healthy pit exceeds in it.
HEALTHY_DEPTHS = {"GCIPL": 0.7, "GCC": 0.65, RETINA: 0.25}
MIN_CONFIDENCE = 0.5
DISC_RNFL_RATIO = 1.5  # RNFL over GCIPL: about 0.4 around the fovea, and over 2 around the optic cup


@dataclass(frozen=True)
class Fovea:
    """`confidence` runs from 0 to 1. `error_mm` is the distance to expect from the true centre."""

    centre_mm: Point
    confidence: float
    error_mm: float


def locate_fovea(samples: LayerSamples, raster: Raster, fixation_mm: Point | None) -> Fovea | None:
    """Find the fovea in a raster that is to scale.

    Parameters
    ----------
    fixation_mm
        Where the fovea is expected, or None for a scan that is not centred on it.

    Returns
    -------
    Fovea or None
        None unless the confidence is at least `MIN_CONFIDENCE`.
    """
    layer = next((name for name in HEALTHY_DEPTHS if name in samples.layers), None)
    if layer is None:
        return None
    x, y = raster.build_lattice(int(np.clip(raster.size.max() / STEP_MM, 2, MAX_SIDE_PX)))
    step_mm = float(raster.size.max()) / max(x.size, y.size)
    thickness = raster.sample_points(samples.get_thickness(layer)[None], x, y)[0]
    thickness = smooth_known_values(thickness, PIT_SIGMA_MM / step_mm, min_weight=MIN_KNOWN_WEIGHT)
    rim = _compute_rim_thickness(thickness, step_mm)
    # One row is added, so that noise in a layer of no thickness is no pit.
    score = np.nan_to_num((rim - thickness) / (rim + 1)) / HEALTHY_DEPTHS[layer]
    if layer == "GCIPL" and "RNFL" in samples.layers:
        rnfl = np.fmax(raster.sample_points(samples.get_thickness("RNFL")[None], x, y)[0], 0)
        window_px = (round(2 * max(RIM_RADII_MM) / step_mm) | 1,) * 2
        score[cv2.blur(rnfl - DISC_RNFL_RATIO * np.fmax(thickness, 0), window_px) > 0] = 0
    if fixation_mm is not None:
        score[_is_beyond(x, y, fixation_mm, EXPECTED_RADIUS_MM)] *= DISTANT_FACTOR
    row, column = np.unravel_index(score.argmax(), score.shape)
    centre = np.array([x[0, column], y[row, 0]])
    rival = score.max(initial=0, where=_is_beyond(x, y, centre, RIVAL_DISTANCE_MM))
    confidence = min(float(score[row, column]), 2 * float(score[row, column] - rival), 1.0)
    gap_mm = raster.get_gap_at(centre)
    if confidence < MIN_CONFIDENCE or gap_mm > MAX_BSCAN_GAP_MM:
        return None
    floor_level = thickness[row, column] + FLOOR_LEVEL * (rim[row, column] - thickness[row, column])
    centre, floor_sd_mm = _compute_floor_centroid(np.fmax(floor_level - thickness, 0), x, y, centre)
    if floor_sd_mm > MAX_FLOOR_SD_MM:
        return None
    error_mm = (0.02 + 0.1 * gap_mm) / confidence**2
    return Fovea((float(centre[0]), float(centre[1])), confidence, error_mm)


def _is_beyond(x: np.ndarray, y: np.ndarray, centre: np.ndarray | Point, radius_mm: float) -> np.ndarray:
    return (x - centre[0]) ** 2 + (y - centre[1]) ** 2 > radius_mm**2


def _compute_rim_thickness(thickness: np.ndarray, step_mm: float) -> np.ndarray:
    """For each pixel, the second thinnest of the directions around it; an unknown direction counts as 0."""
    margin = round(max(RIM_RADII_MM) / step_mm)
    padded = np.pad(np.nan_to_num(thickness), margin)
    row_count, column_count = thickness.shape
    thinnest, second = np.full((2, row_count, column_count), np.inf, np.float32)
    for angle in np.arange(RIM_DIRECTIONS) * 2 * np.pi / RIM_DIRECTIONS:
        shifts = np.rint(np.outer(RIM_RADII_MM, (np.sin(angle), np.cos(angle))) / step_mm).astype(int)
        rim = np.maximum(
            *(padded[top : top + row_count, left : left + column_count] for top, left in shifts + margin)
        )
        second = np.minimum(second, np.maximum(thinnest, rim))
        thinnest = np.minimum(thinnest, rim)
    return second


def _compute_floor_centroid(
    depth: np.ndarray, x: np.ndarray, y: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the centroid, which unlike the deepest point can fall between B-scans, and the largest SD."""
    rows, columns = np.nonzero(~_is_beyond(x, y, start, 2 * FLOOR_RADIUS_MM) & (depth > 0))
    points, centre = np.stack([x[0, columns], y[rows, 0]]), start
    for _ in range(3):
        weights = depth[rows, columns] * (np.hypot(*(points - centre[:, None])) < FLOOR_RADIUS_MM)
        centre = np.average(points, axis=1, weights=weights)
    variances = np.linalg.eigvalsh(np.cov(points, aweights=weights, ddof=0))
    return centre, float(np.sqrt(max(variances[-1], 0)))
