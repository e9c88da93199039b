"""Correcting scans in the page, and the agreement of its values with those that `review` computes."""

from dataclasses import replace

import numpy as np
import pytest

from octgauge import check, review
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from tests.report.drivers import IN_BOTH_BROWSERS
from tests.report.report_page import ReportPage
from tests.report.sample_cohort import (
    UNCERTAIN_BSCAN,
    UNCERTAIN_COLUMNS,
    generate_volume,
    measure_scan,
    segment_phantom,
    write_sample_results,
)

# The page shows one decimal, so this leaves 0.05 for the calculation.
TOLERANCE = 0.1


def show_bscan(page, index):
    current = int(page.get_text("#bscan-number").split()[1])
    page.press(*["ArrowDown" if index > current else "ArrowUp"] * abs(index - current))


def shift_line(page, boundary, first, last, row_shift):
    """Draw the chosen boundary between two columns, `row_shift` rows below its present position."""
    points = page.get_line(boundary)
    points = points[(points[:, 0] >= first) & (points[:, 0] <= last)]
    page.drag(np.add([*points[:-1:16], points[-1]], (0.5, row_shift)))


def assert_page_agrees_with_review(page, name, merged):
    row = merged.measurements.set_index("scan_id").loc[page.scan_ids[name]]
    assert row.corrected == 1
    for table_id, unit in (("layers", "um"), ("lesions", "nl")):
        shown = page.read_table(table_id)
        assert shown or table_id == "lesions"
        # A poor value is set apart in a column of its own.
        columns = [f"{measure}_{sector}_{unit}" for measure, sector in shown]
        expected = [np.fmax(row.get(column, np.nan), row.get(f"{column}_poor", np.nan)) for column in columns]
        np.testing.assert_allclose(list(shown.values()), expected, atol=TOLERANCE)


@IN_BOTH_BROWSERS
def test_corrections_are_saved_merged_and_reopened(page, results, tmp_path):
    phantom = generate_volume()
    page.type_name("Ada")
    page.open_scan("volume")
    automatic = page.read_table("layers")
    page.press("c")
    for bscan in (8, 12):
        show_bscan(page, bscan)
        shift_line(page, "ILM", 60, 200, 14)
    page.press("i", "8")
    shift_line(page, "OBRPE", 20, 120, -12)
    page.press("m")
    page.drag([(2.0, 2.0), (3.37, 2.74)], ".map")
    show_bscan(page, 10)
    page.press("d")
    rows, columns = np.nonzero(phantom.lesions[10])
    page.drag([(columns[-1] + 0.5, rows[-1] - 1.5)])
    assert page.query_elements("[data-lesion=dismissed]", "true")
    page.driver.click("#accept")
    corrected = page.read_table("layers")
    assert abs(corrected["retina", "C0"] - automatic["retina", "C0"]) > 10

    file = page.save_review(tmp_path / "review.csv")
    merged = review(results, file)
    assert set(merged.corrections.reviewer) == {"Ada"} and list(merged.decisions.decision) == ["accept"]
    assert set(merged.corrections.bscan[merged.corrections.boundary == "ILM"]) == {8, 9, 10, 11, 12}
    assert_page_agrees_with_review(page, "volume", merged)

    page.reload()
    page.wait_for_scan("volume")
    assert page.read_table("layers") == corrected
    page.clear_storage()
    page.reload()
    page.open_file(file)
    page.driver.click(".resume")
    page.wait_for_scan("volume")
    assert page.read_table("layers") == corrected
    assert page.save_review(tmp_path / "again.csv").read_bytes() == file.read_bytes()

    page.driver.click("#revert")
    assert page.read_table("layers") == automatic
    assert review(results, page.save_review(tmp_path / "reverted.csv")).measurements.corrected.sum() == 0


def test_values_of_circles_disc_cubes_and_cropped_images_agree_with_review(page, results, tmp_path):
    names = ("circle", "disc", "swollen")
    for name in names:
        page.open_scan(name)
        page.press("c", "2")
        shift_line(page, "RNFL-GCL", 10, 50, 6)
        if name == "disc":
            page.press("m")
            page.drag([(2.0, 2.0), (3.21, 2.83)], ".map")
    merged = review(results, page.save_review(tmp_path / "review.csv"))
    for name in names:
        page.open_scan(name)
        assert_page_agrees_with_review(page, name, merged)


