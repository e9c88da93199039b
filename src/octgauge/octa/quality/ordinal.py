"""Grades and the probability of `poor`, both from the ordinal head's one distribution.

`exceedance` is IMAGE_ARTIFACTS x 3: the probability that an artifact's grade is at least 1, 2 and 3. Given
the image, the artifacts are taken to be independent.
"""

from functools import cache, reduce

import numpy as np

from octgauge.octa.quality.grades import IMAGE_ARTIFACTS, MAX_GRADE, is_poor_by_grades

POOR_THRESHOLD = 0.5


def compute_poor_probability(exceedance: np.ndarray, faz_grade: int | None = None) -> float:
    """Return the total probability of the combinations of grades that AROMA's rule calls poor."""
    return min(float(_compute_joint_probabilities(exceedance) @ _find_poor_combinations(faz_grade or 0)), 1.0)


def decode_grades(exceedance: np.ndarray) -> np.ndarray:
    """Return the most probable grades among those that give the more probable outcome, poor or not.

    Choosing each grade alone would miss a scan that is probably poor through one of several artifacts.
    """
    is_poor = compute_poor_probability(exceedance) >= POOR_THRESHOLD
    probabilities = _compute_joint_probabilities(exceedance) * (_find_poor_combinations(0) == is_poor)
    return _list_combinations()[probabilities.argmax()]


def _compute_joint_probabilities(exceedance: np.ndarray) -> np.ndarray:
    per_grade = -np.diff(exceedance.astype(float), prepend=1, append=0)
    return reduce(np.multiply.outer, per_grade).ravel()


@cache
def _list_combinations() -> np.ndarray:
    return np.indices((MAX_GRADE + 1,) * len(IMAGE_ARTIFACTS)).reshape(len(IMAGE_ARTIFACTS), -1).T


@cache
def _find_poor_combinations(faz_grade: int) -> np.ndarray:
    return is_poor_by_grades(np.pad(_list_combinations(), ((0, 0), (0, 1)), constant_values=faz_grade))
