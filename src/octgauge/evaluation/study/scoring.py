"""A worker's job: one B-scan under every condition, for every model."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octgauge.core.errors import DatasetError, ModelError, ReadError
from octgauge.core.pixels import to_float32
from octgauge.core.scan import compute_scan_id
from octgauge.evaluation.metrics.boundaries import (
    compute_grader_disagreement,
    compute_worst_score,
    get_outcome_names,
    score_boundaries,
)
from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.evaluation.study.models import EvaluatedModel
from octgauge.evaluation.study.selection import StudyScan
from octgauge.simulation.degradations.conditions import CLEAN, Condition

CONTROL_SHIFT = 1 / 8  # of the height: far more than any model's error, and the retina stays in the frame


@dataclass(frozen=True)
class StudyPlan:
    """`names` are the scored boundaries."""

    models: tuple[EvaluatedModel, ...]
    names: tuple[str, ...]
    conditions: tuple[Condition, ...]
    seed: int

    @property
    def outcomes(self) -> tuple[str, ...]:
        return get_outcome_names(self.names)

    @property
    def evaluations(self) -> list[tuple[Condition, int]]:
        """Each condition with each of its realizations."""
        return [(condition, number) for condition in self.conditions for number in condition.realizations]


@dataclass(frozen=True, eq=False)
class ScanScores:
    """`outcomes` is models x evaluations x outcomes; `graders` is from `compute_grader_disagreement`.

    `shift_response` is, for each model, the fraction of a known shift of the scan by which its boundaries
    moved. It is measured only without annotations, where a model that ignores its input would look perfect.
    """

    outcomes: np.ndarray
    graders: np.ndarray
    shift_response: np.ndarray
    valid_fraction: float
    first_error: str
    is_out_of_memory: bool


@dataclass(frozen=True)
class UnscoredScan:
    """A scan that is left out. That is an error, unless the scan merely has nothing to be scored on."""

    cause: str
    is_error: bool = True


class ScanEvaluator:
    """One scan with each model's reference: the graders' consensus, or else the model's own clean result."""

    def __init__(self, plan: StudyPlan, scan: StudyScan) -> None:
        pixels, spacing, self.gradings = scan.load_bscan(plan.names)
        self.image, self.errors = to_float32(pixels), list[str]()
        self._plan, self._scan_id = plan, compute_scan_id(pixels)
        self._predictors = [model.load_predictor(plan.names, spacing) for model in plan.models]

    @cached_property
    def _clean_predictions(self) -> np.ndarray:
        return self._predict_all(self.image)

    @cached_property
    def _references(self) -> np.ndarray:
        if self.gradings is None:
            return self._clean_predictions
        return np.repeat(np.median(self.gradings, axis=0)[None], len(self._predictors), axis=0)

    def run_condition(
        self, condition: Condition, realization: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the degraded image, and the predictions and references as models x boundaries x columns."""
        if not condition.steps:
            return self.image, self._clean_predictions, self._references
        image, references = self.degrade_image(self.image, condition, realization)
        return image, self._predict_all(image), references

    def degrade_image(
        self, image: np.ndarray, condition: Condition, realization: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply `condition` with this scan's random numbers; also return the references as they then lie."""
        return condition.apply(
            image, self._references, seed=self._plan.seed, scan_id=self._scan_id, realization=realization
        )

    def score_predictions(
        self, image: np.ndarray, predictions: np.ndarray, references: np.ndarray
    ) -> np.ndarray:
        """Return models x outcomes. A model with no clean result to compare with has failed throughout."""
        names, height = self._plan.names, len(image)
        return np.array(
            [
                score_boundaries(predicted, reference, names, height)
                if np.isfinite(reference).all(axis=0).any()
                else compute_worst_score(names, height)
                for predicted, reference in zip(predictions, references, strict=True)
            ]
        )

    def measure_shift_response(self) -> np.ndarray:
        shift = max(1, round(CONTROL_SHIFT * len(self.image)))
        response = (
            np.abs(self._predict_all(np.roll(self.image, shift, axis=0)) - self._clean_predictions) / shift
        )
        return compute_nan_mean(np.minimum(response, 1).reshape(len(response), -1), axis=1)

    def _predict_all(self, image: np.ndarray) -> np.ndarray:
        return np.stack([self._predict_or_nan(predictor, image) for predictor in self._predictors])

    def _predict_or_nan(self, predictor: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
        try:
            return predictor(image)
        except ModelError as error:
            self.errors.append(str(error))
            return np.full((len(self._plan.names), image.shape[1]), np.nan, np.float32)


def score_scan(plan: StudyPlan, scan: StudyScan) -> ScanScores | UnscoredScan:
    """Run and score every evaluation of `plan` on one B-scan."""
    try:
        evaluator = ScanEvaluator(plan, scan)
    except (DatasetError, ReadError) as error:
        return UnscoredScan(str(error))
    graders, shift_response = np.full((2, len(plan.names)), np.nan), np.full(len(plan.models), np.nan)
    if evaluator.gradings is None:
        valid_fraction = 1.0
        if CLEAN in plan.conditions:
            shift_response = evaluator.measure_shift_response()
    elif valid_fraction := float(np.isfinite(evaluator.gradings[0, 0]).mean()):
        graders = compute_grader_disagreement(evaluator.gradings)
    else:
        return UnscoredScan("No column has every boundary marked, in order, by every grader.", is_error=False)
    outcomes = [evaluator.score_predictions(*evaluator.run_condition(*entry)) for entry in plan.evaluations]
    return ScanScores(
        np.stack(outcomes, axis=1),
        graders,
        shift_response,
        valid_fraction,
        first_error=next(iter(evaluator.errors), ""),
        is_out_of_memory=is_memory_error(evaluator.errors),
    )


def is_memory_error(messages: Iterable[str]) -> bool:
    """Return whether any of the messages is about memory; torch and ONNX Runtime raise no `MemoryError`."""
    return any(re.search("memory|allocate", message, re.IGNORECASE) for message in messages)
