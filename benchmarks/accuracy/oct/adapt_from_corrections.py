"""Whether twenty corrected B-scans adapt the layer model to a device on which it has a systematic error.

    python -m benchmarks.accuracy.oct.adapt_from_corrections [--steps N]

The simulated device smears each reflection downwards, so that the model draws the boundaries too deep. The
corrections are the phantoms' true boundaries at every 16th column. The test eyes are other phantoms.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import octgauge
from benchmarks.tables import print_table
from octgauge.core.segmentation import BOUNDARY_NAMES
from octgauge.simulation.phantoms.oct import OctPhantom, generate_bscan_phantom

TRAINING_SEEDS, TEST_SEEDS = range(1000, 1020), range(2000, 2020)
SMEAR_DECAY = 0.7  # per row; the mean displacement is 2.3 rows
POINT_STEP = 16


def write_scans(directory: Path, seeds: range) -> dict[str, OctPhantom]:
    """Write a B-scan of each eye as the device shows it, and return the phantoms by file name."""
    directory.mkdir()
    phantoms = {f"{seed}.png": generate_bscan_phantom(seed) for seed in seeds}
    for name, phantom in phantoms.items():
        smeared = lfilter([1 - SMEAR_DECAY], [1, -SMEAR_DECAY], phantom.pixels[0], axis=0)
        cv2.imwrite(str(directory / name), np.rint(smeared).astype(np.uint8))
    return phantoms


def check_scans(
    directory: Path, phantoms: dict[str, OctPhantom], model: Path | None = None
) -> tuple[octgauge.CheckResult, dict[str, np.ndarray]]:
    """Return the result, and the true boundaries x columns by scan ID."""
    spacing = next(iter(phantoms.values())).to_scan().spacing
    result = octgauge.check(directory, spacing=spacing, modality="oct", model=model, report="none", workers=1)
    rows = result.scans.itertuples()
    return result, {row.scan_id: phantoms[Path(row.path).name].boundaries[0] for row in rows}


def build_corrections(truths: dict[str, np.ndarray]) -> pd.DataFrame:
    rows = [
        {"scan_id": scan_id, "reviewer": "truth", "bscan": 0, "boundary": name, "x": x, "y": boundary[x]}
        for scan_id, truth in truths.items()
        for name, boundary in zip(BOUNDARY_NAMES, truth, strict=True)
        for x in (*range(0, len(boundary) - 1, POINT_STEP), len(boundary) - 1)
    ]
    return pd.DataFrame(rows)


def measure_errors(result: octgauge.CheckResult, truths: dict[str, np.ndarray]) -> list[float]:
    """Return the boundaries' mean signed and absolute error in pixels, and the fraction that was found."""
    errors = np.array([result.boundaries(key).boundaries[0] - truth for key, truth in truths.items()], float)
    return [np.nanmean(errors), np.nanmean(np.abs(errors)), np.isfinite(errors).mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, help="training steps; by default those of the recipe")
    steps = parser.parse_args().steps
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        result, truths = check_scans(root / "site", write_scans(root / "site", TRAINING_SEEDS))
        octgauge.review(result, build_corrections(truths), dataset=root / "corrected")
        adapted = octgauge.train(
            "layers", root / "corrected", root / "site.onnx", start_from="shipped", steps=steps
        )
        test_phantoms = write_scans(root / "test", TEST_SEEDS)
        rows = [
            [name, *measure_errors(*check_scans(root / "test", test_phantoms, model))]
            for name, model in (("shipped", None), ("adapted", adapted))
        ]
    print_table(["model", "bias, px", "absolute error, px", "found"], rows)


if __name__ == "__main__":
    main()
