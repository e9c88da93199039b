"""One B-scan's outcomes: boundary error, region overlap, thickness bias and grader disagreement."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from octgauge.core.segmentation import get_layer_indices, get_region_names
from octgauge.evaluation.metrics.statistics import compute_nan_mean

PRIMARY_OUTCOMES = ("macro_mae", "macro_dice")


def get_outcome_names(names: Sequence[str]) -> tuple[str, ...]:
    """Return the names of the outcomes of `score_boundaries`, in order."""
    return (
        *PRIMARY_OUTCOMES,
        *(f"mae_{name}" for name in names),
        *(f"dice_{region}" for region in get_region_names(names)),
        *(f"bias_{layer}" for layer in get_layer_indices(names)),
        "missing_share",
        "failed",
    )


def score_boundaries(
    predicted: np.ndarray, reference: np.ndarray, names: Sequence[str], height: int
) -> np.ndarray:
    """Score boundaries x columns against a reference, over the columns where that has no NaN.

    A NaN in `predicted` counts as the worst possible answer, so abstaining never helps. Bias is
    the model's thickness minus the reference's, in rows, where the model answered.
    """
    valid = np.isfinite(reference).all(axis=0)
    predicted, reference = predicted[:, valid].astype(float), reference[:, valid].astype(float)
    missing = np.isnan(predicted)
    mae = np.fmin(np.abs(predicted - reference), height).mean(axis=1)
    dice = compute_region_dice(predicted, reference, height)
    upper, lower = np.array(list(get_layer_indices(names).values()), int).reshape(-1, 2).T
    bias = compute_nan_mean((predicted - reference)[lower] - (predicted - reference)[upper], axis=1)
    return np.hstack(
        [mae.mean(), compute_nan_mean(dice), mae, dice, bias, missing.any(axis=0).mean(), missing.all()]
    )


def compute_worst_score(names: Sequence[str], height: int) -> np.ndarray:
    """Return the outcomes of a model that gave no answer."""
    return score_boundaries(np.full((len(names), 1), np.nan), np.zeros((len(names), 1)), names, height)


def compute_region_dice(predicted: np.ndarray, reference: np.ndarray, height: int) -> np.ndarray:
    """Return the Dice of each region between adjacent boundaries; NaN where both sides have none."""
    # Row r lies below a boundary b when b <= r + 0.5.
    predicted_rows, reference_rows = (
        np.clip(np.ceil(rows - 0.5), 0, height) for rows in (predicted, reference)
    )
    reference_area = np.diff(reference_rows, axis=0)
    area = np.maximum(np.diff(predicted_rows, axis=0), 0)
    overlap = np.fmax(
        np.minimum(predicted_rows[1:], reference_rows[1:])
        - np.maximum(predicted_rows[:-1], reference_rows[:-1]),
        0,
    )
    total = (np.where(np.isnan(area), height - reference_area, area) + reference_area).sum(axis=1)
    return np.divide(2 * overlap.sum(axis=1), total, out=np.full(len(total), np.nan), where=total > 0)


def compute_grader_disagreement(gradings: np.ndarray) -> np.ndarray:
    """Return grader-to-grader and grader-to-consensus MAE (2 x boundaries) of graders x boundaries x columns.

    NaN for a single grader, who is the consensus.
    """
    if len(gradings) < 2:
        return np.full((2, gradings.shape[1]), np.nan)
    valid = gradings[..., np.isfinite(gradings).all(axis=(0, 1))]
    between = np.array([first - second for first, second in combinations(valid, 2)])
    return np.array(
        [np.abs(differences).mean(axis=(0, 2)) for differences in (between, valid - np.median(valid, axis=0))]
    )
