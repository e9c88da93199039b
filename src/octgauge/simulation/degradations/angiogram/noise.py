"""En face images with little or no flow signal: a weak acquisition, an avascular slab, or noise alone."""

import cv2
import numpy as np

from octgauge.simulation.degradations.angiogram.region_artifacts import (
    build_coordinate_grid,
    generate_smooth_noise,
)


def generate_speckle(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return non-negative float32 noise of unit mean, with a random skewness and grain size."""
    grain_px = np.exp(rng.uniform(-0.3, 0.7) + rng.normal(0, 0.1, 2))
    coarse_shape = np.ceil(np.divide(shape, grain_px)).astype(int).tolist()
    if rng.random() < 0.15:
        coarse = rng.random(coarse_shape, np.float32)
    else:
        coarse = rng.standard_exponential(coarse_shape, np.float32) ** np.float32(rng.uniform(0.3, 1.3))
    if rng.random() < 0.3:  # devices smooth the decorrelation signal and subtract a noise floor
        coarse = cv2.GaussianBlur(coarse, (0, 0), rng.uniform(0.4, 0.9))
        coarse = np.maximum(coarse - np.float32(rng.uniform(0.2, 0.9)) * coarse.mean(), 0)
    interpolation = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    speckle = np.maximum(cv2.resize(coarse, shape[::-1], interpolation=interpolation), 0)
    return speckle / speckle.mean()


def simulate_weak_signal(image: np.ndarray, noise_fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Replace `noise_fraction` of a float32 angiogram's signal with speckle of the same mean."""
    speckle = float(image.mean()) * generate_speckle(image.shape, rng)
    return np.clip(image + np.float32(noise_fraction) * (speckle - image), 0, 1)


def simulate_avascular_slab(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the slab below a float32 angiogram: speckle, at most modulated by the projection of its flow."""
    if rng.random() < 0.03:
        return np.full_like(image, rng.random())
    if rng.random() < 0.1:
        gaussian = rng.uniform(0.1, 0.6) + rng.uniform(0.03, 0.3) * rng.standard_normal(image.shape)
        return np.clip(gaussian, 0, 1).astype(np.float32)
    log_gain = rng.uniform(0, 0.25) * generate_smooth_noise(image.shape, int(rng.integers(3, 9)), rng)
    log_gain += rng.exponential(0.03) * rng.standard_normal((len(image), 1), np.float32)
    if rng.random() < 0.6:  # the projection is strongest in the parafovea, and absent below the FAZ
        radius = np.hypot(*build_coordinate_grid(image.shape))
        log_gain += rng.uniform(0, 0.8) * np.exp(-((radius / rng.uniform(0.2, 0.45)) ** 2))
        projection = cv2.GaussianBlur(image, (0, 0), rng.uniform(2, 6)) / max(float(image.mean()), 1e-3)
        log_gain += rng.uniform(0, 0.5) * np.log(np.clip(projection, 0.1, 1.15))
    gain = np.exp(log_gain - log_gain.mean()) * rng.uniform(0.08, 0.4)
    return np.clip(gain * generate_speckle(image.shape, rng), 0, 1).astype(np.float32)
