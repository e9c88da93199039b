"""The RNFL sectors of a Spectralis circle scan, against the device's own boundaries in the same file.

python -m benchmarks.accuracy.oct.circle_rnfl ../shared/data/formats/heidelberg-vol/circle.vol \
    [--model FILE.onnx]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from eyepy.io.he import HeVolReader

from benchmarks.data.real_volumes import load_oct_files
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measure import measure_oct
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter

DEVICE_BOUNDARIES = {"ILM": 0, "RNFL-GCL": 2}  # their indices in a .vol file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    scan = next(load_oct_files(arguments.scan)).scan
    stored = np.array([bscan.layer_segmentations for bscan in HeVolReader(arguments.scan).parsed_file.bscans])
    boundaries = stored[:, list(DEVICE_BOUNDARIES.values())].astype(np.float32)
    segmentations = {
        "device": OctSegmentation(
            tuple(DEVICE_BOUNDARIES), np.where(boundaries < scan.pixels.shape[1], boundaries, np.nan)
        ),
        "octgauge": segment_scan(scan, load_segmenter(arguments.model)),
    }
    rows = {
        name: pd.DataFrame(measure_oct(scan.geometry, segmentation).thickness)
        .query("layer == 'RNFL' and sector != 'all'")
        .set_index("sector")
        for name, segmentation in segmentations.items()
    }
    table = rows["octgauge"][["thickness_um", "expected_error_um", "verdict"]].assign(
        device_um=rows["device"].thickness_um
    )
    print(table.assign(difference_um=table.thickness_um - table.device_um).round(1).to_string())


if __name__ == "__main__":
    main()
