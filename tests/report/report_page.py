"""The actions and observations of a person at the report."""

import json
import re

import numpy as np

from tests.report.drivers import wait_until


class ReportPage:
    """`scan_ids` maps the tests' names for the scans to their IDs."""

    def __init__(self, driver, directory, scan_ids):
        self.driver, self.directory, self.scan_ids = driver, directory, scan_ids

    @property
    def tab(self):
        """Playwright's page, for the tests that run in Chromium only."""
        return self.driver.tab

    def query_elements(self, selector, expression):
        """Evaluate `expression`, in which `e` is the element, for each element that matches `selector`."""
        return self.driver.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})"
        )

    def wait_for(self, selector):
        wait_until(lambda: self.query_elements(selector, "true"))

    def get_text(self, selector):
        return "\n".join(self.query_elements(selector, "e.innerText ?? e.textContent"))

    def load(self, directory=None):
        self.driver.load(((directory or self.directory) / "report" / "index.html").as_uri())
        self.wait_for("body[data-ready]")

    def reload(self):
        self.driver.reload()
        self.wait_for("body[data-ready]")

    def clear_storage(self):
        self.driver.evaluate("(localStorage.clear(), sessionStorage.clear())")

    def open_scan(self, name):
        self.driver.evaluate(f"location.hash = '{self.scan_ids[name]}'")
        self.wait_for_scan(name)

    def wait_for_scan(self, name):
        self.wait_for(f"#scan[data-id={self.scan_ids[name]}]")
        # The viewport takes its size in the frame after the scan appears.
        wait_until(lambda: all(self.query_elements(".stage canvas", "e.width > 10")))

    def press(self, *keys):
        for key in keys:
            self.driver.press(key)

    def decide_scan(self, name, key):
        self.open_scan(name)
        self.press(key)

    def type_name(self, name):
        self.driver.click("#reviewer")
        self.query_elements("#reviewer", "e.select()")
        self.driver.type(name)
        self.press("Enter")

    def get_reviewer(self):
        return self.query_elements("#reviewer", "e.value")[0]

    def list_scans(self):
        self.wait_for("#overview")
        names = {scan_id: name for name, scan_id in self.scan_ids.items()}
        return [names[scan_id] for scan_id in self.query_elements("#scans tbody tr", "e.dataset.id")]

    def save_review(self, path):
        self.driver.download(lambda: self.press("s"), path)
        return path

    def open_file(self, path):
        self.driver.choose_file("#load-file", path)
        wait_until(lambda: self.query_elements("#load-file", "!e.value")[0])

    def convert_to_screen(self, points, selector=".stage"):
        """Convert coordinates of an overlay, such as the image's, to the window's."""
        expression = "((m) => [m.a, m.d, m.e, m.f])(e.getScreenCTM())"
        transform = self.query_elements(f"{selector} > svg", expression)[0]
        return (np.array(points, float) * transform[:2] + transform[2:]).tolist()

    def drag(self, points, selector=".stage"):
        self.driver.drag(self.convert_to_screen(points, selector))

    def get_line(self, boundary, kind=""):
        """Return the (column, row) points of a boundary; of one `kind`, or of all that are in force."""
        selector = f"[data-boundary={boundary}] " + (f".{kind}" if kind else "path:not(.replaced)")
        path = "".join(self.query_elements(selector, "e.getAttribute('d')"))
        points = np.array(re.findall(r"([-\d.]+),([-\d.]+)", path), float).reshape(-1, 2) - (0.5, 0)
        return points[np.argsort(points[:, 0])]

    def read_table(self, table_id):
        """Return the values of a measurement table in every sector, by (name, sector)."""
        script = f"""(() => {{
            const select = document.getElementById("sector");
            const sectors = select ? [...select.options].map((option) => option.value) : ["all"];
            return sectors.flatMap((sector) => {{
                if (select) Object.assign(select, {{value: sector}}).dispatchEvent(new Event("change"));
                return [...document.querySelectorAll("#{table_id} tbody tr")].map(
                    (row) => [row.dataset.name, sector, row.querySelector(".value").textContent]);
            }});
        }})()"""
        cells = self.driver.evaluate(script)
        return {(name, sector): float(text) if text[-1].isdigit() else np.nan for name, sector, text in cells}
