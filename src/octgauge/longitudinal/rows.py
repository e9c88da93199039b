"""The rows of the tables that `compare-visits` writes. A missing number is NaN or None."""

import math
from dataclasses import dataclass
from enum import StrEnum

from octgauge.core.quality import Verdict


class PairStatus(StrEnum):
    """The outcome of comparing a follow-up visit with its baseline."""

    COMPARED = "compared"
    MISSED = "missed"
    EXCLUDED = "excluded"
    DEVICE_CHANGED = "device_changed"
    PROTOCOL_CHANGED = "protocol_changed"
    REGISTRATION_FAILED = "registration_failed"
    DIFFERENT_EYE = "different_eye"


@dataclass(frozen=True, kw_only=True)
class PairKey:
    """The leading columns of `changes.csv` and `visit_pairs.csv`."""

    participant: str
    laterality: str
    visit: str
    baseline_visit: str
    days: int | None
    scan_id: str | None
    baseline_scan_id: str | None


@dataclass(frozen=True, kw_only=True)
class MeasureChange:
    """The remaining columns of `changes.csv`. `significant` is None where no test was made."""

    measure: str
    baseline: float = math.nan
    value: float = math.nan
    change: float = math.nan
    threshold: float = math.nan
    significant: bool | None = None
    verdict: Verdict = Verdict.POOR
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class PairOutcome:
    """The remaining columns of `visit_pairs.csv`."""

    status: PairStatus
    message: str = ""
    shift_x_mm: float = math.nan
    shift_y_mm: float = math.nan
    rotation_deg: float = math.nan
    registration_error_mm: float = math.nan
    overlap: float = math.nan
    match_score: float = math.nan


@dataclass(frozen=True, kw_only=True)
class RepeatabilityRow:
    """A row of `repeatability.csv`."""

    measure: str
    pairs: int
    mean_difference: float
    within_eye_sd: float
    coefficient_of_repeatability: float
    icc: float
    mean_threshold: float
    fraction_significant: float
