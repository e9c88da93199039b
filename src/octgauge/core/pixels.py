"""Conversion between pixel data types, resizing and smoothing."""

import cv2
import numpy as np


def to_float32(pixels: np.ndarray) -> np.ndarray:
    """Scale unsigned integers to float32 in [0, 1]. Floats are assumed to be in that range."""
    if pixels.dtype.kind == "u":
        return np.multiply(pixels, np.float32(1 / np.iinfo(pixels.dtype).max), dtype=np.float32)
    return pixels.astype(np.float32, copy=False)


def to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Scale unsigned integers, or floats in [0, 1], to uint8."""
    return (
        pixels if pixels.dtype == np.uint8 else np.rint(255 * to_float32(pixels).clip(0, 1)).astype(np.uint8)
    )


def resize_image(image: np.ndarray, shape: tuple[int, ...], *, cubic: bool = False) -> np.ndarray:
    """Resize by area averaging along an axis that shrinks, and by interpolation along one that grows.

    Parameters
    ----------
    image
        Rows x columns, with an optional channel axis.
    shape
        The rows and columns of the result.
    cubic
        Interpolate bicubically, not bilinearly. Floats can then overshoot their range.

    Returns
    -------
    np.ndarray
        The same dtype; `image` itself if it has that shape already.
    """
    size = (shape[1], shape[0])
    # OpenCV averages only if no axis grows, so shrink first.
    shrunk_size = (min(size[0], image.shape[1]), min(size[1], image.shape[0]))
    if shrunk_size != image.shape[1::-1]:
        image = cv2.resize(image, shrunk_size, interpolation=cv2.INTER_AREA)
    if shrunk_size == size:
        return image
    return cv2.resize(image, size, interpolation=cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR)


def smooth_known_values(
    image: np.ndarray, sigma_px: float, *, min_weight: float | None = None, along_rows_only: bool = False
) -> np.ndarray:
    """Return the Gaussian mean of the finite values around each pixel, as float32.

    Parameters
    ----------
    image
        Rows x columns, NaN where unknown.
    min_weight
        If given, any pixel gets a value where this fraction of the Gaussian lies on finite values, and NaN
        elsewhere. By default, exactly the unknown pixels are NaN.
    along_rows_only
        Smooth each row by itself.
    """
    is_known = np.isfinite(image)
    total, weight = (
        cv2.GaussianBlur(
            plane.astype(np.float32), (0, int(along_rows_only)), sigma_px, borderType=cv2.BORDER_CONSTANT
        )
        for plane in (np.where(is_known, image, 0), is_known)
    )
    return total / np.where(is_known if min_weight is None else weight >= min_weight, weight, np.nan)
