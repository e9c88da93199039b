"""Where the ETDRS grid lies on an angiogram, and how far from the fovea it may be."""

from dataclasses import dataclass

import numpy as np

from octgauge.core.angio_segmentation import AngioSegmentation
from octgauge.core.geometry import Anatomy, AngioGeometry, Laterality, Point
from octgauge.core.grid_centre import GridCentre, GridMode, choose_grid_centre
from octgauge.core.sectors import SectorGrid, build_image_grid
from octgauge.octa.outlines import compute_centroid

MAX_FOVEA_FAZ_ERROR = 0.3  # an outline too uncertain for its area can still locate the fovea
TYPICAL_DISPLACEMENT_MM = 0.2  # of the fovea from the centre of a scan
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1))


@dataclass(frozen=True, kw_only=True)
class GridPlacement:
    """`centre` is in fractions of the image. `fovea_offsets_mm` are possible offsets to the fovea."""

    source: GridCentre
    centre: Point
    laterality: Laterality | None
    rotation_deg: float = 0.0
    fovea_offsets_mm: tuple[Point, ...] = ()

    def build_grid(
        self, shape: tuple[int, int], size_mm: tuple[float, float], offset_mm: Point = (0.0, 0.0)
    ) -> SectorGrid:
        x_mm, y_mm = np.multiply(self.centre, size_mm) + offset_mm
        return build_image_grid(shape, size_mm, (x_mm, y_mm), self.laterality, rotation_deg=self.rotation_deg)


def locate_fovea(segmentation: AngioSegmentation) -> Point | None:
    """Return the centroid of the most certain FAZ among the slabs, if it is certain enough."""
    candidates = [
        (slab.faz.relative_error, compute_centroid(slab.faz.outline))
        for slab in segmentation.slabs
        if slab.faz is not None
        and slab.faz.outline is not None
        and slab.faz.relative_error <= MAX_FOVEA_FAZ_ERROR
    ]
    return min(candidates)[1] if candidates else None


def place_grid(
    geometry: AngioGeometry,
    segmentation: AngioSegmentation,
    mode: GridMode,
    centre: Point | None,
    rotation_deg: float,
) -> GridPlacement | None:
    """Place one grid for all slabs. There is none without a field size, or on the optic disc."""
    size_mm = geometry.get_size_mm(segmentation.slabs[0].image_shape)
    if size_mm is None or geometry.anatomy is Anatomy.DISC:
        return None
    fovea = locate_fovea(segmentation)
    candidates = {
        GridCentre.MANUAL: centre,
        GridCentre.SHEET: geometry.sheet_centre,
        GridCentre.FOVEA: fovea,
        GridCentre.DEVICE: geometry.device_centre,
        GridCentre.SCAN: (0.5, 0.5),
    }
    centres = {source: point for source, point in candidates.items() if point is not None}
    source = choose_grid_centre(mode, centres)
    offsets_mm = np.empty((0, 2))
    if source in (GridCentre.DEVICE, GridCentre.SCAN):
        if fovea is None:
            offsets_mm = TYPICAL_DISPLACEMENT_MM * np.array(_DIRECTIONS)
        else:
            offsets_mm = np.subtract([fovea], centres[source]) * size_mm
    return GridPlacement(
        source=source,
        centre=centres[source],
        laterality=geometry.laterality,
        rotation_deg=rotation_deg,
        fovea_offsets_mm=tuple((x, y) for x, y in offsets_mm.tolist()),
    )
