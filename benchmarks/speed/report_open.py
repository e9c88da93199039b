"""How long the report of a large cohort takes to open and to respond in Chromium.

python -m benchmarks.speed.report_open
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.tables import print_table
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.report.cohort import ReportRow, write_report
from octgauge.storage.output_directory import OutputDirectory

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def generate_rows(count: int) -> Iterator[ReportRow]:
    """Two volumes to each angiogram. The list is all that the page loads until a scan is opened."""
    rng = np.random.default_rng(0)
    for index in range(count):
        severity = round(float(rng.lognormal(-0.8, 0.5)), 3)
        verdict = "poor" if severity > 1 else "sufficient" if severity > 2 / 3 else "good"
        summary = {"severity": severity, "eye": ("OD", "OS")[index % 2], "device": "Phantom"}
        if index % 3:
            summary |= {"modality": "oct", "bscans": 49, "error_um": round(12 * severity, 2)}
            summary |= {name: round(rng.normal(290, 25), 1) for name in ("retina_um", "centre_um")}
        else:
            summary |= {"modality": "octa", "field_mm": 6, "p_poor": min(severity / 2, 1)}
            summary |= {name: round(rng.normal(0.35, 0.04), 3) for name in ("density", "faz_mm2")}
            summary["grades"] = dict.fromkeys(IMAGE_ARTIFACTS, 0)
        metadata = {"participant": f"P{index // 4:05d}", "visit": f"visit {index // 2 % 2}"}
        path = f"study/{metadata['participant']}/{metadata['visit']}/export {index}.dcm"
        reasons = ["shadow"] if verdict != "good" else []
        yield ReportRow(path, verdict, reasons, f"s{rng.bytes(8).hex()}", summary, "", metadata)


def time_interactions(tab: Page, report: Path) -> list[float]:
    def time_action(action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        tab.evaluate(PAINTED)
        return time.perf_counter() - start

    def load_page() -> None:
        tab.goto(report.as_uri())
        tab.wait_for_function("document.body.dataset.ready")

    return [
        time_action(load_page),
        time_action(lambda: tab.fill("#search", "P0001")),
        time_action(lambda: tab.fill("#search", "")),
        time_action(lambda: tab.click("#scans th >> text=Scan")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for count in arguments.scans:
            with tempfile.TemporaryDirectory() as directory:
                with OutputDirectory(directory) as output:
                    write_report(generate_rows(count), output.open_file)
                runs = []
                for _ in range(arguments.repeats):
                    with browser.new_page(viewport={"width": 1366, "height": 768}) as tab:  # nothing cached
                        runs.append(time_interactions(tab, Path(directory, "report", "index.html")))
            rows.append([f"{count:,}", *map(statistics.median, zip(*runs, strict=True))])
    print_table(["scans", "open, s", "search, s", "clear the search, s", "sort by name, s"], rows)


if __name__ == "__main__":
    main()
