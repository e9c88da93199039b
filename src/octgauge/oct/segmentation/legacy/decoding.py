"""Region scores into ordered sub-pixel boundaries, and their smoothing."""

import numpy as np
from scipy.linalg import solveh_banded

PROBABILITY_FLOOR = 1e-6  # no label is impossible, so one odd row cannot rule a column
_MIN_WEIGHT = 1e-100  # keeps the product of two weights from underflowing


def decode_posterior(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the boundaries, and the probability mass on the wrong side of each (boundaries x columns).

    `scores` is logits below 80, regions x rows x columns. Every nondecreasing label sequence of a column is
    weighted by the product of its probabilities, and a boundary is the expected number of rows above it.
    """
    probabilities = np.exp(scores)
    probabilities /= probabilities.sum(axis=0)
    region_count, height, width = scores.shape
    likelihoods = np.add(probabilities.transpose(1, 0, 2), PROBABILITY_FLOOR, dtype=float, order="C")
    cumulate = np.tri(region_count)
    weights = np.empty_like(likelihoods)
    message = np.ones((region_count, width))
    for row in range(height):  # forward
        message = cumulate @ np.multiply(message, likelihoods[row], out=weights[row])
        message = message / message[-1] + _MIN_WEIGHT
    message = np.ones((region_count, width))
    for row in reversed(range(height)):  # backward
        weights[row] *= message
        message = cumulate.T @ (message * likelihoods[row])
        message = message / message[0] + _MIN_WEIGHT
    thicknesses = np.einsum("rkx,rx->kx", weights, 1 / weights.sum(axis=1))
    boundaries = thicknesses.cumsum(axis=0)[:-1].astype(np.float32)
    wrong_side, above = np.empty_like(boundaries), np.zeros((height, width), np.float32)
    for index, boundary in enumerate(boundaries):
        above += probabilities[index]
        fraction_above = (boundary - np.arange(height, dtype=np.float32)[:, None]).clip(0, 1)
        wrong_side[index] = np.abs(fraction_above - above).sum(axis=0)
    return boundaries, wrong_side


def smooth_boundaries(boundaries: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each of boundaries x columns (at least 4), minimize the sum of weights (z - y)^2 + (z'')^2."""
    count, width = boundaries.shape
    bands = np.repeat([[6.0], [-4.0], [1.0]], width, axis=1)
    bands[0, [0, 1, -2, -1]], bands[1, [0, -2, -1]], bands[2, -2:] = (1, 5, 5, 1), (-2, -2, 0), 0
    bands = np.tile(bands, count)
    bands[0] += weights.ravel()
    return solveh_banded(bands, (weights * boundaries.astype(float)).ravel(), lower=True).reshape(
        count, width
    )
