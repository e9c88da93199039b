"""The angiograms that the vessel recipe learns from, with their masks and artifact grades."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from octgauge.core.errors import DatasetError
from octgauge.datasets.grades import is_graded_set, load_graded_set
from octgauge.datasets.vessels import MaskedAngiogram, load_masked_angiograms
from octgauge.octa.quality.grades import ARTIFACTS, IMAGE_ARTIFACTS


@dataclass(frozen=True, eq=False)
class VesselTrainingData:
    """`grades` maps a resolved image path to its mean grades, in the order of `IMAGE_ARTIFACTS`."""

    angiograms: list[MaskedAngiogram]
    grades: dict[Path, np.ndarray]

    def has_masks(self, column: str) -> bool:
        return any(column in angiogram.masks for angiogram in self.angiograms)


def load_training_data(datasets: Sequence[Path]) -> VesselTrainingData:
    """Load the `train` split. An image in several datasets takes its masks and split from the first."""
    by_path: dict[Path, MaskedAngiogram] = {}
    grades: dict[Path, np.ndarray] = {}
    columns = [ARTIFACTS.index(name) for name in IMAGE_ARTIFACTS]
    for dataset in datasets:
        for angiogram in load_masked_angiograms(dataset):
            by_path.setdefault(angiogram.image.resolve(), angiogram)
        for scan in load_graded_set(dataset) if is_graded_set(dataset) else ():
            mean_grades = np.nan_to_num(scan.readings[:, columns]).mean(0)
            grades |= {path.resolve(): mean_grades for path in scan.images.values()}
    data = VesselTrainingData([item for item in by_path.values() if item.split == "train"], grades)
    if not (data.has_masks("vessels") or data.has_masks("faz")):
        raise DatasetError("No training image has a mask to learn from: add a column vessels or faz.")
    return data
