"""Where the verdicts of a structural scan are decided: of each number, of each B-scan and of the scan.

Thresholds in micrometres are converted by `OctSegmentation.convert_to_rows`, and a scan's regions are
fractions of its B-scans and columns. So no scan's verdict depends on whether its spacing is known.
"""

import numpy as np

from octgauge.core.geometry import Anatomy, OctGeometry
from octgauge.core.quality import GOOD_LIMIT_FRACTION, VERDICTS_BEST_FIRST, Verdict, get_verdict_rank
from octgauge.core.reasons import Reason
from octgauge.core.results.oct import GridPlacement
from octgauge.core.sectors import WHOLE_SCAN, SectorGrid
from octgauge.core.segmentation import RETINA, OctSegmentation
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.raster import Raster
from octgauge.oct.quality.expected_error import (
    LOST_COLUMN_UM,
    ColumnErrors,
    compute_constant_errors,
    compute_image_errors,
    select_error_columns,
)

BASE_LIMIT_UM, RELATIVE_LIMIT = 8.0, 0.03
BOUNDARY_LIMIT_UM = 12.0  # of a B-scan's mean boundary error
UNRELIABLE_LIMITS = 2.0  # a column is unreliable if its error exceeds this multiple of its limit
MAX_GOOD_UNRELIABLE, MAX_USABLE_UNRELIABLE = 0.05, 0.25  # fractions of a sector
MAX_GOOD_GAP_MM, MAX_CENTRAL_GAP_MM = 0.5, 0.8  # between B-scans; the second can skip the foveal pit
MAX_DISPLACEMENT_MM = 1.0  # the width of a ring
# The thirds of a raster along each axis, and its central sixth.
REGION_SPANS = np.array([(0, 1 / 3), (1 / 3, 2 / 3), (2 / 3, 1), (5 / 12, 7 / 12)])
MIN_REGION_FRACTION = 0.5  # a region with less retina, as on the disc, is not graded

_GOOD, _SUFFICIENT, _UNGRADED, _POOR = map(
    get_verdict_rank, (Verdict.GOOD, Verdict.SUFFICIENT, Verdict.UNGRADED, Verdict.POOR)
)


def compute_thickness_limits(segmentation: OctSegmentation, thickness_px: np.ndarray) -> np.ndarray:
    """Return the largest usable expected error of each thickness, in rows."""
    return segmentation.convert_to_rows(BASE_LIMIT_UM) + RELATIVE_LIMIT * thickness_px


def compute_column_errors(segmentation: OctSegmentation, samples: LayerSamples) -> ColumnErrors:
    """Combine the errors of each layer's own two boundaries. A model without uncertainty has errors of 0."""
    thickness_px = select_error_columns(samples.thickness_px)
    is_measured = np.isfinite(thickness_px)
    is_lost = ~is_measured & select_error_columns(samples.has_retina)
    error_px = np.zeros_like(thickness_px)
    if segmentation.expected_error is not None and samples.layers:
        variances = np.square(select_error_columns(segmentation.expected_error)).transpose(1, 0, 2)
        upper, lower = np.array(list(samples.layers.values())).T
        error_px = np.fmax(np.sqrt(variances[upper] + variances[lower]), 0) * is_measured
    lost_px = np.float32(segmentation.convert_to_rows(LOST_COLUMN_UM))
    is_uncertain = error_px > UNRELIABLE_LIMITS * compute_thickness_limits(segmentation, thickness_px)
    return ColumnErrors(
        (is_measured | is_lost).astype(np.float32),
        compute_image_errors(segmentation, error_px) + lost_px * is_lost,
        (is_uncertain | is_lost).astype(np.float32),
    )


def rank_numbers(errors: np.ndarray, limits: np.ndarray, unreliable_fraction: np.ndarray) -> np.ndarray:
    """Return the rank of each number's verdict. One whose error or limit is NaN has no value and is poor."""
    is_usable = (errors <= limits) & (unreliable_fraction <= MAX_USABLE_UNRELIABLE)
    is_good = (errors <= GOOD_LIMIT_FRACTION * limits) & (unreliable_fraction <= MAX_GOOD_UNRELIABLE)
    return np.where(is_good, _GOOD, np.where(is_usable, _SUFFICIENT, _POOR))


def rank_sectors(grid: SectorGrid, raster: Raster | None, placement: GridPlacement | None) -> np.ndarray:
    """Return the best rank that the grid's placement and the B-scans' density allow in each sector."""
    names = np.array(list(grid.sectors))
    ranks = np.full(len(names), _GOOD)
    if raster is None or placement is None:
        return ranks
    gap_mm = round(raster.get_gap_at(placement.centre_mm), 3)
    if placement.reason in (Reason.OFF_CENTRE, Reason.CENTRE_NOT_FOUND) or gap_mm > MAX_GOOD_GAP_MM:
        ranks[names != WHOLE_SCAN] = _SUFFICIENT
    if gap_mm > MAX_CENTRAL_GAP_MM:
        ranks[names == "C0"] = _POOR
    if placement.displacement_mm > MAX_DISPLACEMENT_MM:
        ranks[names != WHOLE_SCAN] = _POOR
    return ranks


