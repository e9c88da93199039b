"""Graphics that a device's viewer draws over an exported angiogram."""

import cv2
import numpy as np


def draw_viewer_overlay(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a crosshair, a short cross, or a sector grid on a float32 angiogram, solid, dashed or blended."""
    size = np.array(image.shape[::-1])
    centre = size * (0.5 + rng.normal(0, rng.choice([0.02, 0.12]), 2))
    thickness = int(rng.choice([1, 1, 2, 3]) * max(1, round(size[0] / 512)))
    strokes = np.zeros(image.shape, np.uint8)
    kind = rng.choice(["crosshair", "cross", "grid"], p=(0.5, 0.2, 0.3))
    outer_radius = size[0] * (rng.uniform(0.02, 0.12) if kind == "cross" else 1)
    inner_radius = 0.0
    angle = rng.uniform(0, np.pi) if rng.random() < 0.15 else 0.0
    if kind == "grid":
        inner_radius, angle = size[0] / rng.choice([6, 12]), np.pi / 4
        for radius in inner_radius * np.array([1, 3, 6]):
            cv2.circle(strokes, centre.astype(int).tolist(), int(radius), 255, thickness, cv2.LINE_AA)
    for direction in angle + np.pi / 2 * np.arange(4):
        unit = np.round([np.cos(direction), np.sin(direction)], 6)
        start, end = (
            (centre + radius * unit).astype(int).tolist() for radius in (inner_radius, outer_radius)
        )
        cv2.line(strokes, start, end, 255, thickness)
    alpha = strokes * np.float32((1 if rng.random() < 0.7 else rng.uniform(0.3, 0.8)) / 255)
    if rng.random() < 0.2:
        alpha *= np.indices(image.shape).sum(0) // rng.integers(3, 9) % 2
    return image + alpha * (np.float32(np.clip(rng.uniform(-0.1, 1.2), 0, 1)) - image)
