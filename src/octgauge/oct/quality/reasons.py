"""Name what is wrong with a B-scan or a scan. Reasons explain a verdict; they do not set it.

The image thresholds lie outside what clean calibration scans show.
`benchmarks/accuracy/oct/error_detection.py` counts how often each degradation gets its reason.
"""

import math
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from octgauge.core.geometry import OctGeometry
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.oct import BScanResult
from octgauge.core.segmentation import ColumnStatus, OctSegmentation, SignalStatistics

MIN_LOST_FRACTION = 0.03  # of the columns
WEAK_CONTRAST = 20.0  # gray levels
WEAK_GRAIN = 0.45  # of the contrast
BLURRED_SHARPNESS = 0.34
SHADOW_BRIGHTNESS = 0.4  # of the brighter columns'
TILTED_DEGREES = 6.0
NOMINAL_BSCAN_UM = 6000.0  # to judge the tilt of a B-scan whose length is unknown
JITTER_UM = 3.1  # by which all boundaries move together from column to column
JUMP_UM = 8.0  # by which a B-scan's boundaries lie outside its neighbours', on average
MIN_SHAPE_COLUMNS = 32
COMMON_REASON_FRACTION = 0.2  # of a volume's affected B-scans must have a reason for the volume to have it

_STATUS_REASONS = {
    ColumnStatus.CUT_OFF: Reason.CUT_OFF,
    ColumnStatus.FOLDED: Reason.FOLDED_OVER,
    ColumnStatus.DARK: Reason.SHADOW,
}
_REASON_RANKS = {reason: rank for rank, reason in enumerate(Reason)}
_EXPLAINED_VERDICTS = (Verdict.SUFFICIENT, Verdict.POOR)


def find_bscan_reasons(
    geometry: OctGeometry, segmentation: OctSegmentation, verdicts: Sequence[Verdict], jumps_px: np.ndarray
) -> list[tuple[Reason, ...]]:
    """Return each B-scan's reasons. Lost columns are named whatever the verdict, as the numbers omit them."""
    outer = np.stack([segmentation.get_boundary(name) for name in segmentation.get_outer_names()], axis=1)
    is_drawn = np.isfinite(outer).all(axis=1)
    spacing = geometry.spacing
    column_um = spacing.lateral_um or NOMINAL_BSCAN_UM / geometry.shape[2]
    column_px = column_um / spacing.axial_um if spacing.axial_um else segmentation.convert_to_rows(column_um)
    all_reasons = []
    for index, (verdict, is_complete) in enumerate(zip(verdicts, is_drawn.all(axis=1).tolist(), strict=True)):
        reasons: set[Reason] = set()
        if not is_complete and segmentation.column_status is not None:
            reasons = _find_lost_column_reasons(segmentation.column_status[index], is_drawn[index])
        if verdict in _EXPLAINED_VERDICTS:
            reasons |= _find_shape_reasons(segmentation, outer[index], is_drawn[index], column_px)
            reasons |= _find_image_reasons(segmentation.signal, index) if segmentation.signal else set()
            is_blink = len(verdicts) > 1 and reasons == {Reason.NO_RETINA}
            if is_blink or jumps_px[index] > segmentation.convert_to_rows(JUMP_UM):
                reasons.add(Reason.BLINK_OR_MOTION)
            reasons = reasons or {Reason.UNCERTAIN_LAYERS}
        all_reasons.append(tuple(sorted(reasons, key=_REASON_RANKS.__getitem__)))
    return all_reasons


def find_scan_reasons(bscans: Sequence[BScanResult], verdict: Verdict) -> tuple[Reason, ...]:
    """Return the reasons that many of the worst B-scans share, the most common first."""
    if verdict not in _EXPLAINED_VERDICTS:
        return bscans[0].reasons if len(bscans) == 1 else ()
    affected = [bscan for bscan in bscans if bscan.verdict is Verdict.POOR]
    affected = affected or [bscan for bscan in bscans if bscan.reasons]
    counts = Counter(reason for bscan in affected for reason in bscan.reasons)
    if any(bscan.coverage > 0 for bscan in bscans):
        del counts[Reason.NO_RETINA]
    minimum = COMMON_REASON_FRACTION * len(affected)
    common = tuple(reason for reason, count in counts.most_common() if count >= minimum)
    return common or (Reason.UNCERTAIN_LAYERS,)


def _find_lost_column_reasons(status: np.ndarray, is_drawn: np.ndarray) -> set[Reason]:
    fractions = np.bincount(status[~is_drawn], minlength=len(ColumnStatus)) / len(status)
    reasons = {reason for cause, reason in _STATUS_REASONS.items() if fractions[cause] >= MIN_LOST_FRACTION}
    return reasons if is_drawn.any() else reasons - {Reason.SHADOW} | {Reason.NO_RETINA}


def _find_image_reasons(signal: SignalStatistics, index: int) -> set[Reason]:
    contrast = signal.contrast[index]
    conditions = {
        Reason.WEAK_SIGNAL: contrast < WEAK_CONTRAST or signal.grain[index] > WEAK_GRAIN * contrast,
        Reason.BLUR: signal.sharpness[index] < BLURRED_SHARPNESS and contrast >= WEAK_CONTRAST / 2,
        Reason.SHADOW: signal.darkest_band[index] < SHADOW_BRIGHTNESS * signal.typical_band[index],
    }
    return {reason for reason, holds in conditions.items() if holds}


def _find_shape_reasons(
    segmentation: OctSegmentation, outer: np.ndarray, is_drawn: np.ndarray, column_px: float
) -> set[Reason]:
    """`outer` is one B-scan's top and bottom boundary, and `column_px` the width of a column in rows."""
    columns = np.flatnonzero(is_drawn)
    if len(columns) < MIN_SHAPE_COLUMNS:
        return set()
    outer, centred = outer.take(columns, axis=1), columns - columns.mean()
    slope = centred @ outer[1] / (centred @ centred) / column_px
    ripple = outer - cv2.blur(outer, (len(columns) // 32 * 2 + 1, 1), borderType=cv2.BORDER_REPLICATE)
    is_jittering = ripple[0] * ripple[1] > segmentation.convert_to_rows(JITTER_UM) ** 2
    conditions = {
        Reason.TILTED: math.degrees(math.atan(abs(slope))) > TILTED_DEGREES,
        Reason.BLINK_OR_MOTION: np.count_nonzero(is_jittering) > len(columns) / 2,
    }
    return {reason for reason, holds in conditions.items() if holds}
