"""`train artifacts`: a grade for each artifact, and its location, from one angiogram."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from octgauge.datasets.grades import GradedScan, describe_split, load_graded_training_sets
from octgauge.octa.quality.grader_input import CELLS, SIZE, select_gradable_slabs
from octgauge.octa.quality.grades import ARTIFACTS, IMAGE_ARTIFACTS
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.training.artifacts.network import (
    OUTPUT_NAMES,
    PARTS_SINCE_VERSION_2,
    ArtifactNetwork,
    RunningStandardization,
)
from octgauge.training.artifacts.samples import GradedExample, Sample, Sampler, build_example
from octgauge.training.common.export import export_onnx
from octgauge.training.common.loop import create_autocast_context, move_to_device, select_device
from octgauge.training.common.losses import compute_masked_cross_entropy
from octgauge.training.common.optimizer import KernelMuon, create_linear_schedule
from octgauge.training.common.options import TrainOptions
from octgauge.training.common.run import TrainingRun, start_training_run

STEPS, ADAPTATION_STEPS = 4000, 300
BATCH_SIZE = 10
BACKBONE_LEARNING_RATE, HEAD_LEARNING_RATE = 1.5e-3, 2e-3
NEW_PART_LEARNING_RATE = 5e-3  # of the parts that the `--from` model may lack
PHANTOM_COUNT = 32
MIN_CALIBRATION_COUNT = 30  # with fewer validation images, the temperature is not fitted
_FIRST_PHANTOM_SEED = 70_000  # disjoint from the seeds of the demo and the tests


def train(datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
    """Train on the `train` split, and fit the ordinal head's temperature on the `validation` split."""
    run = start_training_run("artifacts", datasets, output, options)
    scans = load_graded_training_sets(datasets, run.seed)
    examples = load_examples(scans, "train")
    default_steps = ADAPTATION_STEPS if run.is_adaptation else STEPS
    steps = run.resolve_step_count(default_steps, math.ceil(len(examples) / BATCH_SIZE))
    model = fit_grader(Sampler(examples, generate_phantom_examples(min(PHANTOM_COUNT, steps))), run, steps)
    inherited = set(run.list_inherited_cases())  # on those, the model is overconfident
    fit_temperature(
        model, load_examples([scan for scan in scans if scan.case not in inherited], "validation")
    )
    export_grader(model, describe_split(scans, options.start_from), output)


def export_grader(model: ArtifactNetwork, split_metadata: dict[str, object], output: Path) -> None:
    metadata = {
        "task": "artifacts",
        "artifacts": IMAGE_ARTIFACTS,
        "preprocessing": f"resized to {SIZE} px, zero mean, unit variance",
        **split_metadata,
    }
    example = torch.zeros(1, 1, SIZE, SIZE)
    export_onnx(model, example, output, metadata, output_names=OUTPUT_NAMES, any_size=False, half=True)


def load_examples(scans: Sequence[GradedScan], split: str) -> list[GradedExample]:
    columns = [ARTIFACTS.index(name) for name in IMAGE_ARTIFACTS]
    return [
        build_example(image, scan.readings[:, columns])
        for scan in scans
        if scan.split == split
        for image in select_gradable_slabs(scan.load()).values()
    ]


def generate_phantom_examples(count: int) -> list[GradedExample]:
    """Return artifact-free scans of both field widths and slabs, a third of them with capillary dropout."""
    images = (
        generate_angiogram_phantom(
            _FIRST_PHANTOM_SEED + index,
            size=(304, 400, 512, 320, 256)[index % 5],
            field_mm=(3, 6)[index % 2],
            slab="deep" if index % 8 in (2, 7) else "superficial",
            dropout=0.2 * (index % 3 == 2),
        ).image
        for index in range(count)
    )
    return [build_example(image, np.zeros((1, len(IMAGE_ARTIFACTS)))) for image in images]


