"""Polygons whose points are (x, y) as fractions of an image's width and height."""

from collections.abc import Iterable

import cv2
import numpy as np

from octgauge.core.angio_segmentation import ArtifactMark

_OVERSAMPLING = 3  # OpenCV also fills every pixel that the outline touches
_OVERLAP_SHAPE = (160, 160)


def rasterize_outline(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the pixels, in an image of `shape`, whose centres lie inside the outline."""
    fine = np.zeros((shape[0] * _OVERSAMPLING, shape[1] * _OVERSAMPLING), np.uint8)
    cv2.fillPoly(fine, [np.floor(outline * fine.shape[::-1]).astype(np.int32)], 1)
    return fine[1::_OVERSAMPLING, 1::_OVERSAMPLING] > 0


def rasterize_marks(marks: Iterable[ArtifactMark], shape: tuple[int, ...]) -> np.ndarray:
    """Return the pixels, in an image of `shape`, that any of the marks covers."""
    mask = np.zeros(shape, np.uint8)
    for mark in marks:
        cv2.fillPoly(mask, [np.rint(np.multiply(mark.outline, shape[::-1])).astype(np.int32)], 1)
    return mask.view(bool)


def compute_centroid(outline: np.ndarray) -> tuple[float, float]:
    moments = cv2.moments(outline.astype(np.float32))
    return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]


def compute_marked_fraction(outline: np.ndarray, marks: Iterable[ArtifactMark]) -> float:
    """Return the fraction of the outline's area that lies within the marks."""
    is_inside = rasterize_outline(outline, _OVERLAP_SHAPE)
    return float(rasterize_marks(marks, _OVERLAP_SHAPE)[is_inside].sum() / max(is_inside.sum(), 1))
