"""How the time and memory of `compare-visits` grow with the cohort.

    python -m benchmarks.speed.visit_scale [--eyes 10000] [--bscans 49] [--columns 512]

The results of two visits of one phantom eye are repeated under new IDs. One worker compares them.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

import octgauge
from benchmarks.speed.timed_runs import time_octgauge
from benchmarks.tables import print_table
from octgauge.results.schemas import ANGIOGRAMS
from octgauge.simulation.phantoms.oct import Visit, generate_volume_phantom

VISITS = (Visit(), Visit(number=1, shift_mm=(0.3, -0.2), rotation_deg=2))


def check_visits(directory: Path, bscan_count: int, column_count: int) -> octgauge.CheckResult:
    paths = [directory / f"{visit.number}.npy" for visit in VISITS]
    for path, visit in zip(paths, VISITS, strict=True):
        phantom = generate_volume_phantom(bscans=bscan_count, width=column_count, visit=visit)
        np.save(path, phantom.pixels)
    options = {"laterality": "OD", "bscan_order": "superior-first", "report": "none", "workers": 1}
    return octgauge.check(paths, directory / "template", spacing=phantom.spacing, **options)


def write_cohort(template: octgauge.CheckResult, directory: Path, eye_count: int) -> None:
    """Write the files that `compare-visits` reads."""
    (directory / "boundaries").mkdir(parents=True)
    for name in ("run.json", ANGIOGRAMS.file_name):
        shutil.copy(template.folder / name, directory)
    scans = template.scans.loc[[0, 1] * eye_count].reset_index(drop=True)
    scan_ids = [f"s{index:016x}" for index in scans.index]
    for template_id, scan_id in zip(scans.scan_id, scan_ids, strict=True):
        os.link(template.folder / f"boundaries/{template_id}.npz", directory / f"boundaries/{scan_id}.npz")
    scans = scans.assign(scan_id=scan_ids, participant=scans.index // 2, visit=scans.index % 2)
    scans.to_csv(directory / "scans.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--eyes", type=int, default=10_000)
    parser.add_argument("--bscans", type=int, default=49)
    parser.add_argument("--columns", type=int, default=512)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        template = check_visits(Path(scratch), arguments.bscans, arguments.columns)
        for eye_count in (arguments.eyes // 10, arguments.eyes):
            directory = Path(scratch) / str(eye_count)
            write_cohort(template, directory, eye_count)
            cost = time_octgauge("compare-visits", directory, "--workers", 1)
            rows.append([eye_count, cost.cpu_seconds, 1000 * cost.cpu_seconds / eye_count, cost.largest_mb])
    print_table(["Eyes", "CPU s", "CPU ms per pair", "MB"], rows)


if __name__ == "__main__":
    main()
