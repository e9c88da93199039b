"""Turn the Duke DME arrays (Chiu et al. 2015) into a `dataset.csv` folder for `evaluate` and `crashtest`.

    python -m benchmarks.data.prepare_duke DukeData/train duke

The set's terms allow evaluation only: keep both folders outside the project, and train nothing on them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from octgauge.core.segmentation import BOUNDARY_NAMES
from octgauge.tabular.writer import encode_dataframe

LEFT_OUT = "IBRPE"  # Duke draws it about 2 px lower than the training data does


def extract_boundaries(mask: np.ndarray) -> pd.DataFrame:
    """Boundary k is the first row of region k, where region k - 1 lies right above it; else unmarked."""
    columns = np.arange(mask.shape[1])
    table = {"x": columns}
    for region, name in enumerate(BOUNDARY_NAMES, start=1):
        first = (mask == region).argmax(axis=0)
        table[name] = np.where((first > 0) & (mask[first - 1, columns] == region - 1), first, np.nan)
    return pd.DataFrame(table).drop(columns=LEFT_OUT)


def convert_dataset(source: Path, output: Path) -> int:
    rows = []
    for folder in ("images", "boundaries"):
        (output / folder).mkdir(parents=True, exist_ok=True)
    for path in sorted((source / "img").glob("*.npy")):
        image, boundaries = f"images/{path.stem}.png", f"boundaries/{path.stem}.csv"
        Image.fromarray(np.rint(np.load(path)).astype(np.uint8)).save(output / image)
        (output / boundaries).write_bytes(
            encode_dataframe(extract_boundaries(np.load(source / "mask" / path.name)))
        )
        case = "Duke" + path.stem.split("_")[1]
        rows.append({"image": image, "boundaries": boundaries, "grader": 1, "case": case, "group": "DME"})
    (output / "dataset.csv").write_bytes(encode_dataframe(pd.DataFrame(rows)))
    return len(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="the folder with img/ and mask/")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    if not any((arguments.source / "img").glob("*.npy")):
        parser.error(f"{arguments.source} has no img/*.npy")
    print(f"Wrote {convert_dataset(arguments.source, arguments.output)} B-scans to {arguments.output}")
