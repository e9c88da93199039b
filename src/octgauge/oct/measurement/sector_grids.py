"""The sectors of each kind of scan, as weight maps over its B-scans and columns."""

from functools import cache

import numpy as np

from octgauge.core.geometry import CircleGeometry, Laterality, OctGeometry, RasterGeometry
from octgauge.core.results.oct import GridPlacement
from octgauge.core.sectors import (
    ANNULUS,
    CIRCLE,
    CIRCLE_BORDERS_DEG,
    CIRCLE_RADIUS_MM,
    ETDRS,
    ETDRS_RADII_MM,
    NO_CELL,
    WHOLE_SCAN,
    SectorGrid,
    SectorLayout,
    concatenate_grids,
    rotate_points,
)
from octgauge.oct.measurement.raster import Raster

LATTICE_STEP_MM = 0.025
CIRCLE_POINT_COUNT = 720


def build_sector_grid(
    geometry: OctGeometry, raster: Raster | None, placement: GridPlacement | None
) -> SectorGrid:
    """Build all sectors of a scan. The first is the whole scan, with an area of 1 where that is unknown."""
    grids = [_build_whole_scan_grid(geometry, raster)]
    if isinstance(geometry, CircleGeometry):
        grids.append(_build_circle_scan_grid(geometry))
    elif isinstance(geometry, RasterGeometry) and raster and placement:
        for layout in get_layouts(placement):
            x, y, cells = generate_layout_points(layout, geometry.laterality, LATTICE_STEP_MM)
            weights = raster.compute_weights(*transform_points(x, y, placement), cells, len(layout.cells))
            grids.append(SectorGrid(select_sectors(layout, geometry), weights, layout.cell_areas))
    return concatenate_grids(*grids)


def get_layouts(placement: GridPlacement) -> tuple[SectorLayout, ...]:
    """Return the layouts that a raster gets, in the order of its cells."""
    return (CIRCLE,) if placement.is_disc else (ETDRS, ANNULUS)


def get_standard_bscans(geometry: CircleGeometry) -> list[int]:
    """Return the indices of the circles that the sectors are measured on."""
    return list(geometry.standard_bscans or range(geometry.shape[0]))


def select_sectors(layout: SectorLayout, geometry: RasterGeometry) -> dict[str, tuple[int, ...]]:
    """Return the layout's sectors that the raster's laterality and orientation allow to name."""
    return layout.select_sectors(
        is_horizontal_known=geometry.laterality is not None and geometry.horizontal_orientation_known,
        is_vertical_known=geometry.vertical_orientation_known,
    )


def transform_points(x: np.ndarray, y: np.ndarray, placement: GridPlacement) -> tuple[np.ndarray, np.ndarray]:
    """Convert millimetres from the grid's centre to the raster's coordinates."""
    x, y = rotate_points(x, y, placement.rotation_deg)
    return x + placement.centre_mm[0], y + placement.centre_mm[1]


def compute_circle_degrees() -> np.ndarray:
    """Return the TSNIT angles at which a disc cube is sampled."""
    return (np.arange(CIRCLE_POINT_COUNT) + 0.5) * 360 / CIRCLE_POINT_COUNT


def compute_circle_points(laterality: Laterality | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y of the peripapillary circle at `compute_circle_degrees`, from the disc's centre."""
    angles = np.radians(compute_circle_degrees())
    temporal_mm = CIRCLE_RADIUS_MM * np.cos(angles)
    return temporal_mm if laterality is Laterality.OS else -temporal_mm, -CIRCLE_RADIUS_MM * np.sin(angles)


@cache
def generate_layout_points(
    layout: SectorLayout, laterality: Laterality | None, step_mm: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return evenly spread points of a layout: x and y, which broadcast, and their cell indices."""
    if layout is CIRCLE:
        x, y = compute_circle_points(laterality)
    else:
        step_count = round(ETDRS_RADII_MM[-1] / step_mm)
        steps = (np.arange(-step_count, step_count) + 0.5) * step_mm
        is_used = layout.label_points(steps[None, :], steps[:, None], laterality) != NO_CELL
        x, y = steps[None, is_used.any(axis=0)], steps[is_used.any(axis=1), None]
    return x, y, layout.label_points(x, y, laterality)


def _build_whole_scan_grid(geometry: OctGeometry, raster: Raster | None) -> SectorGrid:
    bscan_count, _, column_count = geometry.shape
    strip_widths = raster.strip_widths if raster else np.ones(bscan_count)
    area = strip_widths.sum() * raster.column_width * column_count if raster and raster.is_to_scale else 1.0
    weights = (strip_widths / strip_widths.sum() / column_count).astype(np.float32)
    return SectorGrid(
        {WHOLE_SCAN: (0,)}, weights.repeat(column_count).reshape(1, bscan_count, -1), np.array([area])
    )


def _build_circle_scan_grid(geometry: CircleGeometry) -> SectorGrid:
    """A column counts to a sector by the part of its arc that lies in it."""
    bscan_count, _, column_count = geometry.shape
    arc_deg, sector_deg = 360 / column_count, CIRCLE.cell_areas[:, None]
    sector_centres = np.array(CIRCLE_BORDERS_DEG)[:, None] - sector_deg / 2
    distance_deg = np.abs((geometry.compute_column_angles() - sector_centres + 180) % 360 - 180)
    overlap_deg = ((sector_deg + arc_deg) / 2 - distance_deg).clip(0, np.minimum(arc_deg, sector_deg))
    bscans = get_standard_bscans(geometry)
    weights = np.zeros((len(CIRCLE.cells), bscan_count, column_count), np.float32)
    weights[:, bscans] = (overlap_deg / sector_deg / len(bscans))[:, None]
    is_known = geometry.start_angle_known
    sectors = CIRCLE.select_sectors(is_horizontal_known=is_known, is_vertical_known=is_known)
    return SectorGrid(sectors, weights, CIRCLE.cell_areas)
