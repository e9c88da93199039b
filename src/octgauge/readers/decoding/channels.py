"""Conversion between RGB and grayscale frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from octgauge.readers.intensity import to_display_uint8


def drop_equal_channels(frame: np.ndarray) -> np.ndarray:
    """Return rows x columns for a grayscale image that was saved as RGB; any other frame unchanged."""
    if frame.ndim == 2:
        return frame
    red, green, blue = cv2.split(frame) if frame.dtype in (np.uint8, np.uint16) else np.moveaxis(frame, -1, 0)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else frame


def to_grayscale(frame: np.ndarray) -> np.ndarray:
    """Return the luma of rows x columns x RGB; a grayscale frame unchanged."""
    if frame.ndim == 2:
        return frame
    supported = frame if frame.dtype in (np.uint8, np.uint16) else frame.astype(np.float32)
    return cv2.cvtColor(np.ascontiguousarray(supported), cv2.COLOR_RGB2GRAY)


def stack_colour_frames(frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray | None:
    """Return uint8 frames x rows x columns x RGB, or None if the first frame is grayscale."""
    if frames[0].ndim == 2:
        return None
    rgb_frames = [frame if frame.ndim == 3 else np.dstack([frame] * 3) for frame in frames]
    return to_display_uint8(np.stack(rgb_frames), linear=False)
