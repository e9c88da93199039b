"""Which scans go into the analysis, and the one reason for each that does not."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from octgauge.adjudication.check_tables import CheckTables
from octgauge.adjudication.corrections.remeasurement import CorrectedScan
from octgauge.adjudication.resolution import DECISION, DISPUTED, ScanReview
from octgauge.adjudication.study_design import find_retake_groups, flag_changes_between_visits
from octgauge.core.quality import USABLE_VERDICTS, Verdict, get_verdict_rank
from octgauge.octa.quality.grades import ARTIFACTS, compute_aroma_verdict, list_artifact_reasons
from octgauge.results.review_schema import Decision
from octgauge.tabular.schema import LIST_SEPARATOR

REJECTED = "rejected_by_reviewer"
RETAKE = "retake"
_GRADE_COLUMNS = [f"reviewed_{name}" for name in ARTIFACTS]
_TEXT_COLUMNS = ["decision", "reviewers", "settled_by", "rejected_fields", "notes", "reviewed_verdict"]


def decide_inclusion(
    tables: CheckTables,
    scans: pd.DataFrame,
    design: pd.DataFrame,
    reviews: Mapping[str, ScanReview],
    corrected_scans: Mapping[str, CorrectedScan],
    *,
    keep_retakes: bool,
) -> pd.DataFrame:
    """Decide which scans are included.

    Parameters
    ----------
    scans
        The rows of `scans.csv` after corrections.
    design
        From `build_study_design`.

    Returns
    -------
    pandas.DataFrame
        By `scan_id`, the columns of `measurements.csv` from `included` to `corrected_verdict`.
    """
    review_table = _build_review_table(tables, reviews)
    disputed_ids = {scan_id for scan_id, scan in corrected_scans.items() if scan.resolved.disputes}
    reasons = [
        _get_exclusion_reason(verdict, automatic_reasons, reviews.get(scan_id), scan_id in disputed_ids)
        for scan_id, verdict, automatic_reasons in zip(scans.index, scans.verdict, scans.reasons, strict=True)
    ]
    exclusion_reason = pd.Series(reasons, scans.index, str)
    is_usable = exclusion_reason == ""
    groups = find_retake_groups(design)
    is_best = _find_best_takes(scans, tables.angiograms.p_poor, review_table[is_usable], groups)
    if not keep_retakes:
        exclusion_reason[is_usable & groups.notna() & ~is_best] = RETAKE
    is_included = exclusion_reason == ""
    outcome = {
        "included": is_included.astype(int),
        "exclusion_reason": exclusion_reason,
        "usable": is_usable.astype(int),
        "takes": groups.map(groups.value_counts()).astype("Int64"),
        "best_take": is_best.astype("Int64").where(groups.notna()),
        "device_changed": flag_changes_between_visits(design, "device", is_included),
        "protocol_changed": flag_changes_between_visits(design, "protocol", is_included),
        "metadata_conflict": design.metadata_conflict.astype(int),
    }
    correction_table = _build_correction_table(scans, corrected_scans)
    return pd.concat([pd.DataFrame(outcome), review_table, correction_table], axis=1)


def _build_review_table(tables: CheckTables, reviews: Mapping[str, ScanReview]) -> pd.DataFrame:
    rows = [_format_review(review, tables.grades.get(scan_id, {})) for scan_id, review in reviews.items()]
    table = pd.DataFrame(rows, list(reviews), [*_TEXT_COLUMNS, *_GRADE_COLUMNS]).reindex(tables.scans.index)
    table[_TEXT_COLUMNS] = table[_TEXT_COLUMNS].astype(object).fillna("")
    table[_GRADE_COLUMNS] = table[_GRADE_COLUMNS].astype("Int64")
    return table


def _format_review(review: ScanReview, automatic_grades: Mapping[str, int]) -> dict[str, object]:
    cells: dict[str, object] = {
        "decision": review.decision,
        "reviewers": "; ".join(entry.reviewer for entry in review.entries),
        "rejected_fields": " ".join(review.rejected_sectors),
        "notes": "; ".join(entry.note for entry in review.entries if entry.note),
    }
    if review.decision and len(review.items[DECISION].answers) > 1:
        cells["settled_by"] = review.items[DECISION].settled_by
    if review.grades and None not in review.grades.values():
        cells["reviewed_verdict"] = compute_aroma_verdict({**automatic_grades, **review.grades}).value
    return cells | {f"reviewed_{name}": grade for name, grade in review.grades.items()}


def _build_correction_table(
    scans: pd.DataFrame, corrected_scans: Mapping[str, CorrectedScan]
) -> pd.DataFrame:
    authors = {
        key: "; ".join(scan.resolved.reviewers) for key, scan in corrected_scans.items() if scan.outcome
    }
    is_corrected = scans.index.isin(authors)
    columns = {
        "corrected": is_corrected.astype(int),
        "corrected_by": [authors.get(scan_id, "") for scan_id in scans.index],
        "corrected_verdict": scans.verdict.where(is_corrected, ""),
    }
    return pd.DataFrame(columns, scans.index)


def _get_exclusion_reason(
    verdict: str, reasons: str, review: ScanReview | None, has_disputed_correction: bool
) -> str:
    """Empty for a usable scan. A rejection keeps the cause that it confirms, because a paper must name it."""
    decision = review.decision if review else ""
    if decision == DISPUTED or (has_disputed_correction and decision != Decision.REJECT):
        return DISPUTED
    if decision == Decision.ACCEPT or (not decision and verdict in USABLE_VERDICTS):
        return ""
    if review and decision and compute_aroma_verdict(review.grades) is Verdict.POOR:
        return list_artifact_reasons(review.grades)[0].value
    if verdict == Verdict.POOR:
        return reasons.split(LIST_SEPARATOR)[0] or verdict
    return REJECTED if decision else verdict


def _find_best_takes(
    scans: pd.DataFrame, p_poor: pd.Series, usable_reviews: pd.DataFrame, groups: pd.Series
) -> pd.Series:
    """The best verdict wins, then the fewest rejected sectors, then the least expected error or `p_poor`."""
    verdicts = usable_reviews.reviewed_verdict.where(usable_reviews.reviewed_verdict != "", scans.verdict)
    criteria = {
        "verdict_rank": verdicts.map(get_verdict_rank),
        "rejected_count": usable_reviews.rejected_fields.map(lambda sectors: len(sectors.split())),
        "uncertainty": scans.expected_error_px.astype(float).fillna(p_poor).fillna(np.inf),
    }
    ranking = pd.DataFrame(criteria | {"group": groups}, usable_reviews.index).dropna()
    best = ranking.sort_values([*criteria, "scan_id"]).drop_duplicates("group")
    return pd.Series(scans.index.isin(best.index), scans.index)