def test_repair_of_lost_bscans_in_an_oblique_raster_agrees_with_review(page, tmp_path):
    phantom = generate_volume()
    boundaries, error_px = phantom.boundaries.copy(), np.ones_like(phantom.boundaries)
    boundaries[9, :, 100:150], boundaries[10], error_px[10] = np.nan, boundaries[10] * 0.5, 60
    cosine, sine = np.cos(0.2), np.sin(0.2)
    positions_mm = phantom.to_scan().geometry.compute_endpoints()[::-1] @ [[cosine, sine], [-sine, cosine]]
    scans = {
        "lost": segment_phantom(replace(phantom, boundaries=boundaries), error_px, positions_mm=positions_mm)
    }
    assert measure_scan(*scans["lost"]).segmentation.excluded[10].all()
    page = ReportPage(page.driver, tmp_path, write_sample_results(tmp_path, scans))
    page.load()
    page.open_scan("lost")
    page.press("c")
    for bscan in (9, 10):
        show_bscan(page, bscan)
        for key, boundary in (("1", 0), ("8", 7)):
            page.press(key)
            page.drag(
                [(column + 0.5, phantom.boundaries[bscan, boundary, column]) for column in range(80, 180, 20)]
            )
    assert_page_agrees_with_review(page, "lost", review(tmp_path, page.save_review(tmp_path / "review.csv")))


def test_stroke_lands_within_a_pixel_and_keeps_the_order(page):
    page.open_scan("good-0")
    automatic = page.get_line("ILM")
    row = page.get_line("IPL-INL")[100, 1] + 3
    page.press("c", "2")
    page.drag([(90.5, row - 8), (130.5, row - 8)])
    page.press("1")
    page.drag([(120.5, row), (80.5, row)])
    drawn = page.get_line("ILM", "drawn")
    assert (drawn[0, 0], drawn[-1, 0]) == (80, 120)
    np.testing.assert_allclose(drawn[:, 1], row, atol=0.5)
    np.testing.assert_array_equal(page.get_line("ILM", "replaced")[:41], automatic[80:121])
    lines = [
        page.get_line(name)[:, 1] for name in page.query_elements("[data-boundary]", "e.dataset.boundary")
    ]
    assert (np.diff(lines, axis=0) >= 0).all()

    page.press("v")
    page.drag([(100.5, row), (125.5, row)])
    assert page.get_line("ILM", "drawn")[-1, 0] == 99
    page.press("Control+z", "Control+z")
    assert len(page.get_line("ILM", "drawn")) == 0
    page.press("Control+y")
    np.testing.assert_array_equal(page.get_line("ILM", "drawn"), drawn)


def test_pen_draws_in_a_view_that_is_zoomed_and_panned_along_each_axis(page):
    page.open_scan("good-0")
    tab = page.tab

    def get_scale():
        return np.diff(page.convert_to_screen([(0, 0), (1, 1)]), axis=0)[0]

    for key, expected in (("Shift", (2.25, 1)), ("Alt", (1, 2.25))):
        before = get_scale()
        tab.hover(".stage")
        tab.dispatch_event(
            ".stage", "wheel", {"deltaY": -400, f"{key.lower()}Key": True, "clientX": 570, "clientY": 380}
        )
        np.testing.assert_allclose(get_scale() / before, expected, rtol=1e-4)
    origin = page.convert_to_screen([(0, 0)])
    page.driver.drag([(500, 400), (530, 420)])
    np.testing.assert_allclose(np.subtract(page.convert_to_screen([(0, 0)]), origin), [(30, 20)], atol=0.1)

    page.press("c")
    row = page.get_line("OPL")[128, 1]
    start, end = page.convert_to_screen([(120.5, row), (140.5, row)])
    devtools = tab.context.new_cdp_session(tab)
    for kind, (x, y) in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
        event = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1, "pointerType": "pen"}
        devtools.send("Input.dispatchMouseEvent", event)
    np.testing.assert_allclose(page.get_line("ILM", "drawn"), [(x, row) for x in range(120, 141)], atol=0.2)


