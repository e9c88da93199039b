"""One eye's path from stored scans to changes. Workers run this."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from octgauge.adjudication.wide_columns import list_measured_values
from octgauge.core.grid_centre import GridMode
from octgauge.longitudinal.change.difference_map import DifferenceMap, compute_difference_map
from octgauge.longitudinal.change.measures import compute_changes
from octgauge.longitudinal.registration.alignment import align_scans
from octgauge.longitudinal.registration.prepared_scan import PreparedScan
from octgauge.longitudinal.rows import MeasureChange, PairKey, PairOutcome, PairStatus
from octgauge.longitudinal.visits.pairing import Series, StudyScan, VisitPair
from octgauge.results.segmentation_file import load_segmentation

_MESSAGES = {
    PairStatus.MISSED: "Other eyes have this visit, and this one has no scan of it.",
    PairStatus.EXCLUDED: "Every scan of this visit is poor, rejected or disputed.",
    PairStatus.DEVICE_CHANGED: "The device differs from the baseline's, so no change is tested.",
    PairStatus.PROTOCOL_CHANGED: "The protocol differs from the baseline's, so no change is tested.",
}


@dataclass(frozen=True, eq=False)
class PairComparison:
    """A row of `visit_pairs.csv` with its rows of `changes.csv`."""

    key: PairKey
    outcome: PairOutcome
    changes: tuple[MeasureChange, ...] = ()
    difference_map: DifferenceMap | None = None


@dataclass(frozen=True, eq=False)
class SeriesComparison:
    """`retakes` holds the differences of each retake from its visit's best take."""

    pairs: tuple[PairComparison, ...]
    retakes: tuple[tuple[MeasureChange, ...], ...]


def compare_series(directory: Path, grid: GridMode, series: Series) -> SeriesComparison:
    """Compare each follow-up of a series with its baseline, and each retake with the best take.

    Parameters
    ----------
    directory, grid
        The output directory of `check`, and the `--grid` of its run.
    """

    @lru_cache(maxsize=2)  # the baseline and the current follow-up
    def load_scan(scan_id: str, modality: str) -> PreparedScan:
        return PreparedScan(load_segmentation(directory, scan_id, modality), scans[scan_id].corrections, grid)

    def compare_pair(pair: VisitPair, *, with_map: bool = True) -> PairComparison:
        key = PairKey(
            participant=series.participant,
            laterality=series.laterality,
            visit=pair.visit,
            baseline_visit=pair.baseline_visit,
            days=pair.days,
            scan_id=pair.scan.scan_id if pair.scan else None,
            baseline_scan_id=pair.baseline.scan_id if pair.baseline else None,
        )
        if pair.scan is None or pair.baseline is None:
            status = pair.status or PairStatus.MISSED
            return PairComparison(key, PairOutcome(status=status, message=_MESSAGES[status]))
        baseline, follow_up = (load_scan(scan.scan_id, scan.modality) for scan in (pair.baseline, pair.scan))
        alignment = align_scans(baseline, follow_up)
        if alignment.results is None:
            # Rows without values, so that a reader of changes.csv alone sees what is missing and why.
            names = (
                value.name for value in list_measured_values(baseline.result) if not math.isnan(value.value)
            )
            rows = (MeasureChange(measure=name, reason=alignment.outcome.status) for name in names)
            return PairComparison(key, alignment.outcome, tuple(rows))
        changes = compute_changes(
            *alignment.results,
            rejected_sectors={*pair.baseline.rejected_sectors, *pair.scan.rejected_sectors},
            untested_reason=pair.status or "",
        )
        if pair.status:
            outcome = replace(alignment.outcome, status=pair.status, message=_MESSAGES[pair.status])
            return PairComparison(key, outcome, tuple(changes))
        registration = alignment.registration if with_map else None
        difference_map = compute_difference_map(baseline, follow_up, registration) if registration else None
        return PairComparison(key, alignment.outcome, tuple(changes), difference_map)

    retakes = [
        VisitPair(visit="", baseline_visit="", baseline=best, scan=other) for best, other in series.retakes
    ]
    scans: dict[str, StudyScan] = {
        scan.scan_id: scan
        for pair in (*series.pairs, *retakes)
        for scan in (pair.baseline, pair.scan)
        if scan
    }
    return SeriesComparison(
        tuple(map(compare_pair, series.pairs)),
        tuple(compare_pair(pair, with_map=False).changes for pair in retakes),
    )
