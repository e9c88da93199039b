"""Compare each B-scan of a raster with its neighbours, to find boundaries that are confident but wrong."""

from dataclasses import replace

import numpy as np

from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measurement.raster import Raster
from octgauge.oct.quality.expected_error import select_error_columns

# What anatomy can do within one B-scan: the foveal pit and tall drusen rise about 0.35 mm per mm.
BASE_ALLOWANCE_UM, MAX_SLOPE = 10.0, 0.35
NOMINAL_RASTER_UM = 6000.0  # in place of the true extent, so that no verdict depends on the spacing
EXCLUSION_ERROR_UM = 40.0  # a boundary with a larger mean error is worse than none


def check_neighbours(segmentation: OctSegmentation, raster: Raster) -> tuple[OctSegmentation, np.ndarray]:
    """Raise the expected errors of outlying boundaries, and exclude the worst from the means.

    Returns
    -------
    segmentation
        With `excluded` set, and no `expected_error` below the distance by which a boundary lies outside the
        range of its two neighbours, where anatomy cannot explain that.
    mean_jumps_px
        That distance, averaged over each B-scan.
    """
    mean_jumps_px = np.zeros(len(raster.order))
    if segmentation.expected_error is None:
        return segmentation, mean_jumps_px
    errors = segmentation.expected_error
    if len(raster.order) >= 3:
        # Few B-scans have jumps, so a subset of the columns selects those to compare in full.
        coarse = replace(segmentation, boundaries=select_error_columns(segmentation.boundaries))
        ranks = np.flatnonzero(_compute_jumps(coarse, raster, np.arange(len(raster.order))).any(axis=(1, 2)))
        if len(ranks):
            bscans, jumps = raster.order[ranks], _compute_jumps(segmentation, raster, ranks)
            errors = errors.copy()
            errors[bscans] = np.maximum(errors[bscans], jumps)
            mean_jumps_px[bscans] = jumps.mean(axis=(1, 2))
    excess = np.nansum(
        select_error_columns(errors) - segmentation.convert_to_rows(EXCLUSION_ERROR_UM), axis=2
    )
    # A boundary that is bad everywhere keeps its values, which the verdict then disqualifies.
    excluded = (excess > 0) & (excess < 0).any(axis=0)
    return replace(segmentation, expected_error=errors, excluded=excluded), mean_jumps_px


def _compute_jumps(segmentation: OctSegmentation, raster: Raster, ranks: np.ndarray) -> np.ndarray:
    """Return the jumps (B-scans x boundaries x columns) of the B-scans at `ranks` in `raster.order`."""
    # Heights above Bruch's membrane are compared, because the eye moves axially between B-scans.
    reference = segmentation.get_boundary(segmentation.get_outer_names()[1])
    # The first and last B-scans have both their neighbours on one side.
    padded_order = raster.order[[2, *range(len(raster.order)), -3]]
    before, own, after = (
        segmentation.boundaries[bscans] - reference[bscans, None]
        for bscans in padded_order[ranks + np.arange(3)[:, None]]
    )
    outside = np.maximum(np.minimum(before, after) - own, own - np.maximum(before, after))
    gap_um = raster.strip_widths[raster.order[ranks]] / np.ptp(raster.offsets) * NOMINAL_RASTER_UM
    allowance_px = segmentation.convert_to_rows(1.0) * (BASE_ALLOWANCE_UM + MAX_SLOPE * gap_um)
    return np.where(outside > allowance_px.astype(np.float32)[:, None, None], outside, 0)
