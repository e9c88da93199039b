"""Training samples for the FAZ: outlines at every scale and shape, and dark patches as hard negatives."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.octa.segmentation.preprocessing import INPUT_SIZE, normalize_tone, resample_angiogram
from octgauge.simulation.degradations.angiogram.noise import (
    generate_speckle,
    simulate_avascular_slab,
    simulate_weak_signal,
)
from octgauge.simulation.degradations.angiogram.overlays import draw_viewer_overlay
from octgauge.simulation.phantoms.angiogram import generate_smooth_field
from octgauge.training.vessels.augmentation import (
    add_flow_speckle,
    attenuate_capillaries,
    close_capillaries,
    simulate_export,
    vary_illumination,
)


@dataclass(frozen=True, eq=False)
class FazCase:
    """`levels` holds rows x columns x (image, mask), uint8, each level smaller than the last."""

    levels: tuple[np.ndarray, ...]
    centre: np.ndarray  # (x, y) in pixels of the first level
    radius_px: float
    is_deep: bool


def build_faz_case(image: np.ndarray, mask: np.ndarray, slab: str) -> FazCase:
    sizes = (INPUT_SIZE, round(0.62 * INPUT_SIZE))
    levels = [
        np.dstack([resample_angiogram(plane, (size, size)) for plane in (image, mask)]) for size in sizes
    ]
    rows, columns = np.nonzero(levels[0][..., 1] > 0.5)
    centre = np.array([columns.mean(), rows.mean()]) if len(rows) else np.full(2, INPUT_SIZE / 2)
    return FazCase(
        tuple(cv2.convertScaleAbs(level, alpha=255) for level in levels),
        centre,
        np.sqrt(len(rows) / np.pi),
        slab.startswith("deep"),
    )


def draw_faz_sample(case: FazCase, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return (tone-normalized image, FAZ mask) x `size` x `size`."""
    is_peripheral = rng.random() < 0.13
    image, mask = _sample_warped_window(case, size, is_peripheral, rng)
    if mask.sum() > 100:
        if rng.random() < 0.22:
            image, mask = _extend_faz(image, mask, rng)
        if case.is_deep and rng.random() < 0.3:  # in a superficial slab, such a rim is the capillary ring
            image = _add_projection_haze(image, mask, rng)
        if rng.random() < 0.25:
            image = _dim_parafovea(image, mask, rng)
    elif mask.max() == 0 and rng.random() < 0.25:
        image = _add_optic_disc(image, rng)
    elif mask.max() == 0 and rng.random() < 0.1:
        image = simulate_avascular_slab(image, rng)
    if rng.random() < (0.4 if is_peripheral else 0.12):
        near_faz = cv2.dilate(mask, np.ones((21, 21), np.uint8))
        bright = cv2.GaussianBlur(image, (5, 5), 0) > image.mean() + 1.5 * image.std()
        image = close_capillaries(image, np.maximum(near_faz, bright), rng)[0]
    if rng.random() < (0.5 if is_peripheral else 0.2):
        image = _add_shadow(image, mask, rng)
    if rng.random() < 0.1:  # motion lines and blinks
        for row in rng.integers(size, size=rng.integers(1, 6)):
            image[row : row + 1 + int(rng.exponential(2))] *= rng.choice([0.1, 0.5, 1.8])
    if rng.random() < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))
    if rng.random() < 0.3:
        image = simulate_weak_signal(image, rng.uniform(0, 0.4), rng)
    if rng.random() < 0.25:
        image = add_flow_speckle(image, rng)
    image = vary_illumination(image, rng)
    if rng.random() < 0.15:
        image = draw_viewer_overlay(image, rng)
    image = normalize_tone(simulate_export(image, rng, 0.15))
    return np.stack([image ** np.float32(np.exp(rng.normal(0, 0.12))), mask])


