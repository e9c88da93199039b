"""Loss functions for partly labelled targets."""

import torch
from torch.nn import functional


def compute_masked_cross_entropy(
    logits: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | float = 1.0
) -> torch.Tensor:
    """Return the mean weighted binary cross-entropy; elements whose `target` is NaN contribute zero."""
    losses = functional.binary_cross_entropy_with_logits(logits, target.nan_to_num(), reduction="none")
    return (losses * (weight * target.isfinite())).mean()
