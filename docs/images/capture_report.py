"""Make report.png, the README's image, from the demo's phantoms. It needs Chromium on PATH."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import octgauge

IMAGE_PATH = Path(__file__).with_name("report.png")
SCAN_NAME = "volume-edema.tif"


def capture_report(report: Path) -> bytes:
    with sync_playwright() as manager:
        browser = manager.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1366, "height": 800})
        tab.goto(report.as_uri())
        tab.fill("#reviewer", "Reader 1")
        tab.click(f"#scans tbody >> text={SCAN_NAME}")
        tab.wait_for_selector("#scan[data-id]")
        tab.wait_for_function("document.querySelector('.stage canvas').width > 1")
        tab.mouse.move(0, 0)
        return tab.screenshot()


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        screenshot = capture_report(octgauge.demo(directory, workers=1).report)
    Image.open(io.BytesIO(screenshot)).convert("RGB").save(IMAGE_PATH, optimize=True)
    print(f"{IMAGE_PATH}: {IMAGE_PATH.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
