"""Results that octgauge 0.1.0 stored keep opening."""

import shutil

import numpy as np
import pandas as pd
import pytest

from octgauge import check
from octgauge.results.schemas import ALL_SCHEMAS, LESIONS, SCANS
from octgauge.results.segmentation_file import (
    OutdatedSegmentationError,
    get_segmentation_name,
    load_documented_arrays,
    load_segmentation,
)
from octgauge.results.stored_table import read_result_table

VOLUME_ID = "s8c94392b0be65422"


@pytest.fixture
def study(pytestconfig, tmp_path):
    return shutil.copytree(pytestconfig.rootpath / "tests/fixtures/format_version_1", tmp_path / "study")


@pytest.mark.parametrize("schema", ALL_SCHEMAS, ids=lambda schema: schema.name)
def test_table_opens_with_every_stored_value(study, schema):
    table = read_result_table(study / "results", schema)
    assert tuple(table.columns[: len(schema.columns)]) == schema.column_names
    if schema is LESIONS:
        assert table.empty
        return
    stored = pd.read_csv(study / "results" / schema.file_name, dtype={"participant": str})
    stored = stored.rename(columns={"anatomy": "sheet_anatomy"}).dropna(axis=1, how="all")
    pd.testing.assert_frame_equal(table[stored.columns], stored, check_dtype=False)
    assert "007" in set(table["participant"])


def test_boundaries_open_but_cannot_be_measured_again(study):
    stored = load_documented_arrays(study / "results" / get_segmentation_name(VOLUME_ID))
    assert (stored.names[0], stored.boundaries.shape, stored.lesions) == ("ILM", (9, 8, 128), None)
    assert np.isfinite(stored.boundaries).mean() > 0.9
    with pytest.raises(OutdatedSegmentationError, match="Run check again"):
        load_segmentation(study / "results", VOLUME_ID)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_new_run_keeps_scan_ids_and_reviews(study, has_manifest):
    results = study / "results"
    if not has_manifest:
        shutil.rmtree(results / ".octgauge")
    old_ids = set(read_result_table(results, SCANS)["scan_id"].dropna())
    decisions = (results / "review/decisions.csv").read_bytes()
    result = check(study / "scans", results, metadata=study / "metadata.csv", workers=1)
    assert set(result.scans["scan_id"].dropna()) == old_ids
    assert (results / "review/decisions.csv").read_bytes() == decisions
    assert (results / "backup-1/thickness.csv").exists() != has_manifest
    assert load_segmentation(results, VOLUME_ID).geometry.shape == (9, 256, 128)
