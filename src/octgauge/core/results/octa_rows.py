"""The rows of `angiograms.csv` and `vessels.csv`. A missing number is NaN.

Beside each measure stand its expected error, the part of that error which differs between two scans of one
eye, the largest usable error (`limit`), and the verdict.
"""

from dataclasses import dataclass
from math import nan
from typing import Annotated

from octgauge.core.grid_centre import GridCentre
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.columns import Wide

_SECTOR = "{slab}_{sector}_"


def _declare_sector_measure(name: str, unit: str = "") -> Wide:
    return Wide(_SECTOR + name + unit, verdict=f"{name}_verdict", error=f"{name}_expected_error{unit}")


def _declare_faz_measure(name: str, error: str) -> Wide:
    return Wide("{slab}_" + name, "all", verdict="faz_verdict", error=error)


@dataclass(frozen=True, kw_only=True)
class AngiogramRow:
    """One acquisition: its grades, and the FAZ of its first slab."""

    verdict: Verdict
    reasons: tuple[Reason, ...]
    p_poor: Annotated[float, Wide("p_poor")]
    motion: Annotated[int | None, Wide("motion")]
    defocus: Annotated[int | None, Wide("defocus")]
    tilt: Annotated[int | None, Wide("tilt")]
    decentration: Annotated[int | None, Wide("decentration")]
    shadow: Annotated[int | None, Wide("shadow")]
    faz_segmentation: Annotated[int | None, Wide("faz_segmentation")]
    refractive_shift: Annotated[int | None, Wide("refractive_shift")]
    slab: str
    field_mm: float | None
    faz_area_px: float = nan
    faz_area_mm2: float = nan
    faz_perimeter_px: float = nan
    faz_perimeter_mm: float = nan
    faz_circularity: float = nan
    faz_verdict: Verdict | None = None
    faz_reasons: tuple[Reason, ...] = ()
    faz_expected_error_px: float = nan
    faz_expected_error_mm2: float = nan


@dataclass(frozen=True, kw_only=True)
class VesselRow:
    """One slab in one sector. The FAZ and FD-300 are in the row of the sector `all`."""

    slab: str
    sector: str
    vessel_density: Annotated[float, Wide(_SECTOR + "density", verdict="verdict", error="expected_error")] = (
        nan
    )
    vessel_length_density: Annotated[float, _declare_sector_measure("length_density")] = nan
    skeleton_density: float = nan
    coverage: float = 1.0
    verdict: Annotated[Verdict | None, Wide(_SECTOR + "verdict")] = None
    grid: GridCentre | None = None
    method: str = "network"
    faz_area_px: Annotated[float, _declare_faz_measure("faz_area_px", "faz_expected_error_px")] = nan
    faz_area_mm2: Annotated[float, _declare_faz_measure("faz_area_mm2", "faz_expected_error_mm2")] = nan
    faz_perimeter_px: float = nan
    faz_perimeter_mm: Annotated[
        float, _declare_faz_measure("faz_perimeter_mm", "faz_perimeter_expected_error_mm")
    ] = nan
    faz_circularity: Annotated[
        float, _declare_faz_measure("faz_circularity", "faz_circularity_expected_error")
    ] = nan

    reasons: tuple[Reason, ...] = ()
    expected_error: Annotated[float, Wide(_SECTOR + "error")] = nan
    repeatability_error: float = nan
    limit: float = nan

    length_density_expected_error: Annotated[float, Wide(_SECTOR + "length_density_error")] = nan
    length_density_repeatability_error: float = nan
    length_density_limit: float = nan
    length_density_verdict: Annotated[Verdict | None, Wide(_SECTOR + "length_density_verdict")] = None

    capillary_density: Annotated[float, _declare_sector_measure("capillary_density")] = nan
    capillary_density_expected_error: Annotated[float, Wide(_SECTOR + "capillary_density_error")] = nan
    capillary_density_repeatability_error: float = nan
    capillary_density_limit: float = nan
    capillary_density_verdict: Annotated[Verdict | None, Wide(_SECTOR + "capillary_density_verdict")] = None

    vessel_diameter_um: Annotated[float, _declare_sector_measure("vessel_diameter", "_um")] = nan
    vessel_diameter_expected_error_um: Annotated[float, Wide(_SECTOR + "vessel_diameter_error_um")] = nan
    vessel_diameter_repeatability_error_um: float = nan
    vessel_diameter_limit_um: float = nan
    vessel_diameter_verdict: Annotated[Verdict | None, Wide(_SECTOR + "vessel_diameter_verdict")] = None

    tortuosity: Annotated[float, _declare_sector_measure("tortuosity")] = nan
    tortuosity_expected_error: Annotated[float, Wide(_SECTOR + "tortuosity_error")] = nan
    tortuosity_repeatability_error: float = nan
    tortuosity_limit: float = nan
    tortuosity_verdict: Annotated[Verdict | None, Wide(_SECTOR + "tortuosity_verdict")] = None

    fd300: Annotated[
        float, Wide("{slab}_fd300", "all", verdict="fd300_verdict", error="fd300_expected_error")
    ] = nan
    fd300_expected_error: Annotated[float, Wide("{slab}_fd300_error", "all")] = nan
    fd300_repeatability_error: float = nan
    fd300_limit: float = nan
    fd300_verdict: Annotated[Verdict | None, Wide("{slab}_fd300_verdict", "all")] = None

    faz_verdict: Annotated[Verdict | None, Wide("{slab}_faz_verdict", "all")] = None
    faz_reasons: Annotated[tuple[Reason, ...], Wide("{slab}_faz_reasons", "all")] = ()
    faz_expected_error_px: Annotated[float, Wide("{slab}_faz_error_px", "all")] = nan
    faz_expected_error_mm2: Annotated[float, Wide("{slab}_faz_error_mm2", "all")] = nan
    faz_repeatability_error_px: float = nan
    faz_repeatability_error_mm2: float = nan
    faz_limit_px: float = nan
    faz_limit_mm2: float = nan
    faz_perimeter_expected_error_mm: Annotated[float, Wide("{slab}_faz_perimeter_error_mm", "all")] = nan
    faz_perimeter_repeatability_error_mm: float = nan
    faz_circularity_expected_error: Annotated[float, Wide("{slab}_faz_circularity_error", "all")] = nan
    faz_circularity_repeatability_error: float = nan
