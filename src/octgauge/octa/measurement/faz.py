"""The area, perimeter and circularity of a FAZ outline, with their errors, and the band of FD-300."""

import math
from typing import Any

import cv2
import numpy as np

from octgauge.core.angio_segmentation import FazSegmentation
from octgauge.core.quality import Verdict, grade_error
from octgauge.core.reasons import Reason
from octgauge.core.results.octa import FazResult
from octgauge.octa.outlines import rasterize_outline
from octgauge.octa.quality import errors

FD300_WIDTH_MM = 0.3


def measure_faz(
    outline: np.ndarray, shape: tuple[int, ...], size_mm: tuple[float, float] | None
) -> FazResult:
    """Measure an outline in an image of `shape` (rows, columns) and `size_mm` (width, height)."""
    area_px, perimeter_px = _measure_polygon(outline * shape[::-1])
    area_mm2, perimeter_mm = _measure_polygon(outline * size_mm) if size_mm else (math.nan, math.nan)
    area, perimeter = (area_mm2, perimeter_mm) if size_mm else (area_px, perimeter_px)
    return FazResult(
        outline, area_px, area_mm2, perimeter_px, perimeter_mm, 4 * math.pi * area / perimeter**2
    )


def grade_faz(segmentation: FazSegmentation) -> Verdict:
    if segmentation.outline is None:
        return Verdict.POOR
    return grade_error(segmentation.relative_error, errors.FAZ_LIMIT)


def build_faz_fields(segmentation: FazSegmentation, faz: FazResult | None) -> dict[str, Any]:
    """Return the `faz_` fields of a `VesselRow`."""
    verdict, reasons = grade_faz(segmentation), segmentation.reasons
    if not reasons and verdict in (Verdict.SUFFICIENT, Verdict.POOR):
        reasons = (Reason.FAZ_UNCERTAIN,)
    fields: dict[str, Any] = {"verdict": verdict, "reasons": () if verdict is Verdict.GOOD else reasons}
    if faz is not None:
        error = segmentation.relative_error
        repeatability = errors.FAZ_REPEATABILITY_FRACTION * error
        fields |= {name: value for name, value in vars(faz).items() if name != "outline"}
        for unit, area in (("px", faz.area_px), ("mm2", faz.area_mm2)):
            fields[f"expected_error_{unit}"] = error * area
            fields[f"repeatability_error_{unit}"] = repeatability * area
            fields[f"limit_{unit}"] = errors.FAZ_LIMIT * area
        fields |= {
            "perimeter_expected_error_mm": faz.perimeter_mm * math.hypot(error, errors.FAZ_PERIMETER_BIAS),
            "perimeter_repeatability_error_mm": faz.perimeter_mm * repeatability,
            "circularity_expected_error": math.hypot(error, errors.FAZ_CIRCULARITY_BIAS),
            "circularity_repeatability_error": repeatability,
        }
    return {f"faz_{name}": value for name, value in fields.items()}


def find_fd300_band(
    outline: np.ndarray, shape: tuple[int, ...], size_mm: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns, in a map of `shape`, of samples within 0.3 mm outside the outline.

    The samples are evenly spaced in millimetres, and may lie outside the map.
    """
    step_mm = size_mm[0] / shape[1]
    points_mm = outline * size_mm
    origin_mm = np.floor((points_mm.min(0) - FD300_WIDTH_MM) / step_mm) * step_mm
    counts = np.ceil((points_mm.max(0) + FD300_WIDTH_MM - origin_mm) / step_mm).astype(int)
    is_inside = rasterize_outline((points_mm - origin_mm) / (counts * step_mm), tuple(counts[::-1]))
    distance = cv2.distanceTransform((~is_inside).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # Distances are to the nearest pixel centre inside, about a third of a pixel within the outline.
    indices = np.argwhere(~is_inside & (distance <= FD300_WIDTH_MM / step_mm + 0.3))[:, ::-1]
    columns, rows = np.floor((origin_mm + (indices + 0.5) * step_mm) / size_mm * shape[::-1]).astype(int).T
    return rows, columns


def _measure_polygon(points: np.ndarray) -> tuple[float, float]:
    vertices = points.astype(np.float32)
    return cv2.contourArea(vertices), cv2.arcLength(vertices, closed=True)
