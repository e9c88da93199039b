import shutil

import pytest

from octgauge import compare_visits
from tests.report.drivers import launch_chromium, wait_until


@pytest.fixture(scope="module")
def comparison(checked, tmp_path_factory):
    return compare_visits(shutil.copytree(checked.folder, tmp_path_factory.mktemp("page") / "results"))


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as driver:
        yield driver


def get_texts(browser, selector):
    return browser.evaluate(f"[...document.querySelectorAll({selector!r})].map((node) => node.textContent)")


def load_page(browser, path):
    browser.load(path.as_uri())
    wait_until(lambda: get_texts(browser, "#eyes a"))


def test_eye_that_changed_comes_first_and_its_page_agrees_with_the_table(browser, comparison):
    load_page(browser, comparison.report)
    assert get_texts(browser, "#eyes a") == ["007 OD", "=Doe OD"]
    assert len(get_texts(browser, "svg[aria-label^='Bland-Altman'] circle")) == 1

    browser.click("#eyes tr:first-child a")
    wait_until(lambda: len(get_texts(browser, "svg.scan-image")) == 2)
    row = comparison.changes.query(
        "participant == '007' and visit == 'V10' and measure == 'retina_C0_um'"
    ).iloc[0]
    expected_cells = [
        f"{row.baseline:.1f}",
        f"{row.value:.1f}",
        f"▲ +{row.change:.1f} µm",
        f"{row.threshold:.1f}",
    ]
    assert get_texts(browser, "[data-measure=retina_C0_um] td.number") == expected_cells
    assert get_texts(browser, ".difference-map polygon")
    assert browser.errors == []


def test_report_directory_alone_numbers_the_eyes(browser, comparison, tmp_path):
    load_page(browser, shutil.copytree(comparison.report.parent, tmp_path / "report") / "changes.html")
    assert get_texts(browser, "#eyes a") == ["Eye 1 OD", "Eye 2 OD"]
    browser.errors.clear()  # the missing labels file
