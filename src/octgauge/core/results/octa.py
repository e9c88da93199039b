"""The result of measuring an angiogram. Points are (x, y) as fractions of the image's width and height."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from octgauge.core.angio_segmentation import AngioSegmentation, ArtifactMark
from octgauge.core.grid_centre import GridCentre
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.octa_rows import AngiogramRow, VesselRow


@dataclass(frozen=True, eq=False)
class FazResult:
    """The shape of a foveal avascular zone. Millimetres are NaN if the field's size is unknown."""

    outline: np.ndarray
    area_px: float
    area_mm2: float
    perimeter_px: float
    perimeter_mm: float
    circularity: float


@dataclass(frozen=True, eq=False)
class SlabResult:
    """`densities` starts with the sector `all`. `vessel_map` is as in `SlabSegmentation`, zero if absent."""

    slab: str
    densities: tuple[VesselRow, ...]
    faz: FazResult | None
    vessel_map: np.ndarray
    grid_centre: tuple[float, float] = (0.5, 0.5)


@dataclass(frozen=True, eq=False, kw_only=True)
class AngioResult:
    """`segmentation` includes the corrections. `grid` is None if the scan has no sectors."""

    segmentation: AngioSegmentation
    row: AngiogramRow
    slabs: tuple[SlabResult, ...]
    grid: GridCentre | None = None

    @property
    def verdict(self) -> Verdict:
        return self.row.verdict

    @property
    def reasons(self) -> tuple[Reason, ...]:
        return self.row.reasons

    @property
    def p_poor(self) -> float:
        return self.row.p_poor

    @property
    def grades(self) -> Mapping[str, int | None]:
        return self.segmentation.grading.grades

    @property
    def marks(self) -> tuple[ArtifactMark, ...]:
        return self.segmentation.grading.marks

    @property
    def vessel_rows(self) -> tuple[VesselRow, ...]:
        return tuple(row for slab in self.slabs for row in slab.densities)
