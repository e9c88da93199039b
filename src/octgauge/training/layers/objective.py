"""The losses of the layer networks. Each ignores what a sample's labels leave unknown."""

from collections.abc import Mapping

import torch
from torch.nn import functional

from octgauge.training.layers.network import LESION_COLUMN_STRIDE, NetworkOutput
from octgauge.training.layers.sources import LESION_COUNT, UNKNOWN_STATUS

LOSS_WEIGHTS = {"regions": 0.6, "boundaries": 1.0, "lesions": 2.0, "status": 1.5, "scale": 1.0, "error": 0.15}
_LOG_FLOOR = 1e-9
_LESION_ENTROPY_WEIGHT, _LESION_DICE_WEIGHT = 0.35, 0.8
_DICE_SMOOTHING_PIXELS = 100.0


def compute_segmentation_loss(output: NetworkOutput, batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """Return the weighted sum of the losses, for a batch from `batches.encode_sample`."""
    height = batch["image"].shape[-2]
    lower, upper = batch["bounds"].unbind(1)
    distance = (
        output.boundaries - output.boundaries.detach().clamp(lower.clamp(max=height), upper.clamp(min=0))
    ).abs()
    is_measurable = batch["label_error"].isfinite()
    scale_error = (output.log_scale - batch["log_scale"][:, None]).abs()
    status = functional.cross_entropy(
        output.status, batch["status"], ignore_index=UNKNOWN_STATUS, reduction="none"
    )
    losses = {
        "regions": _compute_region_loss(output.sides, lower, upper),
        "boundaries": (4 * (distance / 4).log1p()).mean(),  # linear for small errors, robust to gross ones
        "lesions": _compute_lesion_loss(
            functional.pixel_shuffle(output.lesions.float(), 2), batch["lesions"]
        ),
        "status": status.mean(),
        "scale": (scale_error * is_measurable[:, 0]).mean(),
        "error": _compute_error_loss(output, batch, is_measurable),
    }
    return torch.stack([LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()


def _compute_region_loss(sides: torch.Tensor, lower: torch.Tensor, upper: torch.Tensor) -> torch.Tensor:
    """Cross-entropy of "this pixel lies above boundary k", for the rows outside the boundary's range."""
    rows = torch.arange(2 * sides.shape[3], device=sides.device).reshape(-1, 2).T[:, :, None]
    above, below = lower[:, :, None, None] - rows, rows + 1 - upper[:, :, None, None]
    weights = torch.cat([above, below], 1).clamp_(0, 1)
    return -(weights * (sides + _LOG_FLOOR).log()).sum() / lower.numel()


def _compute_lesion_loss(logits: torch.Tensor, encoded: torch.Tensor) -> torch.Tensor:
    """Cross-entropy per column, and the Dice loss of each lesion over the batch."""
    bits = torch.arange(2 * LESION_COUNT, device=encoded.device, dtype=torch.uint8)[:, None, None]
    planes = ((encoded[:, None] >> bits) & 1).unflatten(-1, (-1, LESION_COLUMN_STRIDE)).float().mean(-1)
    target, weight = planes[:, :LESION_COUNT], 1 - planes[:, LESION_COUNT:].ceil()
    entropy = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
    probability, target = logits.sigmoid() * weight, target * weight
    overlap = 2 * (probability * target).sum((0, 2, 3)) + _DICE_SMOOTHING_PIXELS
    dice = overlap / ((probability + target).sum((0, 2, 3)) + _DICE_SMOOTHING_PIXELS)
    column_count = logits.shape[0] * logits.shape[3]
    return _LESION_ENTROPY_WEIGHT * entropy / column_count + _LESION_DICE_WEIGHT * (1 - dice).mean()


def _compute_error_loss(
    output: NetworkOutput, batch: Mapping[str, torch.Tensor], is_measurable: torch.Tensor
) -> torch.Tensor:
    """Tweedie deviance of power 1.5: least at the mean error, and ruled by neither small nor gross errors."""
    error = torch.hypot(output.boundaries.detach() - batch["boundaries"], batch["label_error"].nan_to_num())
    root = (output.log_error.clamp(-4, 6) / 2).exp()
    return ((error / root + root) * is_measurable).mean()


def compute_locator_loss(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy per column; `target` is NaN where unknown."""
    weight = target.isfinite().float()
    entropy = functional.binary_cross_entropy_with_logits(logits.float(), target.nan_to_num(), weight)
    return entropy * logits.shape[1] / 8
