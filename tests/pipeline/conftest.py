import shutil

import pytest

from octgauge import check
from tests.pipeline.cohorts import write_mixed_cohort


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """A volume, lines, an angiogram, a duplicate, a text and a truncated image. Read-only."""
    return write_mixed_cohort(tmp_path_factory.mktemp("mixed"))


@pytest.fixture(scope="session")
def checked(mixed, tmp_path_factory):
    return check(mixed, tmp_path_factory.mktemp("checked"), workers=1)


@pytest.fixture
def scans(mixed, tmp_path):
    """A copy of the mixed directory that a test may change."""
    return shutil.copytree(mixed, tmp_path / "scans")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"
