"""Faults that arise when a B-scan is displayed or exported."""

import cv2
import numpy as np

from octgauge.core.pixels import to_float32, to_uint8
from octgauge.simulation.degradations.bscan.background import sample_background
from octgauge.simulation.degradations.bscan.paper import scale_signal

UNCOMPRESSED_QUALITY = 100


def saturate_signal(image: np.ndarray, gain: float, rng: np.random.Generator | None = None) -> np.ndarray:
    """The viewer's brightness is too high: the bright layers clip to white."""
    return scale_signal(image, gain)


def extend_frame(image: np.ndarray, factor: float, rng: np.random.Generator) -> np.ndarray:
    """A swept-source frame: background below the image makes it `factor` times as tall."""
    image = to_float32(image)
    return np.vstack([image, sample_background(image, round((factor - 1) * len(image)), rng)])


def add_black_band(image: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """A blink or a mask blanks `fraction` of the columns, at a random position."""
    is_erased = np.isnan(compute_band_shifts(image, fraction, rng))
    return np.where(is_erased, np.float32(0), to_float32(image))


def compute_band_shifts(image: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Return NaN in the columns of `add_black_band`, where nothing can be scored, and 0 elsewhere."""
    column_count = image.shape[1]
    band_width = int(fraction * column_count)
    start = round(rng.random() * (column_count - band_width))
    shifts = np.zeros(column_count)
    shifts[start : start + band_width] = np.nan
    return shifts


def compress_jpeg(image: np.ndarray, quality: float, rng: np.random.Generator | None = None) -> np.ndarray:
    """Lossy compression at a `quality` from 1 to 99; 100 leaves the image uncompressed."""
    if quality >= UNCOMPRESSED_QUALITY:
        return to_float32(image).copy()
    _, encoded = cv2.imencode(".jpg", to_uint8(image), [cv2.IMWRITE_JPEG_QUALITY, round(quality)])
    return to_float32(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)))
