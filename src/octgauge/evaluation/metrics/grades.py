"""How well a grader agrees with readings. Each metric takes weights for the scans, one row per resample."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from octgauge.core.quality import Verdict
from octgauge.datasets.graded_scan import GradedScan
from octgauge.evaluation.metrics.kappa import compute_pair_moments, compute_quadratic_kappa
from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.octa.quality.grader import Grading
from octgauge.octa.quality.grades import ARTIFACTS, IMAGE_ARTIFACTS

MIN_PROBABILITY = 1e-7  # as in Keras, which the paper used

Metrics = dict[str, np.ndarray]


def count_confusion(weights: np.ndarray, truth: np.ndarray, predicted_poor: np.ndarray) -> Metrics:
    """`truth` is the fraction of each scan's readings that are positive; `predicted_poor` is boolean."""
    return {
        "true_positives": weights @ (truth * predicted_poor),
        "false_negatives": weights @ (truth * ~predicted_poor),
        "false_positives": weights @ ((1 - truth) * predicted_poor),
        "true_negatives": weights @ ((1 - truth) * ~predicted_poor),
    }


def compute_classification_metrics(
    weights: np.ndarray, truth: np.ndarray, predicted_poor: np.ndarray
) -> Metrics:
    """Return the metrics of the AROMA paper's Table 5, and F1. One that would divide by zero is NaN."""
    tp, fn, fp, tn = count_confusion(weights, truth, predicted_poor).values()
    with np.errstate(invalid="ignore"):
        sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
        return {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "accuracy": (tp + tn) / (tp + fn + fp + tn),
            "balanced_accuracy": (sensitivity + specificity) / 2,
            "precision": tp / (tp + fp),
            "false_positive_rate": 1 - specificity,
            "false_negative_rate": 1 - sensitivity,
            "negative_predictive_value": tn / (tn + fn),
            "f1": 2 * tp / (2 * tp + fp + fn),
        }


def compute_auc(weights: np.ndarray, truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the probability that a positive outscores a negative; a tie counts half."""
    order = np.argsort(scores)
    ties = np.unique(scores[order], return_index=True)[1]
    positive, negative = (np.add.reduceat((weights * t)[:, order], ties, 1) for t in (truth, 1 - truth))
    with np.errstate(invalid="ignore"):
        return (positive * (negative.cumsum(1) - negative / 2)).sum(1) / (positive.sum(1) * negative.sum(1))


def compute_cross_entropy(weights: np.ndarray, truth: np.ndarray, probability: np.ndarray) -> np.ndarray:
    p = np.clip(probability, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    with np.errstate(invalid="ignore"):
        return weights @ -(truth * np.log(p) + (1 - truth) * np.log1p(-p)) / weights.sum(1)


@dataclass(frozen=True, eq=False)
class Agreement:
    """One grader beside the readings of the same scans. `moments` are by (comparison, artifact)."""

    truth: np.ndarray
    predicted_poor: np.ndarray
    p_poor: np.ndarray
    moments: dict[tuple[str, str], np.ndarray]

    @classmethod
    def from_gradings(cls, scans: Sequence[GradedScan], gradings: Sequence[Grading]) -> "Agreement":
        predicted = np.array([[grading.grades[name] for name in ARTIFACTS] for grading in gradings], float)
        moments: dict[tuple[str, str], np.ndarray] = {}
        for index, name in enumerate(ARTIFACTS):
            reference = [scan.readings[:, index] for scan in scans]
            pairs = {
                "kappa": [
                    [(grade, r) for r in read]
                    for grade, read in zip(predicted[:, index], reference, strict=True)
                ],
                "kappa_between_readings": [list(combinations(read, 2)) for read in reference],
            }
            moments |= {
                (kind, name): np.array([compute_pair_moments(p) for p in by_scan])
                for kind, by_scan in pairs.items()
            }
        return cls(
            truth=np.array([scan.poor_fraction for scan in scans]),
            predicted_poor=np.array([grading.verdict is Verdict.POOR for grading in gradings]),
            p_poor=np.array([grading.p_poor for grading in gradings]),
            moments={key: values for key, values in moments.items() if values[:, 0].any()},
        )

    def get_subsets(self) -> dict[str, np.ndarray]:
        """`agreed` is the scans whose readings agree on poor or not. In `all`, each reading counts."""
        agreed = np.isin(self.truth, (0, 1))
        return {"agreed": agreed} | ({} if agreed.all() else {"all": np.ones_like(agreed)})

    def compute_metrics(self, weights: np.ndarray) -> dict[tuple[str, str, str], np.ndarray]:
        """Return every metric, by (scans, positive class, name)."""
        metrics: dict[tuple[str, str, str], np.ndarray] = {}
        for subset, is_member in self.get_subsets().items():
            subset_weights = weights * is_member
            poor = compute_classification_metrics(subset_weights, self.truth, self.predicted_poor) | {
                "auc": compute_auc(subset_weights, self.truth, self.p_poor),
                "cross_entropy": compute_cross_entropy(subset_weights, self.truth, self.p_poor),
            }
            metrics |= {(subset, "poor", name): value for name, value in poor.items()}
            not_poor = compute_classification_metrics(subset_weights, 1 - self.truth, ~self.predicted_poor)
            metrics |= {(subset, "not_poor", name): value for name, value in not_poor.items()}
        for kind in dict.fromkeys(kind for kind, _ in self.moments):
            kappas = {
                name: compute_quadratic_kappa(weights, m)
                for (k, name), m in self.moments.items()
                if k == kind
            }
            metrics |= {("all", "", f"{kind}_{name}"): value for name, value in kappas.items()}
            if image_kappas := [kappas[name] for name in IMAGE_ARTIFACTS if name in kappas]:
                metrics["all", "", f"{kind}_mean"] = compute_nan_mean(np.array(image_kappas))
        return metrics
