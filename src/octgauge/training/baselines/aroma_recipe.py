"""`train pca-vgg16` and `train six-channel`: the AROMA paper's two models of poor against not poor."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from octgauge.core.errors import DatasetError
from octgauge.datasets.grades import describe_split, ensure_validation_split, load_graded_training_sets
from octgauge.octa.quality.baseline_input import COMPONENTS, SIZE, build_baseline_input, choose_channels
from octgauge.parallel.progress import track_progress
from octgauge.training.baselines.aroma_networks import VGG16, StackedCnn, Vgg16, build_dense_layers
from octgauge.training.common.export import export_onnx
from octgauge.training.common.imagenet import load_imagenet_weights
from octgauge.training.common.loop import create_autocast_context, select_device
from octgauge.training.common.options import TrainOptions
from octgauge.training.common.run import start_training_run

EPOCHS, EARLY_STOPPING_ROUNDS, BATCH, LEARNING_RATE = 200, 30, 32, 1e-4  # the paper's
FOCAL_GAMMA = 2.0  # not given in the paper


def train_pca_vgg16(datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
    """The backbone is frozen, so each scan goes through it once and only the dense layers are trained."""
    run = _BaselineRun("pca-vgg16", datasets, output, options)
    backbone, head = Vgg16(), build_dense_layers()
    model = nn.Sequential(backbone, head, nn.Sigmoid())
    run.training_run.initialize_model(model)
    if not options.start_from:
        backbone.load_imagenet(load_imagenet_weights(VGG16))
    backbone.eval()

    @torch.no_grad()
    def extract_features(components: torch.Tensor) -> torch.Tensor:
        with create_autocast_context():
            return backbone(components.to(run.device, memory_format=torch.channels_last)).float().cpu()

    run.fit_classifier(head, run.encode_inputs(extract_features), 0)
    run.export_model(model, COMPONENTS, output)


def train_six_channel(datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
    run = _BaselineRun("six-channel", datasets, output, options)
    network = StackedCnn(len(run.channels))
    model = nn.Sequential(network, nn.Sigmoid())
    run.training_run.initialize_model(model)
    stacks = run.encode_inputs(torch.Tensor.half).to(memory_format=torch.channels_last)
    run.fit_classifier(network, stacks, FOCAL_GAMMA)
    run.export_model(model, len(run.channels), output)


def compute_focal_loss(
    logits: torch.Tensor, poor: torch.Tensor, weights: Sequence[float], gamma: float
) -> torch.Tensor:
    """Binary focal loss with a weight for not poor and for poor; gamma 0 is cross-entropy.

    `poor` is the fraction of a scan's readings that call it poor, so that each reading counts.
    """
    p = logits.sigmoid()
    if_poor = weights[1] * poor * (1 - p) ** gamma * F.logsigmoid(logits)
    if_not = weights[0] * (1 - poor) * p**gamma * F.logsigmoid(-logits)
    return -(if_poor + if_not).mean()


class _BaselineRun:
    """What the two recipes share: the split, the inputs and the paper's schedule."""

    def __init__(self, task: str, datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
        self.training_run = start_training_run(task, datasets, output, options)
        self.task, self.options, self.seed = task, options, self.training_run.seed
        self.device = select_device()
        self.all_scans = ensure_validation_split(load_graded_training_sets(datasets, self.seed), self.seed)
        self.scans = [scan for scan in self.all_scans if scan.split != "test"]
        self.channels = choose_channels([scan.images for scan in self.all_scans])
        self.poor = torch.tensor([scan.poor_fraction for scan in self.scans], device=self.device)
        self.training = np.flatnonzero([scan.split == "train" for scan in self.scans])
        self.validation = np.flatnonzero([scan.split == "validation" for scan in self.scans])
        poor_fraction = float(self.poor[self.training].mean())
        if not 0 < poor_fraction < 1 or len(self.training) < 2:
            raise DatasetError("The training scans must include some that are poor and some that are not.")
        self.class_weights = (0.5 / (1 - poor_fraction), 0.5 / poor_fraction)
        self.steps_per_epoch = -(-len(self.training) // BATCH)
        self.steps = self.training_run.resolve_step_count(EPOCHS * self.steps_per_epoch, self.steps_per_epoch)

    def encode_inputs(self, encode: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        scans = track_progress(self.scans, "Reading" if self.options.progress else None)
        arrays = (build_baseline_input(scan.load(), self.channels, self.task) for scan in scans)
        return torch.cat([encode(torch.from_numpy(array)[None]) for array in arrays])

    def fit_classifier(self, network: nn.Module, inputs: torch.Tensor, gamma: float) -> None:
        steps, steps_per_epoch = self.steps, self.steps_per_epoch
        optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)

        def predict_logits(rows: np.ndarray) -> torch.Tensor:
            with create_autocast_context():
                return network(inputs[rows].float().to(self.device))[:, 0].float()

        def compute_loss(step: int) -> torch.Tensor:
            order = np.random.default_rng([self.seed, step // steps_per_epoch]).permutation(self.training)
            # Even batches, because batch norm fails on a last batch of one.
            rows = np.array_split(order, steps_per_epoch)[step % steps_per_epoch]
            return compute_focal_loss(predict_logits(rows), self.poor[rows], self.class_weights, gamma)

        def compute_validation_error() -> float:
            batches = np.array_split(self.validation, -(-len(self.validation) // BATCH))
            logits, poor = torch.cat([predict_logits(rows) for rows in batches]), self.poor[self.validation]
            error = torch.where(logits >= 0, 1 - poor, poor).mean()
            tie_break = 1e-4 * F.binary_cross_entropy_with_logits(logits, poor)
            return float(error + tie_break)

        self.training_run.fit_model(
            network,
            optimizer,
            compute_loss,
            steps=steps,
            data_identity=len(self.scans),
            schedule=torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps),
            validate=compute_validation_error if len(self.validation) else None,
            validate_every=steps_per_epoch,
            early_stopping_rounds=EARLY_STOPPING_ROUNDS,
        )

    def export_model(self, model: nn.Module, channel_count: int, output: Path) -> None:
        metadata = {
            "task": self.task,
            "channels": [asdict(channel) for channel in self.channels],
            "preprocessing": f"each image resized to {SIZE} px, in [0, 1]",
            **describe_split(self.all_scans, self.options.start_from),
        }
        example = torch.zeros(1, channel_count, SIZE, SIZE)
        export_onnx(model, example, output, metadata, output_names=["p_poor"], any_size=False)
