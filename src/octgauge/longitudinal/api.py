"""`compare_visits`: from the stored results of `check` to the changes between visits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from pathlib import Path

import pandas as pd

from octgauge.adjudication.check_tables import require_check_results
from octgauge.adjudication.outputs.phrases import format_count
from octgauge.adjudication.study import load_study
from octgauge.core.errors import OctgaugeError, SettingsError
from octgauge.longitudinal.change.repeatability import RepeatabilityAccumulator, describe_excess_noise
from octgauge.longitudinal.compare_series import SeriesComparison, compare_series
from octgauge.longitudinal.output.page import ChangePageWriter
from octgauge.longitudinal.output.tables import CHANGES, REPEATABILITY, VISIT_PAIRS
from octgauge.longitudinal.rows import PairStatus
from octgauge.longitudinal.visits.pairing import Pairing, Series, pair_scans
from octgauge.parallel import WorkerDied, map_items
from octgauge.pipeline.result import CheckResult
from octgauge.report.changes import CHANGE_PAGE_FILE
from octgauge.storage.output_directory import OutputDirectory

MIN_PARALLEL_SERIES = 24  # fewer are done before workers would have loaded their libraries
_MAX_LISTED_ERRORS = 5
_STATUS_NOTES = {
    PairStatus.DIFFERENT_EYE: "{} did not look like the same eye as the baseline, and may be mislabelled.",
    PairStatus.REGISTRATION_FAILED: "{} could not be registered to the baseline.",
    PairStatus.DEVICE_CHANGED: "{} had another device than the baseline, so no change was tested.",
    PairStatus.PROTOCOL_CHANGED: "{} had another protocol than the baseline, so no change was tested.",
}


@dataclass(frozen=True, kw_only=True)
class VisitComparison:
    """What `compare_visits` wrote. The tables are read on first use.

    Attributes
    ----------
    counts
        The follow-up visits by status.
    notes
        What the command prints about scans and visits that were not compared.
    """

    output_directory: Path
    counts: Mapping[PairStatus, int]
    notes: tuple[str, ...]
    has_unordered_visits: bool
    _check_result: CheckResult | None = field(default=None, repr=False)  # keeps a temporary directory alive

    @property
    def report(self) -> Path:
        """The page with the eyes that changed most, and a view of each."""
        return self.output_directory / CHANGE_PAGE_FILE

    @cached_property
    def changes(self) -> pd.DataFrame:
        """`changes.csv`: a row per eye, follow-up visit and measure."""
        return CHANGES.read_frame(self.output_directory)

    @cached_property
    def visit_pairs(self) -> pd.DataFrame:
        """`visit_pairs.csv`: a row per eye and follow-up visit, with its status and registration."""
        return VISIT_PAIRS.read_frame(self.output_directory)

    @cached_property
    def repeatability(self) -> pd.DataFrame:
        """`repeatability.csv`: a row per measure, if the cohort has retakes."""
        return REPEATABILITY.read_frame(self.output_directory)


def compare_visits(
    results: str | PathLike[str] | CheckResult, *, workers: int | None = None, progress: bool = False
) -> VisitComparison:
    """Register each follow-up scan to its baseline, and tell real change from noise.

    Parameters
    ----------
    results
        The output directory of `check`, or its result. Merged reviews and corrections are honoured.
    workers
        The number of processes; by default one per core, for all but small cohorts.
    progress
        Show a progress bar.

    Returns
    -------
    VisitComparison
        The tables and the report, which are written into the same directory.

    Raises
    ------
    OctgaugeError
        If a date is ambiguous, or no eye has two visits or a retake. Nothing is written then.
    """
    check_result = results if isinstance(results, CheckResult) else None
    directory = (results.folder if isinstance(results, CheckResult) else Path(results)).absolute()
    require_check_results(directory)
    with OutputDirectory(directory) as output:
        study = load_study(directory)
        pairing = pair_scans(study)
        if not any(
            series.retakes or any(pair.baseline_visit for pair in series.pairs) for series in pairing.series
        ):
            raise SettingsError(" ".join(["No eye has two visits to compare.", *_describe_pairing(pairing)]))
        output.require_no_foreign_files(table.file_name for table in (CHANGES, VISIT_PAIRS, REPEATABILITY))
        counts: Counter[PairStatus] = Counter()
        repeatability = RepeatabilityAccumulator()
        with (
            CHANGES.open_writer(output) as write_changes,
            VISIT_PAIRS.open_writer(output) as write_pairs,
            REPEATABILITY.open_writer(output) as write_repeatability,
        ):
            page = ChangePageWriter(output)
            compare = partial(compare_series, directory, study.tables.grid_mode)
            for series, comparison in _map_in_order(compare, pairing.series, workers, progress):
                for pair in comparison.pairs:
                    write_changes(pair.changes, pair.key)
                    write_pairs([pair.outcome], pair.key)
                    counts[pair.outcome.status] += 1
                for changes in comparison.retakes:
                    repeatability.add_changes(changes)
                page.add_series(series, comparison)
            rows = list(repeatability.compute_rows())
            write_repeatability(rows)
            page.write_page(counts, rows)
    status_notes = (
        f"{note.format(format_count(counts[status], 'visit'))} See {VISIT_PAIRS.file_name}."
        for status, note in _STATUS_NOTES.items()
        if counts[status]
    )
    return VisitComparison(
        output_directory=directory,
        counts={status: counts[status] for status in PairStatus},
        notes=(
            *status_notes,
            *describe_excess_noise(rows),
            *_describe_pairing(pairing),
            *output.describe_backups(),
        ),
        has_unordered_visits=bool(pairing.order_errors),
        _check_result=check_result,
    )


def _map_in_order(
    compare: "partial[SeriesComparison]", all_series: list[Series], workers: int | None, progress: bool
) -> Iterator[tuple[Series, SeriesComparison]]:
    """Restore the input order, so that the files do not depend on the number of workers."""
    if workers is None and len(all_series) < MIN_PARALLEL_SERIES:
        workers = 1
    indices = {id(series): index for index, series in enumerate(all_series)}
    pending, next_index = {}, 0
    with closing(
        map_items(compare, all_series, workers=workers, progress="Comparing" if progress else None)
    ) as results:
        for series, comparison in results:
            if isinstance(comparison, WorkerDied):
                raise OctgaugeError(f"A worker process died: {comparison.cause}. Try again with --workers 1.")
            pending[indices[id(series)]] = series, comparison
            while next_index in pending:
                yield pending.pop(next_index)
                next_index += 1


def _describe_pairing(pairing: Pairing) -> Iterator[str]:
    yield from pairing.order_errors[:_MAX_LISTED_ERRORS]
    if (omitted_count := len(pairing.order_errors) - _MAX_LISTED_ERRORS) > 0:
        yield f"The visits of {omitted_count} more eyes cannot be ordered either."
    if count := pairing.unidentified_count:
        yield (
            f"{format_count(count, 'scan')} without a participant, an eye, or a visit or date: not compared. "
            "Add these columns to the metadata sheet, and run check again."
        )
    if count := pairing.conflict_count:
        yield f"{format_count(count, 'scan')} with copies that are labelled differently: not compared."
    if count := pairing.late_baseline_count:
        yield f"{format_count(count, 'eye')} without a usable first visit: the next one is the baseline."
    if count := pairing.single_visit_count:
        yield f"{format_count(count, 'eye')} with only one usable visit of a protocol."
