"""`measurements.csv`: one wide row per scan, with column names that R and SPSS take as they are."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from octgauge.adjudication.study import Study
from octgauge.adjudication.wide_columns import format_column_name, is_sector_rejected, list_wide_fields
from octgauge.core.quality import Verdict
from octgauge.core.sectors import ETDRS_SECTORS, WHOLE_SCAN
from octgauge.results.schemas import MEASUREMENT_SCHEMAS
from octgauge.tabular.schema import ID_COLUMN, TableSchema

POOR_SUFFIX = "_poor"
_AUTOMATIC_COLUMNS = ["modality", "laterality", "verdict", "reasons"]
_SCAN_COLUMNS = [
    "device", "pattern", "anatomy", "grid", "bscans", "field_mm", "expected_error_px", "expected_error_um",
    "fovea_offset_mm",
]  # fmt: skip
# These sectors come first, and keep their columns when no scan has a value, for the sake of users' scripts.
_STANDARD_SECTORS = (WHOLE_SCAN, *ETDRS_SECTORS)


@dataclass(frozen=True, eq=False)
class Measurements:
    """The wide table, and what went into it.

    Attributes
    ----------
    withheld_counts
        By `scan_id`, how many values were moved to columns that end in `POOR_SUFFIX`.
    included_keys
        The layers, lesions, slabs and sectors that have a value in an included scan, by key column.
    """

    table: pd.DataFrame
    withheld_counts: pd.Series
    included_keys: Mapping[str, Collection[str]]


@dataclass(frozen=True, eq=False)
class _WideColumn:
    """`values` and `is_poor` have an element for each scan. Only a measure has `is_poor`."""

    name: str
    keys: Mapping[str, str]
    values: Any
    is_poor: np.ndarray | None


def build_measurements(study: Study, *, keep_poor_values: bool = False) -> Measurements:
    """Pivot all tables of a study. The values of a rejected sector are blank.

    Parameters
    ----------
    keep_poor_values
        Leave the `poor` values of usable scans in their columns.
    """
    index = study.scans.index
    is_usable, is_included = study.inclusion.usable.to_numpy(bool), study.inclusion.included.to_numpy(bool)
    included_keys: dict[str, dict[str, None]] = defaultdict(dict)
    columns: dict[str, Any] = {}
    poor_columns: dict[str, np.ndarray] = {}
    withheld_counts = np.zeros(len(index), int)
    for schema in filter(list_wide_fields, MEASUREMENT_SCHEMAS):
        for column in _pivot_table(study, schema):
            columns[column.name] = column.values
            if column.is_poor is None:
                continue
            has_value = ~np.isnan(column.values)
            for key, value in column.keys.items() if (has_value & is_included).any() else ():
                included_keys[key][value] = None
            if not keep_poor_values and (is_withheld := column.is_poor & is_usable & has_value).any():
                columns[column.name] = np.where(is_withheld, np.nan, column.values)
                poor_columns[column.name + POOR_SUFFIX] = np.where(is_withheld, column.values, np.nan)
                withheld_counts += is_withheld

    inclusion = study.inclusion
    if study.tables.angiograms.empty:
        inclusion = inclusion.drop(columns=inclusion.filter(regex="^reviewed_").columns)
    parts = [
        study.tables.scans[_AUTOMATIC_COLUMNS],
        inclusion,
        study.scans[_SCAN_COLUMNS],
        pd.DataFrame(columns | poor_columns, index, copy=False),
    ]
    sheet = _collect_sheet_columns(study, (name for part in parts for name in part))
    table = pd.concat([index.to_series(name=ID_COLUMN), sheet, *parts], axis=1).reset_index(drop=True)
    return Measurements(table, pd.Series(withheld_counts, index), dict(included_keys))


def _pivot_table(study: Study, schema: TableSchema[Any]) -> Iterator[_WideColumn]:
    wide_fields = list_wide_fields(schema)
    fields = [
        name for field, wide in wide_fields for name in (field, wide.verdict, wide.fallback_for) if name
    ]
    table, index = study.read_table(schema, list(dict.fromkeys([*schema.keys, *fields]))), study.scans.index
    if table.empty:
        return
    scan_indices = index.get_indexer(table[ID_COLUMN].cat.categories)[table[ID_COLUMN].cat.codes]
    rejections = {
        index.get_loc(scan_id): sectors
        for scan_id, review in study.reviews.items()
        if (sectors := review.rejected_sectors)
    }
    arrays = {
        name: values.array if values.dtype == "category" else values.to_numpy()
        for name, values in table.items()
    }
    integer_fields = {column.name for column in schema.columns if column.value_type in (int, bool)}
    for keys, row_indices in _group_rows(table, schema.keys):
        sector = keys.get("sector", WHOLE_SCAN)
        # The row of each scan, or -1, which `take` fills with a blank. The extra element absorbs the rows
        # of scans that scans.csv does not list.
        rows = np.full(len(index) + 1, -1)
        rows[scan_indices[row_indices]] = row_indices
        rows[[i for i, sectors in rejections.items() if is_sector_rejected(sector, sectors)]] = -1
        rows = rows[:-1]
        for field, wide in wide_fields:
            is_fallback = wide.sector not in (None, sector)
            if is_fallback and wide.fallback_for is None:
                continue
            fallback_for = wide.fallback_for if is_fallback else None
            is_optional = is_fallback or sector not in _STANDARD_SECTORS
            if is_optional and pd.isna(_take_values(arrays, field, fallback_for, row_indices)).all():
                continue
            values = _take_values(arrays, field, fallback_for, rows)
            is_poor = _take_rows(arrays[wide.verdict], rows) == Verdict.POOR.value if wide.verdict else None
            values = pd.array(values, "Int64") if field in integer_fields else values
            yield _WideColumn(format_column_name(wide, keys), keys, values, is_poor)


def _take_values(arrays: Mapping[str, Any], field: str, fallback_for: str | None, rows: np.ndarray) -> Any:
    """Return a field's values in `rows`; with `fallback_for`, only where that field has none."""
    values = _take_rows(arrays[field], rows)
    return (
        np.where(np.isnan(_take_rows(arrays[fallback_for], rows)), values, np.nan) if fallback_for else values
    )


