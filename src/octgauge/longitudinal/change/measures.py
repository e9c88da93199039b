"""The change of each measure between two aligned results."""

import math
from collections.abc import Collection, Iterator

from octgauge.adjudication.wide_columns import is_sector_rejected, list_measured_values
from octgauge.core.quality import USABLE_VERDICTS, Verdict, get_worst_verdict
from octgauge.longitudinal.change.noise import NoiseModel
from octgauge.longitudinal.registration.prepared_scan import Result
from octgauge.longitudinal.rows import MeasureChange


def compute_changes(
    baseline: Result,
    follow_up: Result,
    noise: NoiseModel,
    *,
    rejected_sectors: Collection[str] = (),
    untested_reason: str = "",
) -> Iterator[MeasureChange]:
    """Yield the change of every measure that either result has a value for.

    Parameters
    ----------
    rejected_sectors
        ETDRS sectors that reviewers rejected in either scan. Their measures get no values.
    untested_reason
        If given, why no change may be called significant.
    """
    follow_up_values = {value.name: value for value in list_measured_values(follow_up)}
    for first in list_measured_values(baseline):
        second = follow_up_values.get(first.name)
        if second is None or (math.isnan(first.value) and math.isnan(second.value)):
            continue
        if rejected_sectors and is_sector_rejected(first.sector, rejected_sectors):
            yield MeasureChange(measure=first.name, reason="rejected_by_reviewer")
            continue
        change = second.value - first.value
        verdict = get_worst_verdict(first.verdict or Verdict.UNGRADED, second.verdict or Verdict.UNGRADED)
        threshold = noise.compute_threshold(first, second)
        reason = untested_reason or _explain_untested(verdict, change, threshold)
        yield MeasureChange(
            measure=first.name,
            baseline=first.value,
            value=second.value,
            change=change,
            threshold=math.nan if untested_reason else threshold,
            significant=None if reason else abs(change) > threshold,
            verdict=verdict if verdict is Verdict.UNGRADED or not reason else Verdict.POOR,
            reason=reason,
        )


def _explain_untested(verdict: Verdict, change: float, threshold: float) -> str:
    if math.isnan(change):
        return "missing_value"
    if verdict is Verdict.POOR:
        return "poor_value"
    return "no_error_estimate" if verdict not in USABLE_VERDICTS or math.isnan(threshold) else ""
