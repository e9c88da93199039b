"""The geometry of a scan: where its samples lie on the fundus.

Fundus coordinates follow the examiner's view: x increases to the right, y towards inferior.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

Point = tuple[float, float]


class Laterality(StrEnum):
    OD = "OD"
    OS = "OS"


class Pattern(StrEnum):
    """The arrangement of the B-scans on the fundus. Only a raster has a thickness map."""

    RASTER = "raster"
    LINE = "line"
    CIRCLE = "circle"
    RADIAL = "radial"
    OTHER = "other"


class Anatomy(StrEnum):
    """The target of an acquisition, according to its file. A wide scan is centred on neither landmark."""

    MACULA = "macula"
    DISC = "disc"
    WIDE = "wide"
    UNKNOWN = "unknown"


class BscanOrder(StrEnum):
    """The storage order of a raster's horizontal B-scans."""

    SUPERIOR_FIRST = "superior-first"
    INFERIOR_FIRST = "inferior-first"


@dataclass(frozen=True)
class Spacing:
    """Micrometres per row, per column and between B-scans; None where unknown."""

    axial_um: float | None = None
    lateral_um: float | None = None
    bscan_um: float | None = None


@dataclass(frozen=True)
class Crop:
    """The offset of a scan's pixels within a larger image, such as a screenshot."""

    top: int
    left: int
    full_height: int
    full_width: int


