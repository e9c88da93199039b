"""The tables that `check` writes. The columns of a user's metadata sheet follow the declared ones."""

from collections.abc import Sequence
from typing import Any

from octgauge.core.results.oct import BScanResult, LesionResult, OctResult, ThicknessResult
from octgauge.core.results.octa import AngioResult
from octgauge.core.results.octa_rows import AngiogramRow, VesselRow
from octgauge.results.scan_row import ScanRow
from octgauge.tabular.schema import TableSchema

SCANS = TableSchema("scans", ScanRow)
BSCANS = TableSchema("bscans", BScanResult, ("bscan",))
THICKNESS = TableSchema("thickness", ThicknessResult, ("layer", "sector"))
LESIONS = TableSchema("lesions", LesionResult, ("lesion", "sector"))
ANGIOGRAMS = TableSchema("angiograms", AngiogramRow)
VESSELS = TableSchema("vessels", VesselRow, ("slab", "sector"))
MEASUREMENT_SCHEMAS: tuple[TableSchema[Any], ...] = (BSCANS, THICKNESS, LESIONS, ANGIOGRAMS, VESSELS)
ALL_SCHEMAS = (SCANS, *MEASUREMENT_SCHEMAS)

_RESERVED_NAMES = frozenset(name for schema in ALL_SCHEMAS for name in schema.column_names)


def get_table_rows(result: OctResult | AngioResult) -> dict[str, Sequence[Any]]:
    """Return a result's typed rows, by `TableSchema.name`."""
    if isinstance(result, AngioResult):
        return {ANGIOGRAMS.name: (result.row,), VESSELS.name: result.vessel_rows}
    return {BSCANS.name: result.bscans, THICKNESS.name: result.thickness, LESIONS.name: result.lesions}


def get_sheet_column_names(headings: Sequence[str]) -> list[str]:
    """Return the names that a sheet's columns have in the tables: a reserved one gets the prefix `sheet_`."""
    taken = {heading.casefold() for heading in headings} | _RESERVED_NAMES
    names = []
    for name in headings:
        if name.casefold() in _RESERVED_NAMES:
            while name.casefold() in taken:
                name = f"sheet_{name}"
        names.append(name)
    return names
