"""The page of changes between visits. `compare-visits` writes the data that it loads."""

from octgauge.report.cohort import FileOpener, write_changes_link
from octgauge.report.rendering import TEMPLATES, build_import_map, render_page

CHANGE_PAGE_FILE = "report/changes.html"


def write_change_page(open_file: FileOpener, eye_count: int) -> None:
    """Write the page, and link to it from the list of scans."""
    with open_file(CHANGE_PAGE_FILE) as file:
        file.write(render_page(TEMPLATES / "changes.html", import_map=build_import_map()))
    write_changes_link(open_file, eye_count)
