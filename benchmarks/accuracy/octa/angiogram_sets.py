"""What the angiography benchmarks share: selecting and degrading images, and printing a table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from octgauge.core.geometry import AngioGeometry, Laterality
from octgauge.core.pixels import to_float32, to_uint8
from octgauge.core.results.octa import AngioResult
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.datasets.grades import load_graded_set
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.octa.segment import segment_angiogram
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact

OTHER_DEVICES = Path(__file__).parents[2] / "other_devices"


def load_good_images(dataset: Path, split: str) -> list[tuple[str, np.ndarray]]:
    """Return the slab and pixels of each image that every reading calls good."""
    return [
        next(iter(scan.load().slabs.items()))
        for scan in load_graded_set(dataset)
        if scan.split == split and scan.poor_fraction == 0 and np.nanmax(scan.readings) <= 1
    ]


def generate_degraded_copies(image: np.ndarray, seed: int) -> Iterator[tuple[str, int, np.ndarray]]:
    """Yield each artifact at each grade, rounded to eight bits as an export is."""
    for index, artifact in enumerate(IMAGE_ARTIFACTS):
        for grade in (1, 2, 3):
            rng = np.random.default_rng([seed, index, grade])
            yield artifact, grade, to_uint8(simulate_artifact(image, artifact, grade, rng))


def apply_gamma(image: np.ndarray, exponent: float) -> np.ndarray:
    return to_uint8(to_float32(image) ** exponent)


def create_scan(slab: str, image: np.ndarray, field_mm: float | None = None) -> AngioScan:
    geometry = AngioGeometry(field_mm=field_mm, laterality=Laterality.OD)
    return AngioScan("", {(slab, EnFaceContent.ANGIO): image}, geometry)


def analyze_image(
    slab: str, image: np.ndarray, field_mm: float | None = None, model: Path | None = None
) -> AngioResult:
    """Segment and measure one image as `check` does."""
    scan = create_scan(slab, image, field_mm)
    return measure_angiogram(scan.geometry, segment_angiogram(scan, vessel_model=model))


def print_frame(frame: pd.DataFrame) -> None:
    table = frame.reset_index()
    for row in (table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()):
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    print(flush=True)
