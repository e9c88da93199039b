"""The mean thickness and the volume of each layer in each sector."""

import math

import numpy as np

from octgauge.core.results.oct import ThicknessResult
from octgauge.core.sectors import ANNULUS, CIRCLE, WHOLE_SCAN
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.rows import build_rows
from octgauge.oct.quality.expected_error import (
    CIRCLE_RELATIVE_ERROR,
    ColumnErrors,
    ErrorModel,
    compute_constant_errors,
)
from octgauge.oct.quality.verdicts import compute_thickness_limits, convert_ranks, rank_numbers, rank_sectors

ANNULUS_LAYERS = ("GCIPL", "GCC")


def measure_thickness(
    segmentation: OctSegmentation,
    samples: LayerSamples,
    columns: ColumnErrors,
    error_model: ErrorModel,
    axial_um: float | None,
) -> tuple[ThicknessResult, ...]:
    """Return a row for each layer and each sector of `error_model.grid`."""
    if not samples.layers:
        return ()
    grid, raster, placement = error_model.grid, error_model.raster, error_model.placement
    mean_px, coverage = grid.compute_means(samples.thickness_px)
    errors = error_model.estimate_errors(samples.thickness_px, columns)
    is_on_circle = np.array([CIRCLE.has_sector(name) for name in grid.sectors])
    constant_px = compute_constant_errors(segmentation, samples.layers)[:, None]
    relative_px = CIRCLE_RELATIVE_ERROR * is_on_circle * mean_px
    error_px = errors.compute_total(mean_px, np.hypot(constant_px, relative_px))
    limit_px = compute_thickness_limits(segmentation, mean_px)
    ranks = rank_numbers(error_px, limit_px, errors.unreliable_fraction)
    verdicts = convert_ranks(segmentation, np.maximum(ranks, rank_sectors(grid, raster, placement)))

    area_mm2 = np.full_like(mean_px, np.nan)
    if raster is not None and raster.is_to_scale:
        area_mm2[:] = np.where(is_on_circle, np.nan, grid.sector_areas)
        area_mm2[:, 0] *= 1 - errors.unseen_fraction[:, 0]  # the whole scan ends where the retina does
    is_graded = np.isfinite(mean_px) & (segmentation.expected_error is not None)
    error_px, limit_px, repeatability_px = np.where(
        is_graded, [error_px, limit_px, errors.repeatability_px], np.nan
    )
    um_per_px = axial_um or math.nan
    mm3_per_px = area_mm2 * um_per_px / 1000
    sources = [None if name == WHOLE_SCAN or placement is None else placement.source for name in grid.sectors]
    fields = {
        "layer": np.array(list(samples.layers), dtype=object)[:, None],
        "sector": np.array(list(grid.sectors), dtype=object),
        "thickness_px": mean_px,
        "thickness_um": mean_px * um_per_px,
        "expected_error_px": error_px,
        "expected_error_um": error_px * um_per_px,
        "coverage": coverage.round(4),
        "verdict": verdicts,
        "grid": np.array(sources, dtype=object),
        "volume_mm3": mean_px * mm3_per_px,
        "expected_error_mm3": error_px * mm3_per_px,
        "limit_px": limit_px,
        "limit_um": limit_px * um_per_px,
        "repeatability_error_px": repeatability_px,
        "repeatability_error_um": repeatability_px * um_per_px,
    }
    is_annulus = np.array([ANNULUS.has_sector(name) for name in grid.sectors])
    is_reported = ~is_annulus | np.isin(fields["layer"], ANNULUS_LAYERS)
    return build_rows(ThicknessResult, fields, is_reported)
