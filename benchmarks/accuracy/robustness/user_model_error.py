"""How well the expected error of a user's layer model finds its wrong B-scans, under both ladders.

    python -m benchmarks.accuracy.robustness.user_model_error ../shared/data/miami unet.onnx

Each test B-scan is segmented as `check` would, clean and under the first realization of the paper's families.
A B-scan is wrong if its mean boundary error against the graders exceeds 3 px.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.tables import print_table
from octgauge.core.geometry import Spacing
from octgauge.core.pixels import to_float32
from octgauge.core.scan import compute_scan_id
from octgauge.core.segmentation import Segmenter
from octgauge.datasets.layers import LabelledScan, load_layer_set
from octgauge.evaluation.metrics.boundaries import score_boundaries
from octgauge.evaluation.metrics.grades import compute_auc
from octgauge.evaluation.metrics.statistics import compute_nan_mean
from octgauge.inference.session import set_thread_count
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.simulation.degradations.conditions import build_conditions
from octgauge.simulation.degradations.ladders import LADDERS, SEED, Ladder

WRONG_ABOVE_PX = 3.0


def measure_errors(segmenter: Segmenter, scan: LabelledScan, ladder: Ladder) -> Iterator[tuple[float, float]]:
    """Yield the true and the expected mean error under each condition."""
    bscan = scan.read()
    truth = bscan.consensus[[scan.names.index(name) for name in segmenter.names]]
    for condition in build_conditions(ladder):
        image, reference = condition.apply(
            to_float32(bscan.pixels), truth, seed=SEED, scan_id=compute_scan_id(bscan.pixels), realization=1
        )
        result = segmenter.segment(image[None], Spacing())
        true_error = score_boundaries(result.boundaries[0], reference, result.names, len(image))[0]
        yield true_error, compute_nan_mean(result.expected_error.ravel())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("model", help="an ONNX file or module:function")
    parser.add_argument("--stride", type=int, default=1, help="use every Nth test B-scan")
    parser.add_argument("--threads", type=int, default=0, help="0 uses every core")
    arguments = parser.parse_args()
    set_thread_count(arguments.threads)
    layer_set, segmenter = load_layer_set(arguments.dataset), load_segmenter(arguments.model)
    splits = layer_set.split()
    scans = [scan for scan in layer_set.scans if splits.get(scan.case or scan.key) == "test"]
    rows = []
    for name, ladder in LADDERS.items():
        errors = [
            pair for scan in scans[:: arguments.stride] for pair in measure_errors(segmenter, scan, ladder)
        ]
        true, expected = np.array(errors).T
        is_wrong = true > WRONG_ABOVE_PX
        auc = compute_auc(np.ones((1, len(true))), 1.0 * is_wrong, expected).item()
        coverage = np.mean(true <= 2.5 * expected)
        rows.append(
            (
                name,
                len(true),
                int(is_wrong.sum()),
                f"{auc:.4f}",
                f"{coverage:.1%}",
                f"{np.median(expected / true):.2f}",
            )
        )
    print_table(
        ["Ladder", "B-scans", "Over 3 px", "AUC", "Within 2.5 expected errors", "Median expected / true"],
        rows,
    )


if __name__ == "__main__":
    main()
