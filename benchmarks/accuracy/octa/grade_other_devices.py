"""The shipped grader on COIPS images that it never trained on: as they are, re-exported, and degraded.

    python -m benchmarks.accuracy.octa.grade_other_devices

other_devices/dataset.csv lists the images, which lie in ../shared/data, with their split and model-labelled
grades.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.octa.angiogram_sets import (
    OTHER_DEVICES,
    apply_gamma,
    create_scan,
    generate_degraded_copies,
    load_good_images,
    print_frame,
)
from octgauge.core.pixels import resize_image, to_float32
from octgauge.octa.quality.grader import grade_scan, load_grader
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.simulation.degradations.angiogram.dropout import simulate_capillary_dropout
from octgauge.simulation.degradations.bscan.export_faults import compress_jpeg


def apply_harmless_changes(image: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    values = to_float32(image)
    return {
        "unchanged": image,
        "gamma 0.7": apply_gamma(image, 0.7),
        "gamma 1.4": apply_gamma(image, 1.4),
        "JPEG, quality 75": compress_jpeg(image, 75),
        "216 px": resize_image(image, (216, 216)),
        "1024 px": resize_image(image, (1024, 1024), cubic=True),
        "a fifth of the capillaries closed": simulate_capillary_dropout(
            values, 0.2, np.random.default_rng(seed)
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, help="a grader other than the shipped one")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    network = load_grader(arguments.model)
    verdicts, increases = [], []
    for seed, (slab, image) in enumerate(load_good_images(OTHER_DEVICES, arguments.split)):
        for change, changed in apply_harmless_changes(image, seed).items():
            verdicts.append((change, grade_scan(create_scan(slab, changed), network).verdict.value))
        before = grade_scan(create_scan(slab, image), network).grades
        for artifact, grade, degraded in generate_degraded_copies(image, seed):
            after = grade_scan(create_scan(slab, degraded), network).grades
            increase = {name: after[name] - before[name] for name in IMAGE_ARTIFACTS}
            increases.append(
                (artifact, grade, after[artifact], increase.pop(artifact) > 0, np.mean([*increase.values()]))
            )

    counts = pd.DataFrame(verdicts, columns=["change", "verdict"]).value_counts().unstack(fill_value=0)
    print_frame(counts.reindex(dict(verdicts), columns=["good", "sufficient", "poor"], fill_value=0))
    rows = pd.DataFrame(increases, columns=["artifact", "grade", "assigned", "rose", "others"])
    cells = rows.groupby(["artifact", "grade"], sort=False).apply(
        lambda group: f"{group.assigned.mean():.1f} ({group.rose.sum()} of {len(group)})"
    )
    table = cells.unstack(sort=False).add_prefix("grade ")
    table["other grades, at 3"] = (
        rows[rows.grade == 3].groupby("artifact").others.mean().map("{:+.2f}".format)
    )
    print("Mean grade assigned (images whose grade rose), and the mean change of the other five grades:\n")
    print_frame(table)


if __name__ == "__main__":
    main()
