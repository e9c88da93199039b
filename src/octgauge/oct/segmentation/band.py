"""The band of rows that holds the retina, flattened along Bruch's membrane. Only it is segmented."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.oct.segmentation.preprocessing import normalize_intensity

ROW_MULTIPLE, COLUMN_MULTIPLE = 32, 64  # the network's total strides
MIN_BAND_ROWS, MAX_BAND_ROWS = 128, 512
TOP_MARGIN_ROWS, BOTTOM_MARGIN_ROWS = 10, 18
_MIN_RETINA_ROWS = 1.0  # of the locator's output, for a column to count
_FULL_DEGREE_SPAN = 0.7  # of the width; a shorter retina is fitted by a line, which extrapolates safely


@dataclass(frozen=True, eq=False)
class Band:
    """`row_count` rows from `top` (a fractional row per column) of a B-scan at the network's sampling."""

    top: np.ndarray
    row_count: int

    def extend_rows(self, above: int, below: int) -> "Band":
        return Band(self.top - above, self.row_count + above + below)


def mask_rows(row_count: int, top: np.ndarray, bottom: np.ndarray | float) -> np.ndarray:
    """Return rows x columns, True where a pixel's centre lies from `top` to before `bottom`."""
    centres = np.arange(row_count, dtype=np.float32)[:, None] + 0.5
    return (centres >= top) & (centres < bottom)


def measure_extent(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the retina's middle row and thickness in each column of the locator's output.

    Both are fractions of the frame's height, and the thickness is 0 where there is no retina. The middle is
    a median, so a caption or a reflection barely moves it.
    """
    cumulative = np.cumsum(probability * (probability > 0.2), axis=0)
    thickness = cumulative[-1]
    step = np.maximum(np.diff(cumulative, axis=0, prepend=0), 1e-6)
    middle = ((thickness / 2 - cumulative) / step + 1).clip(0, 1).sum(axis=0)
    return middle / len(probability), thickness * (thickness >= _MIN_RETINA_ROWS) / len(probability)


def choose_curve_degree(width: int) -> int:
    """A parabola for 6 mm, which cannot follow a detachment; more freedom for wide fields and circles."""
    return min(max(width // 256, 2), 5)


def fit_bruch_curve(x: np.ndarray, rows: np.ndarray, degree: int) -> np.ndarray:
    """Return a polynomial's coefficients. Points above it count least, since lesions only lift the retina."""
    weights, basis = np.ones(len(x)), np.vander(x, degree + 1)
    for _ in range(3):
        coefficients = np.linalg.lstsq(basis * weights[:, None], rows * weights, rcond=None)[0]
        elevation = basis @ coefficients - rows
        weights = 1 / np.hypot(1, np.maximum(elevation / 4, -elevation / 20))
    return coefficients


def fit_band(middle: np.ndarray, thickness: np.ndarray, shape: tuple[int, int]) -> Band:
    """Return the band around a retina from `measure_extent`, for a B-scan resized to `shape`."""
    height, width = shape
    has_retina = thickness > 0
    if not has_retina.any():
        return Band(np.zeros(width, np.float32), _round_row_count(height))
    x = ((np.arange(len(middle)) + 0.5) / len(middle) * 2 - 1)[has_retina]
    top, bottom = ((middle + sign * thickness / 2)[has_retina] * height for sign in (-1, 1))
    degree = choose_curve_degree(width) if has_retina.mean() > _FULL_DEGREE_SPAN else min(len(x) - 1, 1)
    coefficients = fit_bruch_curve(x, bottom, degree)
    fitted = np.polyval(coefficients, x)
    first, last = (top - fitted).min() - TOP_MARGIN_ROWS, (bottom - fitted).max() + BOTTOM_MARGIN_ROWS
    row_count = _round_row_count(last - first)
    columns = ((np.arange(width) + 0.5) / width * 2 - 1).clip(x[0] - 0.1, x[-1] + 0.1)
    curve = np.polyval(coefficients, columns) + (first + last - row_count) / 2
    return Band(curve.astype(np.float32), row_count)


def _round_row_count(rows: float) -> int:
    return int(np.clip(np.ceil(rows / ROW_MULTIPLE) * ROW_MULTIPLE, MIN_BAND_ROWS, MAX_BAND_ROWS))


def extract_band(image: np.ndarray, band: Band) -> np.ndarray:
    """Return the band of a B-scan at the network's sampling, normalized."""
    rows = np.arange(band.row_count, dtype=np.float32)[:, None] + band.top
    columns = np.tile(np.arange(image.shape[1], dtype=np.float32), (band.row_count, 1))
    pixels = cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    is_inside = band.top.min() >= 0 and band.top.max() + band.row_count <= len(image)
    in_frame = None if is_inside else mask_rows(band.row_count, -band.top, len(image) - band.top)
    return normalize_intensity(pixels, in_frame)
