"""Augmentations of square float32 angiograms that the perfusion and FAZ samples share."""

import cv2
import numpy as np

from octgauge.octa.segmentation.preprocessing import resample_angiogram
from octgauge.simulation.degradations.angiogram.noise import generate_speckle
from octgauge.simulation.degradations.bscan.export_faults import compress_jpeg
from octgauge.simulation.phantoms.angiogram import generate_smooth_field


def build_disc_kernel(diameter: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def apply_dihedral_transform(planes: np.ndarray, index: int) -> np.ndarray:
    """Apply symmetry `index` (0 to 7) of the square to the last two axes."""
    return np.ascontiguousarray(np.rot90(planes[..., :: 1 - 2 * (index % 2)], index // 2, (-2, -1)))


def simulate_export(image: np.ndarray, rng: np.random.Generator, probability: float = 0.3) -> np.ndarray:
    """Change the gamma, the size and the JPEG quality, each with `probability`, and round to 8 bits."""
    shape = image.shape
    if rng.random() < probability:
        image = image ** np.float32(np.exp(rng.uniform(-0.7, 0.7)))
    if rng.random() < probability:
        method = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC)[rng.integers(3)]
        scale = np.exp(rng.uniform(-0.75, 0.4))
        image = np.clip(cv2.resize(image, None, fx=scale, fy=scale, interpolation=method), 0, 1)
    image = cv2.convertScaleAbs(image, alpha=255)
    if rng.random() < probability:
        image = compress_jpeg(image, int(rng.integers(25, 95)))
    return resample_angiogram(image, shape)


def add_flow_speckle(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Multiply by speckle, as in a wide field that samples each capillary once. Bright vessels saturate."""
    contrast = rng.uniform(0.15, 0.9) * np.clip(1.15 - image / max(float(image.max()), 1e-3), 0, 1)
    return np.clip(image * (1 + contrast * (generate_speckle(image.shape, rng) - 1)), 0, 1)


def attenuate_capillaries(image: np.ndarray, attenuation: np.ndarray) -> np.ndarray:
    """Remove the fraction `attenuation` of the signal, except in large vessels, whose signal is saturated."""
    return image * (1 - attenuation * np.clip(1.4 - 1.4 * image / max(float(image.max()), 1e-3), 0, 1))


def vary_illumination(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a gain that drifts over the image and from line to line, and sometimes a contrast stretch."""
    size = len(image)
    line_gain = rng.exponential(0.04) * rng.standard_normal((size, 1), np.float32)
    drift = rng.uniform(0, 0.25) * generate_smooth_field(rng, size, rng.uniform(2, 5))
    image = image * np.exp(drift + (line_gain if rng.random() < 0.7 else line_gain.T))
    if rng.random() < 0.3:
        ordered = np.sort(image[::4, ::4], axis=None)
        low, high = ordered[(rng.uniform((0, 0.8), (0.4, 1)) * len(ordered)).astype(int)]
        image = (image - low) / max(high - low, 0.05)
    return np.clip(image, 0, 1)


def close_capillaries(
    image: np.ndarray, preserved: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Add patches of non-perfusion outside `preserved`. Return the image and each pixel's closed fraction."""
    size = len(image)
    score = generate_smooth_field(rng, size, np.exp(rng.uniform(1.1, 3.3)))
    score += 0.3 * generate_smooth_field(rng, size, 35)
    closed = np.clip((score - rng.uniform(-0.3, 1.5)) * rng.uniform(4, 15), 0, 1) * (1 - preserved)
    floor = float(np.quantile(image[::4, ::4], rng.uniform(0.005, 0.15))) * min(1, rng.uniform(0.3, 2))
    grain = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (3, 3), rng.uniform(0.3, 0.9))
    background = floor + rng.uniform(0.05, 0.4) * float(image.std()) * grain
    background += max(0.0, rng.uniform(-0.15, 0.12)) * (image - floor)
    return np.clip(image + closed * (background - image), 0, 1), closed
