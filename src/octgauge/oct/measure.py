"""From a geometry and a segmentation to every number of a structural scan."""

import math
from dataclasses import replace

import numpy as np

from octgauge.core.corrections import Corrections
from octgauge.core.errors import SettingsError
from octgauge.core.geometry import OctGeometry, Point, RasterGeometry
from octgauge.core.grid_centre import GridMode
from octgauge.core.results.oct import GridPlacement, OctResult
from octgauge.core.sectors import WHOLE_SCAN
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.corrections import apply_corrections
from octgauge.oct.measurement.layer_samples import compute_layer_samples
from octgauge.oct.measurement.lesions import measure_lesions
from octgauge.oct.measurement.placement import find_fovea, place_grid
from octgauge.oct.measurement.profile import build_profile
from octgauge.oct.measurement.raster import build_raster
from octgauge.oct.measurement.sector_grids import build_sector_grid
from octgauge.oct.measurement.thickness import measure_thickness
from octgauge.oct.quality.bscans import assess_bscans
from octgauge.oct.quality.expected_error import LOST_COLUMN_UM, ErrorModel
from octgauge.oct.quality.neighbour_consistency import check_neighbours
from octgauge.oct.quality.reasons import find_scan_reasons
from octgauge.oct.quality.verdicts import BOUNDARY_LIMIT_UM, compute_column_errors, grade_scan


def measure_oct(
    geometry: OctGeometry,
    segmentation: OctSegmentation,
    *,
    grid: GridMode = GridMode.AUTO,
    corrections: Corrections | None = None,
    placement: GridPlacement | None = None,
    mask: np.ndarray | None = None,
) -> OctResult:
    """Measure a segmentation. This is a pure function that needs neither a model nor pixels.

    Parameters
    ----------
    segmentation
        The model's, without corrections.
    grid
        How to choose the centre of a raster's sectors.
    corrections
        They are applied after the grid is placed, so only a corrected centre moves it.
    placement
        The centre and rotation to use in place of `grid` and of a corrected centre.
    mask
        B-scans x columns, boolean: the columns that may enter the sectors' values.

    Raises
    ------
    SettingsError
        If `mask` or `corrections` do not fit the scan.
    """
    if mask is not None and mask.shape != geometry.shape[::2]:
        raise SettingsError(f"mask must have the shape {geometry.shape[::2]}, got {mask.shape}.")
    raster, jumps_px = build_raster(geometry), np.zeros(geometry.shape[0])
    if raster is not None:
        segmentation, jumps_px = check_neighbours(segmentation, raster)
    samples = compute_layer_samples(segmentation)

    fovea_mm, fovea_offset_mm = None, math.nan
    if isinstance(geometry, RasterGeometry) and raster is not None and raster.is_to_scale:
        if fovea := find_fovea(geometry, samples, raster):
            fovea_mm = fovea.centre_mm
            fovea_offset_mm = math.dist(fovea_mm, geometry.device_centre_mm or raster.centre)
        placement = placement or place_grid(
            geometry,
            segmentation,
            samples,
            raster,
            fovea=fovea,
            mode=grid,
            corrected_centre_mm=_convert_corrected_centre(geometry, corrections),
        )
    else:
        placement = None
    if corrections is not None:
        segmentation = apply_corrections(segmentation, corrections, crop=geometry.crop)
        samples = compute_layer_samples(segmentation)

    sector_grid = build_sector_grid(geometry, raster, placement)
    bscan_weights = sector_grid.weights[0].sum(axis=1, dtype=float)
    if mask is not None:
        sector_grid = replace(sector_grid, weights=sector_grid.weights * mask.astype(bool))
    error_model = ErrorModel(sector_grid, raster, placement, geometry.laterality)
    columns = compute_column_errors(segmentation, samples)
    thickness = measure_thickness(segmentation, samples, columns, error_model, geometry.spacing.axial_um)
    lesions = measure_lesions(segmentation, samples, columns, error_model, geometry.spacing)

    bscans = assess_bscans(geometry, segmentation, samples, columns, jumps_px)
    bscan_errors_px = np.array([bscan.expected_error_px for bscan in bscans])
    if segmentation.excluded is not None:  # an excluded B-scan costs no more than a lost one
        bscan_errors_px = np.minimum(bscan_errors_px, segmentation.convert_to_rows(LOST_COLUMN_UM))
    error_px = float(np.average(bscan_errors_px, weights=bscan_weights))
    whole_scan_verdicts = [row.verdict for row in thickness if row.sector == WHOLE_SCAN]
    verdict = grade_scan(
        geometry,
        segmentation,
        samples,
        columns,
        raster,
        whole_scan_verdicts=whole_scan_verdicts,
        error_px=error_px,
    )
    placement_reasons = (placement.reason,) if placement and placement.reason else ()

    return OctResult(
        verdict,
        find_scan_reasons(bscans, verdict) + placement_reasons,
        error_px,
        segmentation.convert_to_rows(BOUNDARY_LIMIT_UM),
        segmentation,
        bscans,
        thickness,
        lesions,
        profile=build_profile(geometry, segmentation, samples, raster, placement),
        placement=placement,
        fovea_mm=fovea_mm,
        fovea_offset_mm=fovea_offset_mm,
    )


def _convert_corrected_centre(geometry: RasterGeometry, corrections: Corrections | None) -> Point | None:
    if corrections is None or corrections.grid_centre is None:
        return None
    column, bscan = corrections.grid_centre
    return geometry.locate_sample(bscan, column - (geometry.crop.left if geometry.crop else 0))
