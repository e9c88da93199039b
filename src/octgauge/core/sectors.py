"""Sector layouts on the fundus, and the weight maps that average a scan's samples over them.

A layout divides the fundus into *cells* that do not overlap. A *sector* is a named set of cells: one for
`S1`, four for the ring `inner`. Coordinates are millimetres from the grid's centre as the examiner sees the
fundus: x to the right, y towards inferior.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octgauge.core.geometry import Laterality

WHOLE_SCAN = "all"
ETDRS_SECTORS = ("C0", "S1", "N1", "I1", "T1", "S2", "N2", "I2", "T2")
ETDRS_RADII_MM = (0.5, 1.5, 3.0)
ANNULUS_SECTORS = tuple(f"annulus_{direction}" for direction in ("ST", "S", "SN", "IN", "I", "IT"))
ANNULUS_RADII_MM = (0.5, 2.0)  # vertically; Mwanza et al., IOVS 2011
ANNULUS_ASPECT_RATIO = 1.2  # horizontal radii are 0.6 and 2.4 mm
CIRCLE_SECTORS = ("T", "TS", "NS", "N", "NI", "TI")
CIRCLE_BORDERS_DEG = (45, 90, 135, 225, 270, 315)  # where each ends, from temporal through superior
CIRCLE_RADIUS_MM = 1.73  # on a disc cube
MIN_COVERAGE = 0.5  # a cell less than half covered has no value
NO_CELL = -1


@dataclass(frozen=True, eq=False)
class SectorLayout:
    """A division of the fundus.

    Attributes
    ----------
    cells
        The names of the single-cell sectors, in the order of the cell indices.
    cell_areas
        In square millimetres, or for arcs of a circle in degrees.
    unions
        The cell names of each sector that consists of several.
    label_anatomical_points
        Maps millimetres towards nasal and towards inferior to cell indices, `NO_CELL` outside.
    """

    cells: tuple[str, ...]
    cell_areas: np.ndarray
    unions: Mapping[str, tuple[str, ...]]
    label_anatomical_points: Callable[[np.ndarray, np.ndarray], np.ndarray]

    def has_sector(self, name: str) -> bool:
        return name in self.cells or name in self.unions

    def label_points(self, x_mm: np.ndarray, y_mm: np.ndarray, laterality: Laterality | None) -> np.ndarray:
        """Return each point's cell index. An unknown eye is labelled as a right one."""
        # The examiner sees a right eye's optic disc, and so its nasal side, on the right.
        return self.label_anatomical_points(-x_mm if laterality is Laterality.OS else x_mm, y_mm)

    def select_sectors(
        self, *, is_horizontal_known: bool = True, is_vertical_known: bool = True
    ) -> dict[str, tuple[int, ...]]:
        """Return the cell indices of each sector whose name needs no direction that is unknown."""
        unknown = set(("" if is_horizontal_known else "NT") + ("" if is_vertical_known else "SI"))
        single: dict[str, tuple[int, ...]] = {
            name: (index,) for index, name in enumerate(self.cells) if unknown.isdisjoint(name)
        }
        return single | {name: tuple(map(self.cells.index, cells)) for name, cells in self.unions.items()}


def _label_etdrs_points(nasal_mm: np.ndarray, inferior_mm: np.ndarray) -> np.ndarray:
    squared_radius = nasal_mm**2 + inferior_mm**2
    centre, inner, outer = (squared_radius <= radius**2 for radius in ETDRS_RADII_MM)
    is_vertical = np.abs(inferior_mm) > np.abs(nasal_mm)
    quadrant = np.where(is_vertical, np.where(inferior_mm < 0, 1, 3), np.where(nasal_mm > 0, 2, 4))
    return np.select([centre, inner, outer], [0, quadrant, quadrant + 4], NO_CELL)


