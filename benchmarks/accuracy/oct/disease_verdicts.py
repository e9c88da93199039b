"""How often the total thickness of diseased eyes is usable, with overlays of the usable ones to inspect.

    python -m benchmarks.accuracy.oct.disease_verdicts kermany/CNV kermany/DME --overlays overlays

The overlays show the B-scans with the highest expected errors, and as many others at random.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from octgauge.core.quality import USABLE_VERDICTS
from octgauge.core.scan import create_oct_scan
from octgauge.datasets.layers import read_dataset_image
from octgauge.datasets.unlabelled import Pool, split_images_by_patient
from octgauge.oct.measure import measure_oct
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter

OVERLAY_COUNT = 60
SHEET_SHAPE = (4, 3)


def draw_sheet(records: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(18, 16), layout="constrained")
    for axes, record in zip(figure.subplots(*SHEET_SHAPE).flat, records.itertuples(), strict=False):
        image = read_dataset_image(record.path)
        axes.imshow(image, cmap="gray", aspect="auto", extent=(-0.5, image.shape[1] - 0.5, len(image), 0))
        axes.plot(record.ilm, "c", record.bruch, "r", linewidth=0.7)
        axes.set_ylim(min(np.nanmax(record.bruch) + 50, len(image)), max(np.nanmin(record.ilm) - 30, 0))
        axes.set_title(f"{record.path.stem}: {record.verdict}, {record.error_px:.1f} px")
        axes.set_axis_off()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--pool", type=Pool, default=Pool.TEST)
    parser.add_argument("--overlays", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    segmenter, records = load_segmenter(arguments.model), []
    for directory in arguments.directories:
        for path in split_images_by_patient(directory, arguments.pool):
            scan = create_oct_scan(read_dataset_image(path)[None])
            result = measure_oct(scan.geometry, segment_scan(scan, segmenter))
            retina = result.thickness[0]
            ilm, bruch = (result.segmentation.get_boundary(name)[0] for name in ("ILM", "OBRPE"))
            records.append((directory.name, path, retina.verdict, retina.expected_error_px, ilm, bruch))
    table = pd.DataFrame(records, columns=["group", "path", "verdict", "error_px", "ilm", "bruch"])
    usable = table[table.verdict.isin(USABLE_VERDICTS)].sort_values("error_px", ascending=False)
    print(pd.crosstab(table.group, table.verdict), f"Usable: {len(usable)} of {len(table)}", sep="\n")
    if arguments.overlays:
        arguments.overlays.mkdir(exist_ok=True)
        others = usable[OVERLAY_COUNT // 2 :].sample(frac=1, random_state=0)
        selected = pd.concat([usable[: OVERLAY_COUNT // 2], others])[:OVERLAY_COUNT]
        for first in range(0, len(selected), sheet_size := int(np.prod(SHEET_SHAPE))):
            draw_sheet(selected[first : first + sheet_size], arguments.overlays / f"{first:02d}.png")


if __name__ == "__main__":
    main()
