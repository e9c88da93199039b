"""The recipe of the network that tells B-scans, angiograms and other images apart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

import cv2
import numpy as np
import torch
from torch import nn

from octgauge.core.errors import DatasetError
from octgauge.core.pixels import to_float32
from octgauge.datasets.index_file import find_index_file
from octgauge.datasets.layers import is_layer_set, load_layer_set
from octgauge.datasets.unlabelled import Pool, split_images_by_patient
from octgauge.datasets.vessels import MaskedAngiogram, load_masked_angiograms
from octgauge.readers.formats.image import read_image
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.training.common.export import export_onnx
from octgauge.training.common.loop import create_autocast_context, select_device
from octgauge.training.common.optimizer import KernelMuon
from octgauge.training.common.options import TrainOptions
from octgauge.training.common.run import start_training_run
from octgauge.training.triage.samples import SOURCE_SIZE, SourceImages, draw_sample
from octgauge.triage.classifier import THUMBNAIL_SIZE, ImageClass, build_thumbnail

STEPS = 3500
BATCH_SIZE = 64
SAMPLES_PER_STEP = (
    7  # draws once, input_channels training: entry is then seen about nine times, rotated and mirrored
)
_DISEASES: Final = (None, "drusen", "edema")


class TriageNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        input_channels = 2
        for width, kernel, stride in ((32, 6, 4), (48, 3, 2), (48, 3, 1), (64, 3, 2), (64, 3, 1), (96, 3, 2)):
            layers += [
                nn.Conv2d(input_channels, width, kernel, stride, 1, bias=False),
                nn.BatchNorm2d(width),
                nn.ReLU(),
            ]
            input_channels = width
        self.features = nn.Sequential(*layers)
        self.scores = nn.Linear(2 * input_channels, len(ImageClass))

    def forward(self, thumbnails: torch.Tensor) -> torch.Tensor:
        features = self.features(thumbnails - 0.5)
        return self.scores(torch.cat([features.mean((2, 3)), features.amax((2, 3))], dim=1))


def train(datasets: Sequence[Path], output: Path, options: TrainOptions) -> None:
    """Train on `datasets`: an index without `boundaries` lists angiograms; anything else holds B-scans."""
    run = start_training_run("triage", datasets, output, options)
    steps, seed, device = run.resolve_step_count(STEPS), run.seed, select_device()
    model = TriageNetwork()
    run.initialize_model(model)
    sources, rng = _load_source_images(datasets), np.random.default_rng(seed)
    draws = (draw_sample(sources, rng) for _ in range(steps * SAMPLES_PER_STEP))
    samples = [
        (build_thumbnail(image).transpose(1, 2, 0).copy(), image_class) for image, image_class in draws
    ]

    def compute_loss(step: int) -> torch.Tensor:
        rng = np.random.default_rng([seed, step])
        batch_samples = [samples[i] for i in rng.integers(len(samples), size=BATCH_SIZE)]
        images, labels = zip(
            *(_rotate_randomly(image, image_class, rng) for image, image_class in batch_samples), strict=True
        )
        batch = torch.from_numpy(to_float32(np.stack(images))).permute(0, 3, 1, 2).to(device)
        with create_autocast_context():
            scores = model(batch)
        return nn.functional.cross_entropy(
            scores.float(), torch.tensor(labels).to(device), label_smoothing=0.02
        )

    learning_rate = 5e-4 if options.start_from else 5e-3
    optimizer = KernelMuon(model, learning_rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, total_steps=steps + 10, pct_start=0.15, cycle_momentum=False
    )
    run.fit_model(model, optimizer, compute_loss, steps=steps, schedule=schedule)
    metadata = {
        "task": "triage",
        "kinds": [image_class.name.lower() for image_class in ImageClass],
        "preprocessing": "thumbnail",
        "training_sets": [path.name for path in datasets],
    }
    example = torch.zeros(1, 2, THUMBNAIL_SIZE, THUMBNAIL_SIZE)
    export_onnx(model, example, output, metadata, any_size=False, half=True)


def _rotate_randomly(
    image: np.ndarray, image_class: ImageClass | None, rng: np.random.Generator
) -> tuple[np.ndarray, ImageClass]:
    if rng.random() < 0.5:
        image = cv2.flip(image, 1)
    if image_class is None:
        return image, ImageClass.BSCAN
    flipped, transposed = rng.random(2) < (0.45, 0.12 if image_class is ImageClass.BSCAN else 0.5)
    if flipped:
        image = cv2.flip(image, 0)
    if transposed:
        image = cv2.transpose(image)
    if image_class is ImageClass.BSCAN and (flipped or transposed):
        image_class = ImageClass.SIDEWAYS if transposed else ImageClass.UPSIDE_DOWN
    return image, image_class


def _load_source_images(datasets: Sequence[Path]) -> SourceImages:
    bscan_files: list[Path] = []
    sets: list[list[MaskedAngiogram]] = []
    for path in datasets:
        index_file = find_index_file(path)
        if index_file is None:
            bscan_files += split_images_by_patient(path, Pool.TRAINING)
        elif is_layer_set(path):
            bscan_files += [scan.image for scan in load_layer_set(path).scans if scan.split in ("", "train")]
        else:
            sets.append([entry for entry in load_masked_angiograms(path) if entry.split == "train"])
    if not bscan_files or not any(sets):
        raise DatasetError("Triage learns from both: give a directory of B-scans and a set of angiograms.")
    bscans = [_to_source_image(read_image(file)) for file in bscan_files]
    for seed in range(len(bscans) // 20):
        fovea_mm = (0.0, seed % 4 * 0.8)
        bscans.append(
            _to_source_image(
                generate_bscan_phantom(seed, disease=_DISEASES[seed % 3], fovea_mm=fovea_mm).pixels[0]
            )
        )
    angiograms = []
    for entries in filter(None, sets):  # small sets are repeated, so that entry device counts
        repeats = round(np.sqrt(max(map(len, sets)) / len(entries)))
        angiograms += [_to_source_image(entry.read_pixels()) for entry in entries] * repeats
    for seed in range(len(angiograms) // 40):
        slab = ("superficial", "deep")[seed % 2]
        angiograms.append(
            _to_source_image(generate_angiogram_phantom(seed, field_mm=(3, 3, 6)[seed % 3], slab=slab).image)
        )
    vessel_masks = (entry.read_mask("large_vessels") for entries in sets for entry in entries)
    return SourceImages(
        bscans,
        angiograms,
        [_to_source_image(mask.astype(np.float32)) for mask in vessel_masks if mask is not None],
    )


def _to_source_image(pixels: np.ndarray) -> np.ndarray:
    small = cv2.resize(to_float32(pixels), (SOURCE_SIZE, SOURCE_SIZE), interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(small, alpha=255)
