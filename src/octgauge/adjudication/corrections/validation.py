"""Check that a correction fits its scan, and give its boundary and slab the scan's spelling."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from octgauge.adjudication.entries.entry import CorrectionEntry
from octgauge.core.errors import TableError
from octgauge.core.geometry import OctGeometry, RasterGeometry
from octgauge.results.review_schema import CorrectionTarget
from octgauge.results.segmentation_file import StoredScan
from octgauge.tabular.cells import normalize_heading

_MIN_FAZ_AREA_PX = 1.0
Range = tuple[float, float]


def validate_correction(entry: CorrectionEntry, scan: StoredScan) -> CorrectionEntry:
    """Return `entry` with the names that `scan` uses.

    Raises
    ------
    TableError
        Naming the line of a row that does not fit the scan.
    """
    if isinstance(scan.geometry, OctGeometry):
        entry = _validate_oct_correction(entry, scan.geometry, scan.segmentation.names)
    else:
        shapes = {slab.slab: slab.image_shape for slab in scan.segmentation.slabs}
        entry = _validate_angio_correction(entry, shapes)
    if entry.boundary == CorrectionTarget.GRID_CENTRE and len(entry.points) > 1:
        raise _create_error(entry, 1, "a scan has one grid centre, and this is a second")
    return entry


def _validate_oct_correction(
    entry: CorrectionEntry, geometry: OctGeometry, boundary_names: Sequence[str]
) -> CorrectionEntry:
    targets = [*boundary_names, CorrectionTarget.DISMISSED_LESION]
    targets += [CorrectionTarget.GRID_CENTRE] if isinstance(geometry, RasterGeometry) else []
    entry = replace(entry, boundary=_match_name(entry, "boundary", targets))
    bscan_count, row_count, column_count = geometry.shape
    top, left = (geometry.crop.top, geometry.crop.left) if geometry.crop else (0, 0)
    ranges: dict[str, Range] = {"bscan": (0, bscan_count - 1), "x": (left - 0.5, left + column_count - 0.5)}
    if entry.boundary != CorrectionTarget.GRID_CENTRE:
        ranges["y"] = top, top + row_count
    _require_ranges(entry, ranges)
    if entry.boundary in boundary_names:
        _require_function_of_x(entry)
    return entry


def _validate_angio_correction(entry: CorrectionEntry, shapes: dict[str, tuple[int, int]]) -> CorrectionEntry:
    targets = CorrectionTarget.FAZ, CorrectionTarget.GRID_CENTRE
    entry = replace(entry, boundary=_match_name(entry, "boundary", targets))
    slab = _match_name(entry, "slab", shapes) if entry.slab else next(iter(shapes))
    row_count, column_count = shapes[slab]
    _require_ranges(entry, {"x": (-0.5, column_count - 0.5), "y": (-0.5, row_count - 0.5)})
    entry = replace(entry, points=tuple(point._replace(bscan=None) for point in entry.points))
    if entry.boundary != CorrectionTarget.FAZ:
        return entry
    outline = np.array([(point.x, point.y) for point in entry.points], np.float32)
    if entry.points and (len(outline) < 3 or cv2.contourArea(outline) < _MIN_FAZ_AREA_PX):
        raise _create_error(entry, 0, "the FAZ outline encloses no area. Give three or more points, in order")
    return replace(entry, slab=slab)


def _match_name(entry: CorrectionEntry, column: str, names: Iterable[str]) -> str:
    value, by_key = getattr(entry, column), {normalize_heading(name): name for name in names}
    if (name := by_key.get(normalize_heading(value))) is None:
        problem = f"{column} is {str(value)[:40]!r}, but this scan has only {', '.join(by_key.values())}"
        raise _create_error(entry, 0, problem)
    return name


def _require_ranges(entry: CorrectionEntry, ranges: dict[str, Range]) -> None:
    for index, point in enumerate(entry.points):
        for column, (low, high) in ranges.items():
            if (value := getattr(point, column)) is None:
                raise _create_error(entry, index, f"{column} is blank")
            if not low <= value <= high:
                problem = f"{column} is {value:g}, outside the scan ({low:g} to {high:g})"
                raise _create_error(entry, index, problem)


def _require_function_of_x(entry: CorrectionEntry) -> None:
    rows: dict[tuple[str, float], float | None] = {}
    for index, point in enumerate(entry.points):
        if rows.setdefault((point.segment, point.x), point.y) != point.y:
            raise _create_error(entry, index, f"{entry.boundary} already has another y at x = {point.x:g}")


def _create_error(entry: CorrectionEntry, point_index: int, problem: str) -> TableError:
    location = f"{entry.source}, line {entry.lines[point_index]}" if entry.lines else entry.location
    return TableError(f"{location}: {problem}.")
