"""The notes and the methods sentences on statistics by case, which both modalities share."""

from collections import Counter

from octgauge.evaluation.metrics.statistics import ALPHA, MIN_CASE_COUNT, RESAMPLE_COUNT, get_bootstrap_strata
from octgauge.evaluation.study.aggregation import CaseScores


def describe_case_count(scores: CaseScores) -> str:
    if not scores.is_independent:
        return "an unknown number of cases"
    return "one case" if len(scores.cases) == 1 else f"{len(scores.cases)} cases"


def describe_statistical_limits(scores: CaseScores) -> list[str]:
    """Return a note if the cases are too few, or not known to be independent."""
    if not scores.is_independent:
        return [
            "Some images are of unknown case and may show the same eye, so they are pooled as one case and "
            "there are no intervals or p-values. Give volumes, --stack, or a dataset.csv with image and case."
        ]
    if not scores.has_tests:
        band = " A band only spans the two cases." if len(scores.cases) == 2 else ""
        return [
            f"Too few cases for a test ({len(scores.cases)}; at least {MIN_CASE_COUNT} are needed), so there "
            f"are no p-values and no condition can be shown to lie within the margins.{band}"
        ]
    if get_bootstrap_strata(scores.groups) is not scores.groups:
        return ["Each group has one case, so the bootstrap resamples all cases together."]
    if min(Counter(scores.groups).values()) == 1:
        return ["A group has only one case, which every resample repeats: the bands are too narrow."]
    return []


def describe_statistical_methods(scores: CaseScores, margins: str) -> list[str]:
    """Return the sentences on intervals and tests. `margins` is such as "±1 px and ±0.02 Dice"."""
    sentences = []
    if scores.is_independent and len(scores.cases) > 1:
        strata = " within groups" if len(set(get_bootstrap_strata(scores.groups))) > 1 else ""
        sentences.append(
            f"Bands are 95% percentile intervals of {RESAMPLE_COUNT:,} resamples of whole cases{strata}."
        )
    if scores.has_tests:
        sentences.append(
            "Each condition was compared with the clean scans by a two-sided paired t-test over cases, with "
            f"Benjamini-Hochberg adjustment over a model's {2 * (len(scores.conditions) - 1)} tests and "
            f"significance below {ALPHA}. A condition passed if the 95% t intervals of its changes lay "
            f"within {margins}."
        )
        if len(scores.model_names) > 1:
            sentences.append(
                "Models were compared on the same images by the same test, adjusted over all pairs."
            )
    return sentences
