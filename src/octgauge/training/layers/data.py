"""The layer recipe's data: annotated and unlabelled B-scans by split, and phantoms."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from octgauge.core.errors import DatasetError
from octgauge.core.segmentation import BOUNDARY_NAMES, ColumnStatus
from octgauge.datasets.layers import is_layer_set, load_layer_set, read_dataset_image
from octgauge.datasets.unlabelled import Pool, split_images_by_patient
from octgauge.simulation.phantoms.oct import (
    generate_bscan_phantom,
    generate_circle_phantom,
    generate_disc_phantom,
)
from octgauge.simulation.phantoms.retina.diseases import Disease
from octgauge.training.layers.batches import SourceGroup
from octgauge.training.layers.bruch_corrections import attach_bruch_correction
from octgauge.training.layers.sources import IRF, SRF, Source, build_source

HEALTHY_GROUPS = ("healthy", "normal", "no", "control")  # as a `group` or a directory name
# Each group's share of the samples, if all are present.
TRACED_WEIGHT, OUTLINED_WEIGHT, PHANTOM_WEIGHT = 0.25, 0.22, 0.09
LESION_WEIGHT, LESION_FREE_WEIGHT, CORRECTED_WEIGHT = 0.14, 0.22, 0.08  # model-labelled
FIRST_PHANTOM_SEED = 1_000_000  # tests and benchmarks use small seeds
_MIN_LESION_PIXELS = 150


@dataclass(frozen=True)
class TrainingData:
    """`split` is each annotated case's part. No test scan is loaded."""

    training: list[Source]
    validation: list[Source]
    split: dict[str, str]


def load_training_data(datasets: Sequence[Path]) -> TrainingData:
    """Load sets with a `dataset.csv`, OCT5k, and directories of unlabelled images."""
    sources: dict[str, list[Source]] = {"train": [], "validation": []}
    split: dict[str, str] = {}
    for path in datasets:
        if not is_layer_set(path):
            for part, image_path in _list_unlabelled_images(path):
                is_healthy = image_path.parent.name.lower() in HEALTHY_GROUPS
                source = build_source(
                    read_dataset_image(image_path), dataset=str(path), is_healthy=is_healthy
                )
                sources[part].append(attach_bruch_correction(source, image_path))
            continue
        layer_set = load_layer_set(path)
        split |= (own_split := layer_set.split())
        for scan in layer_set.scans:
            if (part := own_split.get(scan.case or scan.key, "train")) in sources:
                annotated = scan.read()
                source = build_source(
                    annotated.pixels,
                    names=scan.names,
                    boundaries=annotated.consensus,
                    mask=annotated.lesions,
                    dataset=str(path),
                    is_healthy=scan.group.lower() in HEALTHY_GROUPS,
                )
                sources[part].append(source)
    if not any(map(is_annotated, sources["train"])):
        raise DatasetError(
            "No annotated B-scan is in the train split. Give a directory with dataset.csv, or OCT5k."
        )
    return TrainingData(sources["train"], sources["validation"], split)


def is_annotated(source: Source) -> bool:
    return source.is_traced or source.outlines is not None


def _list_unlabelled_images(directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield (part, path). A file that several patients share is kept once, in the most held-out pool."""
    digests: set[bytes] = set()
    for part, pool in (("test", Pool.TEST), ("validation", Pool.CALIBRATION), ("train", Pool.TRAINING)):
        for path in split_images_by_patient(directory, pool):
            digest = hashlib.sha256(path.read_bytes()).digest()
            if part != "test" and digest not in digests:
                yield part, path
            digests.add(digest)
    if not digests:
        raise DatasetError(f"{directory} has no dataset.csv with boundaries or lesions, and no images.")


def generate_phantom_source(index: int) -> Source:
    """Return one of an endless series of phantom B-scans: of any disease, through the disc, or circular."""
    seed = FIRST_PHANTOM_SEED + index
    rng = np.random.default_rng(seed)
    if index % 10 == 0:
        phantom = generate_circle_phantom(seed)
    elif index % 10 == 1:
        phantom = generate_disc_phantom(seed, bscans=1, fovea_mm=(rng.normal(-4.5, 0.8), rng.normal(0, 0.9)))
    else:
        diseases = rng.choice(get_args(Disease), rng.choice(3, p=[0.15, 0.6, 0.25]), replace=False).tolist()
        offset_mm = rng.normal(0, 0.4), rng.normal(0, 0.6 if diseases else 1.5)
        phantom = generate_bscan_phantom(
            seed, disease=diseases, fovea_mm=offset_mm, width=int(rng.choice([256, 512, 512]))
        )
    source = build_source(
        phantom.pixels[0],
        names=BOUNDARY_NAMES,
        boundaries=phantom.boundaries[0],
        mask=phantom.lesions[0],
        dataset="phantom",
    )
    source.status[source.status != ColumnStatus.NONE] = ColumnStatus.NO_LAYERS
    return source


def group_sources(sources: Sequence[Source], phantoms: Sequence[Source] = ()) -> list[SourceGroup]:
    """Weight the sources by how much their labels say. Those without any label are left out."""
    traced = [source for source in sources if source.is_traced]
    # Few B-scans cross the fovea.
    traced += 2 * [source for source in traced if (source.boundaries[4] - source.boundaries[0]).min() < 12]
    outlined = [source for source in sources for _ in range(_count_outline_repeats(source.outlines))]
    model_labelled = [
        source for source in sources if not is_annotated(source) and np.isfinite(source.label_error).any()
    ]
    groups = (
        SourceGroup(traced, TRACED_WEIGHT if model_labelled else TRACED_WEIGHT + LESION_FREE_WEIGHT),
        SourceGroup(outlined, OUTLINED_WEIGHT),
        SourceGroup([s for s in model_labelled if s.lesion_pixel_count >= _MIN_LESION_PIXELS], LESION_WEIGHT),
        SourceGroup(
            [s for s in model_labelled if s.lesion_pixel_count < _MIN_LESION_PIXELS], LESION_FREE_WEIGHT
        ),
        SourceGroup([s for s in model_labelled if s.corrected_bruch is not None], CORRECTED_WEIGHT),
        SourceGroup(phantoms, PHANTOM_WEIGHT),
    )
    return [group for group in groups if group.sources]


def _count_outline_repeats(outlines: np.ndarray | None) -> int:
    """Outlines of fluid are rare, those of subretinal fluid most of all."""
    if outlines is None:
        return 0
    return 1 + 3 * bool((outlines == IRF + 1).any()) + 8 * bool((outlines == SRF + 1).any())
