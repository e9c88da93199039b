"""From several reviews of a scan to one outcome: by agreement, the adjudicator or a majority."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from octgauge.adjudication.entries.entry import ReviewEntry
from octgauge.core.sectors import ETDRS_SECTORS
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.results.review_schema import Decision

DECISION = "decision"
DISPUTED = "disputed"


@dataclass(frozen=True)
class ReviewItem:
    """The reviewers' answers on one item of a scan: its decision, a grade or an ETDRS sector."""

    answers: Mapping[str, Any]  # by reviewer
    outcome: Any = None  # None while it is disputed
    settled_by: str = ""


@dataclass(frozen=True)
class ScanReview:
    """All reviews of one scan, and each item that any of them answers."""

    entries: Sequence[ReviewEntry]
    items: Mapping[str, ReviewItem]

    @property
    def decision(self) -> str:
        """`accept`, `reject`, `disputed`, or empty if nobody decided."""
        return (self.items[DECISION].outcome or DISPUTED) if DECISION in self.items else ""

    @property
    def grades(self) -> dict[str, int | None]:
        """By artifact; None for a disputed grade."""
        return {name: self.items[name].outcome for name in ARTIFACTS if name in self.items}

    @property
    def rejected_sectors(self) -> list[str]:
        """A disputed sector counts as rejected until it is resolved."""
        return [
            sector
            for sector in ETDRS_SECTORS
            if sector in self.items and self.items[sector].outcome != Decision.ACCEPT
        ]


def resolve_reviews(
    entries: Sequence[ReviewEntry], automatic_grades: Mapping[str, int], adjudicator: str | None
) -> ScanReview:
    """Resolve the decision, each grade and each rejected sector of one scan separately.

    Parameters
    ----------
    entries
        One for each reviewer.
    automatic_grades
        The model's grades of an angiogram. A reviewer who changes some with these in view confirms the rest.
    adjudicator
        The reviewer whose answer resolves a disagreement.
    """
    grades_by_reviewer = {
        entry.reviewer: {**({} if entry.blind else automatic_grades), **entry.grades}
        for entry in entries
        if entry.grades
    }
    answers_by_item: dict[str, dict[str, Any]] = {
        DECISION: {entry.reviewer: entry.decision for entry in entries if entry.decision}
    }
    for name in ARTIFACTS:
        answers_by_item[name] = {
            reviewer: grades[name] for reviewer, grades in grades_by_reviewer.items() if name in grades
        }
    for sector in ETDRS_SECTORS:
        if any(sector in entry.rejected_sectors for entry in entries):
            # Rejecting the whole scan says nothing about single sectors.
            answers_by_item[sector] = {
                entry.reviewer: Decision.REJECT if sector in entry.rejected_sectors else Decision.ACCEPT
                for entry in entries
                if entry.decision is Decision.ACCEPT or entry.rejected_sectors
            }
    items = {
        item: _resolve_item(answers, adjudicator) for item, answers in answers_by_item.items() if answers
    }
    return ScanReview(entries, items)


def _resolve_item(answers: Mapping[str, Any], adjudicator: str | None) -> ReviewItem:
    most_common, vote_count = Counter(answers.values()).most_common(1)[0]
    if vote_count == len(answers):
        return ReviewItem(answers, most_common, "agreement")
    if adjudicator is not None and adjudicator in answers:
        return ReviewItem(answers, answers[adjudicator], "adjudicator")
    return (
        ReviewItem(answers, most_common, "majority") if 2 * vote_count > len(answers) else ReviewItem(answers)
    )
