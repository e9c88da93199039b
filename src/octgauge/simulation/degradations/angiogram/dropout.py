"""Capillary dropout due to disease. It is not an artifact, and the grader is trained not to grade it."""

import cv2
import numpy as np

from octgauge.simulation.degradations.angiogram.region_artifacts import (
    build_coordinate_grid,
    detect_large_vessels,
    estimate_fovea_position,
    generate_smooth_noise,
)


def simulate_capillary_dropout(image: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Close the capillaries in `fraction` of a float32 angiogram, in patches and around the FAZ.

    Unlike a shadow's, the edges are sharp and ragged, and the large vessels that cross stay bright.
    """
    x, y = build_coordinate_grid(image.shape)
    fovea_x, fovea_y = estimate_fovea_position(image)
    closure_score = generate_smooth_noise(image.shape, int(rng.integers(4, 14)), rng)
    closure_score += rng.uniform(0.1, 0.5) * generate_smooth_noise(image.shape, 30, rng)
    closure_score += max(0.0, rng.uniform(-2, 6)) * np.exp(-((x - fovea_x) ** 2 + (y - fovea_y) ** 2) / 0.02)
    if rng.random() < 0.25:  # a branch occlusion affects one sector
        closure_score += rng.uniform(-5, 5) * x + rng.uniform(-5, 5) * y
    closed = (closure_score > np.quantile(closure_score[::4, ::4], 1 - fraction)).astype(np.float32)
    closed = cv2.GaussianBlur(closed, (0, 0), image.shape[1] * rng.uniform(0.002, 0.008))
    closed *= 1 - detect_large_vessels(image)
    floor = float(np.quantile(image[::3, ::3], 0.04)) * rng.uniform(0.3, 1.5)
    residual = rng.uniform(0, 0.2)
    empty = (1 - residual) * floor * (1 + rng.uniform(0, 0.4) * rng.standard_normal(image.shape, np.float32))
    diseased = image + closed * (empty + residual * image - image)
    for _ in range(rng.integers(0, 12)):  # microaneurysms
        spot = (rng.random(2) * image.shape[::-1]).astype(int).tolist()
        cv2.circle(diseased, spot, max(1, image.shape[1] // 200), float(image.max()), -1)
    return np.clip(diseased, 0, 1)
