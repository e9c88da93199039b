"""The noise floor of a B-scan, resampled from its own darkest rows."""

import numpy as np

_BACKGROUND_FRACTION = 0.15  # of the rows


def sample_background(image: np.ndarray, row_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `row_count` rows of background. Rows of uniform padding are used only if there are no others."""
    has_noise = np.ptp(image, axis=1) > 0
    rows = image[has_noise] if has_noise.any() else image
    darkest = rows[np.argsort(rows.mean(axis=1))[: max(1, round(_BACKGROUND_FRACTION * len(rows)))]]
    # A random horizontal offset per row avoids repeating the same few rows exactly.
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(darkest, 2), image.shape[1], axis=1)
    return windows[rng.integers(len(darkest), size=row_count), rng.integers(image.shape[1], size=row_count)]
