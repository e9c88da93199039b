"""The audit: how many of the randomly drawn `good` scans the reviewers did not accept."""

from dataclasses import asdict, dataclass, fields

import pandas as pd

from octgauge.adjudication.resolution import DISPUTED
from octgauge.adjudication.study import Study
from octgauge.core.quality import Verdict
from octgauge.results.review_schema import Decision


@dataclass(frozen=True)
class Audit:
    """Of the audited `scans`, how many `failed` (were rejected or disputed), with an exact 95% interval.

    `corrected` counts the audited scans that reviewers corrected, whatever their decision.
    """

    scans: int
    failed: int
    ci_low: float
    ci_high: float
    corrected: int = 0


def compute_audit(study: Study) -> Audit | None:
    """Return the audit's result, or None if no audited scan has a decision."""
    verdicts = study.tables.scans.verdict
    decisions = {
        scan_id: review.decision
        for scan_id, review in study.reviews.items()
        if review.decision
        and any(entry.audit for entry in review.entries)
        and verdicts[scan_id] == Verdict.GOOD
    }
    if not decisions:
        return None
    from scipy.stats import binomtest  # slow to import, and most merges have no audit

    failed_count = sum(decision in (Decision.REJECT, DISPUTED) for decision in decisions.values())
    ci_low, ci_high = binomtest(failed_count, len(decisions)).proportion_ci()
    corrected_count = int(study.inclusion.corrected[list(decisions)].sum())
    return Audit(len(decisions), failed_count, ci_low, ci_high, corrected_count)


def build_audit_table(audit: Audit | None) -> pd.DataFrame:
    """Return `audit.csv`, which has no row without an audit."""
    columns = [field.name for field in fields(Audit)]
    return pd.DataFrame([asdict(audit)] if audit else [], columns=columns).round(4)
