"""The paper's study written the obvious way: eager float32 torch, SciPy filters and a NumPy decoder."""

import math

import numpy as np
import torch
from scipy import ndimage

from octgauge.simulation.degradations.conditions import build_conditions
from octgauge.simulation.degradations.ladders import STANDARD


def degrade_image(image: np.ndarray, family: str, strength: float, rng: np.random.Generator) -> np.ndarray:
    height, width = image.shape
    if family == "speckle":
        image = image * (1 + strength * rng.standard_normal(image.shape))
    elif family == "gaussian":
        image = image + strength * rng.standard_normal(image.shape)
    elif family == "defocus":
        image = ndimage.gaussian_filter(image, strength, mode="nearest", radius=math.ceil(2 * strength))
    elif family == "contrast":
        image = image.mean() + strength * (image - image.mean())
    elif family == "attenuation":
        image = strength * image
    elif family == "shadow":
        distance = (np.arange(width) - rng.integers(width)) / (0.06 * width)
        image = image * (1 - strength * np.exp(-(distance**2) / 2))
    elif family == "axial":
        coarse = ndimage.zoom(
            ndimage.gaussian_filter1d(image, (strength - 1) / 2, axis=0), (1 / strength, 1), order=1
        )
        image = ndimage.zoom(coarse, (height / len(coarse), 1), order=1)
    return image.clip(0, 1).astype(np.float32)


def decode_labels(labels: np.ndarray, class_count: int) -> np.ndarray:
    height, width = labels.shape
    states = np.arange(class_count)[:, None]
    costs = np.full((height, class_count, width), np.inf)
    costs[0, 0] = 0
    for row in range(1, height):
        costs[row] = np.minimum.accumulate(costs[row - 1]) + (labels[row] != states)
    path = np.full((height, width), class_count - 1)
    for row in range(height - 2, -1, -1):
        path[row] = np.where(states <= path[row + 1], costs[row], np.inf).argmin(axis=0)
    return np.stack([(path <= k).sum(axis=0) for k in range(class_count - 1)])


def score_boundaries(predicted: np.ndarray, truth: np.ndarray, height: int) -> tuple[float, float]:
    valid = np.isfinite(truth).all(axis=0)
    centres = np.arange(height)[:, None, None] + 0.5
    predicted_regions, true_regions = (
        (boundaries[:, valid] <= centres).sum(axis=1) for boundaries in (predicted, truth)
    )
    regions = [(predicted_regions == k, true_regions == k) for k in range(1, len(truth))]
    dice = np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in regions])
    return np.abs(predicted - truth)[:, valid].mean(), dice


def run_study(
    network: torch.nn.Module, image: np.ndarray, truth: np.ndarray, families: str
) -> list[tuple[float, float]]:
    """MAE and Dice of every evaluation of one B-scan, the clean one first."""
    rng, results = np.random.default_rng(0), []
    height, width = image.shape
    for condition in build_conditions(STANDARD, families):
        for _ in condition.realizations:
            degraded = degrade_image(image, condition.family, condition.parameter, rng)
            padded = np.pad(degraded, ((0, -height % 8), (0, -width % 8)), "edge")
            with torch.no_grad():
                scores = network(torch.from_numpy(padded)[None, None])[0, :, :height, :width]
            results.append(
                score_boundaries(decode_labels(scores.numpy().argmax(axis=0), len(scores)), truth, height)
            )
    return results