def _take_rows(values: Any, rows: np.ndarray) -> Any:
    return pd.api.extensions.take(values, rows, allow_fill=True)


def _group_rows(table: pd.DataFrame, keys: tuple[str, ...]) -> Iterator[tuple[dict[str, str], np.ndarray]]:
    """Yield the key values and row indices of each group: by layer, lesion or slab, and then by sector."""
    if not keys:
        yield {}, np.arange(len(table))
        return
    orders = {key: list(table[key].dropna().unique()) for key in keys}
    if "sector" in orders:
        orders["sector"] = [*_STANDARD_SECTORS, *orders["sector"]]
    groups = [
        ({key: table[key].iat[row_indices[0]] for key in keys}, row_indices)
        for row_indices in table.groupby(list(keys), observed=True).indices.values()
    ]
    yield from sorted(groups, key=lambda group: [orders[key].index(group[0][key]) for key in keys])


def _collect_sheet_columns(study: Study, our_names: Iterable[str]) -> pd.DataFrame:
    """Return each scan's first non-blank cells among its copies, under names that differ from ours."""
    files = study.tables.files
    sheet = files[study.tables.sheet_columns]
    sheet = sheet.where(sheet != "").groupby(files.scan_id).first().reindex(study.scans.index).fillna("")
    reserved = {name.casefold() for name in our_names}
    taken = reserved | {name.casefold() for name in sheet}
    new_names = {}
    for name in [name for name in sheet if name.casefold() in reserved]:
        new_name = name
        while new_name.casefold() in taken:
            new_name = f"sheet_{new_name}"
        taken.add(new_name.casefold())
        new_names[name] = new_name
    return sheet.rename(columns=new_names)
