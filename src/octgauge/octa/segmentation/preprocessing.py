"""The vessel network's input: one size and one tone curve, whatever the export's."""

import math

import numpy as np

from octgauge.core.geometry import AngioGeometry
from octgauge.core.pixels import resize_image, to_float32

INPUT_SIZE = 320
SIZE_STEP = 32  # the network halves its input five times
MAX_STANDARD_FIELD_MM = 7.0  # a wider field gets more pixels, so that vessels stay within the trained sizes
MAX_INPUT_SIZE = 960
PIVOT_PERCENTILE, PIVOT_LEVEL = 65, 0.42  # typical of real angiograms, which are then changed least


def compute_input_shape(shape: tuple[int, ...], geometry: AngioGeometry) -> tuple[int, int]:
    """Return the network input's rows and columns: the field's proportions, at a fixed number of pixels."""
    side = float(INPUT_SIZE)
    if geometry.field_mm is not None and geometry.field_mm > MAX_STANDARD_FIELD_MM:
        side = min(INPUT_SIZE * geometry.field_mm / MAX_STANDARD_FIELD_MM, MAX_INPUT_SIZE)
    width, height = geometry.get_size_mm(shape) or (shape[1], shape[0])
    scale = side / math.sqrt(width * height)
    rows, columns = (max(1, round(length * scale / SIZE_STEP)) * SIZE_STEP for length in (height, width))
    return rows, columns


def resample_angiogram(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize an image or a boolean mask to float32 in [0, 1]."""
    values = image.astype(np.float32) if image.dtype == bool else to_float32(image)
    return np.clip(resize_image(values, shape, cubic=True), 0, 1)


def normalize_tone(image: np.ndarray) -> np.ndarray:
    """Undo the display's offset, gain and gamma. The result is float32, about 0 to 1."""
    ordered = np.sort(image[::2, ::2], axis=None)
    low, pivot, high = (float(ordered[int(p / 100 * len(ordered))]) for p in (0.5, PIVOT_PERCENTILE, 99.5))
    span = max(high - low, 1e-4)
    exponent = math.log(PIVOT_LEVEL) / math.log(min(max((pivot - low) / span, 0.05), 0.8))
    return np.clip((image - low) / span, 0, 1.05) ** np.float32(exponent)
