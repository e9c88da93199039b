"""The crash-test paper's U-Net and its training: clean images, no augmentation, no normalisation."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from octgauge.core.errors import DatasetError
from octgauge.core.pixels import to_float32
from octgauge.datasets.layers import LabelledScan, LayerSet, load_layer_set
from octgauge.oct.segmentation.external.user_model import PAPER_BOUNDARIES
from octgauge.simulation.degradations.ladders import SEED
from octgauge.training.common.export import export_onnx
from octgauge.training.common.loop import create_autocast_context
from octgauge.training.common.options import TrainOptions
from octgauge.training.common.run import start_training_run

WIDTHS = (16, 32, 64)
BRIDGE_WIDTH = 128
SIZE_MULTIPLE = 2 ** len(WIDTHS)
EPOCH_COUNT = 30
BATCH_SIZE = 2
# MATLAB's defaults; the paper's text does not give them.
LEARNING_RATE = 1e-3
WEIGHT_DECAY = 1e-4
UNLABELLED = 255


def _create_block(inputs: int, width: int) -> nn.Sequential:
    first, second = nn.Conv2d(inputs, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Class scores before the softmax, for images whose sides are multiples of SIZE_MULTIPLE."""

    mean: torch.Tensor

    def __init__(self, class_count: int, mean: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean))
        self.encoders = nn.ModuleList(map(_create_block, (1, *WIDTHS), WIDTHS))
        self.bridge = _create_block(WIDTHS[-1], BRIDGE_WIDTH)
        self.dropout = nn.Dropout(0.5)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, stride=2) for width in WIDTHS[::-1])
        self.decoders = nn.ModuleList(_create_block(2 * width, width) for width in WIDTHS[::-1])
        self.head = nn.Conv2d(WIDTHS[0], class_count, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and layer.bias is not None:
                fan_in = layer.in_channels * math.prod(layer.kernel_size)
                nn.init.normal_(layer.weight, std=math.sqrt(2 / fan_in))
                nn.init.zeros_(layer.bias)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        features, skips = image - self.mean, []
        for encoder in self.encoders:
            skips.append(encoder(features))
            features = functional.max_pool2d(
                self.dropout(skips[-1]) if len(skips) == len(WIDTHS) else skips[-1], 2
            )
        features = self.dropout(self.bridge(features))
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            features = decoder(torch.cat([functional.relu(up(features)), skips.pop()], dim=1))
        return self.head(features)


@dataclass(frozen=True, eq=False)
class _Example:
    pixels: np.ndarray
    boundaries: np.ndarray


def train(datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
    """Train on the paper's five boundaries, or on the sets' own if they lack some of those."""
    run = start_training_run("unet", datasets, output, options, default_seed=SEED)
    layer_sets = [load_layer_set(path) for path in datasets]
    names = _select_boundaries(layer_sets)
    examples: dict[str, list[_Example]] = {"train": [], "validation": []}
    split_by_case: dict[str, str] = {}
    for layer_set in layer_sets:
        split_by_case = layer_set.split(run.seed) | split_by_case  # a case in two sets stays in one split
        for scan in layer_set.scans:
            split = split_by_case.get(scan.case or scan.key, "")
            if split in examples and np.isfinite((example := _read_example(scan, names)).boundaries).any():
                examples[split].append(example)
    training, validation = examples["train"], examples["validation"]
    if not training:
        raise DatasetError("No training scan has a column in which every boundary is marked, in order.")

    model = UNet(len(names) + 1, float(np.mean([to_float32(example.pixels).mean() for example in training])))
    run.initialize_model(model)
    steps_per_epoch = math.ceil(len(training) / BATCH_SIZE)

    def compute_step_loss(step: int) -> torch.Tensor:
        epoch, batch = divmod(step, steps_per_epoch)
        order = np.random.default_rng([run.seed, epoch]).permutation(len(training))
        return _compute_loss(model, [training[index] for index in order[batch * BATCH_SIZE :][:BATCH_SIZE]])

    def compute_validation_loss() -> float:
        return float(np.mean([_compute_loss(model, [example]).item() for example in validation]))

    losses = run.fit_model(
        model,
        _create_optimizer(model, LEARNING_RATE / 10 if run.is_adaptation else LEARNING_RATE),
        compute_step_loss,
        steps=run.resolve_step_count(EPOCH_COUNT * steps_per_epoch, steps_per_epoch),
        data_identity=_hash_examples([*training, *validation]),
        validate=compute_validation_loss if validation else None,
        validate_every=steps_per_epoch,
    )
    metadata = {
        "task": "layers",
        "boundary_names": names,
        "preprocessing": {"pad_multiple": SIZE_MULTIPLE},
        "decoder": "ordered",
        "training_cases": [case for case, split in split_by_case.items() if split == "train"],
        "split": split_by_case,
        "trained_on_degradations": [],
        "validation_losses": losses,
    }
    export_onnx(model, torch.zeros(1, 1, 4 * SIZE_MULTIPLE, 4 * SIZE_MULTIPLE), output, metadata)


def _select_boundaries(sets: Sequence[LayerSet]) -> tuple[str, ...]:
    shared = tuple(name for name in sets[0].names if all(name in other.names for other in sets))
    if not shared:
        raise DatasetError("The sets have no boundary in common.")
    return PAPER_BOUNDARIES if set(PAPER_BOUNDARIES) <= set(shared) else shared


def _read_example(scan: LabelledScan, names: Sequence[str]) -> _Example:
    bscan = scan.read()
    return _Example(bscan.pixels, bscan.consensus[[scan.names.index(name) for name in names]])


def _create_optimizer(model: UNet, learning_rate: float) -> torch.optim.Adam:
    kernels = [parameter for parameter in model.parameters() if parameter.ndim > 1]
    biases = [parameter for parameter in model.parameters() if parameter.ndim == 1]
    groups = [{"params": kernels, "weight_decay": WEIGHT_DECAY}, {"params": biases, "weight_decay": 0.0}]
    return torch.optim.Adam(groups, learning_rate)


def _hash_examples(examples: Sequence[_Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(example.pixels.tobytes() + example.boundaries.tobytes())
    return digest.hexdigest()


def _compute_loss(model: UNet, batch: Sequence[_Example]) -> torch.Tensor:
    size = -(-np.max([example.pixels.shape for example in batch], axis=0) // SIZE_MULTIPLE) * SIZE_MULTIPLE
    images, targets = [], []
    for example in batch:
        centres = np.arange(len(example.pixels))[:, None] + 0.5
        labels = (example.boundaries[:, None] <= centres).sum(axis=0)
        labels[:, np.isnan(example.boundaries[0])] = UNLABELLED
        padding = [(0, extra) for extra in size - example.pixels.shape]
        images.append(np.pad(to_float32(example.pixels), padding, "edge"))
        targets.append(np.pad(labels, padding, constant_values=UNLABELLED))
    device = model.mean.device
    with create_autocast_context():
        scores = model(torch.from_numpy(np.stack(images))[:, None].to(device))
    target = torch.from_numpy(np.stack(targets)).to(device)
    return functional.cross_entropy(scores.float(), target, ignore_index=UNLABELLED)
