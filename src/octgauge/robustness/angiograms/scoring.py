"""A worker's job: one slab under each of AROMA's artifacts and grades, for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from octgauge.core.angio_segmentation import Grading
from octgauge.core.errors import ModelError, ReadError, SettingsError
from octgauge.core.pixels import to_float32
from octgauge.core.quality import USABLE_VERDICTS, Verdict
from octgauge.core.scan import AngioScan, EnFaceContent, compute_scan_id
from octgauge.evaluation.study.scoring import UnscoredScan, is_memory_error
from octgauge.evaluation.study.selection import StudyScan
from octgauge.octa.quality.grader import load_grader
from octgauge.octa.quality.grades import ARTIFACTS, MAX_GRADE
from octgauge.octa.segment import grade_angiogram
from octgauge.robustness.angiograms.models import VesselMeasurement, VesselModel
from octgauge.robustness.unlabelled import UnlabelledImage
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact
from octgauge.simulation.degradations.conditions import Condition, build_conditions
from octgauge.simulation.degradations.family import Family
from octgauge.simulation.degradations.ladders import Ladder

# The tested outcomes, and the changes that count as harm.
MARGINS = {"vessel_density": 0.02, "faz_area_percent": 10.0}
OUTCOMES = (
    *MARGINS, "density_error", "faz_error_percent", "faz_area_px", "faz_withheld", "caught", "called_poor",
    "unflagged_error", "failed",
)  # fmt: skip
DEVICE_FAZ = "faz_segmentation"


@dataclass(frozen=True)
class _ArtifactSimulator:
    artifact: str

    def __call__(self, image: np.ndarray, grade: float, rng: np.random.Generator) -> np.ndarray:
        return simulate_artifact(image, self.artifact, int(grade), rng)


def build_artifact_conditions(families: str | Sequence[str] | None) -> tuple[Condition, ...]:
    """Return the clean condition, then grades 1 to 3 of each of `families`: by default, of all artifacts."""
    definitions = {
        name: Family(name=name, apply=_ArtifactSimulator(name), unit="grade", is_random=True)
        for name in ARTIFACTS
    }
    ladder = Ladder(
        "AROMA",
        dict.fromkeys(ARTIFACTS, tuple(range(1, MAX_GRADE + 1))),
        ARTIFACTS,
        custom_families=definitions,
    )
    conditions = build_conditions(ladder, families)
    if pair := next((condition.family for condition in conditions if len(condition.steps) > 1), None):
        raise SettingsError(f"Pairs of families apply to B-scans only, got {pair}.")
    return conditions


@dataclass(frozen=True, kw_only=True)
class AngiogramPlan:
    """`grader` is None for the shipped one. The clean condition comes first."""

    models: tuple[VesselModel, ...]
    grader: Path | None
    conditions: tuple[Condition, ...]
    seed: int


@dataclass(frozen=True, eq=False)
class AngiogramScores:
    """`outcomes` is models x evaluations x `OUTCOMES`. `clean_flags` marks artifacts found when clean."""

    outcomes: np.ndarray
    clean_flags: np.ndarray
    first_error: str
    is_out_of_memory: bool


class AngiogramEvaluator:
    """One slab, with each model's result on the clean image as its reference."""

    def __init__(self, plan: AngiogramPlan, scan: StudyScan) -> None:
        assert isinstance(scan, UnlabelledImage)
        self._plan, self._scan, self.errors = plan, scan.load_angiogram(), list[str]()
        ((self._slab, pixels),) = self._scan.slabs.items()
        self._scan_id, self.image = compute_scan_id(pixels), to_float32(pixels)
        self.clean, self.clean_grading = self._measure_scan(self._scan)

    def run_condition(
        self, condition: Condition, realization: int
    ) -> tuple[np.ndarray, list[VesselMeasurement], Grading | None]:
        """Return the degraded image, each model's measurement, and the grading if there is one."""
        if not condition.steps:
            return self.image, self.clean, self.clean_grading
        try:
            image = self.degrade_image(self.image, condition, realization)
        except SettingsError:
            if condition.family != DEVICE_FAZ:
                raise
            return self.image, self.clean, None  # there is no FAZ whose outline could be wrong
        if condition.family == DEVICE_FAZ:  # the image is a device's FAZ map, beside the intact angiogram
            scan = replace(
                self._scan, images={**self._scan.images, (self._slab, EnFaceContent.FAZ_MASK): image}
            )
            return self.image, self.clean, grade_angiogram(scan, load_grader(self._plan.grader))
        return image, *self._measure_scan(
            replace(self._scan, images={(self._slab, EnFaceContent.ANGIO): image})
        )

    def degrade_image(self, image: np.ndarray, condition: Condition, realization: int) -> np.ndarray:
        """Apply `condition` with this scan's random numbers."""
        return condition.apply(
            image, np.empty(0), seed=self._plan.seed, scan_id=self._scan_id, realization=realization
        )[0]

    def _measure_scan(self, scan: AngioScan) -> tuple[list[VesselMeasurement], Grading]:
        measurements = []
        for model in self._plan.models:
            try:
                measurements.append(model.measure_slab(scan, self._plan.grader))
            except ModelError as error:
                self.errors.append(str(error))
                measurements.append(VesselMeasurement())
        grading = next((measurement.grading for measurement in measurements if measurement.grading), None)
        return measurements, grading or grade_angiogram(scan, load_grader(self._plan.grader))


def compute_outcomes(
    measurement: VesselMeasurement, clean: VesselMeasurement, grading: Grading | None, artifact: str
) -> list[float]:
    """Return `OUTCOMES` of one evaluation. A model without an answer has the worst density error, 1."""
    has_failed = np.isnan(measurement.density + clean.density)
    density_error = 1.0 if has_failed else abs(measurement.density - clean.density)
    faz_percent = 100 * measurement.faz_area_px / clean.faz_area_px if clean.faz_area_px > 0 else np.nan
    grade = grading.grades.get(artifact) if grading else None
    verdict = measurement.density_verdict or (grading.verdict if grading else None)
    return [
        measurement.density,
        faz_percent,
        density_error,
        abs(faz_percent - 100),
        measurement.faz_area_px,
        np.isnan(measurement.faz_area_px) if clean.faz_area_px > 0 else np.nan,
        np.nan if grade is None else grade > 0,
        grading.verdict is Verdict.POOR if grading else np.nan,
        not has_failed and density_error >= MARGINS["vessel_density"] and verdict in USABLE_VERDICTS,
        has_failed,
    ]


def score_angiogram(plan: AngiogramPlan, scan: StudyScan) -> AngiogramScores | UnscoredScan:
    """Run and score every evaluation of `plan` on one slab."""
    outcomes = []
    try:
        evaluator = AngiogramEvaluator(plan, scan)
        for condition in plan.conditions:
            for realization in condition.realizations:
                _, measurements, grading = evaluator.run_condition(condition, realization)
                pairs = zip(measurements, evaluator.clean, strict=True)
                outcomes.append([compute_outcomes(*pair, grading, condition.family) for pair in pairs])
    except (ReadError, SettingsError) as error:  # such as an image too small for the simulators
        return UnscoredScan(str(error))
    clean_grades = np.array([evaluator.clean_grading.grades[name] for name in ARTIFACTS], float)
    return AngiogramScores(
        np.array(outcomes, float).swapaxes(0, 1),
        np.minimum(clean_grades, 1),
        first_error=next(iter(evaluator.errors), ""),
        is_out_of_memory=is_memory_error(evaluator.errors),
    )
