"""The metadata sheet: its rows for each source, and its template."""

import codecs
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from octgauge.core.errors import SettingsError, TableError
from octgauge.metadata.headings import StudyRole, find_study_column
from octgauge.metadata.matching import SourceIndex
from octgauge.metadata.overrides import (
    NUMERIC_FIELDS,
    MetadataOverrides,
    parse_bscan_order,
    parse_laterality,
    parse_pattern,
    parse_spacing,
)
from octgauge.readers.source import ScanSource
from octgauge.tabular.cells import is_blank
from octgauge.tabular.numbers import parse_numbers
from octgauge.tabular.reader import Sheet, SheetInput, read_cells
from octgauge.tabular.writer import encode_csv_rows

_TEXT_PARSERS: dict[str, Callable[[str], object]] = {
    "laterality": parse_laterality,
    "bscan_order": parse_bscan_order,
    "pattern": parse_pattern,
}
_VALUE_COLUMNS = (*NUMERIC_FIELDS, *_TEXT_PARSERS)
_PARSED_COLUMNS = ("path", "series", "spacing", *_VALUE_COLUMNS)
_STUDY_COLUMNS = ("participant", "visit", "site")
_ALIASES = {
    **dict.fromkeys(("file", "file name", "file path", "image", "folder", "directory"), "path"),
    "eye": "laterality",
    **dict.fromkeys(("axial length", "al mm"), "axial_length_mm"),
    **dict.fromkeys(("field width", "field width mm"), "field_mm"),
    "spacing um": "spacing",
    **{f"{axis} spacing um": f"{axis}_um" for axis in ("axial", "lateral", "bscan")},
    **{f"center {axis}": f"centre_{axis}" for axis in "xy"},
}


@dataclass(frozen=True)
class _Row:
    """`values` are fields of MetadataOverrides; `columns` pass through to the tables."""

    line: int
    series: str
    values: Mapping[str, Any]
    columns: Mapping[str, str]
    is_exact: bool = False  # it names the source itself, not a parent directory


@dataclass(frozen=True)
class SourceMetadata:
    """The flags and sheet rows that apply to one source, the most specific row last."""

    flags: MetadataOverrides = field(default_factory=MetadataOverrides)
    rows: tuple[_Row, ...] = ()

    @property
    def cache_key(self) -> str:
        """Everything that can change a measurement: no line numbers, and no pass-through columns."""
        return ascii(
            (self.flags, [(row.series, row.values, row.is_exact) for row in self.rows if row.values])
        )

    def resolve_overrides(self, series: str = "") -> MetadataOverrides:
        """Merge the flags with a directory's row, then the file's, then the series'. Later values win."""
        origins = {name: row for row in self._select_rows(series) for name in row.values}
        return replace(
            self.flags,
            **{name: row.values[name] for name, row in origins.items()},
            sheet_fields=tuple(origins),
            strict_fields=tuple(name for name, row in origins.items() if row.is_exact),
        )

    def get_columns(self, series: str = "") -> dict[str, str]:
        """Return the cells that pass through to the tables."""
        return {name: cell for row in self._select_rows(series) for name, cell in row.columns.items()}

    def has_row(self, series: str = "") -> bool:
        """Whether any row of the sheet applies to the scan."""
        return bool(self._select_rows(series))

    def build_template_row(self, path: str, series: str = "") -> dict[str, object]:
        """Build a scan's row of the template, with the values that the sheet already gives."""
        values = {name: value for row in self._select_rows(series) for name, value in row.values.items()}
        return {"path": path, "series": series} | values | self.get_columns(series)

    def _select_rows(self, series: str) -> list[_Row]:
        return [row for row in self.rows if row.series in ("", series or "1")]


@dataclass(frozen=True)
class CohortMetadata:
    """`columns` pass through to the tables. `unmatched_lines` are the rows that name no source."""

    flags: MetadataOverrides
    has_sheet: bool = False
    columns: tuple[str, ...] = ()
    unmatched_lines: tuple[int, ...] = ()
    rows: Mapping[Path, tuple[_Row, ...]] = field(default_factory=dict)

    def get_source_metadata(self, source: ScanSource) -> SourceMetadata:
        """Return the part that applies to `source`, which is small enough to send to a worker."""
        return SourceMetadata(self.flags, self.rows.get(source.path, ()))

    def encode_template(self, rows: Iterable[Mapping[str, object]]) -> bytes:
        """Encode the template as CSV, from each scan's `SourceMetadata.build_template_row`."""
        columns = ("path", "series", *_VALUE_COLUMNS, *dict.fromkeys((*_STUDY_COLUMNS, *self.columns)))
        table = encode_csv_rows([columns]) + encode_csv_rows(map(row.get, columns) for row in rows)
        # Without a byte order mark, Excel would corrupt non-ASCII paths on saving.
        return table if table.isascii() else codecs.BOM_UTF8 + table


