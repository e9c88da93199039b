"""The expected error of a mean over a sector.

Its parts add in quadrature:

constant
    Graders differ about where an edge lies. That does not average out over a sector.
image
    The model's per-column errors, and the columns whose retina is lost.
sampling
    What happens between the B-scans.
placement
    What a displacement of the grid would change, and the part of the sector that has no retina to measure.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from octgauge.core.geometry import Laterality
from octgauge.core.results.oct import GridPlacement
from octgauge.core.sectors import NO_CELL, SectorGrid
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measurement.raster import Raster
from octgauge.oct.measurement.sector_grids import generate_layout_points, get_layouts, transform_points

# The mean absolute difference between the Miami set's two graders over 2 mm: pooled, and by layer.
BOUNDARY_CONSTANT_UM, POOLED_LAYER_DIFFERENCE_UM = 1.9, 2.8
LAYER_DIFFERENCES_UM = {
    "retina": 3.9, "RNFL": 3.0, "GCIPL": 2.1, "GCC": 2.9,
    "INL": 1.9, "OPL": 3.8, "ONL": 3.3, "OS": 2.3, "RPE": 3.4,
}  # fmt: skip
CIRCLE_RELATIVE_ERROR = 0.03  # an allowance: no traced circle scan calibrates the model
# Small per-column errors are noise and mostly cancel in a mean. Those above the knee come in stretches.
NOISE_GAIN, STRETCH_GAIN, KNEE_UM = 0.35, 0.45, 6.0
LOST_COLUMN_UM = 40.0
# Linear interpolation is off by a sixth of a B-scan's residual on a parabola, and by more in a narrow pit.
CURVATURE_GAIN = 0.2
JITTER_GAIN = math.sqrt(2 / math.pi / 1.5)  # from the SD of a residual to the mean absolute noise
UNSEEN_RELATIVE_ERROR = 0.05  # by which the mean of an unmeasured part differs from that of the rest
MAX_ERROR_COLUMNS = 128  # errors vary slowly along a B-scan, so they are summed at this resolution
PLACEMENT_STEP_MM = 0.25


@dataclass(frozen=True, eq=False)
class ColumnErrors:
    """Float32 arrays of measures x B-scans x `select_error_columns`, all 0 where there is no retina.

    Attributes
    ----------
    has_retina
        1 where a value was measured or is lost.
    image_px
        The column's contribution to the image part.
    is_unreliable
        1 where the value is lost, or so uncertain that it is probably wrong.
    """

    has_retina: np.ndarray
    image_px: np.ndarray
    is_unreliable: np.ndarray


@dataclass(frozen=True, eq=False)
class SectorErrors:
    """Arrays of measures x sectors: the parts that depend on the scan, and fractions of each sector."""

    image_px: np.ndarray
    sampling_px: np.ndarray
    displacement_px: np.ndarray
    unseen_fraction: np.ndarray
    unreliable_fraction: np.ndarray

    @property
    def repeatability_px(self) -> np.ndarray:
        return np.sqrt(self.image_px**2 + self.sampling_px**2 + self.displacement_px**2)

    def compute_total(self, values_px: np.ndarray, constant_px: np.ndarray | float) -> np.ndarray:
        """Return the expected error of the sector means `values_px`."""
        unseen_px = UNSEEN_RELATIVE_ERROR * self.unseen_fraction * values_px
        return np.sqrt(constant_px**2 + self.repeatability_px**2 + unseen_px**2)


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """Turns the per-column errors of one scan into those of its sectors."""

    grid: SectorGrid
    raster: Raster | None
    placement: GridPlacement | None
    laterality: Laterality | None

    def estimate_errors(self, values_px: np.ndarray, columns: ColumnErrors) -> SectorErrors:
        """Estimate the errors of the means of `values_px` (measures x B-scans x columns, NaN if unknown)."""
        grid = self._coarse_grid
        retina_fraction = grid.sum_cells(columns.has_retina)
        divisor = np.maximum(retina_fraction, 1e-9)
        return SectorErrors(
            grid.combine_cells(grid.sum_cells(columns.image_px) / divisor),
            self._estimate_sampling_error(select_error_columns(values_px), divisor),
            self._estimate_displacement_error(values_px),
            grid.combine_cells(1 - retina_fraction).clip(0),
            grid.combine_cells(grid.sum_cells(columns.is_unreliable) / divisor),
        )

    @cached_property
    def _coarse_grid(self) -> SectorGrid:
        cell_count, bscan_count, column_count = self.grid.weights.shape
        if column_count <= MAX_ERROR_COLUMNS:
            return self.grid
        size = (MAX_ERROR_COLUMNS, cell_count * bscan_count)
        weights = cv2.resize(self.grid.weights.reshape(-1, column_count), size, interpolation=cv2.INTER_AREA)
        weights = weights * np.float32(column_count / MAX_ERROR_COLUMNS)
        return SectorGrid(
            self.grid.sectors, weights.reshape(cell_count, bscan_count, -1), self.grid.cell_areas
        )

    def _estimate_sampling_error(self, values_px: np.ndarray, retina_fraction: np.ndarray) -> np.ndarray:
        """Estimate the error from each B-scan's residual against the interpolation of its neighbours.

        Residuals from curvature have one sign and add up. Those from jitter between B-scans cancel.
        """
        grid, raster = self._coarse_grid, self.raster
        if raster is None or len(raster.order) < 3:
            return np.zeros((len(values_px), len(grid.sectors)))
        ordered, gaps = values_px[:, raster.order], np.diff(raster.offsets[raster.order]) + 1e-9
        fraction = (gaps[:-1] / (gaps[:-1] + gaps[1:])).astype(np.float32)[:, None]
        residuals = ordered[:, 1:-1] - ordered[:, :-2] - fraction * (ordered[:, 2:] - ordered[:, :-2])
        residuals[np.isnan(residuals)] = 0
        by_bscan = residuals.transpose(1, 0, 2) @ grid.weights[:, raster.order[1:-1]].transpose(1, 2, 0)
        by_bscan = grid.combine_cells(by_bscan / retina_fraction)
        curvature = by_bscan.sum(axis=0)
        jitter = np.sqrt(np.maximum(np.square(by_bscan).sum(axis=0) - 2 * curvature**2, 0))
        return np.hypot(CURVATURE_GAIN * curvature, JITTER_GAIN * jitter)

    def _estimate_displacement_error(self, values_px: np.ndarray) -> np.ndarray:
        """Average the change of each sector when the grid moves to the landmark, or in four directions."""
        grid, raster, placement = self.grid, self.raster, self.placement
        if raster is None or placement is None or placement.displacement_mm == 0:
            return np.zeros((len(values_px), len(grid.sectors)))
        shifts = placement.displacement_mm * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
        if placement.landmark_mm is not None:
            shifts = np.array([placement.centre_mm, placement.landmark_mm]) - placement.centre_mm
        changes = [np.zeros((len(values_px), len(shifts) - 1, 1))]  # the whole scan does not move
        for layout in get_layouts(placement):
            x, y, cells = generate_layout_points(layout, self.laterality, PLACEMENT_STEP_MM)
            x, y, cells = (values[cells != NO_CELL] for values in np.broadcast_arrays(x, y, cells))
            points = transform_points(x + shifts[:, :1], y + shifts[:, 1:], placement)
            sampled = raster.sample_points(values_px, *points)
            differences = sampled[:, 1:] - sampled[:, :1]
            is_known, in_cell = np.isfinite(differences), np.eye(len(layout.cells), dtype=np.float32)[cells]
            changes.append(np.where(is_known, differences, 0) @ in_cell / np.maximum(is_known @ in_cell, 1))
        return np.abs(grid.combine_cells(np.concatenate(changes, axis=-1))).mean(axis=1)


def select_error_columns(values: np.ndarray) -> np.ndarray:
    """Return at most `MAX_ERROR_COLUMNS` evenly spaced columns of the last axis."""
    column_count = values.shape[-1]
    if column_count <= MAX_ERROR_COLUMNS:
        return values
    columns = (np.arange(MAX_ERROR_COLUMNS) + 0.5) * column_count / MAX_ERROR_COLUMNS
    return values.take(columns.astype(np.intp), axis=-1)


def compute_constant_errors(segmentation: OctSegmentation, layers: Iterable[str]) -> np.ndarray:
    """Return each layer's constant part in rows.

    It lies halfway between the layer's own difference, which rests on one eye, and the pooled one.
    """
    own_um = np.array([LAYER_DIFFERENCES_UM.get(layer, POOLED_LAYER_DIFFERENCE_UM) for layer in layers])
    return segmentation.convert_to_rows(1.0) * (own_um + POOLED_LAYER_DIFFERENCE_UM) / 2


def compute_image_errors(segmentation: OctSegmentation, thickness_error_px: np.ndarray) -> np.ndarray:
    """Convert the error of a layer's thickness in a column to its contribution to the error of a mean."""
    excess_px = np.maximum(thickness_error_px - np.float32(segmentation.convert_to_rows(KNEE_UM)), 0)
    return NOISE_GAIN * thickness_error_px + STRETCH_GAIN * excess_px


