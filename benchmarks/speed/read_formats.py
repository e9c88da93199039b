"""How long each format takes to read: one phantom volume, from finding its files to the scan's pixels.

python -m benchmarks.speed.read_formats
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import print_table
from octgauge.readers.discovery import discover_sources
from octgauge.readers.registry import read_source
from octgauge.simulation.phantoms.oct import generate_volume_phantom
from tests.readers.formats import FORMATS, create_cirrus_volume

ROWS = 1024  # the only height that a Cirrus file can have


def measure_ms_per_bscan(directory: Path, repeats: int) -> float:
    """Return the least CPU time of `repeats` reads, after one that loads the format's libraries."""
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        scans = [
            result.scan
            for source in discover_sources([directory], stack=True)
            for result in read_source(source)
        ]
        times.append(time.process_time() - start)
    return 1000 * min(times[1:]) / sum(len(scan.pixels) for scan in scans)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bscans", type=int, default=25)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    phantom = generate_volume_phantom(
        bscans=options.bscans, height=ROWS, width=options.width, axial_um=2000 / ROWS
    )
    volume = create_cirrus_volume(phantom.pixels)
    rows = []
    for name, write in FORMATS.items():
        with TemporaryDirectory() as scratch:
            rows.append([name, measure_ms_per_bscan(write(Path(scratch), volume), options.repeats)])
    print_table(["format", "CPU ms per B-scan"], rows)


if __name__ == "__main__":
    main()
