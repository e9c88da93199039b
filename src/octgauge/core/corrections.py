"""A reviewer's corrections of one scan.

Coordinates are those of `boundaries/*.npz`: x is a column index and y the number of rows above the point,
both in the whole input image, which for a screen export is larger than the scan.
"""

from dataclasses import dataclass

from octgauge.core.geometry import Point


@dataclass(frozen=True, kw_only=True)
class BoundaryCorrection:
    """One stretch of a boundary: points (x, y) that are joined in the order of x."""

    bscan: int
    boundary: str
    points: tuple[Point, ...]


@dataclass(frozen=True, kw_only=True)
class LesionDismissal:
    """Removes, in one B-scan, each connected lesion that touches the bounding box of `points`.

    `lesion` restricts this to one class. Pixel (column, row) holds the points from x = column - 0.5 and
    y = row on.
    """

    bscan: int
    points: tuple[Point, ...]
    lesion: str | None = None


@dataclass(frozen=True, kw_only=True)
class FazCorrection:
    """The vertices (x, y) of the foveal avascular zone, in a slab's pixels."""

    slab: str
    points: tuple[Point, ...]


@dataclass(frozen=True, kw_only=True)
class Corrections:
    """All corrections of one scan. Of overlapping stretches of one boundary, the later one holds.

    `grid_centre` is (column, B-scan index) of a volume or (x, y) of an angiogram, and may be fractional.
    """

    boundaries: tuple[BoundaryCorrection, ...] = ()
    dismissed_lesions: tuple[LesionDismissal, ...] = ()
    grid_centre: Point | None = None
    faz_outlines: tuple[FazCorrection, ...] = ()
