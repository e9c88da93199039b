"""Intervals and tests over cases. Values are cases x outcomes; NaN leaves a case out of that outcome."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLE_COUNT = 20_000
ALPHA = 0.05
MIN_CASE_COUNT = 3  # two leave one degree of freedom, so that an outlier cannot be recognised
_RESAMPLE_BATCH_SIZE = 1000
_ROUNDING_TOLERANCE = 1e-10  # the mean of equal realizations may differ from them by rounding


def compute_nan_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return the mean without NaNs: NaN, and no warning, where nothing is left."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis)


def get_bootstrap_strata(groups: Sequence[str]) -> Sequence[str]:
    """Return the groups, unless each has one case: resampling within those gives an interval of no width."""
    return groups if max(Counter(groups).values()) > 1 else [""] * len(groups)


def generate_case_resamples(groups: Sequence[str], seed: int) -> Iterator[np.ndarray]:
    """Yield how often each case is drawn within its group, in batches of resamples x cases.

    They depend on the seed and the groups alone, so every condition and model gets the same ones.
    """
    rng, strata = np.random.default_rng(seed), np.array(get_bootstrap_strata(groups))
    for _ in range(RESAMPLE_COUNT // _RESAMPLE_BATCH_SIZE):
        weights = np.empty((_RESAMPLE_BATCH_SIZE, len(strata)))
        for stratum, size in sorted(Counter(strata).items()):
            weights[:, strata == stratum] = rng.multinomial(size, np.full(size, 1 / size), len(weights))
        yield weights


def compute_bootstrap_interval(values: np.ndarray, groups: Sequence[str], seed: int) -> np.ndarray:
    """Return the 95% percentile limits (2 x outcomes) of the mean over cases."""
    if len(values) < 2:
        return np.full((2, values.shape[1]), np.nan)
    values = np.where(np.isfinite(values).sum(axis=0) > 1, values, np.nan)
    is_defined, filled = np.isfinite(values).astype(float).T, np.nan_to_num(values).T
    with np.errstate(invalid="ignore"):
        means = np.hstack(
            [
                (filled @ weights.T) / (is_defined @ weights.T)
                for weights in generate_case_resamples(groups, seed)
            ]
        )
    # An outcome that few cases have is undefined in the resamples that draw none of them.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanpercentile(means, [50 * ALPHA, 100 - 50 * ALPHA], axis=1, overwrite_input=True)


@dataclass(frozen=True, eq=False)
class PairedTests:
    """One value for each outcome. All but the mean are NaN where there is no test."""

    mean_change: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    p: np.ndarray
    p_adjusted: np.ndarray


def run_paired_tests(changes: np.ndarray, *, is_independent: bool = True) -> PairedTests:
    """Test each outcome's change against zero by a two-sided t-test, with Benjamini-Hochberg adjustment.

    p is 1 if no case changed. An outcome with fewer than `MIN_CASE_COUNT` cases has no test.
    """
    from scipy import stats  # slow to import, and workers do not need it

    changes = np.where(np.abs(changes) < _ROUNDING_TOLERANCE, 0, changes)
    mean_change = compute_nan_mean(changes)
    is_tested = (np.isfinite(changes).sum(axis=0) >= MIN_CASE_COUNT) & is_independent
    ci_low, ci_high, p, p_adjusted = np.full((4, changes.shape[1]), np.nan)
    if is_tested.any():
        tested, mean = changes[:, is_tested], mean_change[is_tested]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about zero variance
            result = stats.ttest_1samp(tested, 0, nan_policy="omit")
            interval = result.confidence_interval(1 - ALPHA)
        is_constant = np.nanmin(tested, axis=0) == np.nanmax(tested, axis=0)
        ci_low[is_tested], ci_high[is_tested] = np.where(is_constant, mean, interval)
        p[is_tested] = np.where(is_constant, mean == 0, result.pvalue)
        p_adjusted[is_tested] = stats.false_discovery_control(p[is_tested])
    return PairedTests(mean_change, ci_low, ci_high, p, p_adjusted)