def test_interpolation_follows_the_axial_position_of_each_bscan(page):
    phantom = generate_volume()
    page.open_scan("volume")
    page.press("c", "8")
    for bscan in (2, 6):
        show_bscan(page, bscan)
        shift_line(page, "OBRPE", 40, 200, 8)
    page.press("i")
    show_bscan(page, 4)
    columns, rows = page.get_line("OBRPE", "drawn").T
    assert (columns[0], columns[-1]) == (40, 200)
    np.testing.assert_allclose(rows, phantom.boundaries[4, -1, 40:201] + 8, atol=2)


def test_one_key_goes_to_the_uncertain_stretch(page):
    page.open_scan("volume")
    show_bscan(page, 19)
    page.press("x")
    assert page.get_text("#bscan-number").startswith(f"B-scan {UNCERTAIN_BSCAN} ")
    edges = page.query_elements("path.focus", "[e.getBBox().x, e.getBBox().x + e.getBBox().width]")
    assert edges == [[UNCERTAIN_COLUMNS.start, UNCERTAIN_COLUMNS.stop]]


def test_table_that_r_wrote_is_resumed_with_its_decision_and_points(page, tmp_path):
    file = tmp_path / "from-r.csv"
    rows = ["accept,NA,NA,NA,NA,NA", "NA,0,ilm,20,60,NA", "NA,0,ilm,10,50,NA"]
    lines = [f"{page.scan_ids['good-0']},Bob,{row}" for row in rows]
    file.write_text("\n".join(["scan_id,reviewer,decision,bscan,boundary,x,y,segment", *lines]))
    page.type_name("Bob")
    page.open_file(file)
    page.open_scan("good-0")
    assert page.get_line("ILM", "drawn").tolist() == [[x, x + 40] for x in range(10, 21)]
    assert page.query_elements("#accept", "e.ariaPressed") == ["true"]


def test_corrections_belong_to_their_reviewer(page):
    page.open_scan("good-0")
    page.press("c")
    shift_line(page, "ILM", 60, 100, -5)
    page.type_name("Bob")
    page.wait_for_scan("good-0")
    page.press("Control+z", "Control+y")
    assert len(page.get_line("ILM", "drawn")) == 0
    page.tab.click("#toast button")
    assert len(page.get_line("ILM", "drawn")) == 41


@pytest.fixture(scope="module")
def checked_angiogram(tmp_path_factory):
    image = generate_angiogram_phantom(0).image
    return check(image, tmp_path_factory.mktemp("angiogram"), modality="octa", field_mm=3, workers=1)


@IN_BOTH_BROWSERS
def test_redrawn_faz_and_moved_grid_reach_review(page, checked_angiogram, tmp_path):
    page = ReportPage(page.driver, checked_angiogram.folder, {"phantom": checked_angiogram.scans.scan_id[0]})
    page.load()
    page.open_scan("phantom")
    page.press("c")
    page.drag([(120, 130), (200, 130), (200, 190), (120, 190)])
    page.press("m")
    page.drag([(100, 100), (150.5, 170.5)])
    shown = float(page.get_text("#faz [data-name=faz_area_mm2] .value"))
    assert shown == pytest.approx(80 * 60 * (3 / 320) ** 2, rel=0.04)

    merged = review(checked_angiogram.folder, page.save_review(tmp_path / "review.csv"), fresh=True)
    assert merged.measurements.filter(regex="faz_area_mm2$").iloc[0, 0] == pytest.approx(shown, abs=0.001)
    row = merged.measurements.iloc[0]
    for sector in ("C0", "inner"):
        expected = row.filter(regex=f"_{sector}_density(_poor)?$").max()
        assert page.read_table("vessels")["vessel_density", sector] == pytest.approx(expected, abs=0.01)
    centre = merged.corrections.query("boundary == 'grid_centre' and reviewer == @page.get_reviewer()")
    np.testing.assert_allclose(centre[["x", "y"]].astype(float), [(150, 170)], atol=1)
