"""Results directories whose values are known by construction, and review files for them."""

import csv
import json

import numpy as np

from octgauge.adjudication.api import review
from octgauge.adjudication.study import load_study
from octgauge.core.geometry import Laterality, RasterGeometry, Spacing
from octgauge.core.grid_centre import GridMode
from octgauge.core.sectors import ETDRS_SECTORS
from octgauge.oct.measure import measure_oct
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.results.scan_row import build_outcome
from octgauge.results.schemas import (
    ANGIOGRAMS,
    MEASUREMENT_SCHEMAS,
    SCANS,
    get_sheet_column_names,
    get_table_rows,
)
from octgauge.results.segmentation_file import encode_segmentation_file, get_segmentation_name
from octgauge.tabular.schema import to_cell
from tests.fakes import build_layered_segmentation

# 13 B-scans x 160 rows x 64 columns over 6.3 x 6.3 mm. The retina spans rows 50 to 120, or 280 µm.
GEOMETRY = RasterGeometry(shape=(13, 160, 64), spacing=Spacing(4.0, 100.0, 525.0), laterality=Laterality.OD)


def get_scan_id(number):
    return f"s{number:016x}"


def write_csv(path, rows, columns=None):
    columns = columns or list(dict.fromkeys(column for row in rows for column in row))
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def build_volume(number, verdict="good", reasons="", **cells):
    """A row of scans.csv. Its `thickness` cells, by sector, override those of thickness.csv."""
    return {
        "scan_id": get_scan_id(number), "modality": "oct", "verdict": verdict, "reasons": reasons,
        "laterality": "OD", "expected_error_px": 1, "pattern": "raster", "bscans": 49, "columns": 512,
        "axial_um": 3.87, "lateral_um": 11.5, "duplicate": 0,
    } | cells  # fmt: skip


def build_angiogram(number, verdict="good", reasons="", **cells):
    return {
        "scan_id": get_scan_id(number), "modality": "octa", "verdict": verdict, "reasons": reasons,
        "laterality": "OD", "slabs": "superficial", "field_mm": 6, "p_poor": 0.1, "duplicate": 0,
    } | dict.fromkeys(IMAGE_ARTIFACTS, 0) | cells  # fmt: skip


def build_refused_file(verdict, reasons):
    return {"verdict": verdict, "reasons": reasons, "duplicate": 0}


def build_flat_segmentation(error_px=1.0, **fields):
    return build_layered_segmentation(np.full((13, 64), 70.0), error_px, **fields)


def build_measured_scan(number, segmentation=None, geometry=GEOMETRY, **cells):
    """A row whose tables are measured from a stored segmentation, as `check` leaves them."""
    return build_volume(number, stored=(geometry, segmentation or build_flat_segmentation()), **cells)


class SyntheticResults:
    """Unless measured, sector k of (all, C0, ...) has thickness 300 + k and density 0.40 + k / 100."""

    def __init__(self, directory, rows):
        self.directory = directory
        tables = {schema.name: [] for schema in MEASUREMENT_SCHEMAS}
        for row in (row for row in rows if row.get("scan_id") and not row["duplicate"]):
            (self._add_measured_rows if "stored" in row else self._add_constructed_rows)(row, tables)
        reserved = {*SCANS.column_names, *ANGIOGRAMS.column_names, "stored", "thickness"}
        headings = list(dict.fromkeys(name for row in rows for name in row if name not in reserved))
        write_csv(directory / "scans.csv", rows, [*SCANS.column_names, *get_sheet_column_names(headings)])
        for schema in MEASUREMENT_SCHEMAS:
            write_csv(directory / schema.file_name, tables[schema.name], schema.column_names)
        run_info = {"format_version": 2, "version": "9.9", "command": "check", "settings": {"grid": "scan"}}
        (directory / "run.json").write_text(json.dumps(run_info | {"models": {"layers": "ab" * 32}}))

    def write_review(self, reviewer, answers, name=None):
        """`answers` maps a scan's number to a decision, or to the cells of its row."""
        rows = [
            {"scan_id": get_scan_id(number), "reviewer": reviewer, "decision": ""}
            | (cells if isinstance(cells, dict) else {"decision": cells})
            for number, cells in answers.items()
        ]
        columns = None if reviewer else [name for name in rows[0] if name != "reviewer"]
        return write_csv(self.directory / f"{name or reviewer}.csv", rows, columns)

    def write_corrections(self, reviewer, points, number=0, name=None):
        """`points` are (bscan, boundary, x, y), optionally followed by a segment."""
        columns = ["scan_id", "reviewer", "bscan", "boundary", "x", "y", "segment"]
        rows = [dict(zip(columns, (get_scan_id(number), reviewer, *point), strict=False)) for point in points]
        return write_csv(self.directory / f"{name or reviewer}-corrections.csv", rows, columns)

    def review(self, *files, **options):
        return review(self.directory, files, **options)

    def load_inclusion(self):
        """The inclusion columns of measurements.csv, at a fraction of the cost of `review`."""
        return load_study(self.directory).inclusion.reset_index()

    def read_files(self):
        return {
            path: path.read_bytes() for path in self.directory.rglob("*.*") if ".octgauge" not in path.parts
        }

    def _add_constructed_rows(self, row, tables):
        sector_rows = [row | {"sector": sector} for sector in ("all", *ETDRS_SECTORS)]
        if row["modality"] == "oct":
            by_sector = {r["sector"]: r | {"thickness_um": 300 + k} for k, r in enumerate(sector_rows)}
            for sector, cells in row.get("thickness", {}).items():
                by_sector[sector] = by_sector.get(sector, row) | {"sector": sector} | cells
            tables["thickness"] += [{"layer": "retina"} | cells for cells in by_sector.values()]
        else:
            tables["angiograms"].append(row)
            tables["vessels"] += [
                cells | {"slab": "superficial", "vessel_density": (40 + k) / 100}
                for k, cells in enumerate(sector_rows)
            ]

    def _add_measured_rows(self, row, tables):
        geometry, segmentation = row["stored"]
        measure = measure_oct if row["modality"] == "oct" else measure_angiogram
        result = measure(geometry, segmentation, grid=GridMode.SCAN)
        row |= {name: to_cell(value) for name, value in build_outcome(geometry, result).items()}
        for schema in MEASUREMENT_SCHEMAS:
            for typed_row in get_table_rows(result).get(schema.name, ()):
                cells = schema.to_cells(row["scan_id"], typed_row)
                tables[schema.name].append(dict(zip(schema.column_names, cells, strict=True)))
        path = self.directory / get_segmentation_name(row["scan_id"], row["modality"])
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode_segmentation_file(geometry, segmentation))
