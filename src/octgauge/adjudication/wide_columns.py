"""Map typed rows to the columns of `measurements.csv`, as their `Wide` annotations declare."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from octgauge.core.quality import Verdict
from octgauge.core.results.columns import Wide
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.core.sectors import ANNULUS, ETDRS, ETDRS_RADII_MM, NO_CELL, WHOLE_SCAN
from octgauge.results.schemas import MEASUREMENT_SCHEMAS, get_table_rows
from octgauge.tabular.schema import TableSchema

_OVERLAP_SAMPLE_COUNT = 120  # per axis; even, so that no sample lies on an axis


@dataclass(frozen=True)
class MeasuredValue:
    """One measure of one scan.

    Attributes
    ----------
    name
        Its column in `measurements.csv`.
    value, error
        NaN where unknown. The expected error has the value's unit.
    row, field
        The typed row that it comes from, and the field's name.
    """

    name: str
    value: float
    error: float
    verdict: Verdict | None
    sector: str
    row: Any
    field: str
    error_field: str | None

    @property
    def repeatability_error(self) -> float:
        """The part of `error` that differs between two scans of one eye; NaN if the row does not give it."""
        if self.error_field is None:
            return math.nan
        own_field = self.error_field.replace("expected", "repeatability")
        if hasattr(self.row, own_field):
            return float(getattr(self.row, own_field))
        # A volume or an area in millimetres is proportional to the same measure in pixels.
        field_px = self.error_field.rpartition("_")[0] + "_px"
        error_px = getattr(self.row, field_px, math.nan)
        repeatability_px = getattr(self.row, field_px.replace("expected", "repeatability"), math.nan)
        return self.error * repeatability_px / error_px if error_px else self.error


def list_measured_values(result: OctResult | AngioResult) -> Iterator[MeasuredValue]:
    """Yield each measure of a result, as opposed to its errors, verdicts and grades."""
    rows_by_table = get_table_rows(result)
    for schema in MEASUREMENT_SCHEMAS:
        measures = [(field, wide, wide.verdict) for field, wide in list_wide_fields(schema) if wide.verdict]
        for row in rows_by_table.get(schema.name, ()) if measures else ():
            keys = {key: getattr(row, key) for key in schema.keys}
            sector = keys.get("sector", WHOLE_SCAN)
            for field, wide, verdict_field in measures:
                is_fallback = wide.fallback_for is not None and math.isnan(getattr(row, wide.fallback_for))
                if wide.sector in (None, sector) or is_fallback:
                    error = getattr(row, wide.error) if wide.error else math.nan
                    name, verdict = format_column_name(wide, keys), getattr(row, verdict_field)
                    yield MeasuredValue(
                        name, getattr(row, field), error, verdict, sector, row, field, wide.error
                    )


def list_wide_fields(schema: TableSchema[Any]) -> list[tuple[str, Wide]]:
    """Return the name and annotation of each column of a table that `measurements.csv` has."""
    return [(column.name, column.wide) for column in schema.columns if column.wide]


def format_column_name(wide: Wide, keys: Mapping[str, str]) -> str:
    """Fill in a template with a row's keys, in the characters that R and SPSS accept in a name."""
    return wide.template.format_map({key: _sanitize_key(key, value) for key, value in keys.items()})


def is_sector_rejected(sector: str, rejected_sectors: Iterable[str]) -> bool:
    """Return whether a sector overlaps a rejected ETDRS sector. `all` and a circle's sectors never do."""
    return not _map_etdrs_overlaps().get(sector, frozenset()).isdisjoint(rejected_sectors)


@cache
def _sanitize_key(key: str, value: str) -> str:
    name = re.sub(r"[^A-Za-z0-9]+", "_", value)
    return name if name[:1].isalpha() else f"{key}_{name}"


@cache
def _map_etdrs_overlaps() -> dict[str, frozenset[str]]:
    """Return the ETDRS sectors that each sector of a macular layout overlaps."""
    axis_mm = np.linspace(-ETDRS_RADII_MM[-1], ETDRS_RADII_MM[-1], _OVERLAP_SAMPLE_COUNT)
    x_mm, y_mm = np.meshgrid(axis_mm, axis_mm)
    etdrs_labels = ETDRS.label_points(x_mm, y_mm, None)
    overlaps = {}
    for layout in (ETDRS, ANNULUS):
        labels = layout.label_points(x_mm, y_mm, None)
        for sector, cells in layout.select_sectors().items():
            indices = set(etdrs_labels[np.isin(labels, cells)].tolist()) - {NO_CELL}
            overlaps[sector] = frozenset(ETDRS.cells[index] for index in indices)
    return overlaps
