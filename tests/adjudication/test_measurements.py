import re

import numpy as np
import pandas as pd
import pytest

from octgauge.adjudication.study import load_study
from octgauge.adjudication.wide_columns import is_sector_rejected, list_measured_values
from tests.adjudication.synthetic_results import (
    SyntheticResults,
    build_angiogram,
    build_measured_scan,
    build_volume,
    get_scan_id,
)


def test_names_are_plain_and_only_a_rejected_sector_is_blank(tmp_path):
    rings = {"inner": {"thickness_um": 330}, "outer": {"thickness_um": 290}}
    results = SyntheticResults(
        tmp_path, [build_volume(0, thickness=rings), build_volume(1), build_angiogram(2)]
    )
    results.review(
        results.write_review("Ada", {0: {"rejected_fields": "n1, T1"}, 2: {"rejected_fields": "C0"}})
    )
    table = pd.read_csv(tmp_path / "measurements.csv")
    assert all(re.fullmatch(r"[A-Za-z]\w{0,63}", name) for name in table)
    assert table.retina_N1_um.isna().tolist() == [True, False, True]
    assert table.loc[0, ["retina_all_um", "retina_C0_um", "retina_outer_um"]].tolist() == [300, 301, 290]
    assert table.retina_inner_um.isna().all()
    assert table.superficial_S1_density[2] == 0.42 and pd.isna(table.superficial_C0_density[2])
    assert table.included.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("rejected", "expected"),
    [
        ("C0", {"etdrs"}),
        ("N1", {"inner", "etdrs", "annulus", "annulus_SN", "annulus_IN"}),
        ("S2", {"outer", "etdrs", "annulus", "annulus_ST", "annulus_S", "annulus_SN"}),
    ],
)
def test_rejection_extends_to_the_sectors_that_overlap_it(rejected, expected):
    sectors = ["all", "inner", "outer", "etdrs", "G", "N", "annulus"]
    sectors += [f"annulus_{direction}" for direction in ("ST", "S", "SN", "IN", "I", "IT")]
    assert {sector for sector in sectors if is_sector_rejected(sector, [rejected])} == expected


def test_poor_value_of_an_included_scan_moves_to_a_column_of_its_own(tmp_path):
    poor_sector = {"N2": {"verdict": "poor", "expected_error_um": 40}}
    rows = [build_volume(0, thickness=poor_sector), build_volume(1), build_volume(2, "poor", "blur")]
    results = SyntheticResults(tmp_path, rows)
    result = results.review()
    table = result.measurements
    np.testing.assert_array_equal(table.retina_N2_um, [np.nan, 307, 307])
    np.testing.assert_array_equal(table.retina_N2_um_poor, [307, np.nan, np.nan])
    assert (table.retina_N2_verdict[0], table.retina_N2_error_um[0]) == ("poor", 40)
    assert list(table.filter(regex="_poor$")) == ["retina_N2_um_poor"]
    assert "Included scans with poor values, which are in the columns that end in _poor: 1." in result.notices

    table = results.review(keep_poor_values=True).measurements
    assert table.retina_N2_um.tolist() == [307] * 3 and "retina_N2_um_poor" not in table


def test_sheet_columns_never_collide_with_ours_or_each_other(tmp_path):
    cells = {"included": "a", "sheet_included": "b", "Corrected": "c", "sheet_verdict": "d"}
    row = SyntheticResults(tmp_path, [build_volume(0, **cells)]).review().measurements.iloc[0]
    assert row.index.str.casefold().is_unique
    names = ["sheet_sheet_included", "sheet_included", "sheet_Corrected", "sheet_verdict", "included"]
    assert row[names].tolist() == ["a", "b", "c", "d", 1]


def test_sector_without_micrometres_gets_a_column_in_pixels(tmp_path):
    rows = [
        build_volume(0, thickness={"G": {"thickness_px": 25}}),
        build_volume(1, thickness={"G": {"thickness_px": 26, "thickness_um": 100}}),
    ]
    table = SyntheticResults(tmp_path, rows).review().measurements
    np.testing.assert_array_equal(table[["retina_G_px", "retina_G_um"]], [[25, np.nan], [np.nan, 100]])
    assert "retina_C0_px" not in table


def test_typed_result_maps_to_the_same_columns_and_values_as_the_table(tmp_path):
    results = SyntheticResults(tmp_path, [build_measured_scan(0)])
    before = results.read_files()
    values = list(list_measured_values(load_study(tmp_path).measure_scan(get_scan_id(0))))
    assert results.read_files() == before
    row = results.review(keep_poor_values=True).measurements.iloc[0]
    assert {"retina_C0_um", "RNFL_all_px"} <= {value.name for value in values}
    for value in values:
        assert row.get(value.name, np.nan) == pytest.approx(value.value, abs=1e-4, nan_ok=True), value.name
    centre = next(value for value in values if value.name == "retina_C0_um")
    assert (round(centre.error, 4), centre.verdict) == (row.retina_C0_error_um, row.retina_C0_verdict)
