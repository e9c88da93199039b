"""One pass of a 0.1.0 network over a whole B-scan."""

from dataclasses import dataclass

import numpy as np

from octgauge.core.pixels import resize_image
from octgauge.inference.session import Network
from octgauge.oct.segmentation.band import mask_rows
from octgauge.oct.segmentation.legacy.decoding import decode_posterior, smooth_boundaries
from octgauge.oct.segmentation.padding import Frame, find_frame
from octgauge.oct.segmentation.prediction import interpolate_columns

COLUMN_STRIDE, ROW_MULTIPLE = 4, 32
QUANTILES, BACKGROUND_LEVEL, BRIGHT_LEVEL = (0.25, 0.997), 0.1, 0.8
MIN_UNCERTAINTY_ROWS = 0.15  # keeps weights and logarithms finite
STIFFNESS = 2.0
# The rows of `auxiliary`: two logits, the log of the rows per native row, and the log of the mean error.
HAS_RETINA, IS_FOLDED, LOG_SCALE, LOG_ERROR = range(4)
_BLOCK_SIDE = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class FramePrediction:
    """In the rows of `image`, the network's input, and at every fourth column of it.

    `smoothing_shift` is how far smoothing moved each boundary.
    """

    image: np.ndarray
    frame: Frame
    boundaries: np.ndarray
    uncertainty: np.ndarray
    smoothing_shift: np.ndarray
    auxiliary: np.ndarray


def predict_frame(network: Network, bscan: np.ndarray, shape: tuple[int, int]) -> FramePrediction:
    """Run the network on a B-scan resized to `shape`."""
    resized = resize_image(np.ascontiguousarray(bscan), shape)
    frame = find_frame(resized)
    image = _normalize_frame(resized, frame)
    padded = np.pad(image, ((0, -shape[0] % ROW_MULTIPLE), (0, 0)), constant_values=BACKGROUND_LEVEL)
    outputs = network.predict(padded[None, None])
    decoded, wrong_side = decode_posterior(outputs["scores"][0])
    uncertainty = wrong_side + np.float32(MIN_UNCERTAINTY_ROWS)
    smooth = smooth_boundaries(decoded, 1 / (STIFFNESS * uncertainty**2))
    boundaries = np.sort(smooth, axis=0).astype(np.float32)
    return FramePrediction(
        image=image,
        frame=frame,
        boundaries=boundaries,
        uncertainty=uncertainty,
        smoothing_shift=np.abs(boundaries - decoded),
        auxiliary=interpolate_columns(outputs["cues"][0], shape[1] // COLUMN_STRIDE),
    )


def _normalize_frame(image: np.ndarray, frame: Frame) -> np.ndarray:
    is_inside = mask_rows(len(image), frame.top, frame.bottom)
    values = np.where(is_inside, image.astype(np.float32), np.nan)
    row_count = len(image) // _BLOCK_SIDE
    blocks = (
        resize_image(values[: row_count * _BLOCK_SIDE], (row_count, image.shape[1] // _BLOCK_SIDE))
        if row_count
        else values
    )
    blocks = blocks[np.isfinite(blocks)]
    background, bright = map(float, np.quantile(blocks, QUANTILES)) if len(blocks) else (0.0, 0.0)
    gain = (BRIGHT_LEVEL - BACKGROUND_LEVEL) / (bright - background) if bright > background else 0.0
    return np.where(is_inside, ((values - background) * gain + BACKGROUND_LEVEL).clip(0, 1), BACKGROUND_LEVEL)
