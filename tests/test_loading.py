from dataclasses import replace

import pytest

from octgauge import loading
from octgauge.core.reasons import Reason
from octgauge.loading import LoadedScan, load_scans
from octgauge.metadata.overrides import parse_override_flags
from octgauge.metadata.sheet import read_metadata
from octgauge.readers.discovery import discover_sources
from tests.readers.heidelberg_writers import write_xml
from tests.readers.writers import PATIENT_ID, create_noise_volume


@pytest.fixture
def source(tmp_path, monkeypatch):
    """An export of a right and a left eye, which triage passes unchanged."""
    monkeypatch.setattr(loading, "identify_scans", lambda result, *_: [result.scan])
    volume = create_noise_volume()
    return discover_sources([write_xml(tmp_path, volume, replace(volume, eye="L"))])[0]


def test_conflict_fails_only_its_series_and_ignored_flags_are_reported(source, tmp_path):
    (tmp_path / "sheet.csv").write_text("path,eye\nexport.xml,OD\n")
    metadata = read_metadata(tmp_path / "sheet.csv", [source], parse_override_flags("2x10"))
    right, left = load_scans(source, metadata.get_source_metadata(source))
    assert isinstance(right, LoadedScan) and (right.series, right.ignored_flags) == ("1", ("--spacing",))
    assert (left.series, left.reason, left.is_skipped) == ("2", Reason.CONFLICT, False)


def test_unexpected_exception_fails_only_its_series_and_hides_its_message(source, monkeypatch):
    def identify_scans(result, *_):
        if result.series == "1":
            raise KeyError(PATIENT_ID)
        return [result.scan]

    monkeypatch.setattr(loading, "identify_scans", identify_scans)
    failure, loaded = load_scans(source)
    assert (failure.series, failure.reason, loaded.series) == ("1", Reason.CRASHED, "2")
    assert "KeyError" in failure.message and PATIENT_ID not in failure.message
