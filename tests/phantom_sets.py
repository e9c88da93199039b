"""A `dataset.csv` folder of phantom B-scans with their true boundaries."""

import pandas as pd
from PIL import Image

from octgauge.simulation.phantoms.oct import generate_bscan_phantom

SPLITS = ("train", "train", "validation", "test", "test", "test")


def write_phantom_set(root, splits=SPLITS):
    root.mkdir(parents=True)
    rows = []
    for eye, split in enumerate(splits):
        phantom = generate_bscan_phantom(eye, height=224, width=384)
        Image.fromarray(phantom.pixels[0]).save(root / f"{eye}.png")
        pd.DataFrame(phantom.boundaries[0].T, columns=phantom.names).to_csv(
            root / f"{eye}.csv", index_label="x"
        )
        rows.append((f"{eye}.png", f"{eye}.csv", 1, f"eye{eye}", "healthy", split))
    sheet = pd.DataFrame(rows, columns=["image", "boundaries", "grader", "case", "group", "split"])
    sheet.to_csv(root / "dataset.csv", index=False)
    return root
