"""The cohort's page, in Chromium."""

import re
import shutil

from octgauge.core.reasons import Reason
from octgauge.report.cohort import ReportRow, write_changes_link, write_report
from octgauge.storage.output_directory import OutputDirectory
from tests.report.sample_cohort import MARKUP

LONG_PREFIX = "Multicentre_study_site_04_Macular Cube 512x128_"


def write_long_cohort(directory, row_count):
    """Write a cohort whose scans have no data files."""
    summary = {"modality": "oct", "bscans": 1, "missing": ["spacing", "laterality", "bscan_order"]}
    rows = [
        ReportRow(f"{LONG_PREFIX}{index:03d}_cube_z.img", "good", [], f"s{index:016x}", summary)
        for index in range(row_count)
    ]
    with OutputDirectory(directory) as output:
        write_report(rows, output.open_file)
        for row in rows:
            output.write_file(f"report/scans/{row.scan_id}.js", "")


def test_worst_scans_come_first_and_every_count_is_a_filter(page):
    tab = page.tab
    assert page.list_scans()[:2] == ["unscaled", "angiogram"]
    assert sum(map(int, page.query_elements("#verdicts .count b", "e.textContent"))) == len(page.scan_ids) + 2
    tab.click("#verdicts .poor")
    assert page.list_scans() == ["unscaled", "angiogram"]
    tab.click("#reasons >> text=Tilt")
    assert page.list_scans() == ["angiogram"]
    tab.click("[data-measure=retina_um] .outliers")
    assert page.list_scans()[0] == "swollen" and len(page.list_scans()) < 3
    tab.click("#chips button")
    tab.click("#scans th >> text=Scan")
    assert page.list_scans() == sorted(page.scan_ids)


def test_notice_names_the_flag_for_each_missing_value(page):
    notice = page.get_text("#missing-metadata")
    assert "--spacing" in notice and "--bscan-order" in notice and "--field-mm" not in notice


def test_search_finds_files_metadata_and_whole_eye_codes(page):
    right_eyes = sorted(set(page.scan_ids) - {"volume"})
    for words, expected in {
        "zebedee": ["volume"],
        "quillfeather": ["good-0"],
        page.scan_ids["swollen"]: ["swollen"],
        "OS": ["volume"],
        "OD": right_eyes,
    }.items():
        page.tab.fill("#search", words)
        assert sorted(page.list_scans()) == expected


def test_search_for_an_eye_does_not_match_the_verdict_good(page, tmp_path):
    write_long_cohort(tmp_path, 3)
    page.load(tmp_path)
    page.tab.fill("#search", "OD")
    assert page.get_text("#pager") == "No scan matches."


def test_each_unit_sorts_in_its_own_column(page):
    page.tab.click("#scans th >> text=Expected error, µm")
    assert page.list_scans()[0] == "volume" and set(page.list_scans()[-2:]) == {"unscaled", "angiogram"}
    page.tab.click("#scans th >> text=Expected error, px")
    assert page.list_scans()[0] == "unscaled"


def test_refusals_and_duplicates_are_listed_and_their_text_stays_text(page):
    page.tab.click("#lists >> text=Refused files")
    text = page.get_text("#list-refused")
    assert f"in/{MARKUP}.vol" in text and Reason.TRUNCATED.advice in text and "A fundus photograph." in text
    page.tab.click("#lists >> text=Duplicates")
    assert "in/good-0.png\nin/Quillfeather copy.png" in page.get_text("#list-duplicates")
    page.open_scan("volume")
    assert MARKUP in page.get_text("#scan-title")
    assert not page.query_elements("img", "true")


def test_report_directory_can_be_shared_by_itself(page, tmp_path):
    shutil.copytree(page.directory / "report", tmp_path / "report")
    content = b"".join(file.read_bytes() for file in tmp_path.rglob("*.*"))
    assert not re.search(rb"Zebedee|Quillfeather|photo\.jpg|volume\.png", content)
    page.load(tmp_path)
    page.open_scan("volume")
    assert page.get_text("#scan-title h1") == page.scan_ids["volume"]


def test_paths_of_another_run_are_ignored_and_a_run_without_scans_opens(page, tmp_path):
    with OutputDirectory(tmp_path) as output:
        write_report([ReportRow("empty.png", "error", [Reason.EMPTY_FILE])], output.open_file)
    shutil.copy(page.directory / "paths.js", tmp_path)
    page.load(tmp_path)
    text = page.get_text("#overview")
    assert "Empty file: 1 file" in text and "photo.jpg" not in text


def test_link_to_changes_appears_once_visits_are_compared(page, tmp_path):
    assert not page.query_elements("#show-changes", "true")
    write_long_cohort(tmp_path, 1)
    with OutputDirectory(tmp_path) as output:
        write_changes_link(output.open_file, 3)
    page.load(tmp_path)
    assert page.query_elements("#show-changes", "e.getAttribute('href')") == ["changes.html"]


def test_long_list_fits_a_small_window_and_keeps_its_position(page, tmp_path):
    tab, window_size = page.tab, page.tab.viewport_size
    write_long_cohort(tmp_path, 250)
    tab.set_viewport_size({"width": 1280, "height": 590})
    try:
        page.load(tmp_path)
        assert sum(page.query_elements("#scans tbody tr", "e.getBoundingClientRect().bottom < 560")) >= 5
        tab.click("#pager >> text=Next")
        row = tab.locator(f"tr[data-id=s{160:016x}]")
        row.scroll_into_view_if_needed()
        position = row.bounding_box()
        row.click()
        tab.wait_for_selector("#scan[data-id]")
        assert not any(page.query_elements("#queue .entry", "e.scrollWidth > e.clientWidth"))
        assert f"{LONG_PREFIX}160_cube_z.img" in page.get_text("#queue [aria-current=true]")
        tab.go_back()
        tab.wait_for_selector("#overview")
        assert row.bounding_box() == position
    finally:
        tab.set_viewport_size(window_size)


def test_page_defines_no_global_variable(page):
    page.open_scan("volume")
    script = """(() => {
        const frame = document.body.appendChild(document.createElement("iframe"));
        const names = Object.keys(window).filter((name) => !/^(\\d|__p)/.test(name)); // frames, Playwright
        return names.filter((name) => !(name in frame.contentWindow));
    })()"""
    assert page.driver.evaluate(script) == []
    assert page.query_elements("script:not([type])", "true") == []
