"""Whether two adjacent regions of an image show one B-scan, or two. Images are uint8, rows x columns."""

import cv2
import numpy as np

from octgauge.triage.box import Box
from octgauge.triage.captions import find_flat_lines

PROFILE_COLUMNS = 10
MAX_SLOPE = 0.6  # rows per column that a retina may climb across a gap
SLOPE_COLUMNS = 60
MAX_KINK = 0.15  # change of slope across a gap
MIN_CORRELATION, MIN_EQUAL_CORRELATION = 0.65, 0.85
MIN_PROFILE_CONTRAST = 8  # gray levels
MAX_SURFACE_STEP_PX = 4
WHITE_LEVEL = 235
MAX_PIT_THICKNESS = 0.85  # as a fraction of the thickness beside the pit
EQUAL_WIDTH_TOLERANCE = 0.02
MIN_PANEL_ASPECT, MIN_EQUAL_PANEL_ASPECT = 0.7, 0.55  # width over height


def is_retina_continuous(image: np.ndarray, left: Box, right: Box) -> bool:
    """Return whether the retina of `left` continues in `right`, as it does across a black band."""
    top, bottom = max(left.top, right.top), min(left.bottom, right.bottom)
    if bottom - top < 4 * PROFILE_COLUMNS:
        return False
    first, second = (image[top:bottom, box.left : box.right] for box in (left, right))
    # Either region may still include part of the band.
    trailing, leading = (int(np.argmin(find_flat_lines(columns))) for columns in (first.T[::-1], second.T))
    first, second = first[:, : first.shape[1] - trailing], second[:, leading:]
    if min(first.shape[1], second.shape[1]) < 2 * PROFILE_COLUMNS:
        return False
    gap = right.left - left.right + trailing + leading + PROFILE_COLUMNS
    return _align_profiles(first[:, :-2], second[:, 2:], gap)[0] >= MIN_CORRELATION


def is_one_bscan(image: np.ndarray, left: Box, right: Box) -> bool:
    """Return whether two regions of equal rows are pieces of one B-scan, and not panels of a figure."""
    widths = left.shape[1], right.shape[1]
    is_equal = max(widths) <= (1 + EQUAL_WIDTH_TOLERANCE) * min(widths)
    if min(widths) < (MIN_EQUAL_PANEL_ASPECT if is_equal else MIN_PANEL_ASPECT) * left.shape[0]:
        return True  # no figure has such a sliver, and a lesion may change the retina within a band's width
    first, second = left.crop(image), right.crop(image)
    # Where they touch, the inner surface decides: a shadow's edge changes all layers below it.
    is_touching = right.left == left.right
    surface_step = _find_inner_surface(first[:, -3:]) - _find_inner_surface(second[:, :3])
    if not (is_touching and abs(surface_step) <= MAX_SURFACE_STEP_PX) and not is_retina_continuous(
        image, left, right
    ):
        return False
    # A figure aligns its panels, so their retinas may meet by design. One B-scan has one fovea and no kink.
    if _has_foveal_pit(first) and _has_foveal_pit(second):
        return False
    # Some devices join two half-scans with a visible seam, right at the fovea.
    if not is_equal or is_touching or min(widths) < MIN_PANEL_ASPECT * left.shape[0]:
        return True
    _, shift_before = _align_profiles(first[:, :-SLOPE_COLUMNS], first[:, -PROFILE_COLUMNS:], SLOPE_COLUMNS)
    _, shift_after = _align_profiles(second[:, :PROFILE_COLUMNS], second[:, SLOPE_COLUMNS:], SLOPE_COLUMNS)
    correlation, _ = _align_profiles(first[:, :-2], second[:, 2:], right.left - left.right + PROFILE_COLUMNS)
    return (
        correlation >= MIN_EQUAL_CORRELATION and abs(shift_after - shift_before) <= MAX_KINK * SLOPE_COLUMNS
    )


def _find_inner_surface(columns: np.ndarray) -> int:
    profile = cv2.blur(_mask_padding(columns).mean(axis=1)[:, None], (1, 7))[:, 0]
    background = np.quantile(profile, 0.1)
    return int(np.argmax(profile > background + 0.35 * (profile.max() - background)))


def _align_profiles(first: np.ndarray, second: np.ndarray, distance: int) -> tuple[float, int]:
    """Match the depth profile at the end of `first` to that at the start of `second`, `distance` columns on.

    Returns the correlation, which is 0 if either shows no retina, and the shift in rows.
    """
    before, after = (
        cv2.GaussianBlur(_mask_padding(columns).mean(axis=1, dtype=np.float32)[:, None], (1, 0), 0, sigmaY=2)
        for columns in (first[:, -PROFILE_COLUMNS:], second[:, :PROFILE_COLUMNS])
    )
    if min(np.ptp(before), np.ptp(after)) < MIN_PROFILE_CONTRAST:
        return 0.0, 0
    # The layers must match, and not just the brightness: a vignetted localizer has a bright middle too.
    before, after = (profile - 0.8 * cv2.blur(profile, (1, 61)) for profile in (before, after))
    max_shift = int(MAX_SLOPE * distance)
    padded = np.pad(after, ((max_shift, max_shift), (0, 0)), "edge")
    correlations = cv2.matchTemplate(padded, before, cv2.TM_CCOEFF_NORMED)[:, 0]
    return float(correlations.max()), int(correlations.argmax()) - max_shift


def _mask_padding(image: np.ndarray) -> np.ndarray:
    """Blacken the white padding that exports add above and below a registered B-scan."""
    is_white = image >= WHITE_LEVEL
    is_padding = np.logical_and.accumulate(is_white) | np.logical_and.accumulate(is_white[::-1])[::-1]
    return np.where(is_padding, 0, image)


def _has_foveal_pit(bscan: np.ndarray) -> bool:
    """Return whether the inner surface dips towards the brightest band in the middle of the B-scan."""
    smooth = cv2.blur(
        cv2.resize(_mask_padding(bscan), (32, len(bscan)), interpolation=cv2.INTER_AREA), (1, 5)
    )
    background, peak = np.quantile(smooth, 0.25), smooth.max(axis=0)
    surface = (smooth > background + 0.3 * (peak - background)).argmax(axis=0)
    rpe = len(smooth) - (smooth[::-1] > background + 0.8 * (peak - background)).argmax(axis=0)
    thickness = rpe - surface
    centre = 6 + int(thickness[6:-6].argmin())
    rim = min(np.median(thickness[: centre - 2]), np.median(thickness[centre + 3 :]))
    return bool(thickness[centre] < MAX_PIT_THICKNESS * rim)
