"""Whether the expected error finds the B-scans that are over 3 px wrong, under both ladders of degradations.

    python -m benchmarks.accuracy.oct.error_detection ../shared/data/miami duke \
        --plot docs/images/calibration.png

B-scans are measured alone and without a spacing, with one realization of each condition. A B-scan's true
error is its mean absolute boundary error over the traced columns. A column that is left without boundaries
counts as 10 px, about as it does in the expected error.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from octgauge.core.pixels import to_float32
from octgauge.core.scan import create_oct_scan
from octgauge.datasets.layers import load_layer_set
from octgauge.oct.measure import measure_oct
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.simulation.degradations.conditions import CLEAN, build_conditions
from octgauge.simulation.degradations.ladders import LADDERS

UNSEEN_FAMILIES = ("vignetting", "ghost", "axial")  # kept out of training and calibration
WRONG_PX, LOST_PX = 3.0, 10.0


def evaluate_bscans(
    dataset: Path, split: str, families: str, step: int, model: str | None
) -> Iterator[dict[str, object]]:
    segmenter = load_segmenter(model)
    degraded = (
        condition for ladder in LADDERS.values() for condition in build_conditions(ladder, families)[1:]
    )
    conditions = [CLEAN, *degraded]
    for labelled in [scan for scan in load_layer_set(dataset).scans if scan.split in ("", split)][::step]:
        traced, indices = labelled.read(), [segmenter.names.index(name) for name in labelled.names]
        is_traced = np.isfinite(traced.consensus).all(axis=0)
        for condition in conditions:
            image, truth = condition.apply(
                to_float32(traced.pixels), traced.consensus, seed=0, scan_id=labelled.key, realization=1
            )
            scan = create_oct_scan(image[None])
            result = measure_oct(scan.geometry, segment_scan(scan, segmenter))
            errors_px = np.abs(result.segmentation.boundaries[0, indices] - truth)[:, is_traced]
            yield {
                "dataset": dataset.name,
                "image": labelled.key,
                "family": condition.family,
                "parameter": condition.parameter,
                "true_px": np.nan_to_num(errors_px, nan=LOST_PX).mean(),
                "expected_px": result.expected_error_px,
                "snr_db": result.bscans[0].snr_db,
                "verdict": str(result.verdict),
                "reasons": " ".join(result.reasons),
            }


def summarize_detection(records: pd.DataFrame) -> dict[str, object]:
    is_wrong = records.true_px > WRONG_PX

    def format_auc(scores: pd.Series) -> str:
        return f"{roc_auc_score(is_wrong, scores):.3f}" if is_wrong.nunique() == 2 else ""

    means = records.groupby("verdict")[["expected_px", "true_px"]].mean()
    return {
        "B-scans": len(records),
        "wrong": f"{is_wrong.mean():.1%}",
        "AUC": format_auc(records.expected_px),
        "AUC of SNR": format_auc(-records.snr_db.fillna(records.snr_db.min())),
        "wrong among good": f"{is_wrong[records.verdict == 'good'].mean():.2%}",
        **{
            f"{verdict}: expected / true px": f"{row.expected_px:.2f} / {row.true_px:.2f}"
            for verdict, row in means.reindex(["good", "sufficient", "poor"]).iterrows()
        },
    }


def plot_calibration(records: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(5.2, 4.6), layout="constrained")
    axes = figure.subplots()
    limits = (0.5, 30)
    axes.plot(limits, limits, color="0.4", linewidth=1)
    for family, group in records.groupby("family"):
        bins = group.groupby(np.log(group.expected_px) // 0.25)[["expected_px", "true_px"]]
        means = bins.mean()[bins.size() >= 10]
        (line,) = axes.plot(means.expected_px, means.true_px, "o-", markersize=4, label=family)
        axes.scatter(group.expected_px, group.true_px, s=3, alpha=0.2, color=line.get_color(), linewidths=0)
    axes.axhline(WRONG_PX, color="0.6", linestyle=":", linewidth=1)
    ticks = [0.5, 1, 2, 3, 5, 10, 20]
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    axes.set(xlabel="Expected error (px)", ylabel="True error (px); lines join the means of bins")
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_yticks(ticks, map(str, ticks))
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--split", default="test", help="of a set that records one")
    parser.add_argument("--families", default=",".join(UNSEEN_FAMILIES))
    parser.add_argument("--step", type=int, default=1, help="use every n-th B-scan")
    parser.add_argument("--model")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--table", type=Path, help="write every evaluation to this CSV file")
    arguments = parser.parse_args()
    records = pd.DataFrame(
        record
        for dataset in arguments.datasets
        for record in evaluate_bscans(
            dataset, arguments.split, arguments.families, arguments.step, arguments.model
        )
    )
    if arguments.table:
        records.to_csv(arguments.table, index=False)
    groups = {"all degraded": records[records.family != "clean"], **dict(list(records.groupby("family")))}
    print(pd.DataFrame({name: summarize_detection(group) for name, group in groups.items()}).to_string())
    clean, flagged = records[records.family == "clean"], records[records.verdict != "good"]
    print("\nVerdicts of the clean B-scans", pd.crosstab(clean.dataset, clean.verdict), sep="\n")
    reasons = flagged.reasons.str.get_dummies(" ").groupby(flagged.family).mean()
    print("\nReasons given for B-scans that are not good", reasons.round(2).to_string(), sep="\n")
    if arguments.plot:
        plot_calibration(records, arguments.plot)


if __name__ == "__main__":
    main()
