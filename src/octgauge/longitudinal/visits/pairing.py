"""Grouping a study's scans into series, each with its baseline, follow-ups and retakes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import pandas as pd

from octgauge.adjudication.study import Study
from octgauge.core.corrections import Corrections
from octgauge.core.errors import TableError
from octgauge.core.quality import Verdict, get_verdict_rank
from octgauge.longitudinal.rows import PairStatus
from octgauge.longitudinal.visits.order import (
    Visit,
    count_days,
    is_baseline_label,
    is_date_label,
    sort_visits,
)
from octgauge.tabular.dates import parse_datetimes

MAX_RETAKE_DAYS = 14  # later, a scan of the same label, such as "unscheduled", is of another visit


@dataclass(frozen=True, kw_only=True)
class StudyScan:
    """All that a worker needs to know of a scan, besides its stored segmentation."""

    scan_id: str
    modality: str
    device: str
    protocol: str
    is_usable: bool
    rank: tuple[float, ...]  # the lowest is the best take
    corrections: Corrections
    rejected_sectors: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class VisitPair:
    """A follow-up and its baseline. `status` is set where the pairing already decides the outcome."""

    visit: str
    baseline_visit: str
    days: int | None = None
    scan: StudyScan | None = None
    baseline: StudyScan | None = None
    status: PairStatus | None = None


@dataclass(frozen=True, kw_only=True)
class Series:
    """The scans of one eye that image the same target. `retakes` are (best take, other take)."""

    participant: str
    laterality: str
    pairs: tuple[VisitPair, ...]
    retakes: tuple[tuple[StudyScan, StudyScan], ...]


@dataclass
class Pairing:
    """The series to compare, and what could not be paired."""

    series: list[Series] = field(default_factory=list)
    order_errors: list[str] = field(default_factory=list)
    unidentified_count: int = 0
    conflict_count: int = 0
    single_visit_count: int = 0
    late_baseline_count: int = 0


def pair_scans(study: Study) -> Pairing:
    """Pair each follow-up scan with the baseline of the same participant, eye and protocol.

    Raises
    ------
    TableError
        If a date in the metadata sheet is ambiguous or invalid.
    """
    table = _build_scan_table(study)
    has_visit = (table.visit != "") | table.sheet_date.notna() | table.acquisition_date.notna()
    is_identified = (table.participant != "") & (table.laterality != "") & has_visit
    pairing = Pairing(
        unidentified_count=int((~is_identified).sum()),
        conflict_count=int((is_identified & table.metadata_conflict).sum()),
    )
    rows_by_series = defaultdict(list)
    for row in table[is_identified & ~table.metadata_conflict].itertuples():
        rows_by_series[row.participant, row.laterality, row.modality, row.target].append(row)
    schedules: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for (*_, modality, target), rows in rows_by_series.items():
        schedules[modality, target] |= {
            r.visit: r.visit_label for r in rows if r.visit and "unsch" not in r.visit
        }
    for (*_, modality, target), rows in sorted(rows_by_series.items()):
        try:
            series = _build_series(study, rows, schedules[modality, target], pairing)
        except TableError as error:
            pairing.order_errors.append(
                f"Participant {rows[0].participant_label}, {rows[0].laterality}: {error}"
            )
            continue
        pairing.single_visit_count += not any(pair.scan for pair in series.pairs)
        if series.pairs or series.retakes:
            pairing.series.append(series)
    return pairing


def _build_scan_table(study: Study) -> pd.DataFrame:
    table = study.design.copy()
    # A visit that is named by its date is written as a number, since the tables may be shared.
    is_dated = table.visit.map(is_date_label).astype(bool) | (
        (table.visit == table.date) & (table.date != "")
    )
    try:
        table["sheet_date"] = _parse_dates(
            table.date_label.mask(is_dated & (table.date == ""), table.visit_label), study
        )
    except TableError as error:
        raise TableError(
            f"{error} It comes from the metadata sheet: correct that, and run check again."
        ) from error
    table.loc[is_dated, ["visit", "visit_label"]] = ""
    table["acquisition_date"] = _parse_dates(study.scans.acquisition_date, study)
    inclusion = study.inclusion
    return table.assign(
        is_usable=inclusion.usable == 1,
        is_retake=inclusion.best_take.fillna(1) == 0,
        verdict_rank=study.scans.verdict.map(lambda verdict: get_verdict_rank(Verdict(verdict))),
        error=study.scans.expected_error_px.fillna(study.tables.angiograms.p_poor).fillna(0),
    )


def _parse_dates(texts: pd.Series, study: Study) -> pd.Series:
    files = study.tables.files
    line_by_scan = dict(zip(files.scan_id[::-1], files.index[::-1] + 2, strict=True))
    values = parse_datetimes(
        {line_by_scan[key]: text for key, text in texts.items()}, "the date", "scans.csv"
    )
    return pd.Series([value and value.date() for value in values.values()], texts.index, object)


def _build_series(study: Study, rows: Sequence, schedule: dict[str, str], pairing: Pairing) -> Series:
    rows_by_visit = defaultdict(list)
    for row in rows:
        rows_by_visit[row.visit or row.sheet_date or row.acquisition_date].append(row)
    scans_by_visit = {
        Visit(
            group[0].visit_label,
            _get_earliest(row.sheet_date for row in group),
            _get_earliest(row.acquisition_date for row in group),
        ): sorted((_describe_scan(study, row) for row in group), key=lambda scan: scan.rank)
        for label_rows in rows_by_visit.values()
        for group in _split_by_date(label_rows)
    }
    visits = sort_visits(list(scans_by_visit))
    labels = {visit: visit.label or str(number) for number, visit in enumerate(visits, 1)}
    # A screening visit precedes the baseline, but is not the reference.
    visits = visits[next((k for k, visit in enumerate(visits) if is_baseline_label(visit.label)), 0) :]
    takes = {visit: _group_usable_takes(scans) for visit, scans in scans_by_visit.items()}
    pairs = list(_pair_visits(visits, takes, labels))
    usable_visits = [visit for visit in visits if takes[visit]]
    if usable_visits:
        first = usable_visits[0]
        missed = [label for key, label in schedule.items() if key not in rows_by_visit]
        is_after_baseline = {label: _is_after_baseline(label, first.label) for label in missed}
        pairing.late_baseline_count += bool(pairs) and (
            first != visits[0] or False in is_after_baseline.values()
        )
        pairs += [
            VisitPair(visit=label, baseline_visit=labels[first], status=PairStatus.MISSED)
            for label in missed
            if is_after_baseline[label]
        ]
    retakes = ((best, other) for groups in takes.values() for best, *others in groups for other in others)
    return Series(
        participant=rows[0].participant_label,
        laterality=rows[0].laterality,
        pairs=tuple(pairs),
        retakes=tuple(retakes),
    )


def _split_by_date(rows: Sequence) -> list[list]:
    """Split the scans of one label where the sheet's dates lie over `MAX_RETAKE_DAYS` apart."""
    if not all(row.sheet_date for row in rows):
        return [list(rows)]
    groups: list[list] = []
    for row in sorted(rows, key=lambda row: row.sheet_date):
        if not groups or (row.sheet_date - groups[-1][0].sheet_date).days > MAX_RETAKE_DAYS:
            groups.append([])
        groups[-1].append(row)
    return groups


