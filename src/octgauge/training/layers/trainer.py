"""The optimization of a layer network: batch sizes, learning rates and one step's loss."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

import torch
from torch import nn

from octgauge.training.common.loop import create_autocast_context, select_device
from octgauge.training.common.optimizer import KernelMuon
from octgauge.training.layers.batches import BatchSynthesizer, ReplayBuffer, SourceGroup, augment_batch
from octgauge.training.layers.network import LayerNetwork
from octgauge.training.layers.objective import compute_locator_loss, compute_segmentation_loss

BAND_SHAPES = ((128, 384), (160, 384), (224, 384), (160, 384), (192, 384), (224, 384), (320, 384))
CPU_BATCH_SIZE, CPU_COLUMNS = 4, 320
# On a GPU: new samples per step, and the rows of a batch, which replayed samples complete.
GPU_SAMPLE_COUNT, GPU_BATCH_ROWS = 20, 16_000
LEARNING_RATE = 4e-3
WEIGHT_DECAY, CLIP_NORM = 0.04, 10.0
WARM_UP_FRACTION = 0.03
# Batches of one shape have their own statistics, so the last steps use the fixed ones that inference uses.
FROZEN_NORM_FRACTION = 0.25


class Start(Enum):
    """Which of a network's weights are already trained."""

    RANDOM = auto()
    BACKBONE = auto()  # a 0.1.0 model, which lacks the locator and the outputs
    COMPLETE = auto()


# Of the learning rates of the optimizer's two groups. A CPU's batches are small.
GPU_RATE_FACTORS = {Start.RANDOM: (1, 1), Start.BACKBONE: (0.6, 0.6), Start.COMPLETE: (0.6, 0.6)}
CPU_RATE_FACTORS = {Start.RANDOM: (1, 1), Start.BACKBONE: (0.35, 1.2), Start.COMPLETE: (0.3, 0.5)}
FULL_RATE_STEPS = 2000  # a shorter run from a complete model is an adaptation, which must not forget


def compute_rate_factor(progress: float) -> float:
    """Return the learning rate over its peak, at the fraction `progress` of the steps."""
    return min(progress / WARM_UP_FRACTION + 0.02, 1, 1.4 * (1 - progress) + 0.005)


class Trainer:
    """What `fit_model` needs to train a `LayerNetwork`."""

    def __init__(
        self,
        network: LayerNetwork,
        groups: Sequence[SourceGroup],
        *,
        seed: int,
        start: Start,
        steps: int,
    ) -> None:
        self.network, self._device = network, select_device()
        has_gpu = self._device.type == "cuda"
        self.synthesizer = BatchSynthesizer(
            groups=groups,
            shapes=BAND_SHAPES if has_gpu else [(rows, CPU_COLUMNS) for rows, _ in BAND_SHAPES],
            sample_count=GPU_SAMPLE_COUNT if has_gpu else CPU_BATCH_SIZE,
            seed=seed,
        )
        self._buffers: dict[int, ReplayBuffer] | None = {} if has_gpu else None
        self._norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
        is_brief = start is Start.COMPLETE and steps < FULL_RATE_STEPS
        self._freeze_from = 0 if is_brief else 1 - FROZEN_NORM_FRACTION
        self.optimizer = KernelMuon(network, LEARNING_RATE, WEIGHT_DECAY)
        factors = (GPU_RATE_FACTORS if has_gpu else CPU_RATE_FACTORS)[start]
        for group, factor in zip(self.optimizer.param_groups, factors, strict=True):
            group["lr"] *= factor * (steps / FULL_RATE_STEPS if is_brief else 1)

    def compute_loss(self, fresh: Mapping[str, torch.Tensor], progress: float) -> torch.Tensor:
        """Return the loss of a batch from `synthesizer`, at the fraction `progress` of the steps."""
        for norm in self._norms:
            norm.training = progress < self._freeze_from
        batch = {name: tensor for name, tensor in fresh.items() if name != "step"}
        if self._buffers is not None:
            height = batch["image"].shape[1]
            if height not in self._buffers:
                self._buffers[height] = ReplayBuffer(batch, self._device)
            batch = self._buffers[height].add_and_draw(batch, GPU_BATCH_ROWS // height)
        batch = augment_batch(batch, mirror=int(fresh["step"]) % 2 == 1)
        with create_autocast_context():
            output = self.network.segment(batch["image"])
            retina = self.network.locator(batch["thumbnail"])
        locator_loss = compute_locator_loss(retina, batch["retina"].flatten(0, 1).float())
        return compute_segmentation_loss(output, batch) + locator_loss
