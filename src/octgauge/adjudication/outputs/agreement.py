"""How well reviewers agree with each other and with the automatic verdicts and grades."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from octgauge.adjudication.resolution import DECISION
from octgauge.adjudication.study import Study
from octgauge.core.quality import USABLE_VERDICTS, Verdict
from octgauge.evaluation.metrics.kappa import compute_pair_moments, compute_quadratic_kappa
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.results.review_schema import Decision

AUTOMATIC_RATER = "(automatic)"
_RESAMPLE_COUNT = 2000
_COLUMNS = ("item", "first", "second", "scans", "agreement", "kappa", "ci_low", "ci_high")


def compute_agreement(study: Study) -> pd.DataFrame:
    """Return a row for each item and pair of raters, over the scans that both rated."""
    # A grade that no reviewer ever entered was only confirmed, and would agree with itself.
    entered = {name for review in study.reviews.values() for entry in review.entries for name in entry.grades}
    rows = []
    for item in (DECISION, *filter(entered.__contains__, ARTIFACTS)):
        ratings = _collect_ratings(study, item)
        raters = sorted(ratings, key=lambda name: (name == AUTOMATIC_RATER, name))
        for first, second in combinations(raters, 2):
            if common_ids := sorted(ratings[first].keys() & ratings[second].keys()):
                pairs = [(ratings[first][scan_id], ratings[second][scan_id]) for scan_id in common_ids]
                equal_fraction = np.mean([a == b for a, b in pairs])
                rows.append((item, first, second, len(pairs), equal_fraction, *_compute_kappa(pairs)))
    return pd.DataFrame(rows, columns=_COLUMNS).round(4)


def _compute_kappa(pairs: Sequence[tuple[int, int]]) -> tuple[float, float, float]:
    """Return quadratic kappa, which for two categories is Cohen's, and its 95% bootstrap interval."""
    unique_pairs, counts = np.unique(pairs, axis=0, return_counts=True)
    resampled_counts = np.random.default_rng(0).multinomial(len(pairs), counts / len(pairs), _RESAMPLE_COUNT)
    moments = np.array([compute_pair_moments([pair]) for pair in unique_pairs])
    kappas = compute_quadratic_kappa(np.vstack([counts, resampled_counts]), moments)
    resampled = kappas[1:][np.isfinite(kappas[1:])]
    # Resampling perfect agreement always gives 1, which is no interval.
    has_variance = len(np.unique(resampled.round(9))) > 1
    low, high = np.percentile(resampled, [2.5, 97.5]) if has_variance else (np.nan, np.nan)
    return kappas[0], low, high


def _collect_ratings(study: Study, item: str) -> dict[str, dict[str, int]]:
    """Return the ratings by rater and `scan_id`. A decision is 1 for accept."""
    ratings: dict[str, dict[str, int]] = defaultdict(dict)
    verdicts = study.tables.scans.verdict.to_dict()
    for scan_id, review in study.reviews.items():
        if item not in review.items:
            continue
        for reviewer, answer in review.items[item].answers.items():
            ratings[reviewer][scan_id] = int(answer is Decision.ACCEPT) if item == DECISION else answer
        automatic_grades = study.tables.grades.get(scan_id, {})
        if item == DECISION and verdicts[scan_id] != Verdict.UNGRADED:
            ratings[AUTOMATIC_RATER][scan_id] = int(verdicts[scan_id] in USABLE_VERDICTS)
        elif item in automatic_grades:
            ratings[AUTOMATIC_RATER][scan_id] = automatic_grades[item]
    return ratings