def _sample_warped_window(
    case: FazCase, size: int, is_peripheral: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a rotated, scaled and elastically deformed window on the FAZ, or on the periphery."""
    scale = np.exp(rng.normal(0, 0.13) if rng.random() < 0.45 else rng.uniform(-0.8, 0.45))
    scale = np.clip(scale, 7 / max(case.radius_px, 7), 0.36 * size / max(case.radius_px, 7))
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = rotation * np.exp(rng.normal(0, 0.08, 2)) * (rng.choice([-1, 1]), 1) / scale
    centre = case.centre + rng.normal(0, 0.13 * size / scale, 2)
    if is_peripheral:
        centre = rng.integers(2, size=2) * INPUT_SIZE + rng.normal(0, 20, 2)
    knots = size // 24
    grid = np.dstack(np.meshgrid(*[(np.arange(knots + 4) - 1.5) / knots * size - size / 2] * 2))
    grid = (grid + rng.normal(0, rng.uniform(0, 3), grid.shape)) @ matrix.T + centre
    # A device with a wide field does not average neighbouring positions, so half the reductions alias.
    level = case.levels[int(scale < 0.72 and rng.random() < 0.5)]
    margin = 2 * size // knots  # cubic interpolation flattens out at the edges, so they are cut off
    grid = ((grid + 0.5) * len(level) / INPUT_SIZE - 0.5).astype(np.float32)
    dense = cv2.resize(grid, (size + 2 * margin,) * 2, interpolation=cv2.INTER_CUBIC)[
        margin:-margin, margin:-margin
    ]
    method = cv2.INTER_CUBIC if rng.random() < 0.7 else cv2.INTER_LINEAR
    window = cv2.remap(level, dense, None, method, borderMode=cv2.BORDER_REFLECT)
    image, mask = np.ascontiguousarray(window.transpose(2, 0, 1), np.float32) / 255
    return image, mask


def _extend_faz(
    image: np.ndarray, faz: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Close capillary loops next to the FAZ, so that its outline must follow the image and not a prior."""
    is_inside = faz > 0.5
    border = np.argwhere(cv2.morphologyEx(is_inside.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3))))
    radius_px = np.sqrt(is_inside.sum() / np.pi)
    lobes = np.zeros(faz.shape, np.uint8)
    for anchor in border[rng.integers(len(border), size=rng.integers(2, 9)), ::-1]:
        corners = rng.normal(0, radius_px * rng.uniform(0.12, 0.4), (rng.integers(3, 6), 2))
        polygon = np.rint(anchor + np.vstack([corners, (0, 0)])).astype(np.int32)
        cv2.fillConvexPoly(lobes, cv2.convexHull(polygon), 1)
    extended = np.maximum(faz, cv2.GaussianBlur(lobes.astype(np.float32), (0, 0), 0.7))
    interior = image[is_inside]
    background = float(np.quantile(interior, rng.uniform(0.4, 0.7))) * generate_speckle(image.shape, rng)
    return np.clip(image + (extended - faz) * (background - image), 0, 1), extended


def _add_projection_haze(image: np.ndarray, faz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fill the FAZ's rim with speckle that fades towards its centre, as in a deep slab."""
    depth = cv2.distanceTransform((faz > 0.5).view(np.uint8), cv2.DIST_L2, 3)
    profile = np.clip(1 - depth / (max(float(depth.max()), 1) * rng.uniform(0.4, 1.1)), 0, 1)
    level = float(np.median(image[::3, ::3])) * rng.uniform(0.25, 0.75)
    return np.clip(np.maximum(image, level * profile * generate_speckle(image.shape, rng)), 0, 1)


def _dim_parafovea(image: np.ndarray, faz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fade the capillaries towards the FAZ, as a thin superficial slab does."""
    distance = cv2.distanceTransform((faz < 0.5).view(np.uint8), cv2.DIST_L2, 3)
    return attenuate_capillaries(image, rng.uniform(0.2, 0.65) * np.exp(-distance / rng.uniform(8, 50)))


def _add_shadow(image: np.ndarray, faz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A floater's shadow: as dark and round as a FAZ, but with soft edges, and vessels that run into it."""
    size = len(image)
    axis = np.arange(size, dtype=np.float32)
    x, y = rng.uniform(0, size, 2).tolist()
    radius_x, radius_y = (rng.uniform(8, 45) * np.exp(rng.normal(0, 0.25, 2))).tolist()
    squared_distance = ((axis - x) / radius_x) ** 2 + ((axis[:, None] - y) / radius_y) ** 2
    opacity = np.exp(
        -(
            (squared_distance * np.exp(0.3 * generate_smooth_field(rng, size, 8)))
            ** float(rng.uniform(1, 2.5))
        )
    )
    depth = rng.uniform(0.3, 0.6) if (opacity * faz).max() > 0.1 else rng.uniform(0.6, 1)
    floor = (
        float(image.mean()) * rng.uniform(0, 0.35) * (1 + 0.3 * rng.standard_normal(image.shape, np.float32))
    )
    return np.clip(image + depth * opacity * (floor - image), 0, 1)


def _add_optic_disc(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A cup without capillaries, from whose rim the widest vessels fan out."""
    size = len(image)
    centre, radius = rng.uniform(0.25, 0.75, 2) * size, rng.uniform(10, 40)
    cup, vessels = np.zeros((2, size, size), np.float32)
    cv2.circle(cup, centre.astype(int).tolist(), int(radius), rng.uniform(0.7, 1), -1)
    for heading in rng.uniform(0, 2 * np.pi, rng.integers(6, 12)):
        headings = heading + np.cumsum(rng.normal(0, 0.15, 30))
        path = np.cumsum(8 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        start = int(rng.uniform(0, radius / 8))
        width = int(rng.uniform(0.1, 0.3) * radius) + 2
        cv2.polylines(vessels, [(centre + path[start:]).astype(np.int32)], False, rng.uniform(0.8, 1), width)
    cv2.GaussianBlur(cup, (0, 0), rng.uniform(1, 5), cup)
    cv2.GaussianBlur(vessels, (0, 0), 0.8, vessels)
    return np.maximum(image * (1 - cup), vessels * image.max() * (0.85 + 0.3 * image)).clip(0, 1)
