"""Training samples for the locator: a retina at any size and position in a frame of any depth."""

import cv2
import numpy as np

from octgauge.core.pixels import resize_image, to_float32
from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.segmentation.preprocessing import THUMBNAIL_SHAPE, normalize_intensity
from octgauge.training.layers.sources import Source
from octgauge.training.layers.synthesis import imaging
from octgauge.training.layers.synthesis.drawing import (
    Random,
    draw_log_uniform,
    generate_bell,
    generate_noise,
    generate_smooth_noise,
    warp_image,
)
from octgauge.training.layers.synthesis.sample import Sample

MAX_FRAME_ROWS = 1800  # 7 mm at the native sampling


def synthesize_thumbnail(scan: Source | Sample, rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """Return a normalized thumbnail, and the fraction of each pixel that is retina (NaN where unknown)."""
    height, width = THUMBNAIL_SHAPE
    source_rows = len(scan.image)
    columns = ((np.arange(width) + 0.5) * scan.image.shape[1] / width).astype(int)
    ilm, bruch = scan.boundaries[[0, -1]][:, columns]
    extent = max(float(bruch.max() - ilm.min()), 60)
    frame_rows = (
        rng.uniform(380, 800) if rng.random() < 0.5 else draw_log_uniform(rng, 1.1 * extent, MAX_FRAME_ROWS)
    )
    small = to_float32(resize_image(scan.image, (max(round(source_rows * height / frame_rows), 2), width)))
    zoom = len(small) / source_rows
    ilm, bruch = ilm * zoom, bruch * zoom

    x, steepness = np.linspace(-1, 1, width), zoom * (3 if rng.random() < 0.25 else 1)
    shift = steepness * (rng.normal(0, 30) * x - rng.normal(10, 25) * x**2)
    if rng.random() < 0.2:  # a circle scan undulates
        shift += zoom * rng.uniform(5, 30) * generate_smooth_noise(rng, width, rng.uniform(12, 30))
    highest, lowest = -(ilm + shift).min(), height - (bruch + shift).max()
    position = (
        rng.uniform(0, 1) * (lowest - highest) if rng.random() < 0.85 else -rng.uniform(0, extent * zoom)
    )
    shift += highest + position
    rows = (np.arange(-height, height)[:, None] - shift).astype(np.float32)
    image = warp_image(small, rows, np.arange(width))
    # Outside the source, fade to its background.
    outside = np.maximum(np.maximum(-rows * 4, rows - len(small)), 0) / (rng.uniform(5, 60) * zoom)
    background = float(np.quantile(small, 0.1))
    image = background + (image - background) * np.exp(-np.minimum(outside, 20))
    target = (rows + 1 - ilm).clip(0, 1) * (bruch - rows).clip(0, 1)
    if position < 0 and rng.random() < 0.5:  # folded over at the zero delay
        image, target = np.maximum(image, image[::-1]), np.maximum(target, target[::-1])
    image, target = _vary_appearance(image[height:], rng), target[height:]
    if rng.random() < 0.3:
        top, bottom = imaging.pad_edges(image, rng)
        target *= (np.arange(height)[:, None] > top) & (np.arange(height)[:, None] < bottom)
    status = scan.status[columns]
    target[:, np.isin(status, (ColumnStatus.PADDING, ColumnStatus.DARK))] = 0
    target[:, ~np.isin(status, (ColumnStatus.NONE, ColumnStatus.PADDING, ColumnStatus.DARK))] = np.nan
    order = rng.choice([-1, 1])
    return normalize_intensity(image)[:, ::order], target[:, ::order]


def _vary_appearance(image: np.ndarray, rng: Random) -> np.ndarray:
    height, width = image.shape
    image = np.minimum(image.clip(0) ** draw_log_uniform(rng, 0.6, 1.6) * draw_log_uniform(rng, 0.6, 2), 1)
    if rng.random() < 0.3:  # the noise floor varies with depth
        image += rng.uniform(0, 0.06) * generate_smooth_noise(rng, height, rng.uniform(30, 130))[:, None]
    if rng.random() < 0.15:
        image *= 1 - rng.uniform(0.3, 0.9) * generate_bell(width, rng.uniform(0, width), rng.uniform(2, 8))
    if rng.random() < 0.1:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 2))
    image += generate_noise(rng, image.shape, 0.3, 0.3) * draw_log_uniform(rng, 0.002, 0.06)
    for _ in range(rng.integers(5) * (rng.random() < 0.35)):  # captions, icons and fixed-pattern lines
        top, left = rng.integers(height), rng.integers(-8, width)
        part = image[top : top + rng.integers(1, 7), max(left, 0) : max(left + rng.integers(2, width), 0)]
        part += rng.uniform(0.05, 0.6) * np.abs(generate_noise(rng, part.shape, 0.3, 0.3) + rng.uniform(0, 1))
    return image.clip(0, 1).astype(np.float32)
