"""What the page shows of one scan, in Chromium."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.report.cohort import ReportRow, write_report
from octgauge.report.scan_page import build_scan_assets, build_scan_summary
from octgauge.storage.output_directory import OutputDirectory
from tests.report.sample_cohort import (
    UNCERTAIN_BSCAN,
    UNCERTAIN_COLUMNS,
    generate_volume,
    measure_scan,
    segment_volume,
)


def capture_image(page, shape):
    """Return the displayed image, resampled to the scan's pixels."""
    screenshot = cv2.imdecode(np.frombuffer(page.tab.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    rows, columns = np.indices(shape) + 0.5
    points = np.array(page.convert_to_screen(np.stack([columns, rows], axis=-1)), np.float32) - 0.5
    return cv2.remap(screenshot, points, None, cv2.INTER_LINEAR).astype(float)


def test_boundaries_image_and_map_show_the_same_bscan(page):
    phantom = generate_volume()
    page.open_scan("volume")
    assert page.get_text("#bscan-number").startswith(f"B-scan {UNCERTAIN_BSCAN} ")
    columns = page.get_line("ILM", "uncertain")[:, 0]
    assert (columns.min(), columns.max() + 1) == (UNCERTAIN_COLUMNS.start, UNCERTAIN_COLUMNS.stop)

    page.press(*["ArrowUp"] * 7)
    np.testing.assert_allclose(page.get_line("ILM")[:, 1], phantom.boundaries[10, 0], atol=1 / 32)
    assert page.query_elements(".position", "Number(e.getAttribute('y1'))") == [pytest.approx(3.0)]
    page.press("l")
    shown = capture_image(page, phantom.pixels.shape[1:])
    rows = np.arange(256)[:, None]
    is_retina = (rows > phantom.boundaries[10, 0]) & (rows < phantom.boundaries[10, -1])

    def compute_difference(image):
        return np.abs(image - shown)[is_retina].mean()

    assert np.argmin([compute_difference(bscan) for bscan in phantom.pixels]) == 10
    assert np.argmin([compute_difference(np.roll(phantom.pixels[10], shift, 0)) for shift in (-1, 0, 1)]) == 1

    page.press("e")
    brightened = capture_image(page, shown.shape)[is_retina]
    assert brightened.mean() > shown[is_retina].mean() + 10 and (brightened > 250).mean() < 0.02


def test_boundary_colours_are_distinct(page):
    page.open_scan("volume")
    colours = page.query_elements("[data-boundary], path.stretch", "getComputedStyle(e).stroke")
    assert len(set(colours)) == len(colours) == 9


def test_narrow_cube_with_known_spacing_fills_the_viewer(page):
    page.open_scan("disc")
    page.press("z")
    (left, _), (right, _) = page.convert_to_screen([(0, 0), (128, 0)])
    assert right - left > 0.95 * page.query_elements(".stage", "e.clientWidth")[0]


def test_nasal_lies_left_for_a_left_eye_and_right_for_a_right_eye(page):
    for name, sectors, is_nasal_right in (
        ("volume", "N2 T2", False),
        ("angiogram", "N2 T2", True),
        ("circle", "N T", True),
    ):
        page.open_scan(name)
        nasal, temporal = (
            page.tab.locator(f"[data-sector={sector}]").bounding_box()["x"] for sector in sectors.split()
        )
        assert (nasal > temporal) == is_nasal_right


def test_every_number_shows_its_error_limit_and_verdict(page):
    result = measure_scan(*segment_volume())
    page.open_scan("volume")
    page.tab.select_option("#sector", "C0")
    row = next(row for row in result.thickness if (row.layer, row.sector) == ("GCC", "C0"))
    numbers = f"{row.thickness_um:.1f} {row.volume_mm3:.2f} {row.expected_error_um:.1f} {row.limit_um:.1f}"
    assert page.get_text("#layers [data-name=GCC]").split() == f"GCC {numbers} {row.verdict}".split()
    lesion = next(row for row in result.lesions if (row.lesion, row.sector) == ("irf", "C0"))
    expected = [f"{value:.1f}" for value in (lesion.volume_nl, lesion.expected_error_nl, lesion.limit_nl)]
    assert page.get_text("#lesions [data-name=irf]").split()[-4:] == [*expected, lesion.verdict]
    assert "scan's centre" in page.get_text("#grid-placement")


def test_keyboard_reaches_the_layers_and_each_has_its_charts(page):
    page.open_scan("volume")
    page.tab.focus("#sector")
    page.press("Tab", "Tab", "Tab", "Enter")
    assert page.get_text("#charts h3") == "GCIPL, µm"
    assert page.driver.evaluate("document.activeElement.textContent") == "GCIPL"
    page.tab.click("#charts >> text=Annulus")
    assert len(page.query_elements("[data-sector^=annulus]", "true")) == 7
    page.tab.click("#lesions [data-name=irf]")
    assert "height" in page.get_text("#charts figcaption")


def test_circle_shows_its_profile_and_unknown_order_hides_the_vertical_sectors(page):
    page.open_scan("circle")
    assert page.query_elements("#profile .curve", "e.getTotalLength()")[0] > 360
    assert set(page.query_elements("[data-sector]", "e.dataset.sector")) == {
        "G",
        "T",
        "TS",
        "NS",
        "N",
        "NI",
        "TI",
    }
    page.open_scan("disc")
    assert set(page.query_elements("[data-sector]", "e.dataset.sector")) == {"G", "T", "N"}
    assert "--bscan-order" in page.get_text("#findings")


def test_value_is_rounded_once_and_a_good_scan_has_no_retake_advice(page, tmp_path):
    scan, segmentation = segment_volume()
    result = measure_scan(scan, segmentation)
    thickness = tuple(replace(row, thickness_um=351.48) for row in result.thickness)
    result = replace(result, verdict=Verdict.GOOD, reasons=(Reason.OFF_CENTRE,), thickness=thickness)
    with OutputDirectory(tmp_path) as output:
        for name, content in build_scan_assets(scan, result, with_images=False).items():
            output.write_file(f"report/{name}", content)
        summary = build_scan_summary(scan, result)
        write_report(
            [ReportRow("a", result.verdict, result.reasons, scan.scan_id, summary)], output.open_file
        )
    page.load(tmp_path)
    assert "351" in page.get_text("#scans").split() and "352" not in page.get_text("#scans")
    page.open_scan("volume")
    assert page.get_text("[data-sector=C0] .value") == "351"
    findings = page.get_text("#findings")
    assert Reason.OFF_CENTRE.label in findings and "retake" not in findings.lower()
    assert "--report all" in page.get_text("#viewer")


def test_unknown_spacing_shows_pixels_and_the_flag(page):
    page.open_scan("unscaled")
    assert "--spacing" in page.get_text("#findings") and "µm" not in page.get_text("#scan")


def test_poor_angiogram_opens_on_its_worst_slab_and_shows_the_device_mask(page):
    page.open_scan("angiogram")
    assert page.get_text(".slab[aria-pressed=true]").startswith("deep")
    assert Reason.TILT.advice in page.get_text("#findings") and "0.345" in page.get_text("#vessels")
    assert "withheld" in page.get_text("#faz") and Reason.SHADOW.label in page.get_text("#faz")
    assert "The device's FAZ mask" in page.get_text("#viewer")
    tilt_colours = page.query_elements(".mark", "getComputedStyle(e).stroke")
    page.press("ArrowUp")
    assert "0.412" in page.get_text("#vessels") and "1.131" in page.get_text("#faz")
    assert set(tilt_colours).isdisjoint(page.query_elements(".mark", "getComputedStyle(e).stroke"))


def test_changed_grade_shows_its_verdict_and_asks_for_the_decision(page):
    page.open_scan("angiogram")
    assert page.get_text("#grade-outcome").split() == ["Sum", "4,", "highest", "3", "poor"]
    page.tab.click("[data-artifact=tilt] button >> text=1")
    assert re.match(r"Sum 2, highest 1\s+With your grades: good", page.get_text("#grade-outcome"))
    assert "stays excluded" in page.get_text("#grade-prompt")
    page.tab.click("#grade-prompt button")
    assert page.query_elements("#accept", "e.ariaPressed") == ["true"] and not page.query_elements(
        "#grade-prompt", "true"
    )


def test_hidden_verdicts_are_revealed_nowhere(page):
    revealing = re.compile(r"[Pp]oor|sufficient|\bgood\b(?![- ])|xpected error|[Uu]ncertain|Limit|[▲■]")
    page.press("b")
    assert not revealing.search(page.get_text("#overview"))
    assert page.list_scans()[:2] != ["unscaled", "angiogram"]
    for name in ("volume", "circle", "angiogram"):
        page.open_scan(name)
        page.press("x", "w")
        assert not revealing.search(page.query_elements("#scan", "e.textContent")[0])
        assert not page.query_elements(
            "#scan :is(.mark, .stretch, .suggested, .poor, .sufficient, .band)", "true"
        )
        assert not any(page.query_elements("path.uncertain", "e.getAttribute('d')"))


def test_scan_prints_on_one_page_with_its_id_reviewer_and_whole_note(page):
    note = "The inner boundaries follow an epiretinal membrane, nasally. " * 6
    page.type_name("Zoë")
    page.open_scan("volume")
    page.tab.fill("#note", note)
    assert len(re.findall(rb"/Type /Page\b", page.tab.pdf(format="A4"))) == 1
    page.tab.emulate_media(media="print")
    try:
        text = page.get_text("#scan")
        is_cut = page.query_elements("#printed-review, #scan-title *", "e.scrollWidth > e.clientWidth + 1")
    finally:
        page.tab.emulate_media(media="null")
    assert note.strip() in text and "Review by Zoë" in text and page.scan_ids["volume"] in text
    assert not any(is_cut)
