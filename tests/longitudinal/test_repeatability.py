import numpy as np
import pytest
from scipy import stats

from octgauge.longitudinal.change.repeatability import RepeatabilityAccumulator
from octgauge.longitudinal.rows import MeasureChange


def test_statistics_agree_with_a_one_way_analysis_of_variance():
    rng = np.random.default_rng(0)
    takes = rng.normal(280, 20, (30, 1)) + rng.normal(0, 3, (30, 2))
    accumulator = RepeatabilityAccumulator()
    for first, second in takes:
        change = MeasureChange(
            measure="m",
            baseline=first,
            value=second,
            change=second - first,
            threshold=6.0,
            significant=abs(second - first) > 6,
        )
        accumulator.add_changes([change, MeasureChange(measure="untested")])
    (row,) = accumulator.compute_rows()
    f_statistic = stats.f_oneway(*takes).statistic
    within_eye_sd = np.sqrt(takes.var(axis=1, ddof=1).mean())
    assert row.pairs == 30
    assert row.icc == pytest.approx((f_statistic - 1) / (f_statistic + 1))
    assert row.within_eye_sd == pytest.approx(within_eye_sd)
    assert row.coefficient_of_repeatability == pytest.approx(2.77 * within_eye_sd, rel=1e-3)
    assert row.fraction_significant == pytest.approx(np.mean(np.abs(np.diff(takes)) > 6))
