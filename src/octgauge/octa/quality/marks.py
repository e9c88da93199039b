"""Where each graded artifact lies: outlines from the artifact network's maps."""

from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark
from octgauge.octa.quality.grader_input import LINE_ARTIFACTS, REGION_ARTIFACTS
from octgauge.octa.quality.grades import MIN_EXTENT

MAX_BAND_COUNT = 16  # of one artifact; beyond it, the closest are joined
MAX_GAP_LINES = 2  # within one band
MAX_REGION_COUNT = 4
MIN_OFFSET_PER_GRADE = 0.04  # of the width: a fovea this far off centre explains a grade of decentration
_CONTOUR_SIZE = 100
_FOVEA_RING = 0.04 * np.array([(np.cos(a), np.sin(a)) for a in np.linspace(0, 2 * np.pi, 12, endpoint=False)])


def build_artifact_marks(
    slab: str, grades: Mapping[str, int], outputs: Mapping[str, np.ndarray]
) -> list[ArtifactMark]:
    """Outline each artifact of grade 1 or more, over at least the extent that its grade implies.

    `outputs` are the network's: `regions` (artifacts x cells x cells) and `lines` (artifacts x rows or
    columns x lines) as logits, and `fovea` as (x, y) from the image's centre.
    """
    outlines: dict[str, list[np.ndarray]] = {}
    for name, logits in zip(LINE_ARTIFACTS, outputs["lines"], strict=True):
        if grades[name]:
            min_fraction = MIN_EXTENT[name][grades[name] - 1] / len(logits)
            outlines[name] = list(_outline_bands(_select_likeliest(logits, min_fraction)))
    fovea = outputs["fovea"]
    # A grader trained by 0.1.0 has no map of defocus, which is the last.
    for name, logits in zip(REGION_ARTIFACTS, outputs["regions"], strict=False):
        if grades[name]:
            is_off_centre = name == "decentration" and np.hypot(*fovea) >= MIN_OFFSET_PER_GRADE * grades[name]
            min_fraction = 0 if is_off_centre else MIN_EXTENT[name][grades[name] - 1]
            fine = cv2.resize(logits, (_CONTOUR_SIZE, _CONTOUR_SIZE), interpolation=cv2.INTER_CUBIC)
            outlines[name] = _outline_regions(_select_likeliest(fine, min_fraction))
            if is_off_centre:
                outlines[name].append(np.clip(0.5 + fovea + _FOVEA_RING, 0, 1))
    return [
        ArtifactMark(name, slab, tuple((x, y) for x, y in outline.astype(float).round(4).tolist()))
        for name, polygons in outlines.items()
        for outline in polygons
    ]


def _select_likeliest(logits: np.ndarray, min_fraction: float) -> np.ndarray:
    """Select what is more likely affected than not, and at least the likeliest `min_fraction`."""
    return logits > min(0.0, float(np.quantile(logits, 1 - min_fraction)))


def _outline_bands(is_affected: np.ndarray) -> Iterator[np.ndarray]:
    closed = cv2.morphologyEx(is_affected.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((1, MAX_GAP_LINES + 1)))
    for axis, lines in enumerate(closed > 0):
        edges = np.flatnonzero(np.diff(lines, prepend=False, append=False)) / len(lines)
        if not edges.size:
            continue
        gaps = edges[1:-1].reshape(-1, 2)
        widest = np.sort(np.argsort(gaps[:, 0] - gaps[:, 1], kind="stable")[: MAX_BAND_COUNT - 1])
        for start, stop in np.r_[edges[0], gaps[widest].ravel(), edges[-1]].reshape(-1, 2):
            corners = np.array([(0, start), (1, start), (1, stop), (0, stop)])
            yield corners[:, ::-1] if axis else corners


def _outline_regions(is_affected: np.ndarray) -> list[np.ndarray]:
    mask = is_affected.astype(np.uint8)
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if hierarchy is None:
        return []
    # A polygon has no holes: cut a ring open, or a rim artifact would be marked over the intact centre too.
    for contour, (*_, parent) in zip(contours, hierarchy[0], strict=True):
        if parent >= 0 and cv2.contourArea(contour) > 0.02 * mask.size:
            column, row = contour[contour[:, 0, 1].argmin(), 0]
            mask[: row + 2, column] = 0
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:MAX_REGION_COUNT]
    simplified = [cv2.approxPolyDP(contour, 0.7, True)[:, 0] for contour in largest]
    return [points / (_CONTOUR_SIZE - 1) for points in simplified if len(points) >= 3]
