"""Size limits, which readers check against a header before they allocate anything."""

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason

# Large real scans have about 1,000 B-scans of 3,072 x 1,000 pixels at most, and not all three at once.
MAX_FRAMES = 4096
MAX_SIDE_PX = 16_384
MAX_FRAME_PIXELS = 50_000_000
MAX_SCAN_PIXELS = 2_000_000_000
MAX_XML_BYTES = 128 * 2**20
MAX_XML_TAGS = 1_000_000  # an export has about 100 for each B-scan


def check_size(frame_count: int, row_count: int, column_count: int) -> None:
    """Raise ReadError for a size that is empty or beyond the limits."""
    if min(frame_count, row_count, column_count) < 1:
        raise ReadError("The file holds no pixels. Export the scan again.")
    if (
        frame_count > MAX_FRAMES
        or max(row_count, column_count) > MAX_SIDE_PX
        or row_count * column_count > MAX_FRAME_PIXELS
        or frame_count * row_count * column_count > MAX_SCAN_PIXELS
    ):
        raise ReadError(
            f"The file claims {frame_count:,} x {row_count:,} x {column_count:,} pixels. The limits are "
            f"{MAX_FRAMES:,} frames, {MAX_SIDE_PX:,} pixels a side, {MAX_FRAME_PIXELS:,} a frame and "
            f"{MAX_SCAN_PIXELS:,} in all.",
            Reason.TOO_LARGE,
        )
