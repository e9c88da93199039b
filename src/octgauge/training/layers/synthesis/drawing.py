"""Random profiles and textures, and painting between two curves."""

from functools import cache

import cv2
import numpy as np

Random = np.random.Generator
Profile = np.ndarray | float  # one value per column, or one for all
BELOW_IMAGE = 5000.0  # a row index under any image
_NOISE_BANK_SHAPE = (1536, 1024)
_MIN_VISIBLE_CHANGE = 2e-3


def draw_log_uniform(rng: Random, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def generate_smooth_noise(rng: Random, width: int, period: float) -> np.ndarray:
    """Return a random profile of about unit deviation that changes over `period` columns."""
    knots = rng.standard_normal((1, int(width / period) + 2))
    return cv2.resize(knots, (width, 1), interpolation=cv2.INTER_CUBIC)[0]


def generate_bell(width: int, centre: float, half_width: float, power: float = 2) -> np.ndarray:
    """Return a generalized Gaussian with a peak of 1; a higher `power` gives a plateau."""
    return np.exp(-np.minimum(np.abs((np.arange(width) - centre) / half_width) ** power, 30))


def generate_dome(width: int, centre: float, half_width: float, power: float = 1) -> np.ndarray:
    """Return a profile that is 1 at `centre` and 0 from `half_width` on; `power` 0.5 is an ellipse."""
    return np.maximum(1 - ((np.arange(width) - centre) / half_width) ** 2, 0) ** power


@cache
def _build_noise_bank(row_sigma: float, column_sigma: float) -> np.ndarray:
    white = np.random.default_rng(0).standard_normal(_NOISE_BANK_SHAPE, np.float32)
    filtered = cv2.GaussianBlur(white, (0, 0), sigmaX=column_sigma, sigmaY=row_sigma)
    return filtered / filtered.std()


def generate_noise(rng: Random, shape: tuple[int, ...], row_sigma: float, column_sigma: float) -> np.ndarray:
    """Return read-only correlated noise of unit deviation, cropped from a cached bank for speed."""
    top, left = (rng.integers(whole - part) for whole, part in zip(_NOISE_BANK_SHAPE, shape, strict=True))
    return _build_noise_bank(row_sigma, column_sigma)[top : top + shape[0], left : left + shape[1]]


def paint_band(
    image: np.ndarray,
    top: Profile,
    bottom: Profile,
    *,
    gain: Profile = 1.0,
    add: Profile = 0.0,
    pattern: np.ndarray | None = None,
    softness: float = 1.5,
) -> None:
    """Between two curves, replace `image` by `gain * image + add * pattern`, in place.

    `softness` is the height of the transition at each curve, in rows.
    """
    profiles = np.empty((4, image.shape[1]), np.float32)
    profiles[0], profiles[1], profiles[2], profiles[3] = top, bottom, gain, add
    change = np.abs(profiles[2] - 1) + np.abs(profiles[3])
    active = np.flatnonzero((profiles[1] > profiles[0]) & (change > _MIN_VISIBLE_CHANGE))
    if not len(active):
        return
    first_row = max(int(profiles[0, active].min() - softness), 0)
    end_row = max(min(int(profiles[1, active].max() + softness) + 1, len(image)), first_row)
    box = np.s_[first_row:end_row, active[0] : active[-1] + 1]
    tops, bottoms, gains, offsets = profiles[:, box[1]]
    ramp = (np.arange(first_row, end_row, dtype=np.float32)[:, None] + 0.5) / softness + 0.5
    weight = (ramp - tops / softness).clip(0, 1)
    weight -= (ramp - np.maximum(bottoms, tops) / softness).clip(0, 1)
    weight *= image[box] * (gains - 1) + (offsets if pattern is None else offsets * pattern[box])
    image[box] += weight


def map_rows(source_knots: np.ndarray, target_knots: np.ndarray, height: int) -> np.ndarray:
    """Return the source row of each target pixel, linear between the knots (knots x columns)."""
    width = source_knots.shape[1]
    # One interpolation serves all columns once each is moved into its own range.
    offsets = np.arange(width)[:, None] * 4 * (np.abs(target_knots).max() + height)
    rows = np.interp(
        np.arange(height) + 0.5 + offsets, (target_knots.T + offsets).ravel(), source_knots.T.ravel()
    )
    return np.ascontiguousarray(rows.T - 0.5, np.float32)


def warp_image(
    image: np.ndarray, rows: np.ndarray, columns: np.ndarray, interpolation: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Sample `image` at `rows` (one per target pixel) and `columns` (one per target column)."""
    column_map = np.tile(columns.astype(np.float32), (len(rows), 1))
    return cv2.remap(image, column_map, rows, interpolation, borderMode=cv2.BORDER_REPLICATE)
