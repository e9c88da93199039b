"""How far to resize a B-scan, so that the network sees it at the sampling of its training scans."""

import math

from octgauge.core.geometry import Spacing
from octgauge.oct.segmentation.band import COLUMN_MULTIPLE

NATIVE_LATERAL_UM = 11.5
NATIVE_COLUMNS = 512
# Within these factors the network needs no resizing, which would only blur.
ROW_TOLERANCE, COLUMN_TOLERANCE = 1.33, 1.4
ROW_SCALE_RANGE, MAX_COLUMN_SCALE = (0.125, 4.0), 2.0
UNSCALED_COLUMNS = (384, 768)  # without a spacing: B-scans span 4.5 to 9 mm, whatever their column count
MIN_COLUMNS, MAX_COLUMNS = 256, 2048  # the upper limit bounds the network's memory


def quantize_scale(scale: float, tolerance: float) -> float:
    """Return 1 within the factor `tolerance`, else the nearest power of the square root of 2.

    An estimated scale and a stated one then mostly give the same input, and so the same result.
    """
    return 1.0 if 1 / tolerance <= scale <= tolerance else 2 ** (round(2 * math.log2(scale)) / 2)


def quantize_row_scale(scale: float) -> float:
    return quantize_scale(min(max(scale, ROW_SCALE_RANGE[0]), ROW_SCALE_RANGE[1]), ROW_TOLERANCE)


def compute_column_count(width: int, spacing: Spacing) -> int:
    """Return the network's columns for a B-scan of `width` columns.

    The B-scan is stretched to a multiple of the stride, since a mirrored slope would look like a druse.
    """
    if spacing.lateral_um is not None:
        scale = min(
            quantize_scale(spacing.lateral_um / NATIVE_LATERAL_UM, COLUMN_TOLERANCE), MAX_COLUMN_SCALE
        )
        columns = min(max(width * scale, min(width, MIN_COLUMNS)), MAX_COLUMNS)
    elif width < UNSCALED_COLUMNS[0]:
        columns = min(NATIVE_COLUMNS, MAX_COLUMN_SCALE * width)
    elif width > UNSCALED_COLUMNS[1]:
        columns = min(max(width / 2, NATIVE_COLUMNS), UNSCALED_COLUMNS[1])
    else:
        columns = width
    return max(round(columns / COLUMN_MULTIPLE), 1) * COLUMN_MULTIPLE