def fit_grader(sampler: Sampler, run: TrainingRun, steps: int) -> ArtifactNetwork:
    model = ArtifactNetwork()
    run.initialize_model(model, new_prefixes=PARTS_SINCE_VERSION_2)
    rate_scale = 1.0
    if run.is_adaptation:
        rate_scale = min(steps / STEPS, 1)  # limits forgetting in a short adaptation
        model.backbone.requires_grad_(False)
        for module in model.modules():
            if isinstance(module, RunningStandardization):
                module.momentum = 0  # or a site whose scans are all good would be graded relative to them
    else:
        model.backbone.load_pretrained_weights()
    trainable = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    backbone, new_parts = (
        [trainable.pop(name) for name in list(trainable) if name.startswith(prefixes)]
        for prefixes in ("backbone.", PARTS_SINCE_VERSION_2)
    )
    heads = torch.nn.ParameterList(trainable.values())
    optimizer = KernelMuon(heads, rate_scale * HEAD_LEARNING_RATE, weight_decay=0.3)
    for weights, learning_rate in ((backbone, BACKBONE_LEARNING_RATE), (new_parts, NEW_PART_LEARNING_RATE)):
        optimizer.add_param_group({"params": weights, "lr": learning_rate, "weight_decay": 0.0})

    def compute_loss(batch: dict[str, torch.Tensor]) -> torch.Tensor:
        batch = move_to_device(batch)
        with create_autocast_context():
            outputs = model(batch["image"].to(memory_format=torch.channels_last))
        return _compute_loss(dict(zip(OUTPUT_NAMES, outputs, strict=True)), batch)

    run.fit_model(
        model,
        optimizer,
        compute_loss,
        draw_batch=lambda step: sampler.draw_batch(step, BATCH_SIZE, run.seed),
        steps=steps,
        data_identity=len(sampler),
        schedule=create_linear_schedule(optimizer, steps),
        clip_norm=2,
        freeze_norm_from=0,  # with batch statistics, a grade would depend on the other images
    )
    return model


@torch.no_grad()
def fit_temperature(model: ArtifactNetwork, examples: Sequence[GradedExample]) -> None:
    """Scale the logits to the least cross-entropy on unseen images, which changes no median grade."""
    if len(examples) < MIN_CALIBRATION_COUNT:
        return
    logits, targets = [], []
    for example in examples:
        sample = Sample(example, np.random.default_rng(0)).build_targets()
        logits.append(model(torch.from_numpy(sample["image"][None]).to(select_device()))[0][0].cpu())
        is_graded = sample["min_probability"] == sample["max_probability"]
        targets.append(torch.from_numpy(np.where(is_graded, sample["min_probability"], np.nan)).float())
    model.ordinal.temperature *= min(
        np.geomspace(0.5, 4, 43).tolist(),
        key=lambda scale: float(
            compute_masked_cross_entropy(torch.stack(logits) / scale, torch.stack(targets))
        ),
    )


def _compute_loss(outputs: dict[str, torch.Tensor], batch: dict[str, torch.Tensor]) -> torch.Tensor:
    logits = outputs["grade_logits"]
    nearest_allowed = logits.detach().sigmoid().clamp(batch["min_probability"], batch["max_probability"])
    loss = 6 * F.binary_cross_entropy_with_logits(logits, nearest_allowed)
    loss = loss + 4 * compute_masked_cross_entropy(outputs["regions"], batch["regions"])
    loss = loss + 9 * compute_masked_cross_entropy(outputs["lines"], batch["lines"])
    ranked_regions = outputs["regions"].flatten(2).sort(descending=True).values
    ranked_lines = outputs["lines"].amax(2).sort(descending=True).values
    loss = loss + 3 * compute_masked_cross_entropy(ranked_regions, batch["ranked_regions"])
    loss = loss + 4 * compute_masked_cross_entropy(ranked_lines, batch["ranked_lines"])
    return loss + 0.2 * _compute_fovea_loss(outputs["fovea_map"], batch["fovea"])


def _compute_fovea_loss(logits: torch.Tensor, fovea: torch.Tensor) -> torch.Tensor:
    """The target is bilinear over the four nearest cells, so that the map's mean is finer than a cell."""
    cell = (fovea + 0.5) * CELLS - 0.5
    weights = (1 - (cell[:, :, None] - torch.arange(CELLS, device=cell.device)).abs()).clamp(min=0)
    target = (weights[:, 1, :, None] * weights[:, 0, None, :]).flatten(1).nan_to_num()
    return F.cross_entropy(logits, target)
