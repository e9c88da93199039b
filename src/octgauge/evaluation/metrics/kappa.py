"""Cohen's kappa from additive moments, so that resamples are one matrix product."""

from collections.abc import Sequence

import numpy as np


def compute_pair_moments(pairs: Sequence[tuple[float, float]]) -> np.ndarray:
    """Return the moments of one scan's pairs of grades, which share one unit of weight."""
    moments = [(1, a, b, a * a + b * b, (a - b) ** 2) for a, b in pairs if np.isfinite(a + b)]
    return np.mean(moments, 0) if moments else np.zeros(5)


def compute_quadratic_kappa(weights: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return Cohen's kappa with squared weights; NaN where both sides give one constant grade."""
    count, first, second, squares, disagreement = (weights @ moments).T
    with np.errstate(invalid="ignore", divide="ignore"):
        by_chance = squares - 2 * first * second / count
        return 1 - disagreement / np.where(by_chance > 1e-9, by_chance, np.nan)
