"""Degradations that shift a B-scan's columns, by whole rows so that pixels and annotations stay exact."""

import math

import cv2
import numpy as np

from octgauge.core.pixels import to_float32

JITTER_CORRELATION_PX = 4
WHITE_PADDING_THRESHOLD = 0.98


def jitter_columns(image: np.ndarray, deviation_px: float, rng: np.random.Generator) -> np.ndarray:
    """Axial eye motion during the sweep: the columns shift up and down."""
    return shift_columns(image, compute_jitter_shifts(image, deviation_px, rng))


def tilt_retina(image: np.ndarray, degrees: float, rng: np.random.Generator) -> np.ndarray:
    """The beam enters off the pupil's centre: the retina slopes, to a random side."""
    return shift_columns(image, compute_tilt_shifts(image, degrees, rng))


def cut_off_top(image: np.ndarray, fraction: float, rng: np.random.Generator | None = None) -> np.ndarray:
    """The camera is too close: `fraction` of the bright tissue leaves through the top edge."""
    return shift_columns(image, compute_cutoff_shifts(image, fraction, rng))


def shift_columns(image: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Move each column down by its shift. Vacated rows are black, as after a device's own alignment."""
    grid = np.indices(image.shape, dtype=np.float32)
    rows, columns = grid[0] - shifts.astype(np.float32), grid[1]
    return cv2.remap(to_float32(image), columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_CONSTANT)


def compute_jitter_shifts(image: np.ndarray, deviation_px: float, rng: np.random.Generator) -> np.ndarray:
    kernel = cv2.getGaussianKernel(6 * JITTER_CORRELATION_PX + 1, JITTER_CORRELATION_PX).ravel()
    noise = rng.standard_normal(image.shape[1] + len(kernel) - 1)
    return np.rint(deviation_px * np.convolve(noise, kernel / np.linalg.norm(kernel), "valid")).astype(int)


def compute_tilt_shifts(image: np.ndarray, degrees: float, rng: np.random.Generator) -> np.ndarray:
    """`degrees` is measured with square pixels; it is not the anatomical angle."""
    width = image.shape[1]
    slope = rng.choice([-1, 1]) * math.tan(math.radians(degrees))
    return np.rint(slope * (np.arange(width) - (width - 1) / 2)).astype(int)


def compute_cutoff_shifts(
    image: np.ndarray, fraction: float, rng: np.random.Generator | None = None
) -> np.ndarray:
    image = to_float32(image)
    smooth = cv2.blur(np.where(image > WHITE_PADDING_THRESHOLD, np.float32(0), image), (9, 5))
    background, peak = np.percentile(smooth[::2, ::4], [50, 99])
    tissue_above = np.cumsum((smooth > (background + peak) / 2).sum(axis=1))
    return np.full(image.shape[1], -np.searchsorted(tissue_above, fraction * tissue_above[-1]))