def read_metadata(
    sheet: "SheetInput | None", sources: Sequence[ScanSource], flags: MetadataOverrides | None = None
) -> CohortMetadata:
    """Read a metadata sheet and match its rows to sources.

    Parameters
    ----------
    sheet
        A CSV, TSV or Excel file, a DataFrame, or None for the flags alone.
    sources
        From `discover_sources`.
    flags
        From `parse_override_flags`.

    Raises
    ------
    TableError
        Naming the line of an invalid or ambiguous row, or if no row matches a source.
    """
    flags = flags or MetadataOverrides()
    if sheet is None:
        return CohortMetadata(flags)
    table = read_cells(sheet, required=["path"], known=(*_PARSED_COLUMNS, *_STUDY_COLUMNS), aliases=_ALIASES)
    columns = tuple(name for name in table.columns if name not in _PARSED_COLUMNS)
    paths = table.get_column("path")
    index = SourceIndex(sources, paths.values())
    base_directory = Path(sheet).parent if isinstance(sheet, str | os.PathLike) else Path()
    ranked_rows: dict[Path, list[tuple[tuple[bool, int], _Row]]] = defaultdict(list)
    unmatched_lines = []
    for row in _parse_rows(table, columns):
        try:
            matches = index.find_sources(paths[row.line], base_directory)
        except SettingsError as error:
            raise TableError(f"{table.source}, line {row.line}: {error}") from error
        if not matches:
            unmatched_lines.append(row.line)
        for source, depth, is_exact in matches:
            ranked_rows[source.path].append(((bool(row.series), depth), replace(row, is_exact=is_exact)))
    if unmatched_lines and sources and not ranked_rows:
        raise TableError(
            f"No row of {table.source} names one of the scans (line {unmatched_lines[0]} has "
            f"{paths[unmatched_lines[0]]!r}). Give paths as in the template, or file names."
        )
    rows = {path: _sort_by_specificity(ranked, table.source) for path, ranked in ranked_rows.items()}
    return CohortMetadata(flags, True, columns, tuple(unmatched_lines), rows)


def _parse_rows(table: Sheet, columns: Sequence[str]) -> Iterable[_Row]:
    numeric = {name: table.get_column(name) for name in ("series", *NUMERIC_FIELDS) if name in table.columns}
    context = [cell for cells in numeric.values() for cell in cells.values()]
    numbers = {
        name: parse_numbers(cells, name, table.source, context).tolist() for name, cells in numeric.items()
    }
    # Scans are grouped by these columns, so a missing value must not look like a shared one.
    design_columns = {find_study_column(columns, role) for role in StudyRole}
    for index, (line, texts) in enumerate(table.rows.items()):
        cells = dict(zip(table.columns, texts, strict=True))
        values = {name: column[index] for name, column in numbers.items() if not math.isnan(column[index])}
        series = f"{values.pop('series'):g}" if "series" in values else ""
        try:
            values = _parse_text_values(cells) | values
            MetadataOverrides(**values)
        except SettingsError as error:
            raise TableError(f"{table.source}, line {line}: {error}") from error
        passed = {
            name: cells[name]
            for name in columns
            if cells[name] and not (name in design_columns and is_blank(cells[name]))
        }
        yield _Row(line, series, values, passed)


def _parse_text_values(cells: Mapping[str, str]) -> dict[str, Any]:
    if not cells["path"]:
        raise SettingsError("path is blank.")
    values = {
        name: parse(cells[name]) for name, parse in _TEXT_PARSERS.items() if not is_blank(cells.get(name, ""))
    }
    if not is_blank(cells.get("spacing", "")):
        values |= {
            name: value
            for name, value in asdict(parse_spacing(cells["spacing"])).items()
            if value is not None
        }
    return values


def _sort_by_specificity(ranked_rows: list[tuple[tuple[bool, int], _Row]], source: str) -> tuple[_Row, ...]:
    """Sort one source's rows by rank, and refuse rows of equal rank that contradict each other."""
    first_values: dict[tuple[object, ...], tuple[object, int]] = {}
    for rank, row in ranked_rows:
        for name, value in {**row.columns, **row.values}.items():
            first_value, first_line = first_values.setdefault((rank, row.series, name), (value, row.line))
            if first_value != value:
                raise TableError(
                    f"{source}, lines {first_line} and {row.line} match the same scan, but give {name} as "
                    f"{first_value} and {value}. Keep one row for each scan."
                )
    return tuple(row for _, row in sorted(ranked_rows, key=lambda item: item[0]))
