"""The crash test's speed against a plain port of the paper, and its memory against the number of scans.

    python -m benchmarks.speed.crashtest_speed [--dataset LABELLED_SET] [--quick]

Without a dataset it uses phantoms of OCT5k's size. The U-Net has random weights, which cost the same.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from benchmarks.speed import plain_port
from benchmarks.speed.timed_runs import Cost, time_octgauge
from benchmarks.tables import print_table
from octgauge.core.pixels import to_float32
from octgauge.datasets.index_file import INDEX_FILE_NAME
from octgauge.datasets.layers import load_layer_set
from octgauge.oct.segmentation.external.user_model import PAPER_BOUNDARIES
from octgauge.parallel import count_usable_cores
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.tabular.writer import encode_csv_rows
from octgauge.training.baselines.unet import SIZE_MULTIPLE, UNet
from octgauge.training.common.export import export_onnx

PAPER_EVALUATION_COUNT = 20_790
DISTINCT_SCAN_COUNT = 8

Scan = tuple[np.ndarray, np.ndarray]  # pixels, and the paper's boundaries


def load_scans(dataset: Path | None) -> list[Scan]:
    if dataset is None:
        phantoms = [generate_bscan_phantom(seed, height=512) for seed in range(DISTINCT_SCAN_COUNT)]
        entries = [(phantom.pixels[0], phantom.boundaries[0], phantom.names) for phantom in phantoms]
    else:
        scans = load_layer_set(dataset).scans
        sample = scans[:: max(1, len(scans) // DISTINCT_SCAN_COUNT)]
        entries = [((bscan := scan.read()).pixels, bscan.consensus, scan.names) for scan in sample]
    return [
        (pixels, boundaries[[names.index(name) for name in PAPER_BOUNDARIES]])
        for pixels, boundaries, names in entries
    ]


def time_crashtest(scans: Sequence[Scan], count: int, *options: object) -> tuple[Cost, pd.DataFrame]:
    """Time a first run on `count` scans of nine cases; also return its evaluations."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory, rows = Path(temporary_directory), []
        for number, (pixels, boundaries) in enumerate(islice(cycle(scans), count)):
            rows.append((f"{number:04d}.png", f"{number:04d}.csv", number % 9))
            Image.fromarray(pixels).save(directory / rows[-1][0], compress_level=1)
            rows_of_file = [(x, *column) for x, column in enumerate(boundaries.T.tolist())]
            (directory / rows[-1][1]).write_bytes(encode_csv_rows([("x", *PAPER_BOUNDARIES), *rows_of_file]))
        (directory / INDEX_FILE_NAME).write_bytes(encode_csv_rows([("image", "boundaries", "case"), *rows]))
        cost = time_octgauge(
            "crashtest", directory, "-o", directory / "out", "--no-report", "--bisections", 0, *options
        )
        return cost, pd.read_csv(directory / "out" / "evaluations.csv")


def main(dataset: Path | None, quick: bool, temporary_directory: Path) -> None:
    scans, cores = load_scans(dataset), count_usable_cores()
    families = "contrast" if quick else "paper"
    torch.manual_seed(0)
    torch.set_num_threads(cores)
    network, unet = UNet(len(PAPER_BOUNDARIES) + 1, mean=0.2).eval(), temporary_directory / "unet.onnx"
    metadata = {"boundary_names": PAPER_BOUNDARIES, "preprocessing": {"pad_multiple": SIZE_MULTIPLE}}
    export_onnx(network, torch.zeros(1, 1, 32, 32), unet, metadata)
    one_step = temporary_directory / "ladder.json"
    one_step.write_text('{"contrast": [0.5]}')

    started = time.perf_counter()
    plain = plain_port.run_study(network, to_float32(scans[0][0]), scans[0][1], families)
    plain_s = (time.perf_counter() - started) / len(plain)
    rows = [
        ("plain port, U-Net", len(plain), 0.0, 1000 * plain_s, 1.0, PAPER_EVALUATION_COUNT * plain_s / 60)
    ]
    # A first run fills the file cache.
    time_crashtest(scans, 1, "--ladder", one_step, "--model", unet, "--model", "shipped")
    for name, model, per_core in (("U-Net", unet, 1), ("shipped model", "shipped", 1 if quick else 10)):
        start_up_cost, start_up_evaluations = time_crashtest(
            scans, cores, "--model", model, "--ladder", one_step
        )
        cost, evaluations = time_crashtest(scans, per_core * cores, "--model", model, "--families", families)
        if model == unet:  # both do the same work
            np.testing.assert_allclose(
                evaluations.loc[0, ["macro_mae", "macro_dice"]].tolist(), plain[0], 0.01, 0.01
            )
        evaluation_s = (cost.seconds - start_up_cost.seconds) / (len(evaluations) - len(start_up_evaluations))
        start_s = start_up_cost.seconds - len(start_up_evaluations) * evaluation_s
        minutes = (start_s + PAPER_EVALUATION_COUNT * evaluation_s) / 60
        rows.append(
            (
                f"octgauge, {name}",
                len(evaluations),
                start_s,
                1000 * evaluation_s,
                plain_s / evaluation_s,
                minutes,
            )
        )
    headings = [
        "implementation",
        "evaluations",
        "start-up, s",
        "ms each",
        "times as fast",
        "minutes for 20,790",
    ]
    print_table(headings, rows)

    counts = (cores,) if quick else (30, 300)
    costs = [time_crashtest(scans, count, "--families", "contrast")[0] for count in counts]
    print_table(["scans", "peak MB"], zip(counts, (cost.total_mb for cost in costs), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dataset", type=Path, help="a labelled set with the paper's five boundaries")
    parser.add_argument("--quick", action="store_true", help="only check that the benchmark runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(arguments.dataset, arguments.quick, Path(temporary))
