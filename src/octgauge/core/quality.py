"""Verdicts, their one ranking, and the rule that turns an expected error into a verdict."""

import math
from enum import StrEnum

# A number is `good` up to this fraction of the expected error at which it becomes `poor`.
GOOD_LIMIT_FRACTION = 2 / 3


class Verdict(StrEnum):
    GOOD = "good"
    SUFFICIENT = "sufficient"
    POOR = "poor"
    UNGRADED = "ungraded"
    SKIPPED = "skipped"
    ERROR = "error"


USABLE_VERDICTS = (Verdict.GOOD, Verdict.SUFFICIENT)
VERDICTS_BEST_FIRST = (*USABLE_VERDICTS, Verdict.UNGRADED, Verdict.POOR, Verdict.SKIPPED, Verdict.ERROR)


def get_verdict_rank(verdict: str) -> int:
    """Return the index of a verdict or its code in `VERDICTS_BEST_FIRST`."""
    return VERDICTS_BEST_FIRST.index(verdict)


def get_worst_verdict(*verdicts: Verdict) -> Verdict:
    """Return the verdict that ranks last."""
    return max(verdicts, key=get_verdict_rank)


def grade_error(expected_error: float, limit: float) -> Verdict:
    """Grade a number by its expected error.

    Parameters
    ----------
    expected_error
        NaN if the model gives no uncertainty.
    limit
        The largest usable expected error, in the same unit.
    """
    if math.isnan(expected_error):
        return Verdict.UNGRADED
    if expected_error > limit:
        return Verdict.POOR
    return Verdict.SUFFICIENT if expected_error > GOOD_LIMIT_FRACTION * limit else Verdict.GOOD
