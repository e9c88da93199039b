"""The row of `scans.csv`: what the input says about a scan, and the outcome of measuring it."""

import math
from dataclasses import dataclass, fields
from typing import Any

from octgauge.core.geometry import Anatomy, AngioGeometry, Laterality, OctGeometry, Pattern
from octgauge.core.grid_centre import GridCentre
from octgauge.core.modality import Modality
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.core.scan import OctScan, Scan
from octgauge.tabular.schema import to_cell


@dataclass(frozen=True, kw_only=True)
class ScanRow:
    """A scan, or a file that gave none. `path` and `duplicate` are set when the cohort is written."""

    path: str = ""
    series: int | None = None
    modality: Modality | None = None
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    expected_error_px: float = math.nan
    expected_error_um: float = math.nan
    laterality: Laterality | None = None
    device: str = ""
    spacing_source: str = ""
    pattern: Pattern | None = None
    bscans: int | None = None
    rows: int | None = None
    columns: int | None = None
    axial_um: float | None = None
    lateral_um: float | None = None
    bscan_um: float | None = None
    field_mm: float | None = None
    slabs: tuple[str, ...] = ()
    grid: GridCentre | None = None
    fovea_offset_mm: float = math.nan
    duplicate: bool = False
    message: str = ""
    anatomy: Anatomy | None = None
    acquisition_date: str = ""  # ISO 8601

    def get_outcome(self) -> dict[str, Any]:
        """Return the fields that measuring gave."""
        return {name: getattr(self, name) for name in _OUTCOME_FIELDS}

    def get_description(self) -> dict[str, Any]:
        """Return the non-blank cells that came from the file or the user."""
        cells = ((name, to_cell(getattr(self, name))) for name in _DESCRIPTION_FIELDS)
        return {name: cell for name, cell in cells if cell is not None}


_OUTCOME_FIELDS = ("verdict", "reasons", "expected_error_px", "expected_error_um", "grid", "fovea_offset_mm")
_DESCRIPTION_FIELDS = tuple(
    field.name
    for field in fields(ScanRow)
    if field.name not in ("path", "series", "duplicate", "message", *_OUTCOME_FIELDS)
)


def build_scan_row(scan: Scan, result: OctResult | AngioResult) -> ScanRow:
    """Build the row of a measured scan."""
    values: dict[str, Any] = {
        "laterality": scan.laterality,
        "device": scan.device,
        "spacing_source": scan.geometry.spacing_source,
        "anatomy": None if scan.geometry.anatomy is Anatomy.UNKNOWN else scan.geometry.anatomy,
        "acquisition_date": scan.acquisition_date.isoformat() if scan.acquisition_date else "",
    }
    if isinstance(scan, OctScan):
        values |= {"modality": Modality.OCT, "pattern": scan.pattern, **vars(scan.spacing)}
        values |= zip(("bscans", "rows", "columns"), scan.pixels.shape, strict=True)
    else:
        values |= {"modality": Modality.OCTA, "field_mm": scan.field_mm, "slabs": tuple(scan.slabs)}
        values |= zip(("rows", "columns"), next(iter(scan.slabs.values())).shape, strict=False)
    return ScanRow(**values, **build_outcome(scan.geometry, result))


def build_outcome(geometry: OctGeometry | AngioGeometry, result: OctResult | AngioResult) -> dict[str, Any]:
    """Return the fields of `ScanRow` that `result` determines."""
    outcome: dict[str, Any] = {"verdict": result.verdict, "reasons": result.reasons, "grid": result.grid}
    if isinstance(result, OctResult) and isinstance(geometry, OctGeometry):
        outcome |= {
            "expected_error_px": result.expected_error_px,
            "expected_error_um": result.expected_error_px * (geometry.spacing.axial_um or math.nan),
            "fovea_offset_mm": result.fovea_offset_mm,
        }
    return outcome
