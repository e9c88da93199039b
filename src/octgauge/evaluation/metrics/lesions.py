"""Overlap and area of lesion masks."""

import numpy as np

from octgauge.core.segmentation import LESION_NAMES

# `fluid` joins both kinds, for sets that do not tell them apart.
SCORED_LESIONS = {name: (name,) for name in LESION_NAMES} | {"fluid": ("irf", "srf")}


def count_lesion_pixels(predicted: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `SCORED_LESIONS` x (overlap, predicted area, reference area) of two masks, in pixels."""
    label_count = len(LESION_NAMES) + 1
    pairs = predicted.astype(np.uint8) * np.uint8(label_count) + reference
    confusion = np.bincount(pairs.ravel(), minlength=label_count**2).reshape(label_count, label_count)
    counts = []
    for members in SCORED_LESIONS.values():
        labels = [LESION_NAMES.index(name) + 1 for name in members]
        counts.append(
            (confusion[np.ix_(labels, labels)].sum(), confusion[labels].sum(), confusion[:, labels].sum())
        )
    return np.array(counts)


def compute_dice(counts: np.ndarray) -> np.ndarray:
    """Return the Dice of counts (... x 3) from `count_lesion_pixels`; NaN if both masks are empty."""
    with np.errstate(invalid="ignore"):
        return 2 * counts[..., 0] / (counts[..., 1] + counts[..., 2])
