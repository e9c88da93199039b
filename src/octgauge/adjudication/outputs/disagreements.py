"""`disagreements.csv`: what an adjudicator must resolve."""

from collections.abc import Mapping

import pandas as pd

from octgauge.adjudication.study import Study
from octgauge.results.review_schema import Decision


def list_disagreements(study: Study) -> pd.DataFrame:
    """Return a row for each disputed item. The corrections of a rejected scan need no adjudication."""
    disputes: list[tuple[str, str, Mapping[str, object]]] = [
        (scan_id, name, item.answers)
        for scan_id, review in study.reviews.items()
        for name, item in review.items.items()
        if item.outcome is None
    ]
    disputes += [
        (scan_id, name, versions)
        for scan_id, scan in study.corrected_scans.items()
        for name, versions in scan.resolved.disputes.items()
        if study.inclusion.decision[scan_id] != Decision.REJECT
    ]
    rows = [
        (scan_id, str(name), "; ".join(f"{reviewer}: {answer}" for reviewer, answer in answers.items()))
        for scan_id, name, answers in sorted(disputes, key=lambda dispute: dispute[0])
    ]
    return pd.DataFrame(rows, columns=["scan_id", "item", "readings"])
