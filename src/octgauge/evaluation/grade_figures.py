"""The figure of a grader's evaluation: its confusion matrix and its ROC curve."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from octgauge.evaluation.metrics.grades import Agreement, count_confusion
from octgauge.results.figures.canvas import STYLE, encode_figure


def encode_confusion_and_roc(agreement: Agreement) -> dict[str, bytes]:
    """Return the figure of the scans whose readings agree, by file extension."""
    with matplotlib.rc_context(STYLE):
        return encode_figure(_draw_figure(agreement))


def _draw_figure(agreement: Agreement) -> Figure:
    agreed = agreement.get_subsets()["agreed"]
    counts = np.reshape(
        list(count_confusion(agreed[None], agreement.truth, agreement.predicted_poor).values()), (2, 2)
    )
    figure = Figure(figsize=(7.2, 3.4), layout="constrained")
    matrix, curve = figure.subplots(1, 2)
    matrix.imshow(counts, cmap="Blues", vmin=0, vmax=1.8 * max(counts.max(), 1))
    for (row, column), count in np.ndenumerate(counts):
        matrix.text(column, row, f"{count:g}", ha="center", va="center", size=14)
    matrix.set_xticks([0, 1], ["poor", "not poor"])
    matrix.set_yticks([0, 1], ["poor", "not poor"])
    matrix.set(xlabel="Model", ylabel="Readings")

    p_poor, poor = agreement.p_poor[agreed], agreement.truth[agreed] == 1
    if 0 < poor.sum() < len(poor):
        thresholds = np.r_[np.inf, np.unique(p_poor)[::-1]]
        curve.plot(
            *(1 - np.searchsorted(np.sort(p_poor[side]), thresholds) / side.sum() for side in (~poor, poor))
        )
        caught, false_alarms = counts[:, 0] / counts.sum(1)
        curve.plot(false_alarms, caught, "o", color="black", label="The verdict")
        curve.legend(loc="lower right", frameon=False)
    curve.plot([0, 1], [0, 1], ":", color="grey")
    curve.set(xlabel="Not poor, but called poor", ylabel="Poor scans caught", aspect="equal")
    return figure
