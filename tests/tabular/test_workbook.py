import zipfile
from datetime import datetime

import openpyxl
import pytest

from octgauge.core.errors import TableError
from octgauge.tabular.numbers import parse_number_column
from octgauge.tabular.reader import read_cells, read_sheet


def create_workbook(*worksheets):
    workbook = openpyxl.Workbook()
    for index, rows in enumerate(worksheets):
        worksheet = workbook.create_sheet() if index else workbook.active
        for row in rows:
            worksheet.append(row)
    return workbook


@pytest.fixture
def save_workbook(tmp_path):
    def save_book(workbook):
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save_book


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (7.0, "General", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (datetime(2024, 2, 1), "dd/mm/yyyy", "2024-02-01"),
        (7, "000", "007"),
        (1234, "000", "1234"),
        (7, '"P"000', "P007"),
        (1207, r"00\-000", "01-207"),
        (3.87, "00", "3.87"),
        (24, '0" mm"', "24"),
        (1200, "#,##0", "1200"),
    ],
)
def test_identifiers_follow_number_format_and_measurements_keep_precision(
    value, number_format, expected, save_workbook
):
    workbook = create_workbook([["path", "value"], ["a", value]])
    workbook.active["B2"].number_format = number_format
    assert read_cells(save_workbook(workbook)).rows == {2: ["a", expected]}


def test_merged_cell_applies_to_each_of_its_rows(save_workbook):
    workbook = create_workbook([["Study"], ["path", "case"], ["a", "P1"], ["b"], [], ["c"], ["d"]])
    workbook.active.merge_cells("A1:B1")
    workbook.active.merge_cells("B3:B6")
    assert list(read_cells(save_workbook(workbook)).rows.values()) == [
        ["a", "P1"],
        ["b", "P1"],
        ["c", "P1"],
        ["d", ""],
    ]


def test_visible_worksheets_with_required_columns_are_concatenated(save_workbook):
    workbook = create_workbook(
        [["column", "meaning"], ["path", "the file"], ["size", "its width"]],
        [["path", "size", "Arm"], ["a", 1, "x"]],
        [["Site 2"], ["arm", "SIZE", "Path", "note"], ["y", "wide", "b", "late"]],
        [["path", "size"], ["hidden", 3]],
    )
    workbook.worksheets[3].sheet_state = "hidden"
    frame = read_sheet(save_workbook(workbook), required=["path"], known=["size"])
    assert frame.to_dict("list") == {
        "path": ["a", "b"],
        "size": ["1", "wide"],
        "Arm": ["x", "y"],
        "note": ["", "late"],
    }
    with pytest.raises(TableError, match="line 3 of worksheet 3: size is 'wide'"):
        parse_number_column(frame, "size")


def test_formula_without_saved_result_is_refused(save_workbook):
    with pytest.raises(TableError, match="line 2: a formula has no saved result"):
        read_cells(save_workbook(create_workbook([["path", "size"], ["a", "=1+1"]])))


def test_workbook_over_unpacked_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(2**21))
    with pytest.raises(TableError, match="unpacks to over 1 MB"):
        read_cells(tmp_path / "book.xlsx", max_bytes=2**20)
