"""The result of measuring a structural scan. A missing number is NaN.

In a row, a `limit_` field is the largest expected error at which the number is usable, and a
`repeatability_error_` field is the part of the expected error that differs between two scans of one eye.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from octgauge.core.geometry import Point
from octgauge.core.grid_centre import GridCentre
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.columns import Wide
from octgauge.core.segmentation import OctSegmentation


@dataclass(frozen=True)
class BScanResult:
    """A row of `bscans.csv`."""

    bscan: int
    verdict: Verdict
    reasons: tuple[Reason, ...]
    expected_error_px: float
    expected_error_um: float
    coverage: float
    snr_db: float
    cnr: float
    mtci: float
    device_quality: float


@dataclass(frozen=True)
class ThicknessResult:
    """A row of `thickness.csv`."""

    layer: str
    sector: str
    thickness_px: Annotated[
        float,
        Wide("{layer}_{sector}_px", "all", "thickness_um", verdict="verdict", error="expected_error_px"),
    ]
    thickness_um: Annotated[float, Wide("{layer}_{sector}_um", verdict="verdict", error="expected_error_um")]
    expected_error_px: Annotated[float, Wide("{layer}_{sector}_error_px", "all", "thickness_um")]
    expected_error_um: Annotated[float, Wide("{layer}_{sector}_error_um")]
    coverage: float
    verdict: Annotated[Verdict, Wide("{layer}_{sector}_verdict")]
    grid: GridCentre | None = None
    volume_mm3: Annotated[
        float, Wide("{layer}_{sector}_volume_mm3", verdict="verdict", error="expected_error_mm3")
    ] = math.nan
    expected_error_mm3: Annotated[float, Wide("{layer}_{sector}_error_mm3")] = math.nan
    limit_px: float = math.nan
    limit_um: float = math.nan
    repeatability_error_px: float = math.nan
    repeatability_error_um: float = math.nan


@dataclass(frozen=True)
class LesionResult:
    """A row of `lesions.csv`. `area_px` and `area_mm2` are cross-sections, summed over the B-scans."""

    lesion: str
    sector: str
    area_px: Annotated[
        float, Wide("{lesion}_{sector}_area_px", "all", verdict="verdict", error="expected_error_px")
    ]
    area_mm2: Annotated[
        float, Wide("{lesion}_{sector}_area_mm2", "all", verdict="verdict", error="expected_error_mm2")
    ]
    volume_nl: Annotated[float, Wide("{lesion}_{sector}_nl", verdict="verdict", error="expected_error_nl")]
    expected_error_nl: Annotated[float, Wide("{lesion}_{sector}_error_nl")]
    verdict: Annotated[Verdict, Wide("{lesion}_{sector}_verdict")]
    expected_error_px: Annotated[float, Wide("{lesion}_{sector}_error_px", "all")] = math.nan
    expected_error_mm2: Annotated[float, Wide("{lesion}_{sector}_error_mm2", "all")] = math.nan
    limit_px: float = math.nan
    limit_nl: float = math.nan
    repeatability_error_px: float = math.nan
    repeatability_error_nl: float = math.nan
    coverage: float = math.nan


@dataclass(frozen=True)
class GridPlacement:
    """Where the sectors lie on a raster.

    Attributes
    ----------
    centre_mm
        In the coordinates of `RasterGeometry.compute_endpoints`.
    rotation_deg
        Clockwise in the examiner's view.
    is_disc
        The sectors are those of the peripapillary circle, and not the macular ones.
    displacement_mm
        The distance to expect between the centre and the fovea or disc. It enters the expected errors.
    landmark_mm
        Where the fovea is known to be, if that is `displacement_mm` from the centre.
    reason
        Why the centre is in doubt. With one, no sector is better than `sufficient`.
    """

    source: GridCentre
    centre_mm: Point
    rotation_deg: float = 0.0
    is_disc: bool = False
    displacement_mm: float = 0.0
    landmark_mm: Point | None = None
    reason: Reason | None = None


@dataclass(frozen=True, eq=False)
class CircleProfile:
    """A layer's thickness around the optic disc, by increasing angle; NaN where it is not measured.

    If `is_oriented`, the angles are 0 temporal, 90 superior, 180 nasal and 270 inferior (TSNIT).
    """

    layer: str
    degrees: np.ndarray
    thickness_px: np.ndarray
    expected_error_px: np.ndarray
    is_oriented: bool


@dataclass(frozen=True, eq=False)
class OctResult:
    """All numbers of one scan.

    Attributes
    ----------
    expected_error_px
        The B-scans' mean boundary error.
    poor_above_px
        The expected error above which a point of a boundary is marked as uncertain.
    segmentation
        As it was measured: with corrections, and with the errors that neighbouring B-scans revealed.
    fovea_mm
        The fovea, if it is confidently located, in the coordinates of `GridPlacement.centre_mm`.
    fovea_offset_mm
        From the located fovea to the device's centre, or else to the scan's.
    """

    verdict: Verdict
    reasons: tuple[Reason, ...]
    expected_error_px: float
    poor_above_px: float
    segmentation: OctSegmentation
    bscans: tuple[BScanResult, ...]
    thickness: tuple[ThicknessResult, ...]
    lesions: tuple[LesionResult, ...] = ()
    profile: CircleProfile | None = None
    placement: GridPlacement | None = None
    fovea_mm: Point | None = None
    fovea_offset_mm: float = math.nan

    @property
    def grid(self) -> GridCentre | None:
        """The source of the grid's centre."""
        return self.placement.source if self.placement else None
