"""How long the report's editor takes to update its image, map and values on a large cube, in Chromium."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from octgauge.core.geometry import Pattern, Spacing
from octgauge.core.scan import create_oct_scan
from octgauge.core.segmentation import NOMINAL_AXIAL_UM, OctSegmentation, round_to_stored_precision
from octgauge.oct.measure import measure_oct
from octgauge.report.cohort import ReportRow, write_report
from octgauge.report.scan_page import build_scan_assets, build_scan_summary
from octgauge.simulation.phantoms.oct import generate_volume_phantom
from octgauge.storage.output_directory import OutputDirectory

TARGET_MS = 50
RENDERED_BSCAN_COUNT = 16  # each is repeated, since rendering a phantom takes longer than the benchmark

# Times each move of a drag, from the event to the finished layout. A frame is drawn between two moves.
TIME_DRAG = """async ([selector, moveCount]) => {
    const element = document.querySelector(selector), box = element.getBoundingClientRect();
    const dispatch = (type, fraction) => element.dispatchEvent(new PointerEvent(type, {
        clientX: box.left + box.width * (0.3 + 0.4 * fraction),
        clientY: box.top + box.height * (0.4 + 0.05 * Math.sin(9 * fraction)),
    }));
    const durations = [];
    dispatch("pointerdown", 0);
    for (let move = 1; move <= moveCount; move++) {
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        const start = performance.now();
        dispatch("pointermove", move / moveCount);
        document.body.offsetHeight;
        durations.push(performance.now() - start);
    }
    dispatch("pointerup", 1);
    return durations;
}"""


def write_cube_report(directory: Path, shape: tuple[int, int, int]) -> str:
    """Write the report of one cube with fluid, and return its scan ID."""
    bscan_count, row_count, column_count = shape
    phantom = generate_volume_phantom(
        bscans=RENDERED_BSCAN_COUNT,
        height=row_count,
        width=column_count,
        axial_um=2000 / row_count,
        disease="cysts",
    )
    indices = np.arange(bscan_count) * RENDERED_BSCAN_COUNT // bscan_count
    spacing = Spacing(phantom.spacing.axial_um, phantom.spacing.lateral_um, 6000 / (bscan_count - 1))
    scan = create_oct_scan(
        phantom.pixels[indices], pattern=Pattern.RASTER, spacing=spacing, laterality=phantom.laterality
    )
    boundaries = round_to_stored_precision(phantom.boundaries[indices])
    segmentation = OctSegmentation(
        phantom.names,
        boundaries,
        np.ones_like(boundaries),
        axial_scale=NOMINAL_AXIAL_UM * row_count / 2000,
        lesions=phantom.lesions[indices],
        lesion_names=phantom.lesion_names,
    )
    result = measure_oct(scan.geometry, segmentation)
    start = time.process_time()
    assets = build_scan_assets(scan, result, with_images=True)
    size = sum(map(len, assets.values()))
    cpu_s = time.process_time() - start
    print(f"Encoding: {cpu_s:.2f} s of CPU, {size / scan.pixels.size:.3f} bytes per pixel.\n")
    with OutputDirectory(directory) as output:
        for name, content in assets.items():
            output.write_file(f"report/{name}", content)
        row = ReportRow(
            "cube", result.verdict, result.reasons, scan.scan_id, build_scan_summary(scan, result)
        )
        write_report([row], output.open_file)
    return scan.scan_id


def time_drag(tab: Page, tool_key: str, selector: str, move_count: int) -> tuple[list[float], float]:
    """Return the duration of each update, and the page's CPU time per update with its painting, in ms."""
    devtools = tab.context.new_cdp_session(tab)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    tab.keyboard.press(tool_key)
    durations = tab.evaluate(TIME_DRAG, [selector, move_count])
    metrics = {
        metric["name"]: metric["value"] for metric in devtools.send("Performance.getMetrics")["metrics"]
    }
    assert tab.locator("[data-sector].changed").count() > 0, "the drag changed no value"
    tab.click("#revert")
    return durations, 1000 * metrics["TaskDuration"] / move_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=[128, 1024, 512], help="B-scans, rows, columns")
    parser.add_argument("--moves", type=int, default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as manager:
        scan_id = write_cube_report(Path(directory), tuple(arguments.shape))
        tab = manager.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(f"{Path(directory, 'report', 'index.html').as_uri()}#{scan_id}")
        tab.wait_for_selector("#scan[data-id]")
        print(f"| update | median, ms | 95th percentile, ms | CPU, ms | median / {TARGET_MS} ms |")
        print("| --- " * 5 + "|")
        for label, tool_key, selector in (("draw a boundary", "c", ".stage"), ("move the grid", "m", ".map")):
            durations, cpu_ms = time_drag(tab, tool_key, selector, arguments.moves)
            median, slow = np.percentile(durations, [50, 95])
            print(f"| {label} | {median:.0f} | {slow:.0f} | {cpu_ms:.0f} | {median / TARGET_MS:.2f} |")


if __name__ == "__main__":
    main()
