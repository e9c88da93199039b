"""How time, memory and disk grow with the cohort, and what a repeat costs.

    python -m benchmarks.speed.scale [VOLUMES] [--scans 10000]

The scans are small phantoms (256 x 128), so that the work around the networks counts for as much as it can.
Disk is measured on the directory VOLUMES, or else on phantom volumes.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import octgauge
from benchmarks.speed.inputs import write_copies
from benchmarks.speed.timed_runs import time_octgauge, time_start_up
from benchmarks.tables import print_table
from octgauge.simulation.phantoms.oct import generate_bscan_phantom, generate_volume_phantom


def print_growth(scratch: Path, scans: int) -> None:
    start, image = time_start_up(scratch), generate_bscan_phantom(height=256, width=128).pixels[0]
    few = write_copies(scratch / "scans" / "first", image, scans // 10)
    write_copies(scratch / "scans" / "rest", image, scans - scans // 10, first=scans // 10)
    rows = []
    for count, directory in ((scans // 10, few), (scans, scratch / "scans")):
        command = ["check", directory, "-o", scratch / f"out-{count}", "--spacing", "3.87x11.5"]
        first, repeat = time_octgauge(*command), time_octgauge(*command)
        counts = json.loads((scratch / f"out-{count}" / "run.json").read_text())["counts"]
        assert counts["oct"] == count, counts
        per_scan_ms = 1000 * (first.seconds - start) / count
        rows.append([f"{count:,}", per_scan_ms, round(first.total_mb), repeat.seconds / first.seconds])
    print_table(["small phantoms", "ms per scan, start-up aside", "peak MB", "repeat / first run"], rows)


def print_disk_use(volumes: Path | np.ndarray) -> None:
    rows = []
    for images in ("all", "none"):
        result = octgauge.check(volumes, report=images)
        scans = result.scans.query("modality == 'oct' and duplicate == 0")
        pixels = (scans["bscans"] * scans["rows"] * scans["columns"]).sum()
        used = sum(file.stat().st_size for file in result.folder.rglob("*") if file.is_file())
        rows.append([images, len(scans), used / len(scans) / 1e6, float(100 * used / pixels)])
    print_table(["`--report`", "volumes", "MB per volume", "% of the pixels, at a byte each"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("volumes", type=Path, nargs="?")
    parser.add_argument("--scans", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_growth(Path(scratch), arguments.scans)
    print_disk_use(arguments.volumes or generate_volume_phantom(bscans=49).pixels)


if __name__ == "__main__":
    main()
