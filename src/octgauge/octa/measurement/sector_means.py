"""The maps of a slab whose means give every vessel measure, and those means by sector."""

import math
from dataclasses import dataclass

import numpy as np

from octgauge.core.angio_segmentation import SlabSegmentation
from octgauge.core.pixels import resize_image, to_float32
from octgauge.core.sectors import MIN_COVERAGE, WHOLE_SCAN
from octgauge.octa.measurement.centrelines import (
    binarize_vessel_map,
    compute_centreline_lengths_px,
    skeletonize_mask,
)
from octgauge.octa.measurement.grid import GridPlacement
from octgauge.octa.measurement.morphology import map_large_vessel_geometry

GRID_SIZE = 160  # the maps are pooled to this many pixels a side before sectors average them
PLACEMENT_SHAPE = (64, 64)  # suffices for the effect of moving the grid
PLACED_PLANES = ("perfused", "length")  # those for which that effect is computed


@dataclass(frozen=True, kw_only=True)
class SectorMeans:
    """One sector.

    Attributes
    ----------
    means
        By plane; NaN if the sector is not covered.
    placement_errors
        For each of `PLACED_PLANES`: the mean absolute change if the grid moved to where the fovea may be.
    pixel_count
        Of the vessel map, within the sector.
    """

    means: dict[str, float]
    placement_errors: dict[str, float]
    coverage: float
    pixel_count: float


def build_planes(slab: SlabSegmentation, vessel_map: np.ndarray) -> dict[str, np.ndarray]:
    """Return float32 maps of the vessel map's shape. Those whose source map is missing are absent."""
    perfused = to_float32(vessel_map)
    skeleton = skeletonize_mask(binarize_vessel_map(perfused))
    planes = {
        "perfused": perfused,
        "length": compute_centreline_lengths_px(skeleton),
        "skeleton": skeleton.astype(np.float32),
    }
    if slab.density_error_map is not None:
        planes["image_error"] = resize_image(slab.density_error_map, perfused.shape)
    if slab.large_vessel_map is not None:
        large = np.minimum(resize_image(to_float32(slab.large_vessel_map), perfused.shape), perfused)
        planes |= {"large": large, **map_large_vessel_geometry(large, perfused)}
    return planes


def average_sectors(
    planes: dict[str, np.ndarray],
    size_mm: tuple[float, float] | None,
    placement: GridPlacement | None,
    area_mask: np.ndarray | None,
) -> dict[str, SectorMeans]:
    """Average `planes`, which may differ in shape, over the whole image and over each sector."""
    shape, pixel_count = (GRID_SIZE, GRID_SIZE), planes["perfused"].size
    stack = np.stack([resize_image(plane, shape) for plane in planes.values()])
    is_included = np.ones(shape, bool)
    if area_mask is not None:
        is_included = resize_image(area_mask.astype(np.float32), shape) >= 0.5
        stack[:, ~is_included] = np.nan
    coverage = float(is_included.mean())
    whole = stack.mean((1, 2), where=is_included) if coverage >= MIN_COVERAGE else np.full(len(stack), np.nan)
    sectors = {
        WHOLE_SCAN: SectorMeans(
            means=dict(zip(planes, whole.tolist(), strict=True)),
            placement_errors=dict.fromkeys(PLACED_PLANES, 0.0),
            coverage=round(coverage, 2),
            pixel_count=coverage * pixel_count,
        )
    }
    if placement is None or size_mm is None:
        return sectors
    grid = placement.build_grid(shape, size_mm)
    means, coverages = grid.compute_means(stack)
    changes = np.zeros((len(PLACED_PLANES), len(grid.sectors)))
    if placement.fovea_offsets_mm:
        changes = _compute_placement_errors(planes, size_mm, placement)
    pixel_counts = coverages[0] * grid.sector_areas / math.prod(size_mm) * pixel_count
    for index, name in enumerate(grid.sectors):
        sectors[name] = SectorMeans(
            means=dict(zip(planes, means[:, index].tolist(), strict=True)),
            placement_errors=dict(zip(PLACED_PLANES, changes[:, index].tolist(), strict=True)),
            coverage=round(float(coverages[0, index]), 2),
            pixel_count=float(pixel_counts[index]),
        )
    return sectors


def _compute_placement_errors(
    planes: dict[str, np.ndarray], size_mm: tuple[float, float], placement: GridPlacement
) -> np.ndarray:
    coarse = np.stack([resize_image(planes[name], PLACEMENT_SHAPE) for name in PLACED_PLANES])
    placed, *moved = (
        placement.build_grid(PLACEMENT_SHAPE, size_mm, offset_mm).compute_means(coarse)[0]
        for offset_mm in ((0.0, 0.0), *placement.fovea_offsets_mm)
    )
    # A sector that the move takes out of the image is taken to change by a tenth.
    changes = np.abs(np.array(moved) - placed)
    return np.where(np.isnan(changes), 0.1 * coarse.mean((1, 2))[:, None], changes).mean(0)