def _pair_visits(
    visits: Sequence[Visit], takes: dict[Visit, list[list[StudyScan]]], labels: dict[Visit, str]
) -> Iterator[VisitPair]:
    """Each device and protocol has its own baseline: its first usable scan."""
    baselines: list[tuple[Visit, StudyScan]] = []
    for visit in visits:
        scans = [group[0] for group in takes[visit]]
        if baselines and not scans:
            first = baselines[0][0]
            yield VisitPair(
                visit=labels[visit],
                baseline_visit=labels[first],
                days=count_days(first, visit),
                status=PairStatus.EXCLUDED,
            )
        matches = [
            next((entry for entry in baselines if _is_same_protocol(entry[1], scan)), None) for scan in scans
        ]
        for scan, match in zip(scans, matches, strict=True):
            # A further protocol beside the usual one is no change of protocol.
            if match or (baselines and not any(matches)):
                first, baseline = match or baselines[0]
                is_other_device = baseline.device != scan.device
                status = PairStatus.DEVICE_CHANGED if is_other_device else PairStatus.PROTOCOL_CHANGED
                yield VisitPair(
                    visit=labels[visit],
                    baseline_visit=labels[first],
                    days=count_days(first, visit),
                    scan=scan,
                    baseline=baseline,
                    status=None if match else status,
                )
        baselines += [(visit, scan) for scan, match in zip(scans, matches, strict=True) if match is None]


def _group_usable_takes(scans: Iterable[StudyScan]) -> list[list[StudyScan]]:
    groups = defaultdict(list)
    for scan in scans:
        if scan.is_usable:
            groups[scan.device, scan.protocol].append(scan)
    return list(groups.values())


def _is_same_protocol(first: StudyScan, second: StudyScan) -> bool:
    return (first.device, first.protocol) == (second.device, second.protocol)


def _is_after_baseline(label: str, baseline_label: str) -> bool | None:
    """Return whether a scheduled visit comes after the baseline; None if it is optional or unknown."""
    try:
        is_later = sort_visits([Visit(label), Visit(baseline_label)])[1].label == label
    except TableError:
        return None
    return None if not is_later and is_baseline_label(baseline_label) else is_later


def _get_earliest(dates: Iterable[date | None]) -> date | None:
    return min(filter(None, dates), default=None)


def _describe_scan(study: Study, row: "pd.Series") -> StudyScan:
    return StudyScan(
        scan_id=row.Index,
        modality=row.modality,
        device=row.device,
        protocol=row.protocol,
        is_usable=row.is_usable,
        rank=(row.is_retake, row.verdict_rank, row.error),
        corrections=study.get_corrections(row.Index),
        rejected_sectors=tuple(study.get_rejected_sectors(row.Index)),
    )