def compute_point_errors(segmentation: OctSegmentation, upper: int, lower: int) -> np.ndarray:
    """Return the expected error (B-scans x columns) of the thickness between two boundaries in a column."""
    errors = segmentation.expected_error
    if errors is None:
        return np.full_like(segmentation.boundaries[:, upper], np.nan)
    constant_px = segmentation.convert_to_rows(POOLED_LAYER_DIFFERENCE_UM)
    return np.sqrt(errors[:, upper] ** 2 + errors[:, lower] ** 2 + np.float32(constant_px**2))


def compute_bscan_errors(segmentation: OctSegmentation, has_retina: np.ndarray) -> np.ndarray:
    """Return each B-scan's expected mean absolute boundary error in rows, lost columns included."""
    if segmentation.expected_error is None:
        return np.full(len(segmentation.boundaries), np.nan)
    errors = select_error_columns(segmentation.expected_error)
    is_missing = np.isnan(errors)
    is_counted = ~is_missing | select_error_columns(has_retina)[:, None]
    lost_px = segmentation.convert_to_rows(LOST_COLUMN_UM)
    total = (np.where(is_missing, np.float32(lost_px), errors) * is_counted).sum(axis=(1, 2), dtype=float)
    count = is_counted.sum(axis=(1, 2))
    mean_px = np.where(count > 0, total / np.maximum(count, 1), lost_px)
    return np.hypot(mean_px, segmentation.convert_to_rows(BOUNDARY_CONSTANT_UM))
