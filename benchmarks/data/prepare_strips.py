"""Cut a labelled set's training scans into upright strips, so that a short training makes more updates.

    python -m benchmarks.data.prepare_strips ../shared/data/miami strips

The paper's U-Net had 16,440 updates; ten minutes on one core give whole B-scans about 600.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from octgauge.datasets.index_file import INDEX_FILE_NAME
from octgauge.datasets.layers import load_layer_set
from octgauge.tabular.writer import encode_csv_rows

STRIP_COUNT = 4


def write_strips(source: Path, output: Path) -> int:
    layer_set = load_layer_set(source)
    split = layer_set.split()
    output.mkdir(parents=True)
    rows = []
    for scan in layer_set.scans:
        bscan, scan_split = scan.read(), split.get(scan.case or scan.key, "")
        for columns in np.array_split(
            np.arange(bscan.pixels.shape[1]), STRIP_COUNT if scan_split == "train" else 1
        ):
            image, boundaries = f"{len(rows)}.png", f"{len(rows)}.csv"
            Image.fromarray(bscan.pixels[:, columns]).save(output / image)
            boundary_rows = [(x, *positions) for x, positions in enumerate(bscan.consensus[:, columns].T)]
            (output / boundaries).write_bytes(encode_csv_rows([("x", *scan.names), *boundary_rows]))
            rows.append((image, boundaries, scan.case or scan.key, scan.group, scan_split))
    (output / INDEX_FILE_NAME).write_bytes(
        encode_csv_rows([("image", "boundaries", "case", "group", "split"), *rows])
    )
    return len(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="a labelled set")
    parser.add_argument("output", type=Path, help="a new directory")
    arguments = parser.parse_args()
    print(f"Wrote {write_strips(arguments.source, arguments.output)} images to {arguments.output}")
