"""Measure corrected scans again from their stored segmentations, without pixels or a model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from octgauge.adjudication.check_tables import CheckTables
from octgauge.adjudication.corrections.conflicts import ResolvedCorrections, resolve_corrections
from octgauge.adjudication.corrections.validation import validate_correction
from octgauge.adjudication.entries.entry import CorrectionEntry, Entry
from octgauge.core.corrections import Corrections
from octgauge.core.errors import TableError
from octgauge.core.geometry import OctGeometry
from octgauge.core.grid_centre import GridMode
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.oct.corrections import apply_corrections
from octgauge.octa.corrections import apply_faz_corrections
from octgauge.results.review_schema import CorrectionTarget
from octgauge.results.scan_row import build_outcome
from octgauge.results.schemas import get_table_rows
from octgauge.results.segmentation_file import StoredScan, load_segmentation

_MAX_REPORTED_ERRORS = 10


@dataclass(frozen=True)
class CorrectedScan:
    """What the corrections of one scan come to.

    Attributes
    ----------
    outcome, rows
        The new cells of `scans.csv`, and the new typed rows by table. Empty if no correction applies.
    unfit_count
        The stored corrections that the present segmentation cannot take: of a boundary that it lacks, or of
        a lesion where it has none.
    """

    resolved: ResolvedCorrections
    outcome: Mapping[str, Any]
    rows: Mapping[str, Sequence[Any]]
    unfit_count: int


def validate_incoming_corrections(
    incoming: Sequence[Entry], stored: Sequence[Entry], tables: CheckTables
) -> list[Entry]:
    """Return `incoming` with every new correction checked against its scan, if that is in the results.

    Raises
    ------
    TableError
        With a line for each of the first corrections that do not fit.
    """
    # A file that was merged before can be merged again, whatever the present model is.
    stored_contents = {entry.key: entry.content for entry in stored}
    indices_by_scan = defaultdict(list)
    for index, entry in enumerate(incoming):
        is_known = entry.key in stored_contents and (
            entry.is_withdrawal or stored_contents[entry.key] == entry.content
        )
        if isinstance(entry, CorrectionEntry) and entry.scan_id in tables.scans.index and not is_known:
            indices_by_scan[entry.scan_id].append((index, entry))
    validated, messages = list(incoming), []
    for scan_id, indexed_entries in indices_by_scan.items():
        scan = load_stored_scan(tables, scan_id)
        for index, correction in indexed_entries:
            try:
                validated[index] = validate_correction(correction, scan)
            except TableError as error:
                messages.append(str(error))
    if messages:
        omitted = len(messages) - _MAX_REPORTED_ERRORS
        summary = f"{omitted} more corrections do not fit. " * (omitted > 0) + "Nothing was merged."
        raise TableError("\n".join([*messages[:_MAX_REPORTED_ERRORS], summary]))
    return validated


def correct_scan(
    tables: CheckTables, scan_id: str, entries: Iterable[CorrectionEntry], adjudicator: str | None
) -> CorrectedScan:
    """Resolve one scan's corrections, and measure it with them."""
    scan, entries = load_stored_scan(tables, scan_id), list(entries)
    fitting = []
    for entry in entries:
        with suppress(TableError):
            entry = validate_correction(entry, scan)
            if entry.boundary != CorrectionTarget.DISMISSED_LESION or _dismisses_any_lesion(entry, scan):
                fitting.append(entry)
    resolved = resolve_corrections(fitting, adjudicator, _get_en_face_size(scan))
    if resolved.is_empty:
        return CorrectedScan(resolved, {}, {}, len(entries) - len(fitting))
    result = measure_stored_scan(scan, resolved.corrections, tables.grid_mode)
    outcome, rows = build_outcome(scan.geometry, result), get_table_rows(result)
    return CorrectedScan(resolved, outcome, rows, len(entries) - len(fitting))


def load_stored_scan(tables: CheckTables, scan_id: str) -> StoredScan:
    """Load a scan's geometry and automatic segmentation."""
    return load_segmentation(tables.directory, scan_id, tables.scans.at[scan_id, "modality"])


def apply_to_stored_scan(scan: StoredScan, corrections: Corrections) -> StoredScan:
    """Return the scan with its segmentation corrected. The grid's centre is an argument of measuring."""
    if isinstance(scan.geometry, OctGeometry):
        segmentation = apply_corrections(scan.segmentation, corrections, crop=scan.geometry.crop)
        return replace(scan, segmentation=segmentation)
    return replace(scan, segmentation=apply_faz_corrections(scan.segmentation, corrections))


def measure_stored_scan(
    scan: StoredScan, corrections: Corrections, grid: GridMode
) -> OctResult | AngioResult:
    """Measure an automatic segmentation of either modality with corrections, which may be empty."""
    # Most merges have no corrections, and need not import these.
    from octgauge.oct.measure import measure_oct
    from octgauge.octa.measure import measure_angiogram

    if isinstance(scan.geometry, OctGeometry):
        return measure_oct(scan.geometry, scan.segmentation, grid=grid, corrections=corrections)
    return measure_angiogram(scan.geometry, scan.segmentation, grid=grid, corrections=corrections)


def _dismisses_any_lesion(entry: CorrectionEntry, scan: StoredScan) -> bool:
    if (lesions := scan.segmentation.lesions) is None:
        return False
    dismissals = resolve_corrections([entry], None, _get_en_face_size(scan)).corrections
    remaining = apply_to_stored_scan(scan, dismissals).segmentation.lesions
    return not np.array_equal(remaining[entry.bscan], lesions[entry.bscan])


def _get_en_face_size(scan: StoredScan) -> tuple[int, int]:
    """Return the columns, and the B-scans or the first slab's rows."""
    if isinstance(scan.geometry, OctGeometry):
        return scan.geometry.shape[2], scan.geometry.shape[0]
    row_count, column_count = scan.segmentation.slabs[0].image_shape
    return column_count, row_count
