"""Intensity normalization, so that the networks' input does not depend on a B-scan's gain and offset."""

import cv2
import numpy as np

from octgauge.core.pixels import resize_image

THUMBNAIL_SHAPE = (128, 64)
OUT_OF_FRAME_LEVEL, MIN_LEVEL = 0.0, 0.08  # distinct, so that the network sees the frame's edge
DARK_LEVEL, BRIGHT_LEVEL = 0.2, 0.7  # room on both sides, so that noise is not clipped
_QUANTILES = (0.1, 0.98)
_PADDING_RANGE = (0.004, 0.94)  # of the image's range; blocks outside it may be black or white padding
_BLOCK_SIDE = 4


def normalize_intensity(image: np.ndarray, in_frame: np.ndarray | None = None) -> np.ndarray:
    """Map two quantiles of an image's block means to `DARK_LEVEL` and `BRIGHT_LEVEL`.

    Parameters
    ----------
    image
        Rows x columns of any numeric type; both are multiples of 4.
    in_frame
        False for pixels that lie outside the B-scan; they get `OUT_OF_FRAME_LEVEL`.

    Returns
    -------
    np.ndarray
        Float32 in [0, 1].
    """
    image = image.astype(np.float32)
    blocks = resize_image(image, (image.shape[0] // _BLOCK_SIDE, image.shape[1] // _BLOCK_SIDE))
    if in_frame is not None:
        blocks = blocks[in_frame[_BLOCK_SIDE // 2 :: _BLOCK_SIDE, _BLOCK_SIDE // 2 :: _BLOCK_SIDE]]
    levels, gain, dark = np.sort(blocks, axis=None), 0.0, 0.0
    if len(levels):
        first, end = np.searchsorted(
            levels, levels[0] + (levels[-1] - levels[0]) * np.array(_PADDING_RANGE, np.float32)
        )
        levels = levels[first:end] if end - first > len(levels) / 8 else levels
        dark, bright = (float(levels[int(quantile * len(levels))]) for quantile in _QUANTILES)
        gain = (BRIGHT_LEVEL - DARK_LEVEL) / (bright - dark) if bright > dark else 0.0
    image *= gain
    image += DARK_LEVEL - gain * dark
    np.clip(image, MIN_LEVEL, 1, out=image)
    if in_frame is not None:
        image[~in_frame] = OUT_OF_FRAME_LEVEL
    return image


def create_thumbnail(bscan: np.ndarray) -> np.ndarray:
    """Return the locator's input: the whole frame at `THUMBNAIL_SHAPE`, normalized."""
    # Exact halving is several times faster than area averaging by an arbitrary factor.
    while bscan.shape[0] >= 2 * THUMBNAIL_SHAPE[0] and bscan.shape[1] >= 2 * THUMBNAIL_SHAPE[1]:
        bscan = cv2.resize(bscan, (bscan.shape[1] // 2, bscan.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return normalize_intensity(resize_image(bscan.astype(np.float32), THUMBNAIL_SHAPE))
