"""Classifying what an image shows, with a small network on its thumbnail."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import cv2
import numpy as np

from octgauge.core.pixels import to_float32
from octgauge.inference.session import get_shipped_model_path, load_network

THUMBNAIL_SIZE = 128
SIDEWAYS_SLOPE = 1.4  # 55 degrees
PROBE_FRAME_COUNT = 5


class ImageClass(IntEnum):
    """The network's classes, in the order of its scores."""

    BSCAN = 0
    UPSIDE_DOWN = 1
    SIDEWAYS = 2
    ANGIOGRAM = 3
    FUNDUS = 4
    OTHER = 5


ANY_BSCAN = [ImageClass.BSCAN, ImageClass.UPSIDE_DOWN, ImageClass.SIDEWAYS]


def build_thumbnail(image: np.ndarray) -> np.ndarray:
    """Return two uint8 planes: stretched, and equalized so that white padding cannot mask a dim scan."""
    # Averaging over whole pixels is several times faster than over fractions, so most of it is done so.
    row_step, column_step = (max(1, side // THUMBNAIL_SIZE) for side in image.shape)
    row_groups = image[: len(image) // row_step * row_step].reshape(-1, row_step, image.shape[1])
    small = row_groups.sum(axis=1, dtype=np.float32)
    small = cv2.blur(small, (column_step, 1))[:, column_step // 2 :: column_step]
    small = cv2.resize(small, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), interpolation=cv2.INTER_LINEAR)
    stretched = cv2.convertScaleAbs(small - small.min(), alpha=255 / max(float(np.ptp(small)), 1e-6))
    return np.stack([stretched, cv2.equalizeHist(stretched)])


@dataclass(frozen=True)
class ImageClassifier:
    """The triage network in `model_path`, or the shipped one."""

    model_path: Path | None = None

    def predict(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return the probabilities as images x `ImageClass`."""
        batch = to_float32(np.stack([build_thumbnail(image) for image in images]))
        scores = load_network(self.model_path or get_shipped_model_path("triage")).predict(batch)["scores"]
        probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        for row, thumbnail, image in zip(probabilities, batch[:, 0], images, strict=True):
            if row[ImageClass.SIDEWAYS] > 0.05:
                # Resized to a square, a wide and tilted B-scan resembles a rotated one.
                bscan_probability = row[ANY_BSCAN].sum()
                slope_ratio = _estimate_edge_slope(thumbnail, image.shape) / SIDEWAYS_SLOPE
                row[ImageClass.SIDEWAYS] *= np.clip(slope_ratio**8, 1e-4, 10)
                row[ANY_BSCAN] *= bscan_probability / row[ANY_BSCAN].sum()
        return probabilities

    def predict_volume(self, frames: np.ndarray) -> np.ndarray:
        """Return the mean probabilities of the most scan-like of a few frames, since some may be blinks."""
        fractions = (np.arange(PROBE_FRAME_COUNT) + 0.5) / PROBE_FRAME_COUNT
        probabilities = self.predict([frames[k] for k in np.unique((fractions * len(frames)).astype(int))])
        order = np.argsort(probabilities[:, ImageClass.FUNDUS] + probabilities[:, ImageClass.OTHER])
        return probabilities[order[: (len(order) + 1) // 2]].mean(axis=0)


def _estimate_edge_slope(thumbnail: np.ndarray, shape: tuple[int, ...]) -> float:
    """Return the typical slope of a thumbnail's edges, in the pixels of the original image of `shape`."""
    smooth = cv2.GaussianBlur(thumbnail, (0, 0), 1.5)
    vertical, horizontal = (np.diff(smooth, axis=axis).std() / shape[axis] for axis in (0, 1))
    return float(horizontal / max(vertical, 1e-12))
