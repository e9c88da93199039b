"""The manual's page of outputs names what is written, and its formulas hold."""

import json
import re

import numpy as np
import pytest

from octgauge import check
from octgauge.core.reasons import Reason
from tests.pipeline.cohorts import generate_angiogram, generate_line, generate_volume


@pytest.fixture(scope="module")
def documented(pytestconfig):
    """A function that lists the quoted names in one column of the first table under a heading."""
    page = "".join(
        (pytestconfig.rootpath / "docs" / name).read_text("utf-8")
        for name in ("measurements.md", "outputs.md")
    )
    sections = dict(part.split("\n", 1) for part in re.split(r"^#+ ", page, flags=re.MULTILINE)[1:])

    def list_names(heading, *, cell=0):
        rows = re.findall(r"(?:^\|.*\n)+", sections[heading], re.MULTILINE)[0].splitlines()[2:]
        return [name for row in rows for name in re.findall("`(.+?)`", row.split("|")[cell + 1])]

    return list_names


@pytest.fixture(scope="module")
def result():
    scans = [generate_line().pixels[0], generate_volume().pixels, generate_angiogram()]
    return check(scans, spacing="3.87x23.4x750", field_mm=3, laterality="OD", export="masks")


@pytest.mark.parametrize("table", ["scans", "bscans", "thickness", "angiograms", "vessels"])
def test_each_tables_columns_are_documented_in_order(documented, result, table):
    assert documented(f"`{table}.csv`") == list(getattr(result, table).columns)


def test_each_file_key_and_reason_is_documented(documented, result):
    written = {path.name + "/" * path.is_dir() for path in result.folder.iterdir()}
    assert set(documented("Outputs of `check`")) == written
    assert documented("`run.json`") == list(json.loads((result.folder / "run.json").read_text()))
    assert set(documented("Reasons", cell=1)) == set(Reason)


def test_layers_thickness_is_the_mean_gap_between_its_documented_boundaries(documented, result):
    scan_id = result.scans["scan_id"][0]
    stored = result.boundaries(scan_id)
    boundaries = dict(zip(stored.names, stored.boundaries[0], strict=True))
    layers = zip(*(documented("Layers", cell=cell) for cell in range(3)), strict=True)
    expected = {layer: np.nanmean(boundaries[lower] - boundaries[upper]) for layer, upper, lower in layers}
    rows = result.thickness.query("scan_id == @scan_id").set_index("layer")
    assert rows["thickness_px"].to_dict() == pytest.approx(expected, abs=0.02)
    bscan = result.bscans.iloc[0]
    assert bscan["coverage"] == pytest.approx(np.isfinite(stored.boundaries[0]).all(axis=0).mean(), abs=1e-4)
    assert bscan["expected_error_px"] >= np.nanmean(stored.expected_error) - 0.02


def test_micrometres_are_rows_times_their_height(result):
    for table in (result.scans, result.bscans, result.thickness):
        for column in table.filter(regex="(error|thickness)_um"):
            assert table[column].notna().any()
            np.testing.assert_allclose(table[column], 3.87 * table[column.replace("_um", "_px")], atol=1e-3)


def test_faz_in_millimetres(result):
    faz, mm_per_px = result.angiograms.iloc[0], 3 / result.scans["columns"][2]
    area, perimeter = faz["faz_area_px"], faz["faz_perimeter_px"]
    assert faz[["faz_area_mm2", "faz_perimeter_mm", "faz_circularity"]].tolist() == pytest.approx(
        [area * mm_per_px**2, perimeter * mm_per_px, 4 * np.pi * area / perimeter**2], abs=1e-3
    )