def convert_ranks(segmentation: OctSegmentation, ranks: np.ndarray) -> np.ndarray:
    """Return an array of verdicts, all `ungraded` for a model without uncertainty."""
    if segmentation.expected_error is None:
        ranks = np.full_like(ranks, _UNGRADED)
    return np.array(VERDICTS_BEST_FIRST, dtype=object)[ranks]


def grade_bscans(
    segmentation: OctSegmentation, samples: LayerSamples, columns: ColumnErrors, errors_px: np.ndarray
) -> list[Verdict]:
    """Grade each B-scan as a scan of its own. `errors_px` are the B-scans' mean boundary errors."""
    sums = _stack_region_terms(samples, columns).mean(axis=-1)
    layer_ranks = _rank_regions(segmentation, samples, sums)
    return convert_ranks(segmentation, _rank_scans(segmentation, samples, layer_ranks, errors_px)).tolist()


def grade_scan(
    geometry: OctGeometry,
    segmentation: OctSegmentation,
    samples: LayerSamples,
    columns: ColumnErrors,
    raster: Raster | None,
    *,
    whole_scan_verdicts: list[Verdict],
    error_px: float,
) -> Verdict:
    """Grade a scan: `good` if every layer is usable everywhere, `poor` if the total thickness is not usable.

    The total thickness is that of the whole scan, and in a macular raster that of its centre too.

    Parameters
    ----------
    whole_scan_verdicts
        Of each layer's mean over the whole scan.
    error_px
        The scan's mean boundary error.
    """
    layer_ranks = np.array([get_verdict_rank(verdict) for verdict in whole_scan_verdicts], int)
    rank = _rank_scans(segmentation, samples, layer_ranks[:, None], np.array([error_px]))
    if raster is not None:
        terms = _stack_region_terms(samples, columns)
        row_weights = _build_region_weights(len(raster.order))[:, np.argsort(raster.order)]
        means = row_weights @ terms @ _build_region_weights(terms.shape[-1]).T
        is_poor = (_rank_regions(segmentation, samples, means) == _POOR) & (means[0] >= MIN_REGION_FRACTION)
        is_macular = geometry.anatomy not in (Anatomy.DISC, Anatomy.WIDE)
        is_centre_poor = dict(zip(samples.layers, is_poor[:, -1, -1] & is_macular, strict=True))
        if is_centre_poor.get(RETINA):
            rank[0] = _POOR
        elif is_poor[:, :-1, :-1].any() or any(is_centre_poor.values()):
            rank[0] = max(rank[0], _SUFFICIENT)
    return convert_ranks(segmentation, rank)[0]


def _rank_scans(
    segmentation: OctSegmentation, samples: LayerSamples, layer_ranks: np.ndarray, errors_px: np.ndarray
) -> np.ndarray:
    """Combine ranks (layers x scans). Without a total thickness, the mean boundary error stands in for it."""
    limit_px = np.array(segmentation.convert_to_rows(BOUNDARY_LIMIT_UM))
    boundary_ranks = rank_numbers(errors_px, limit_px, np.zeros(1))
    ranks = layer_ranks[list(samples.layers).index(RETINA)] if RETINA in samples.layers else boundary_ranks
    is_good = (layer_ranks != _POOR).all(axis=0) & (boundary_ranks == _GOOD)
    return np.maximum(ranks, np.where(is_good, _GOOD, _SUFFICIENT))


def _stack_region_terms(samples: LayerSamples, columns: ColumnErrors) -> np.ndarray:
    thickness_px = np.fmax(select_error_columns(samples.thickness_px), 0)
    return np.stack([columns.has_retina, thickness_px, columns.image_px, columns.is_unreliable])


def _rank_regions(segmentation: OctSegmentation, samples: LayerSamples, means: np.ndarray) -> np.ndarray:
    """Rank each layer in each region, from the regions' means of `_stack_region_terms`."""
    thickness_px, image_px, unreliable_fraction = means[1:] / np.where(means[0] > 0, means[0], np.nan)
    errors_px = np.hypot(image_px.T, compute_constant_errors(segmentation, samples.layers)).T
    return rank_numbers(errors_px, compute_thickness_limits(segmentation, thickness_px), unreliable_fraction)


def _build_region_weights(count: int) -> np.ndarray:
    """Return regions x samples: the fraction of each of `REGION_SPANS` that each sample covers."""
    edges = np.linspace(0, 1, count + 1).clip(REGION_SPANS[:, :1], REGION_SPANS[:, 1:])
    return (np.diff(edges) / np.diff(REGION_SPANS)).astype(np.float32)
