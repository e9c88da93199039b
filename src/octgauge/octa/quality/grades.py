"""AROMA's grading scheme: seven artifacts, each graded 0 to 3, and the rule that makes a verdict of them."""

from collections.abc import Mapping

import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark, Grading
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason

ARTIFACTS = ("motion", "defocus", "tilt", "decentration", "shadow", "faz_segmentation", "refractive_shift")
# Those that the angiogram itself shows; `faz_segmentation` needs the device's FAZ image.
IMAGE_ARTIFACTS = tuple(name for name in ARTIFACTS if name != "faz_segmentation")
MAX_GRADE = 3
MAX_ACCEPTABLE_SUM = 5
MIN_SIGNIFICANT_GRADE = 2  # from this grade on, an artifact keeps a scan from being good
# The smallest fraction of the area, or of the lines, that the rubric implies for grades 1, 2 and 3.
MIN_EXTENT = {
    "motion": (0.006, 0.025, 0.1),
    "defocus": (0.0, 0.08, 0.4),
    "tilt": (0.04, 0.08, 0.15),
    "decentration": (0.01, 0.05, 0.15),
    "shadow": (0.008, 0.025, 0.06),
    "refractive_shift": (0.015, 0.05, 0.1),
}


def compute_aroma_verdict(grades: Mapping[str, int | None]) -> Verdict:
    """The paper's rule over the grades that are not None; `ungraded` if there is none."""
    graded = [grade for grade in grades.values() if grade is not None]
    if not graded:
        return Verdict.UNGRADED
    if is_poor_by_grades(np.array(graded)):
        return Verdict.POOR
    return Verdict.SUFFICIENT if max(graded) >= MIN_SIGNIFICANT_GRADE else Verdict.GOOD


def list_artifact_reasons(grades: Mapping[str, int | None]) -> tuple[Reason, ...]:
    """The artifacts that kept a scan from being good, worst first."""
    graded = {name: grade for name, grade in grades.items() if grade}
    if not graded:
        return ()
    poor_by_sum = max(graded.values()) < MAX_GRADE and sum(graded.values()) > MAX_ACCEPTABLE_SUM
    worst_first = sorted(graded, key=lambda name: -graded[name])
    return tuple(Reason(name) for name in worst_first if poor_by_sum or graded[name] >= MIN_SIGNIFICANT_GRADE)


def select_significant_marks(grading: Grading, slab: str | None = None) -> list[ArtifactMark]:
    """Return the marks of the artifacts of grade 2 or 3, in one slab or in all."""
    return [
        mark
        for mark in grading.marks
        if slab in (None, mark.slab) and (grading.grades[mark.artifact] or 0) >= MIN_SIGNIFICANT_GRADE
    ]


def is_poor_by_grades(readings: np.ndarray) -> np.ndarray:
    """Whether the rule calls each row of grades poor. NaN is not graded."""
    graded = np.nan_to_num(readings)
    return (graded.max(-1) >= MAX_GRADE) | (graded.sum(-1) > MAX_ACCEPTABLE_SUM)
