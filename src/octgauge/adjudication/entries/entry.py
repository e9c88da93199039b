"""One reviewer's statement about one subject: a review of a scan, or a correction of one part of it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import NamedTuple

from octgauge.results.review_schema import Decision, normalize_reviewer_name
from octgauge.tabular.cells import normalize_heading

# The subject and the normalized name of the reviewer. The store holds one entry for each key.
EntryKey = tuple[Hashable, str]


@dataclass(frozen=True, kw_only=True)
class Entry(ABC):
    """The fields that reviews and corrections share.

    `renamed_from` lists the names under which the reviewer made this entry before. `file_id` identifies the
    file of an entry that had no reviewer's name. `location` is the file and line, for error messages.
    """

    scan_id: str
    reviewer: str
    reviewed_at: datetime | None = None
    renamed_from: tuple[str, ...] = ()
    adjudicates: bool = False
    file_id: str = ""
    location: str = field(default="", compare=False)

    @property
    @abstractmethod
    def subject(self) -> tuple[Hashable, ...]:
        """What the entry is about. A reviewer's later entry on the same subject replaces the earlier one."""

    @property
    @abstractmethod
    def content(self) -> object:
        """What the reviewer said, for comparison with another entry."""

    @property
    @abstractmethod
    def is_withdrawal(self) -> bool:
        """Whether the entry is empty. It is stored so that an older file cannot undo the withdrawal."""

    @property
    def reviewer_key(self) -> str:
        return normalize_reviewer_name(self.reviewer)

    @property
    def key(self) -> EntryKey:
        return self.subject, self.reviewer_key

    def is_later_than(self, other: "Entry") -> bool:
        """Whether the timestamps put this entry after `other`. A date without a time spans its whole day."""
        if self.reviewed_at is None or other.reviewed_at is None:
            return False
        if other.reviewed_at.time() == time() and self.reviewed_at.date() == other.reviewed_at.date():
            return False
        return self.reviewed_at > other.reviewed_at


@dataclass(frozen=True, kw_only=True)
class ReviewEntry(Entry):
    """A review of one scan. `grades` holds only those that the reviewer gave."""

    decision: Decision | None = None
    note: str = ""
    rejected_sectors: tuple[str, ...] = ()
    grades: Mapping[str, int] = field(default_factory=dict)
    blind: bool = False
    audit: bool = False

    @property
    def subject(self) -> tuple[str]:
        return (self.scan_id,)

    @property
    def judgement(self) -> tuple[object, ...]:
        return self.decision, self.rejected_sectors, self.grades

    @property
    def content(self) -> object:
        return self.judgement, self.note, self.blind, self.audit

    @property
    def is_withdrawal(self) -> bool:
        return not (any(self.judgement) or self.note)


class CorrectionPoint(NamedTuple):
    """One row of a corrections table. A coordinate that the correction does not use is None."""

    segment: str
    bscan: float | None
    x: float
    y: float | None


@dataclass(frozen=True, kw_only=True)
class CorrectionEntry(Entry):
    """The points of one boundary or `CorrectionTarget` in one B-scan or slab.

    `bscan` is None for a grid centre and for an angiogram. `lines` has each point's line in `source`.
    """

    boundary: str
    bscan: int | None = None
    slab: str = ""
    points: tuple[CorrectionPoint, ...] = ()
    source: str = field(default="", compare=False)
    lines: tuple[int, ...] = field(default=(), compare=False)

    @property
    def subject(self) -> tuple[str, str, int, str]:
        bscan = -1 if self.bscan is None else self.bscan
        return self.scan_id, normalize_heading(self.boundary), bscan, normalize_heading(self.slab)

    @property
    def content(self) -> object:
        return self.points

    @property
    def is_withdrawal(self) -> bool:
        return not self.points
