"""Training the perfusion network.

Exact masks give the labels. Pairs of a real image and a degraded copy teach that an artifact or an export's
settings must not change the density where capillaries are visible. What remains is the error head's target.
Pairs fix only differences, so the level of real densities is anchored to pseudo-labels: those of the
`--from` model, or else those of a first stage that sees exact masks alone.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import torch
from torch.nn import functional

from octgauge.core.pixels import to_float32, to_uint8
from octgauge.inference.session import load_network
from octgauge.octa.segmentation.preprocessing import INPUT_SIZE, normalize_tone
from octgauge.training.common.loop import create_autocast_context, move_to_device, select_device
from octgauge.training.common.losses import compute_masked_cross_entropy
from octgauge.training.common.optimizer import KernelMuon, create_linear_schedule
from octgauge.training.common.run import TrainingRun
from octgauge.training.vessels.augmentation import apply_dihedral_transform
from octgauge.training.vessels.network import ERROR_STRIDE, PerfusionNetwork
from octgauge.training.vessels.perfusion_samples import (
    INVISIBLE_ERROR,
    ExactCase,
    RealCase,
    build_exact_case,
    build_phantom_case,
    draw_exact_sample,
    draw_real_pair,
    resample_to_uint8,
)
from octgauge.training.vessels.training_data import VesselTrainingData

Sample = dict[str, np.ndarray]
Sampler = Callable[[np.random.Generator], Sample]

PERFUSION_STAGES = ("perfusion-first", "perfusion")
FIRST_STAGE_FRACTION = 0.2
WINDOW_SIZE, BATCH_SIZE = 128, 8  # exact samples, and as many real pairs
FULL_IMAGE_INTERVAL = 7  # steps between batches of whole images, which give the error head its context
POOL_SIZE = 128
LEARNING_RATE, ADAPTATION_LEARNING_RATE = 4e-3, 4e-4
CONSISTENCY_WEIGHT, PSEUDO_LABEL_WEIGHT = 1.0, 0.25
STEPS_PER_PHANTOM, MAX_PHANTOM_COUNT = 200, 36
MAX_CLEAN_GRADE = 1  # an image with a worse mean grade is no reference for the error
_ERROR_WEIGHT, _ERROR_FLOOR = 0.04, 0.003
_WORST_CELL_FRACTION = 0.08
_SEVERE_ERROR = 0.07  # the least error in the worst cells of a real image with a grade of 3


def build_perfusion_cases(data: VesselTrainingData, steps: int) -> tuple[list[ExactCase], list[RealCase]]:
    """Return the cases with exact masks, phantoms included, and the real ones, repeated by their weight."""
    exact_cases, real_cases = [], []
    for angiogram in data.angiograms:
        if (mask := angiogram.read_mask("vessels")) is not None:
            exact_cases.append(build_exact_case(angiogram.read_pixels(), mask))
            continue
        masks = (angiogram.read_mask(column) for column in ("large_vessels", "faz"))
        large, faz = (None if mask is None else resample_to_uint8(mask, INPUT_SIZE) for mask in masks)
        grades = data.grades.get(angiogram.image.resolve())
        case = RealCase(resample_to_uint8(angiogram.read_pixels(), INPUT_SIZE), large, faz, grades)
        is_clean = grades is not None and grades.max() <= MAX_CLEAN_GRADE
        # Images with a FAZ outline are few, and come from other devices and slabs.
        real_cases += [case] * (4 if is_clean else 1) * (1 if faz is None else 3)
    exact_cases += map(build_phantom_case, range(min(1 + steps // STEPS_PER_PHANTOM, MAX_PHANTOM_COUNT)))
    return exact_cases, real_cases or [
        RealCase(resample_to_uint8(case.image, INPUT_SIZE), grades=np.zeros(1)) for case in exact_cases
    ]


def train_perfusion(
    network: PerfusionNetwork,
    exact_cases: list[ExactCase],
    real_cases: list[RealCase],
    run: TrainingRun,
    steps: int,
    *,
    is_fine_tuning: bool,
) -> None:
    samplers: list[Sampler] = [partial(draw_exact_sample, exact_cases)]
    fit_stage = partial(
        _fit_stage,
        network,
        run,
        data_identity=(len(exact_cases), len(real_cases)),
        is_fine_tuning=is_fine_tuning,
    )
    if run.options.start_from is None:
        first_steps = round(FIRST_STAGE_FRACTION * steps)
        fit_stage(samplers, _compute_first_stage_loss, PERFUSION_STAGES[0], first_steps)
        steps -= first_steps
    labelled = {
        case: replace(case, pseudo_label=_predict_pseudo_label(network, run, case.image))
        for case in dict.fromkeys(real_cases)
    }
    samplers.append(lambda rng: draw_real_pair(labelled[real_cases[rng.integers(len(real_cases))]], rng))
    fit_stage(samplers, _compute_loss, PERFUSION_STAGES[1], steps)


@torch.no_grad()
def _predict_pseudo_label(network: PerfusionNetwork, run: TrainingRun, image: np.ndarray) -> np.ndarray:
    batch = normalize_tone(to_float32(image))[None, None]
    if run.options.start_from:
        return to_uint8(load_network(run.options.start_from).predict(batch)["perfused"][0, 0])
    return to_uint8(network(torch.from_numpy(batch).to(select_device()))[0][0, 0].sigmoid().cpu().numpy())


def _fit_stage(
    network: PerfusionNetwork,
    run: TrainingRun,
    samplers: list[Sampler],
    compute_loss: Callable[..., torch.Tensor],
    stage: str,
    steps: int,
    *,
    data_identity: object,
    is_fine_tuning: bool,
) -> None:
    """`compute_loss` takes the network and one batch from each of `samplers`."""

    @lru_cache(maxsize=POOL_SIZE)
    def render_samples(index: int) -> list[Sample]:
        rng = np.random.default_rng([run.seed, index, 0, len(samplers)])
        return [draw_sample(rng) for draw_sample in samplers]

    def draw_batch(step: int) -> list[Sample]:
        """Rendering is expensive, so each step renders one sample of each kind and reuses recent ones."""
        rng = np.random.default_rng([run.seed, step, 1])
        size, count = (
            (WINDOW_SIZE, BATCH_SIZE) if step % FULL_IMAGE_INTERVAL else (INPUT_SIZE, BATCH_SIZE // 2)
        )
        ages = rng.choice(POOL_SIZE // 2, count, replace=False)
        return [
            _stack_samples([_crop_sample(sample, size, rng) for sample in samples])
            for samples in zip(*(render_samples(max(0, step - int(age))) for age in ages), strict=True)
        ]

    learning_rate = ADAPTATION_LEARNING_RATE if is_fine_tuning else LEARNING_RATE
    optimizer = KernelMuon(network, learning_rate, weight_decay=0.05)
    run.fit_model(
        network,
        optimizer,
        lambda batch: compute_loss(network, *map(move_to_device, batch)),
        draw_batch=draw_batch,
        steps=steps,
        stage=stage,
        keep_checkpoint=True,
        data_identity=data_identity,
        schedule=create_linear_schedule(optimizer, steps),
        clip_norm=2,
        freeze_norm_from=0 if is_fine_tuning else 0.7,
    )


def _crop_sample(sample: Sample, size: int, rng: np.random.Generator) -> Sample:
    top, left = rng.integers(INPUT_SIZE - size + 1, size=2)
    symmetry = int(rng.integers(8))
    return {
        name: apply_dihedral_transform(value[top : top + size, left : left + size], symmetry)
        if value.ndim
        else value
        for name, value in sample.items()
    }


def _stack_samples(samples: list[Sample]) -> Sample:
    """Stack planes to N x 1 x H x W, and scalars to N x 1 x 1 x 1."""
    return {
        name: np.stack([np.atleast_2d(sample[name])[None] for sample in samples], dtype=np.float32)
        for name in samples[0]
    }


def _predict_logits(network: PerfusionNetwork, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
    with create_autocast_context():
        return network(images.contiguous(memory_format=torch.channels_last))


def _compute_first_stage_loss(network: PerfusionNetwork, exact: dict[str, torch.Tensor]) -> torch.Tensor:
    return _compute_exact_loss(exact, *_predict_logits(network, exact["image"]))


def _compute_exact_loss(
    exact: dict[str, torch.Tensor], logits: torch.Tensor, large_logits: torch.Tensor, log_error: torch.Tensor
) -> torch.Tensor:
    weight, perfused = exact["visible"] * exact["is_aligned"], logits.sigmoid()
    loss = compute_masked_cross_entropy(logits, exact["perfused"], weight)
    # The large-vessel output is a fraction of the perfused area, so unperfused pixels do not constrain it.
    large_fraction = (exact["large_vessels"] / exact["perfused"].clamp(min=1e-3)).clamp(max=1)
    loss = loss + 1.5 * compute_masked_cross_entropy(large_logits, large_fraction, weight * exact["perfused"])
    # A diameter is the area across a vessel: the absolute error keeps that area from shrinking with doubt.
    large_difference = (perfused * large_logits.sigmoid() - exact["large_vessels"]) * weight
    loss = loss + functional.avg_pool2d(large_difference, 7, 2).abs().mean()
    difference = perfused - exact["perfused"]
    loss = loss + 0.7 * _pool_regionally(difference * exact["visible"]).abs().mean()
    error_target = _compute_error_target(difference, exact["visible"])
    return loss + _ERROR_WEIGHT * _compute_laplace_loss(log_error, error_target).mean()


def _compute_loss(
    network: PerfusionNetwork, exact: dict[str, torch.Tensor], real: dict[str, torch.Tensor]
) -> torch.Tensor:
    outputs = _predict_logits(network, torch.cat([exact["image"], real["image"], real["reference"]]))
    (exact_logits, real_logits, reference_logits), large_logits, log_errors = (
        output.chunk(3) for output in outputs
    )
    reference, real_weight = reference_logits.detach().sigmoid(), real["visible"] * real["is_aligned"]
    loss = _compute_exact_loss(exact, exact_logits, large_logits[0], log_errors[0])
    loss = loss + 0.5 * compute_masked_cross_entropy(real_logits, real["label"], real_weight)
    loss = loss + 0.5 * compute_masked_cross_entropy(large_logits[2], real["large_vessels"], reference)
    large_target = real["large_vessels"].where(
        real["large_vessels"].isfinite(), large_logits[2].detach().sigmoid()
    )
    loss = loss + 0.3 * compute_masked_cross_entropy(large_logits[1], large_target, real_weight * reference)

    real_difference = real_logits.sigmoid() - reference * (1 - real["closed"])
    loss = loss + CONSISTENCY_WEIGHT * _pool_regionally(real_difference * real["visible"]).abs().mean()
    loss = loss + PSEUDO_LABEL_WEIGHT * compute_masked_cross_entropy(reference_logits, real["pseudo_label"])
    # An artifact lowers the pseudo-label's density, so there it is only a lower bound.
    drift = _pool_regionally(reference_logits.sigmoid() - real["pseudo_label"])
    loss = loss + drift.where(real["max_grade"] <= MAX_CLEAN_GRADE, drift.clamp(max=0)).abs().mean()

    is_reference_clean = (real["max_grade"] <= MAX_CLEAN_GRADE) | (real["min_error"] > 0)
    real_target = torch.maximum(_compute_error_target(real_difference, real["visible"]), real["min_error"])
    error_loss = (_compute_laplace_loss(log_errors[1], real_target) * is_reference_clean).mean()
    error_loss = error_loss + _compute_graded_error_loss(log_errors[2], real["max_grade"].flatten())
    return loss + _ERROR_WEIGHT * error_loss


def _pool_regionally(values: torch.Tensor) -> torch.Tensor:
    """Average over 3 x 3 cells around each cell, about the area of the smallest ETDRS sector."""
    cells = functional.avg_pool2d(values, ERROR_STRIDE)
    return functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False)


def _compute_error_target(difference: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
    invisible = 1 - functional.avg_pool2d(visible, ERROR_STRIDE)
    return (
        torch.maximum(_pool_regionally(difference.detach()).abs(), INVISIBLE_ERROR * invisible) + _ERROR_FLOOR
    )


def _compute_laplace_loss(log_error: torch.Tensor, absolute_error: torch.Tensor) -> torch.Tensor:
    """Return the negative log-likelihood, which is least where `log_error` is that of the mean."""
    log_ratio = absolute_error.log() - log_error
    return log_ratio.clamp(max=3).exp() * (1 + functional.relu(log_ratio - 3)) - log_ratio


def _compute_graded_error_loss(log_error: torch.Tensor, max_grade: torch.Tensor) -> torch.Tensor:
    """Bound the error of real images: high somewhere with a severe artifact, and never that of noise."""
    cells = log_error.flatten(1)
    worst = cells.topk(round(_WORST_CELL_FRACTION * cells.shape[1])).values.mean(1)
    is_whole_image = log_error.shape[-1] * ERROR_STRIDE == INPUT_SIZE  # a window may miss the artifact
    too_low = functional.relu(math.log(_SEVERE_ERROR) - worst) * (max_grade >= 2.5) * is_whole_image
    too_low = too_low * FULL_IMAGE_INTERVAL / 2
    too_high = functional.relu(cells.mean(1) - math.log(INVISIBLE_ERROR))
    return (too_low + too_high).mean()
