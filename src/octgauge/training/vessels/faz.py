"""Training the FAZ network: first on outlines, then also on its own pseudo-labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from octgauge.core.pixels import to_float32
from octgauge.octa.segmentation.faz import find_faz_region
from octgauge.octa.segmentation.preprocessing import INPUT_SIZE, normalize_tone, resample_angiogram
from octgauge.octa.segmentation.thresholds import find_central_gap
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.training.common.loop import create_autocast_context, select_device
from octgauge.training.common.optimizer import create_linear_schedule
from octgauge.training.common.run import TrainingRun
from octgauge.training.vessels.augmentation import apply_dihedral_transform
from octgauge.training.vessels.faz_samples import FazCase, build_faz_case, draw_faz_sample
from octgauge.training.vessels.network import FazNetwork
from octgauge.training.vessels.training_data import VesselTrainingData

FAZ_STAGES = ("faz-first", "faz")
WINDOW_SIZE, BATCH_SIZE = 160, 16
FULL_IMAGE_INTERVAL = 7  # steps between batches of whole images, whose padding is as far away as in inference
FIRST_STAGE_FRACTION = 0.35
LEARNING_RATE, ADAPTATION_LEARNING_RATE = 1.5e-3, 2e-4
STEPS_PER_PHANTOM, MAX_PHANTOM_COUNT = 250, 24
DICE_WEIGHT = 0.3
MIN_PSEUDO_LABEL_CONFIDENCE = 0.87
MIN_CALIBRATION_COUNT = 20  # with fewer outlines, the area offset is not fitted
_INVERSES = (0, 1, 6, 3, 4, 5, 2, 7)  # of each index of `apply_dihedral_transform`
_DICE_SMOOTHING_PX = 100  # keeps the ratio stable where there is no FAZ


@dataclass(frozen=True)
class FazCases:
    outlined: list[FazCase]
    simulated: list[FazCase]
    unlabelled: list[tuple[np.ndarray, str]]  # each image with its slab


def build_faz_cases(data: VesselTrainingData, steps: int) -> FazCases:
    cases = FazCases([], [], [])
    for angiogram in data.angiograms:
        if (faz := angiogram.read_mask("faz")) is not None:
            cases.outlined.append(build_faz_case(angiogram.read_pixels(), faz, angiogram.slab))
        elif (vessels := angiogram.read_mask("vessels")) is not None:
            cases.simulated.append(
                build_faz_case(angiogram.read_pixels(), find_central_gap(vessels), angiogram.slab)
            )
        else:
            image = resample_angiogram(angiogram.read_pixels(), (INPUT_SIZE, INPUT_SIZE))
            cases.unlabelled.append((image, angiogram.slab))
    for seed in range(min(1 + steps // STEPS_PER_PHANTOM, MAX_PHANTOM_COUNT)):
        slab = ("superficial", "deep")[seed % 3 == 2]
        phantom = generate_angiogram_phantom(seed, field_mm=(3, 6)[seed % 2], slab=slab)
        cases.simulated.append(build_faz_case(phantom.image, phantom.faz, slab))
    return cases


def train_faz(
    network: FazNetwork, cases: FazCases, run: TrainingRun, steps: int, *, is_fine_tuning: bool
) -> None:
    if not is_fine_tuning:
        network.encoder.load_pretrained_weights()
    pools, first_steps = [(cases.outlined, 0.7), (cases.simulated, 0.12)], round(FIRST_STAGE_FRACTION * steps)
    _fit_stage(network, pools, run, FAZ_STAGES[0], first_steps, is_fine_tuning)
    pools.append((_generate_pseudo_labels(network, cases.unlabelled), 0.3))
    _fit_stage(network, pools, run, FAZ_STAGES[1], steps - first_steps, is_fine_tuning)
    fit_area_offset(network, cases.outlined)


def _fit_stage(
    network: FazNetwork,
    pools: list[tuple[list[FazCase], float]],
    run: TrainingRun,
    stage: str,
    steps: int,
    is_fine_tuning: bool,
) -> None:
    cases = [case for pool, _ in pools for case in pool]
    weights = np.array([weight / len(pool) for pool, weight in pools for _ in pool])

    def draw_batch(step: int) -> np.ndarray:
        rng = np.random.default_rng([run.seed, len(pools), step])
        size, count = (
            (WINDOW_SIZE, BATCH_SIZE) if step % FULL_IMAGE_INTERVAL else (INPUT_SIZE, BATCH_SIZE // 2)
        )
        indices = rng.choice(len(cases), count, p=weights / weights.sum())
        return np.stack([draw_faz_sample(cases[index], size, rng) for index in indices], dtype=np.float32)

    def compute_loss(batch: torch.Tensor) -> torch.Tensor:
        image, mask = batch.to(select_device()).split(1, dim=1)
        logits = _predict_logits(network, image)
        overlap, total = (
            (value).sum((1, 2, 3)) for value in (logits.sigmoid() * mask, logits.sigmoid() + mask)
        )
        dice = (2 * overlap + _DICE_SMOOTHING_PX) / (total + _DICE_SMOOTHING_PX)
        # Corners and notches, which a smoothed mask lacks, are few pixels but decide the circularity.
        detail = (mask - functional.avg_pool2d(mask, 13, 1, 6)).abs()
        cross_entropy = functional.binary_cross_entropy_with_logits(logits, mask, 1 + 8 * detail.square())
        return 4 * cross_entropy + DICE_WEIGHT * (1 - dice.mean())

    learning_rate = ADAPTATION_LEARNING_RATE if is_fine_tuning else LEARNING_RATE
    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=0.05)
    run.fit_model(
        network,
        optimizer,
        compute_loss,
        draw_batch=draw_batch,
        steps=steps,
        stage=stage,
        keep_checkpoint=True,
        data_identity=len(cases),
        schedule=create_linear_schedule(optimizer, steps),
        clip_norm=2,
        freeze_norm_from=0 if is_fine_tuning else 0.85,
    )


@torch.no_grad()
def fit_area_offset(network: FazNetwork, cases: list[FazCase]) -> None:
    """Shift the logits until the median area is the traced one: hard negatives bias the outline inwards."""
    if len(cases) < MIN_CALIBRATION_COUNT:
        return
    offsets = []
    for case in cases:
        image, mask = to_float32(case.levels[0]).transpose(2, 0, 1)
        logits = _predict_logits(
            network, torch.from_numpy(normalize_tone(image)[None, None]).to(select_device())
        )
        offsets.append(-float(logits.flatten().topk(max(1, round(float(mask.sum())))).values[-1]))
    network.decoder.head.get_parameter("bias").add_(float(np.median(offsets)))


@torch.no_grad()
def _generate_pseudo_labels(network: FazNetwork, images: list[tuple[np.ndarray, str]]) -> list[FazCase]:
    """Label with the mean prediction over the eight symmetries, and keep the images where it is confident."""
    cases = []
    for image, slab in images:
        normalized = normalize_tone(image)[None]
        batch = np.stack([apply_dihedral_transform(normalized, index) for index in range(8)])
        maps = _predict_logits(network, torch.from_numpy(batch).to(select_device())).sigmoid().cpu().numpy()
        probability = np.mean(
            [apply_dihedral_transform(maps[index, 0], inverse) for index, inverse in enumerate(_INVERSES)], 0
        )
        region = find_faz_region(probability)
        if isinstance(region, np.ndarray) and probability[region].mean() > MIN_PSEUDO_LABEL_CONFIDENCE:
            cases.append(build_faz_case(image, region, slab))
    return cases


def _predict_logits(network: FazNetwork, images: torch.Tensor) -> torch.Tensor:
    with create_autocast_context():
        return network(images.contiguous(memory_format=torch.channels_last))