def _label_annulus_points(nasal_mm: np.ndarray, inferior_mm: np.ndarray) -> np.ndarray:
    radius = np.hypot(nasal_mm / ANNULUS_ASPECT_RATIO, inferior_mm)
    is_inside = (radius > ANNULUS_RADII_MM[0]) & (radius <= ANNULUS_RADII_MM[1])
    return np.where(is_inside, (_compute_tsnit_degrees(nasal_mm, inferior_mm) // 60).astype(int) % 6, NO_CELL)


def _label_circle_points(nasal_mm: np.ndarray, inferior_mm: np.ndarray) -> np.ndarray:
    degrees = _compute_tsnit_degrees(nasal_mm, inferior_mm)
    return np.searchsorted(CIRCLE_BORDERS_DEG, degrees, side="right") % len(CIRCLE_SECTORS)


def _compute_tsnit_degrees(nasal_mm: np.ndarray, inferior_mm: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(-inferior_mm, -nasal_mm)) % 360


def _compute_annulus_areas_mm2() -> np.ndarray:
    # The border at 60 degrees, after the ellipse is scaled to a circle.
    oblique = math.atan(ANNULUS_ASPECT_RATIO * math.tan(math.pi / 3))
    area_per_radian = ANNULUS_ASPECT_RATIO * (ANNULUS_RADII_MM[1] ** 2 - ANNULUS_RADII_MM[0] ** 2) / 2
    return area_per_radian * np.array([oblique, math.pi - 2 * oblique, oblique] * 2)


ETDRS = SectorLayout(
    ETDRS_SECTORS,
    np.repeat(np.diff(np.pi * np.square([0, *ETDRS_RADII_MM])) / (1, 4, 4), (1, 4, 4)),
    {"inner": ETDRS_SECTORS[1:5], "outer": ETDRS_SECTORS[5:], "etdrs": ETDRS_SECTORS},
    _label_etdrs_points,
)
ANNULUS = SectorLayout(
    ANNULUS_SECTORS, _compute_annulus_areas_mm2(), {"annulus": ANNULUS_SECTORS}, _label_annulus_points
)
CIRCLE = SectorLayout(
    CIRCLE_SECTORS,
    np.diff(CIRCLE_BORDERS_DEG, prepend=CIRCLE_BORDERS_DEG[-1] - 360).astype(float),
    {"G": CIRCLE_SECTORS},
    _label_circle_points,
)


@dataclass(frozen=True, eq=False)
class SectorGrid:
    """Named weight maps over the samples of one scan.

    Attributes
    ----------
    sectors
        The cell indices of each sector.
    weights
        Float32, cells x rows (or B-scans) x columns: the fraction of the cell that each sample stands for.
        A cell's weights add up to the fraction of it that the scan spans.
    cell_areas
        In square millimetres, or in any one unit where only their ratios have a meaning.
    """

    sectors: Mapping[str, tuple[int, ...]]
    weights: np.ndarray
    cell_areas: np.ndarray

    @cached_property
    def membership(self) -> np.ndarray:
        """Cells x sectors: the area that each cell contributes to each sector."""
        membership = np.zeros((len(self.cell_areas), len(self.sectors)))
        for sector_index, cells in enumerate(self.sectors.values()):
            membership[cells, sector_index] = self.cell_areas[list(cells)]
        return membership

    @cached_property
    def sector_areas(self) -> np.ndarray:
        return self.membership.sum(axis=0)

    def sum_cells(self, values: np.ndarray) -> np.ndarray:
        """Return weighted sums (... x cells) of finite values (... x rows x columns)."""
        # Float32 is precise enough within a row, but not over all samples.
        rows = values.reshape(-1, *values.shape[-2:]).astype(np.float32, copy=False).transpose(1, 0, 2)
        sums = (rows @ self.weights.transpose(1, 2, 0)).sum(axis=0, dtype=float)
        return sums.reshape(*values.shape[:-2], len(self.weights))

    def combine_cells(self, cell_values: np.ndarray) -> np.ndarray:
        """Return area-weighted means (... x sectors) of values (... x cells), NaN if any cell's is NaN."""
        is_missing = np.isnan(cell_values)
        means = np.where(is_missing, 0, cell_values) @ (self.membership / self.sector_areas)
        return np.where(is_missing @ (self.membership > 0), np.nan, means)

    def compute_means(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Average values (... x rows x columns, NaN where unknown) over each sector.

        Returns
        -------
        means
            ... x sectors. NaN if any of the sector's cells is covered less than `MIN_COVERAGE`.
        coverage
            Of the same shape: the fraction of the sector's area that has values.
        """
        is_known = np.isfinite(values)
        if is_known.all():
            coverage = np.tile(
                self.sum_cells(np.ones(values.shape[-2:], np.float32)), (*values.shape[:-2], 1)
            )
        else:
            coverage, values = self.sum_cells(is_known), np.where(is_known, values, 0)
        # The whole scan has no fixed extent, so any part of it gives a value.
        minimum = np.full(len(self.cell_areas), MIN_COVERAGE)
        minimum[list(self.sectors.get(WHOLE_SCAN, ()))] = 1e-4
        divisor = np.where(coverage.round(4) >= minimum, coverage, np.nan)
        means = self.sum_cells(values) / divisor
        return self.combine_cells(means), self.combine_cells(coverage.clip(max=1))


def rotate_points(x: np.ndarray, y: np.ndarray, degrees: float) -> tuple[np.ndarray, np.ndarray]:
    """Rotate points about the origin, clockwise in the examiner's view."""
    if not degrees:
        return x, y
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return x * cosine - y * sine, x * sine + y * cosine


def concatenate_grids(*grids: SectorGrid) -> SectorGrid:
    """Join grids over the same samples into one that has all their sectors."""
    first_cells = np.cumsum([0, *(len(grid.cell_areas) for grid in grids[:-1])]).tolist()
    sectors = {
        name: tuple(first_cell + cell for cell in cells)
        for grid, first_cell in zip(grids, first_cells, strict=True)
        for name, cells in grid.sectors.items()
    }
    weights = np.concatenate([grid.weights for grid in grids], dtype=np.float32)
    return SectorGrid(sectors, weights, np.concatenate([grid.cell_areas for grid in grids]))


def build_image_grid(
    shape: tuple[int, int],
    size_mm: tuple[float, float],
    centre_mm: tuple[float, float],
    laterality: Laterality | None,
    *,
    is_vertical_known: bool = True,
    rotation_deg: float = 0.0,
    layout: SectorLayout = ETDRS,
) -> SectorGrid:
    """Place a layout on an en face image. A pixel belongs to the cell that holds its centre.

    Parameters
    ----------
    shape
        Rows and columns.
    size_mm
        Width and height.
    centre_mm
        The grid's centre (x, y) from the image's top left corner.
    rotation_deg
        Of the grid about its centre, clockwise.
    """
    x_mm, y_mm = (
        (np.arange(count) + 0.5) / count * length - centre
        for count, length, centre in zip(shape[::-1], size_mm, centre_mm, strict=True)
    )
    labels = layout.label_points(*rotate_points(x_mm[None, :], y_mm[:, None], -rotation_deg), laterality)
    pixel_fractions = (math.prod(size_mm) / math.prod(shape) / layout.cell_areas).astype(np.float32)
    weights = (labels == np.arange(len(layout.cells))[:, None, None]) * pixel_fractions[:, None, None]
    sectors = layout.select_sectors(
        is_horizontal_known=laterality is not None, is_vertical_known=is_vertical_known
    )
    return SectorGrid(sectors, weights, layout.cell_areas)
