import shutil

import pytest

from tests.report.drivers import launch_chromium, launch_firefox
from tests.report.report_page import ReportPage
from tests.report.sample_cohort import write_sample_results


@pytest.fixture(scope="package")
def sample(tmp_path_factory):
    """The output directory, and each scan's ID by name."""
    directory = tmp_path_factory.mktemp("a #1 & é")
    return directory, write_sample_results(directory)


@pytest.fixture
def results(sample, tmp_path):
    """A copy of the sample's tables, for `review` to write into."""
    return shutil.copytree(
        sample[0], tmp_path / "results", ignore=shutil.ignore_patterns("report", ".octgauge")
    )


@pytest.fixture(scope="module")  # Playwright allows one instance at a time, and other packages start theirs
def chromium():
    with launch_chromium() as driver:
        yield driver


@pytest.fixture(scope="package")
def firefox(tmp_path_factory):
    with launch_firefox(tmp_path_factory.mktemp("firefox")) as driver:
        yield driver


@pytest.fixture
def page(request, sample):
    """The sample's report, in Chromium unless parametrized. Any error in the browser fails the test."""
    driver = request.getfixturevalue(getattr(request, "param", "chromium"))
    page = ReportPage(driver, *sample)
    page.load()
    yield page
    errors = list(driver.errors)
    driver.errors.clear()
    page.clear_storage()
    assert errors == []
