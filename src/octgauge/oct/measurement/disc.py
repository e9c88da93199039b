"""Locate the optic disc of a volume, as the opening in the outer retina."""

import cv2
import numpy as np

from octgauge.core.geometry import Point
from octgauge.core.segmentation import ColumnStatus, OctSegmentation
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.raster import Raster
from octgauge.oct.measurement.sector_grids import compute_circle_points

STEP_MM = 0.04
MAX_SIDE_PX = 320
CLOSING_MM = 0.5  # bridges B-scans in which the model drew boundaries across the disc
OPENING_MM = 0.3  # removes vessel shadows
AREA_RANGE_MM2 = (0.4, 7.0)
MIN_ASPECT_RATIO = 0.5


def locate_disc(segmentation: OctSegmentation, raster: Raster) -> Point | None:
    """Return the centroid of the largest region without layers that has a disc's size and shape."""
    if segmentation.column_status is None:
        return None
    has_no_layers = segmentation.column_status == ColumnStatus.NO_LAYERS
    if not has_no_layers.any():
        return None
    x, y = raster.build_lattice(int(np.clip(raster.size.max() / STEP_MM, 2, MAX_SIDE_PX)))
    step_mm = raster.size / (x.size, y.size)
    mask = (raster.sample_points(has_no_layers[None], x, y)[0] > 0.5).astype(np.uint8)
    for operation, diameter_mm in ((cv2.MORPH_CLOSE, CLOSING_MM), (cv2.MORPH_OPEN, OPENING_MM)):
        kernel_px = int(diameter_mm / step_mm.max() / 2) * 2 + 1
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (kernel_px, kernel_px))
        mask = cv2.morphologyEx(mask, operation, kernel).astype(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for hull in sorted(map(cv2.convexHull, contours), key=cv2.contourArea, reverse=True):
        moments = cv2.moments(hull)
        left, top, width, height = cv2.boundingRect(hull)
        sides = cv2.minAreaRect(hull)[1]
        is_whole = left > 0 and top > 0 and left + width < x.size and top + height < y.size
        has_disc_area = AREA_RANGE_MM2[0] <= moments["m00"] * step_mm.prod() <= AREA_RANGE_MM2[1]
        if is_whole and has_disc_area and min(sides) >= MIN_ASPECT_RATIO * max(sides):
            centroid_px = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
            centre_x, centre_y = (raster.bounds[0] + (centroid_px + 0.5) * step_mm).tolist()
            return centre_x, centre_y
    return None


def is_peripapillary(samples: LayerSamples, raster: Raster, centre_mm: Point, min_ratio: float) -> bool:
    """Whether the RNFL is over `min_ratio` times as thick as the GCIPL on the circle around a point.

    Around the fovea it is less than half as thick. This tells a disc from a macular hole or scar.
    """
    if not {"RNFL", "GCIPL"} <= samples.layers.keys():
        return False
    x, y = compute_circle_points()
    excess = samples.get_thickness("RNFL") - min_ratio * samples.get_thickness("GCIPL")
    on_circle = raster.sample_points(excess[None], x[None] + centre_mm[0], y[None] + centre_mm[1])
    return bool(np.isfinite(on_circle).mean() > 0.5 and np.nanmean(on_circle) > 0)