@dataclass(frozen=True, eq=False, kw_only=True)
class OctGeometry:
    """Everything except the pixels that is needed to measure a structural scan.

    `shape` is (B-scans, rows, columns). `lateral_deg` is the visual angle of one column. Without
    `pattern_known`, the pattern is assumed from the number of B-scans.
    """

    shape: tuple[int, int, int]
    pattern: Pattern
    pattern_known: bool = True
    spacing: Spacing = field(default_factory=Spacing)
    spacing_source: str = ""
    laterality: Laterality | None = None
    anatomy: Anatomy = Anatomy.UNKNOWN
    lateral_deg: float | None = None
    crop: Crop | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class RasterGeometry(OctGeometry):
    """Parallel B-scans.

    `positions_mm` is B-scans x (first column, last column) x (x, y). `positions_px` and `device_centre_px`
    replace their `_mm` counterparts, in column widths, while the lateral spacing is unknown. Without
    positions, the B-scans are horizontal, `spacing.bscan_um` apart and in `bscan_order`.

    Without `vertical_orientation_known`, superior and inferior may be swapped; without
    `horizontal_orientation_known`, nasal and temporal may be. The centres are in the coordinates of
    `compute_endpoints`.
    """

    pattern: Pattern = Pattern.RASTER
    positions_mm: np.ndarray | None = None
    positions_px: np.ndarray | None = None
    bscan_order: BscanOrder = BscanOrder.SUPERIOR_FIRST
    vertical_orientation_known: bool = True
    horizontal_orientation_known: bool = True
    device_centre_mm: Point | None = None
    device_centre_px: Point | None = None
    sheet_centre_mm: Point | None = None

    @property
    def is_to_scale(self) -> bool:
        """Whether `compute_endpoints` returns millimetres."""
        has_spacing = self.positions_px is None and self.spacing.lateral_um and self.spacing.bscan_um
        return self.positions_mm is not None or bool(has_spacing)

    def compute_endpoints(self) -> np.ndarray:
        """Compute the fundus coordinates of each B-scan's first and last column.

        Returns
        -------
        np.ndarray
            B-scans x 2 x (x, y): millimetres if `is_to_scale`, else within the unit square.
        """
        if self.positions_mm is not None:
            return self.positions_mm.astype(float)
        if self.positions_px is not None:
            shifted = self.positions_px - self.positions_px.min(axis=(0, 1))
            return shifted / shifted.max()
        bscan_count, _, column_count = self.shape
        width = height = 1.0
        if self.spacing.lateral_um and self.spacing.bscan_um:
            width = (column_count - 1) * self.spacing.lateral_um / 1000
            height = (bscan_count - 1) * self.spacing.bscan_um / 1000
        endpoints = np.array([[(0, y), (width, y)] for y in np.linspace(0, height, bscan_count)])
        return endpoints[::-1] if self.bscan_order is BscanOrder.INFERIOR_FIRST else endpoints

    def locate_sample(self, bscan: float, column: float) -> Point:
        """Convert a fractional B-scan index and column to the coordinates of `compute_endpoints`."""
        endpoints = self.compute_endpoints()
        points = endpoints[:, 0] + (endpoints[:, 1] - endpoints[:, 0]) * column / max(self.shape[2] - 1, 1)
        x, y = (float(np.interp(bscan, np.arange(len(points)), axis)) for axis in points.T)
        return x, y

    def flip_vertically(self) -> "RasterGeometry":
        """Return the geometry with superior and inferior exchanged."""
        positions = self.positions_px if self.positions_mm is None else self.positions_mm
        y = (self.compute_endpoints() if positions is None else positions)[..., 1]
        offset = np.array([0, y.min() + y.max()])

        def flip_positions(points: np.ndarray | None) -> np.ndarray | None:
            return None if points is None else points * (1, -1) + offset

        def flip_point(point: Point | None) -> Point | None:
            return point and (point[0], float(offset[1]) - point[1])

        return replace(
            self,
            positions_mm=flip_positions(self.positions_mm),
            positions_px=flip_positions(self.positions_px),
            bscan_order=next(order for order in BscanOrder if order is not self.bscan_order),
            device_centre_mm=flip_point(self.device_centre_mm),
            device_centre_px=flip_point(self.device_centre_px),
            sheet_centre_mm=flip_point(self.sheet_centre_mm),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class CircleGeometry(OctGeometry):
    """Circular B-scans, whose last column adjoins the first.

    With `start_angle_known`, the columns run temporal, superior, nasal, inferior (TSNIT) from column 0. If a
    file starts elsewhere or runs the other way, `start_angle_deg` is the TSNIT angle of column 0 and
    `direction` is -1. Without it, only the global mean is defined. `standard_bscans` selects, among circles
    of several diameters, those that `spacing` describes and that are to be measured.
    """

    pattern: Pattern = Pattern.CIRCLE
    start_angle_known: bool = True
    start_angle_deg: float = 0.0
    direction: int = 1
    standard_bscans: tuple[int, ...] | None = None

    @property
    def diameter_mm(self) -> float | None:
        """The diameter on the retina; None without a lateral spacing."""
        lateral_um = self.spacing.lateral_um
        return lateral_um * self.shape[2] / 1000 / np.pi if lateral_um else None

    def compute_column_angles(self) -> np.ndarray:
        """Compute each column's TSNIT angle in degrees: 0 temporal, 90 superior, 180 nasal, 270 inferior."""
        return (self.start_angle_deg + self.direction * 360 * np.arange(self.shape[2]) / self.shape[2]) % 360


@dataclass(frozen=True, eq=False, kw_only=True)
class LineGeometry(OctGeometry):
    """B-scans that form no raster and no circle: one line, a radial pattern or any other arrangement."""

    pattern: Pattern = Pattern.LINE


def create_oct_geometry(shape: tuple[int, ...], pattern: Pattern, **fields: Any) -> OctGeometry:
    """Create the geometry class that belongs to `pattern`, with any of that class's `fields`."""
    geometry_class = {Pattern.RASTER: RasterGeometry, Pattern.CIRCLE: CircleGeometry}.get(
        pattern, LineGeometry
    )
    return geometry_class(shape=(shape[0], shape[1], shape[2]), pattern=pattern, **fields)


@dataclass(frozen=True, kw_only=True)
class AngioGeometry:
    """Everything except the pixels that is needed to measure an angiogram.

    Readers return en face images in the examiner's view. `field_mm` is their width; `field_height_mm` is None
    for square pixels. The centres are (x, y) as fractions of
    the image's width and height.
    """

    field_mm: float | None = None
    field_height_mm: float | None = None
    spacing_source: str = ""
    laterality: Laterality | None = None
    anatomy: Anatomy = Anatomy.UNKNOWN
    device_centre: Point | None = None
    sheet_centre: Point | None = None
    crop: Crop | None = None

    def get_size_mm(self, image_shape: tuple[int, ...]) -> tuple[float, float] | None:
        """Return the width and height of an image with these rows and columns, if they are known."""
        if self.field_mm is None:
            return None
        return self.field_mm, self.field_height_mm or self.field_mm * image_shape[0] / image_shape[1]
