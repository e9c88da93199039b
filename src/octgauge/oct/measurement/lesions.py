"""The area and the volume of each lesion in each sector."""

import math

import cv2
import numpy as np

from octgauge.core.geometry import Spacing
from octgauge.core.quality import Verdict
from octgauge.core.results.oct import LesionResult
from octgauge.core.sectors import ETDRS, WHOLE_SCAN
from octgauge.core.segmentation import RETINA, ColumnStatus, OctSegmentation
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.rows import build_rows
from octgauge.oct.quality.expected_error import ColumnErrors, ErrorModel, select_error_columns
from octgauge.oct.quality.verdicts import convert_ranks, rank_numbers, rank_sectors

# The constant part of the error: graders differ about a lesion's outline and about faint lesions.
RELATIVE_CONSTANT, FLOOR_FRACTION = 0.25, 0.5  # of the value, and of the base limit
CONFUSION_GAIN = 0.3  # a lesion is missed or misnamed more often beside other lesions
IMAGE_GAIN = 0.6  # errors of the height partly cancel between columns
RELATIVE_LIMIT = 0.75
# The base limit is a mean height. It is 2 nl in 1 mm2, and grows with the root of the area.
BASE_LIMIT_UM_MM = 2.0
NOMINAL_AREA_MM2 = {"raster": 36.0, "line": 4.0}  # of a whole scan, so that its verdict needs no spacing


def compute_lesion_heights(segmentation: OctSegmentation) -> np.ndarray:
    """Count the lesions' pixels per column: lesions x B-scans x columns, NaN where none could be seen."""
    lesion_count = 0 if segmentation.lesions is None else len(segmentation.lesion_names)
    heights = np.zeros((lesion_count, *segmentation.boundaries[:, 0].shape), np.float32)
    if segmentation.lesions is None:
        return heights
    for bscan in np.flatnonzero(segmentation.lesions.reshape(len(segmentation.lesions), -1).max(axis=1)):
        left, top, width, height = cv2.boundingRect(segmentation.lesions[bscan])
        labels = segmentation.lesions[bscan, top : top + height, left : left + width]
        for index in range(lesion_count):
            is_lesion = (labels == index + 1).view(np.uint8)
            heights[index, bscan, left : left + width] = cv2.reduce(
                is_lesion, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S
            )
    if segmentation.column_status is not None:
        heights[:, segmentation.column_status != ColumnStatus.NONE] = np.nan
    if segmentation.excluded is not None:
        top_index = segmentation.names.index(segmentation.get_outer_names()[0])
        heights[:, segmentation.excluded[:, top_index]] = np.nan
    return heights


def measure_lesions(
    segmentation: OctSegmentation,
    samples: LayerSamples,
    layer_columns: ColumnErrors,
    error_model: ErrorModel,
    spacing: Spacing,
) -> tuple[LesionResult, ...]:
    """Return a row for each lesion, in the whole scan and in each ETDRS sector.

    A value is the sum over the measured columns: lesions are focal, so nothing is extrapolated.
    """
    heights_px = compute_lesion_heights(segmentation)
    if not len(heights_px):
        return ()
    grid, raster, placement = error_model.grid, error_model.raster, error_model.placement
    mean_px, coverage = grid.compute_means(heights_px)
    value_px = np.where(np.isnan(mean_px), np.nan, grid.combine_cells(grid.sum_cells(np.fmax(heights_px, 0))))
    errors = error_model.estimate_errors(
        heights_px, _compute_column_errors(segmentation, heights_px, samples, layer_columns)
    )
    areas_mm2 = np.array([NOMINAL_AREA_MM2["raster" if raster else "line"], *grid.sector_areas[1:]])
    base_limit_px = segmentation.convert_to_rows(BASE_LIMIT_UM_MM) / np.sqrt(areas_mm2)
    others_px = value_px.sum(axis=0) - value_px
    confusion_px = CONFUSION_GAIN * np.sqrt(others_px.clip(0) * base_limit_px)
    constant_px = RELATIVE_CONSTANT * value_px + FLOOR_FRACTION * base_limit_px + confusion_px
    missing_px = mean_px - value_px  # what the unmeasured part holds, if it is like the rest
    missing_px[:, 0] -= mean_px[:, 0] * errors.unseen_fraction[:, 0]
    error_px = np.hypot(errors.compute_total(value_px, constant_px), missing_px)
    limit_px = base_limit_px + RELATIVE_LIMIT * value_px + confusion_px
    ranks = rank_numbers(error_px, limit_px, errors.unreliable_fraction)
    verdicts = convert_ranks(segmentation, np.maximum(ranks, rank_sectors(grid, raster, placement)))
    is_graded = np.isfinite(value_px) & (verdicts != Verdict.UNGRADED)
    error_px, limit_px, repeatability_px = np.where(
        is_graded, [error_px, limit_px, errors.repeatability_px], np.nan
    )

    # From a mean height to the pixels of all cross-sections, and to nanolitres.
    column_counts = np.full(len(grid.sectors), float(heights_px[0].size))
    nl_per_px = np.full(len(grid.sectors), np.nan)
    if raster is not None and raster.is_to_scale:
        column_counts *= grid.sector_areas / grid.sector_areas[0]
        nl_per_px = grid.sector_areas * (spacing.axial_um or math.nan)
    pixel_mm2 = (spacing.axial_um or math.nan) * (spacing.lateral_um or math.nan) / 1e6
    area_px = (value_px * column_counts).round(1)
    fields = {
        "lesion": np.array(segmentation.lesion_names, dtype=object)[:, None],
        "sector": np.array(list(grid.sectors), dtype=object),
        "area_px": area_px,
        "area_mm2": area_px * pixel_mm2,
        "volume_nl": value_px * nl_per_px,
        "expected_error_nl": error_px * nl_per_px,
        "verdict": verdicts,
        "expected_error_px": error_px * column_counts,
        "expected_error_mm2": error_px * column_counts * pixel_mm2,
        "limit_px": limit_px * column_counts,
        "limit_nl": limit_px * nl_per_px,
        "repeatability_error_px": repeatability_px * column_counts,
        "repeatability_error_nl": repeatability_px * nl_per_px,
        "coverage": coverage.round(4),
    }
    is_reported = [name == WHOLE_SCAN or ETDRS.has_sector(name) for name in grid.sectors]
    return build_rows(LesionResult, fields, np.broadcast_to(is_reported, value_px.shape))


def _compute_column_errors(
    segmentation: OctSegmentation, heights_px: np.ndarray, samples: LayerSamples, layer_columns: ColumnErrors
) -> ColumnErrors:
    """A column is unreliable for lesions where it is for the total thickness, whatever the masks say."""
    is_measured = np.isfinite(select_error_columns(heights_px))
    is_unreliable = ~is_measured & select_error_columns(samples.has_retina)
    has_retina = is_measured | is_unreliable
    if RETINA in samples.layers:
        is_unreliable |= layer_columns.is_unreliable[list(samples.layers).index(RETINA)] > 0
    error_px = np.zeros(is_measured.shape, np.float32)
    if segmentation.lesion_error is not None:
        error_px = (
            np.fmax(select_error_columns(segmentation.lesion_error), 0).transpose(1, 0, 2) * is_measured
        )
    return ColumnErrors(
        has_retina.astype(np.float32), IMAGE_GAIN * error_px, is_unreliable.astype(np.float32)
    )
