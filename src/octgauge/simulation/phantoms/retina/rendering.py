"""Render the B-scans of a `Retina` as a Spectralis displays them."""

import cv2
import numpy as np

from octgauge.core.segmentation import LESION_NAMES
from octgauge.simulation.phantoms.retina.anatomy import Retina, compute_gaussian

# Gray level against layer coordinate, where boundary k lies at k; after healthy Spectralis scans.
_LAYER_COORDINATES, _GRAY_LEVELS = np.array(
    [
        (-1, 15), (-0.2, 18), (0, 90), (0.2, 170), (0.5, 190), (0.85, 180),  # vitreous, nerve fibres
        (1, 150), (1.15, 120), (1.45, 122), (1.7, 136), (1.9, 134),  # ganglion cells, inner plexiform
        (2, 116), (2.25, 92), (2.75, 90), (3, 108), (3.25, 126), (3.75, 126),  # INL, outer plexiform
        (4, 96), (4.15, 68), (4.66, 60), (4.78, 104), (4.89, 70),  # ONL with the limiting membrane
        (5, 125), (5.2, 200), (5.4, 215), (5.8, 160),  # ellipsoid zone, outer segments
        (6, 178), (6.2, 208), (6.45, 198), (6.65, 214), (6.85, 200),  # pigment epithelium
        (7, 160), (7.05, 118), (7.2, 98), (7.5, 60), (8, 26), (9, 8), (10, 3),  # choroid, sclera
    ]
).T  # fmt: skip
_VITREOUS_UM = 40  # from coordinate -1 to the ILM
_CHOROID_UM = 220  # per unit of coordinate below Bruch's membrane


def render_bscan(
    retina: Retina,
    index: int,
    boundaries: np.ndarray,
    row_count: int,
    pixel_um: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return B-scan `index` and its lesion mask, both uint8. `pixel_um` is (lateral, axial)."""
    lateral_um, axial_um = pixel_um
    shape = (row_count, boundaries.shape[1])
    rows = np.arange(row_count, dtype=np.float32)[:, None] + 0.5

    def generate_texture(width_um: float, height_um: float) -> np.ndarray:
        return _generate_smooth_noise(shape, (width_um / lateral_um, height_um / axial_um), rng)

    coordinate = _compute_layer_coordinate(
        boundaries, _sum_lesion_rows(retina, index, axial_um), rows, axial_um
    )
    image = np.interp(coordinate, _LAYER_COORDINATES, _GRAY_LEVELS).astype(np.float32)
    choroid = np.clip(12 * (coordinate - 7.04), 0, 1)
    image *= 1 + choroid * (0.2 * generate_texture(55, 22) + 0.2 * generate_texture(150, 60))

    mask = np.zeros(shape, np.uint8)
    height_um = (boundaries[-1] - rows) * axial_um
    for lesion in retina.lesions:
        if (lesion.top_um[index] > lesion.bottom_um[index]).any():
            inside = (height_um > lesion.bottom_um[index]) & (height_um < lesion.top_um[index])
            mask[inside] = LESION_NAMES.index(lesion.name) + 1
            image[inside] = lesion.gray_level + lesion.texture * generate_texture(60, 25)[inside]
    if retina.atrophy[index].any():
        # The outer bands are lost, and the light that the RPE would absorb reaches the choroid.
        outer_bands = compute_gaussian(coordinate - 5.6, 0.9)
        transmission = np.clip(8 * (coordinate - 7), 0, 1) * np.minimum(0.7 * image + 12, 60)
        image += retina.atrophy[index] * (transmission - 0.45 * outer_bands * image)
    if retina.disc[index].any():
        below_ilm_um = (rows - boundaries[0]) * axial_um
        nerve_head = 6 + 175 * np.exp(-((np.maximum(below_ilm_um, 0) / 330) ** 2))
        nerve_head *= 1 + 0.1 * generate_texture(70, 70)
        image += retina.disc[index] * np.clip(below_ilm_um / 12, 0, 1) * (nerve_head - image)
    shadow = 0.45 * np.clip((coordinate - 1.8) / 2, 0, 1) - 0.35 * compute_gaussian(coordinate - 1.2, 0.4)
    image *= 1 - retina.vessel_cover[index].astype(np.float32) * shadow

    blurred = cv2.GaussianBlur(image, (0, 0), sigmaX=0.6, sigmaY=2.3 / axial_um)
    speckle = _generate_smooth_noise(shape, (1.0, 1.5), rng)
    blurred += speckle * np.minimum(1 + 0.7 * blurred, 9 + 0.02 * blurred)
    return blurred.clip(0, 255).round().astype(np.uint8), mask


def _generate_smooth_noise(
    shape: tuple[int, int], grain_px: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Noise of about unit standard deviation, with grains of (width, height) `grain_px`."""
    coarse_shape = (int(shape[0] / grain_px[1]) + 2, int(shape[1] / grain_px[0]) + 2)
    noise = rng.standard_normal(coarse_shape, dtype=np.float32)
    return cv2.resize(noise, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def _sum_lesion_rows(retina: Retina, index: int, axial_um: float) -> np.ndarray:
    """Layers x columns: the rows at the bottom of each layer that lesions fill."""
    lesion_rows = np.zeros(retina.layers_um[:, index].shape, np.float32)
    for lesion in retina.lesions:
        if lesion.lifted_layer is not None:
            lesion_rows[lesion.lifted_layer] += (lesion.top_um[index] - lesion.bottom_um[index]) / axial_um
    return lesion_rows


def _compute_layer_coordinate(
    boundaries: np.ndarray, lesion_rows: np.ndarray, rows: np.ndarray, axial_um: float
) -> np.ndarray:
    """Each pixel's position among the boundaries, on the scale of `_LAYER_COORDINATES`."""
    knots = np.vstack(
        [boundaries[0] - _VITREOUS_UM / axial_um, boundaries, boundaries[-1] + 3 * _CHOROID_UM / axial_um]
    )
    bottoms = knots[1:] - np.pad(lesion_rows, ((1, 1), (0, 0)))
    coordinate = np.full((len(rows), boundaries.shape[1]), -1, np.float32)
    for top, bottom, span in zip(knots[:-1], bottoms, [1] * 8 + [3], strict=True):
        first_row = max(int(top.min()), 0)
        coordinate[first_row:] += span * np.clip((rows[first_row:] - top) / (bottom - top), 0, 1)
    return coordinate
