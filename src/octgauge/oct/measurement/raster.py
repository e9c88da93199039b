"""Interpolation between the B-scans of a raster, at any points of the fundus."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from octgauge.core.geometry import OctGeometry, Point, RasterGeometry
from octgauge.core.sectors import NO_CELL

_EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class Raster:
    """`endpoints` is B-scans x (first column, last column) x (x, y), in millimetres if `is_to_scale`."""

    endpoints: np.ndarray
    column_count: int
    is_to_scale: bool

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The smallest and the largest (x, y)."""
        return self.endpoints.min(axis=(0, 1)), self.endpoints.max(axis=(0, 1))

    @property
    def size(self) -> np.ndarray:
        return self.bounds[1] - self.bounds[0]

    @property
    def centre(self) -> Point:
        x, y = np.mean(self.bounds, axis=0).tolist()
        return x, y

    @cached_property
    def direction(self) -> np.ndarray:
        """The unit vector from the first column to the last."""
        direction = (self.endpoints[:, 1] - self.endpoints[:, 0]).mean(axis=0)
        return direction / max(np.hypot(*direction), _EPSILON)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Each B-scan's coordinate perpendicular to `direction`."""
        return self._project_points(self.endpoints.mean(axis=1))

    @cached_property
    def order(self) -> np.ndarray:
        """The B-scan indices by increasing offset."""
        return np.argsort(self.offsets, kind="stable")

    @cached_property
    def strip_widths(self) -> np.ndarray:
        """The width of the strip of fundus that each B-scan stands for."""
        return np.gradient(self.offsets[self.order])[np.argsort(self.order)]

    @property
    def column_width(self) -> float:
        lengths = (self.endpoints[:, 1] - self.endpoints[:, 0]) @ self.direction
        return float(lengths.mean()) / (self.column_count - 1)

    def get_gap_at(self, point: np.ndarray | Point) -> float:
        """Return the strip width of the B-scan nearest to a point."""
        return float(self.strip_widths[np.abs(self.offsets - self._project_points(point)).argmin()])

    def _project_points(self, points: np.ndarray | Point) -> np.ndarray:
        return np.asarray(points) @ (-self.direction[1], self.direction[0])

    def locate_points(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each point's fractional index in `order`, its fractional column, and if it is inside."""
        along_x, along_y = self.direction
        offsets = self.offsets[self.order]
        # For horizontal B-scans, the x and y of a lattice are not broadcast to its full size.
        across = y * along_x - x * along_y if along_y else y * along_x
        along = x * along_x + y * along_y if along_y else x * along_x
        rank = np.interp(across, offsets, np.arange(len(offsets)))
        start, end = (
            np.interp(across, offsets, ends) if np.ptp(ends) > _EPSILON else ends[0]
            for ends in (self.endpoints[self.order] @ self.direction).T
        )
        column = (along - start) / np.maximum(end - start, _EPSILON) * (self.column_count - 1)
        is_inside = (across >= offsets[0] - _EPSILON) & (across <= offsets[-1] + _EPSILON)
        return rank, column, is_inside & ((column > -0.5) & (column < self.column_count - 0.5))

    def compute_weights(self, x: np.ndarray, y: np.ndarray, cells: np.ndarray, cell_count: int) -> np.ndarray:
        """Compute `SectorGrid.weights` from evenly spread points and their cell indices (or `NO_CELL`).

        A point takes its value from the nearest column, linearly between the two adjacent B-scans.
        """
        rank, column, is_inside = self.locate_points(x, y)
        before = np.minimum(rank.astype(np.intp), len(self.order) - 2)
        fraction = (rank - before).astype(np.float32)
        point_weights = (1 / np.bincount(cells.ravel() - NO_CELL)[1:]).astype(np.float32)
        is_used = is_inside & (cells != NO_CELL)
        weights = np.zeros((cell_count, len(self.order), self.column_count), np.float32)
        indices, point_weights = (
            cells * weights[0].size + np.rint(column).astype(np.intp),
            point_weights[cells],
        )
        for bscans, bscan_weights in ((self.order[before], 1 - fraction), (self.order[before + 1], fraction)):
            np.add.at(
                weights.ravel(),
                (indices + bscans * self.column_count)[is_used],
                (bscan_weights * point_weights)[is_used],
            )
        return weights

    def sample_points(self, values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Interpolate values (maps x B-scans x columns) at a 2D array of points; NaN where unknown."""
        rank, column, is_inside = self.locate_points(x, y)
        map_x, map_y = [
            np.broadcast_to(axis, is_inside.shape).astype(np.float32, order="C") for axis in (column, rank)
        ]
        sampled = np.empty((len(values), *is_inside.shape), np.float32)
        for plane, result in zip(values[:, self.order].astype(np.float32, copy=False), sampled, strict=True):
            result[:] = cv2.remap(plane, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            if (is_missing := np.isnan(result)).any():
                nearest = cv2.remap(plane, map_x, map_y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
                result[is_missing] = nearest[is_missing]
        if not is_inside.all():
            np.copyto(sampled, np.nan, where=~is_inside)
        return sampled

    def build_lattice(self, side_px: int) -> tuple[np.ndarray, np.ndarray]:
        """Return x (1 x columns) and y (rows x 1) of an image of `bounds`, whose longer side is `side_px`."""
        counts = np.maximum(np.rint(side_px * self.size / self.size.max()), 1)
        x, y = (self.bounds[0][k] + (np.arange(counts[k]) + 0.5) / counts[k] * self.size[k] for k in (0, 1))
        return x[None, :], y[:, None]

    def convert_to_fractions(self, points: np.ndarray | Point) -> np.ndarray:
        """Convert fundus coordinates to fractions of the width and height of `bounds`."""
        return (np.asarray(points) - self.bounds[0]) / self.size


def build_raster(geometry: OctGeometry) -> Raster | None:
    """Return None for a scan whose B-scans span no area."""
    bscan_count, _, column_count = geometry.shape
    if not isinstance(geometry, RasterGeometry) or bscan_count < 2 or column_count < 2:
        return None
    raster = Raster(geometry.compute_endpoints(), column_count, geometry.is_to_scale)
    return raster if np.ptp(raster.offsets) > 0 and raster.size.min() > 0 else None
