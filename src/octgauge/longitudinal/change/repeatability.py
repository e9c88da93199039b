"""A cohort's own repeatability, from the retakes within its visits (Bland and Altman, 1986)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from octgauge.longitudinal.rows import MeasureChange, RepeatabilityRow

MIN_RETAKE_PAIRS = 5
MAX_FRACTION_SIGNIFICANT = 0.15  # three times the nominal level
COEFFICIENT_PER_SD = 1.96 * math.sqrt(2)


class RepeatabilityAccumulator:
    """Keeps running sums per measure, so that memory does not grow with the number of retakes."""

    def __init__(self) -> None:
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(7))

    def add_changes(self, changes: Iterable[MeasureChange]) -> None:
        """Add the tested differences between two takes."""
        for row in changes:
            if row.significant is not None:
                mean = (row.baseline + row.value) / 2
                self._sums[row.measure] += (
                    1,
                    row.change,
                    row.change**2,
                    mean,
                    mean**2,
                    row.threshold,
                    row.significant,
                )

    def compute_rows(self) -> Iterator[RepeatabilityRow]:
        """Yield a row per measure. The ICC is the one-way, single-measurement ICC(1,1)."""
        for measure, sums in self._sums.items():
            count = int(sums[0])
            difference, squared_difference, mean, squared_mean, threshold, significant = (
                sums[1:] / count
            ).tolist()
            within = squared_difference / 2
            between = 2 * (squared_mean - mean**2) * count / (count - 1) if count > 1 else math.nan
            yield RepeatabilityRow(
                measure=measure,
                pairs=count,
                mean_difference=difference,
                within_eye_sd=math.sqrt(within),
                coefficient_of_repeatability=COEFFICIENT_PER_SD * math.sqrt(within),
                icc=(between - within) / (between + within) if between + within > 1e-12 else math.nan,
                mean_threshold=threshold,
                fraction_significant=significant,
            )


def describe_excess_noise(rows: Iterable[RepeatabilityRow]) -> list[str]:
    """Return a note if the cohort's retakes exceed their thresholds far more often than in 5%."""
    fractions = [row.fraction_significant for row in rows if row.pairs >= MIN_RETAKE_PAIRS]
    if not fractions or np.mean(fractions) <= MAX_FRACTION_SIGNIFICANT:
        return []
    return [
        f"{np.mean(fractions):.0%} of the retakes' differences exceed their threshold, where 5% should. "
        "Judge change in this cohort by coefficient_of_repeatability in repeatability.csv."
    ]
