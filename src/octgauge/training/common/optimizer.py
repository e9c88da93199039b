"""AdamW, with orthogonalized momentum (Muon) for convolution kernels, which then converge in fewer steps."""

from typing import Any

import torch
from torch import nn

from octgauge.training.common.loop import create_autocast_context

MOMENTUM = 0.92
# Newton-Schulz coefficients of Jordan et al. (2024): five steps bring every singular value near 1.
_QUINTIC = (3.4445, -4.7750, 2.0315)
_MIN_SIDE = 32  # smaller kernels, and the output layers, are left to AdamW


class KernelMuon(torch.optim.AdamW):
    def __init__(self, model: nn.Module, learning_rate: float, weight_decay: float) -> None:
        def is_kernel(weight: torch.Tensor) -> bool:
            return weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _MIN_SIDE

        kernels = [weight for weight in model.parameters() if is_kernel(weight)]
        others = [weight for weight in model.parameters() if not is_kernel(weight)]
        groups = [{"params": kernels, "weight_decay": weight_decay}, {"params": others, "weight_decay": 0.0}]
        super().__init__(groups, lr=learning_rate, betas=(0.9, 0.98), foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            self.state[weight].setdefault("step", torch.zeros(()))  # AdamW requires it on resuming
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            update = _orthogonalize_matrix(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            size = 0.2 * max(update.shape) ** 0.5  # the size of an AdamW update
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * size)
            weight.grad = None  # so that AdamW skips it
        super().step()


def _orthogonalize_matrix(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    with create_autocast_context():
        for _ in range(5):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()


def create_linear_schedule(optimizer: torch.optim.Optimizer, steps: int) -> torch.optim.lr_scheduler.LambdaLR:
    """Return a schedule that warms up for 3% of `steps`, and decays to zero over the last two thirds."""
    return torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.03 * steps + 1), 1, 1.5 * (1 - step / (steps + 1)))
    )
