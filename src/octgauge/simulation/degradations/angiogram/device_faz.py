"""A device's faulty outline of the foveal avascular zone."""

import cv2
import numpy as np

from octgauge.core.errors import SettingsError
from octgauge.octa.masks import build_slab_masks
from octgauge.octa.quality.device_faz import extract_device_faz_mask
from octgauge.octa.segmentation.vessels import segment_slab

_TOO_LARGE, _TOO_SMALL = (1.5, 1.8), (0.35, 0.55)  # of the true radius


def simulate_faz_segmentation(
    image: np.ndarray, grade: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The outline leaks through a gap in the capillary ring, or stops at noise, in `grade` quarter-circles.

    Returns a FAZ area map, and a mask of where it is wrong. `image` is an angiogram or a true area map.
    """
    true = _extract_reference_faz(image)
    centre_y, centre_x = np.argwhere(true).mean(0)
    y, x = np.indices(true.shape) - np.array([centre_y, centre_x])[:, None, None]
    quarter = (np.arctan2(y, x) // (np.pi / 2) - rng.integers(4)) % 4
    scale = np.where(quarter < grade, rng.uniform(*(_TOO_LARGE if rng.random() < 0.6 else _TOO_SMALL)), 1)
    source = np.dstack([centre_x + x / scale, centre_y + y / scale]).astype(np.float32)
    drawn = cv2.remap(true.astype(np.uint8), source[..., 0], source[..., 1], cv2.INTER_NEAREST) > 0
    return drawn.astype(np.float32), drawn ^ true


def _extract_reference_faz(image: np.ndarray) -> np.ndarray:
    mask = extract_device_faz_mask(image)
    if mask is None:
        mask = build_slab_masks(segment_slab(image)).get("faz")
    if mask is None or not mask.any():
        raise SettingsError("faz_segmentation needs an image with a detectable FAZ, and none was found.")
    return mask
