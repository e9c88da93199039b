"""The seven degradation families of the crash-test paper."""

import math

import cv2
import numpy as np
from PIL import Image

from octgauge.core.pixels import to_float32

SHADOW_WIDTH = 0.06  # of the image's width; the paper's text does not give it


def add_speckle(image: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Interference between scatterers: noise in proportion to the signal."""
    noisy = rng.standard_normal(image.shape, dtype=np.float32)
    noisy *= deviation
    noisy += 1
    noisy *= to_float32(image)
    return _clip_in_place(noisy)


def add_gaussian_noise(image: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Detector noise, the same at every brightness."""
    noisy = rng.standard_normal(image.shape, dtype=np.float32)
    noisy *= deviation
    noisy += to_float32(image)
    return _clip_in_place(noisy)


def blur_image(image: np.ndarray, sigma_px: float, rng: np.random.Generator | None = None) -> np.ndarray:
    """A beam out of focus: Gaussian blur."""
    size = 2 * math.ceil(2 * sigma_px) + 1
    blurred = cv2.GaussianBlur(to_float32(image), (size, size), sigma_px, borderType=cv2.BORDER_REPLICATE)
    return _clip_in_place(blurred)


def reduce_contrast(image: np.ndarray, retained: float, rng: np.random.Generator | None = None) -> np.ndarray:
    """Scattering media: every value moves towards the image's mean."""
    image = to_float32(image)
    compressed = image * np.float32(retained)
    compressed += np.float32((1 - retained) * image.mean(dtype=np.float64))
    return _clip_in_place(compressed)


def scale_signal(image: np.ndarray, gain: float, rng: np.random.Generator | None = None) -> np.ndarray:
    """Media opacity: the whole image is multiplied by `gain`."""
    return _clip_in_place(to_float32(image) * np.float32(gain))


def add_shadow(image: np.ndarray, depth: float, rng: np.random.Generator) -> np.ndarray:
    """A floater or an opacity darkens the columns around a random one."""
    width = image.shape[1]
    distance = (np.arange(width) - rng.integers(width)) / (SHADOW_WIDTH * width)
    return _clip_in_place(to_float32(image) * (1 - depth * np.exp(-(distance**2) / 2)).astype(np.float32))


def reduce_axial_resolution(
    image: np.ndarray, factor: float, rng: np.random.Generator | None = None
) -> np.ndarray:
    """A narrower spectrum: fewer rows, resampled to the same height."""
    image = to_float32(image)
    height, width = image.shape
    # Pillow's bilinear filter widens when it shrinks, as MATLAB's does; OpenCV's would alias.
    coarse = Image.fromarray(image).resize((width, max(1, round(height / factor))), Image.Resampling.BILINEAR)
    return _clip_in_place(np.array(coarse.resize((width, height), Image.Resampling.BILINEAR)))


def _clip_in_place(image: np.ndarray) -> np.ndarray:
    return np.clip(image, 0, 1, out=image)
