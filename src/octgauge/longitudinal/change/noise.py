"""The threshold that the difference of two scans of a stable eye exceeds in 5% of cases."""

import math
from dataclasses import dataclass

from octgauge.adjudication.wide_columns import MeasuredValue
from octgauge.core.sectors import WHOLE_SCAN

Z_95 = 1.96
SD_PER_MEAN_ABSOLUTE_ERROR = math.sqrt(math.pi / 2)  # of a normal distribution


@dataclass(frozen=True, kw_only=True)
class NoiseModel:
    """How the repeatability errors of two values combine, for one kind of scan.

    Attributes
    ----------
    gain
        The part of the repeatability error that does not recur when the same tissue is scanned again.
    bias_gain
        The part of the remaining expected error, a bias, that changes when blur or noise moves an edge.
    mean_relative_sd, sector_relative_sd
        What a displacement that registration cannot correct adds to a whole-scan mean and to a sector.
    """

    gain: float = 1.0
    bias_gain: float = 0.0
    mean_relative_sd: float = 0.0
    sector_relative_sd: float = 0.0

    def compute_threshold(self, first: MeasuredValue, second: MeasuredValue) -> float:
        """Return the two-sided 95% limit of the difference between two values of one measure."""
        variance = sum(
            (self.gain * value.repeatability_error) ** 2
            + self.bias_gain**2 * max(value.error**2 - value.repeatability_error**2, 0)
            for value in (first, second)
        )
        relative_sd = self.mean_relative_sd if first.sector in (WHOLE_SCAN, "G") else self.sector_relative_sd
        return Z_95 * math.hypot(SD_PER_MEAN_ABSOLUTE_ERROR * math.sqrt(variance), relative_sd * first.value)


# Fitted to stable phantoms, of whose sectors 5% are then significant (`benchmarks/accuracy/visit_change.py`).
RASTER_NOISE = NoiseModel(gain=0.455, bias_gain=0.112)
# Lying 0.05 mm further from the disc thins the RNFL by 3%, which cancels around the circle.
CIRCLE_NOISE = NoiseModel(mean_relative_sd=0.005, sector_relative_sd=0.02)
LINE_NOISE = NoiseModel(mean_relative_sd=0.005)
ANGIOGRAM_NOISE = NoiseModel()
