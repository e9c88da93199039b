"""How the time and memory of `review` grow with the cohort.

    python -m benchmarks.speed.review_scale [--scans 100000]

The results of one phantom volume are repeated under new IDs, as two visits of both eyes of each participant.
Two reviewers have each read a tenth of the scans.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import octgauge
from benchmarks.speed.timed_runs import time_octgauge
from benchmarks.tables import print_table
from octgauge.results.schemas import ANGIOGRAMS, LESIONS, THICKNESS, VESSELS
from octgauge.simulation.phantoms.oct import generate_volume_phantom


def write_cohort(template: octgauge.CheckResult, directory: Path, scan_count: int) -> list[Path]:
    """Write the tables that `review` reads, and return the reviewers' files."""
    directory.mkdir()
    shutil.copy(template.folder / "run.json", directory)
    scans = template.scans.loc[[0] * scan_count].reset_index(drop=True)
    scans["scan_id"] = [f"s{index:016x}" for index in scans.index]
    scans["laterality"] = ["OD" if index % 2 else "OS" for index in scans.index]
    scans.assign(participant=scans.index // 4, visit=scans.index // 2 % 2).to_csv(
        directory / "scans.csv", index=False
    )
    for schema in (THICKNESS, LESIONS, ANGIOGRAMS, VESSELS):
        header, _, rows = (template.folder / schema.file_name).read_text().partition("\n")
        with (directory / schema.file_name).open("w") as table:
            table.write(header + "\n")
            table.writelines(rows.replace(template.scans.scan_id[0], scan_id) for scan_id in scans.scan_id)
    files = [directory / f"{reviewer}.csv" for reviewer in ("first", "second")]
    for period, file in enumerate(files, 5):
        reviewed = scans.scan_id[::10].tolist()
        decisions = ["accept" if index % period else "reject" for index in range(len(reviewed))]
        pd.DataFrame({"scan_id": reviewed, "reviewer": file.stem, "decision": decisions}).to_csv(
            file, index=False
        )
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scans", type=int, default=100_000)
    max_count = parser.parse_args().scans
    scan = generate_volume_phantom(bscans=19, width=256).to_scan()
    template = octgauge.check(
        scan.pixels,
        spacing=scan.spacing,
        laterality="OD",
        bscan_order="superior-first",
        report="none",
        workers=1,
    )
    rows = []
    for scan_count in (max_count // 10, max_count):
        with tempfile.TemporaryDirectory() as scratch:
            directory = Path(scratch) / "results"
            cost = time_octgauge("review", directory, *write_cohort(template, directory, scan_count))
            column_count = len(pd.read_csv(directory / "measurements.csv", nrows=0).columns)
        rows.append([f"{scan_count:,}", column_count, cost.seconds, round(cost.largest_mb)])
    print_table(["scans", "columns of `measurements.csv`", "`review`, s", "peak MB"], rows)


if __name__ == "__main__":
    main()
