import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.errors import TableError
from octgauge.tabular.numbers import parse_number_column
from octgauge.tabular.reader import read_cells, read_sheet
from octgauge.tabular.writer import encode_csv_rows, encode_dataframe

ROWS = [["image", "case", "size_mm"], ["Zoë, 1.png", "007", "3.5"], ["Müller.png", "NA", ""]]


@pytest.fixture
def write_sheet(tmp_path):
    def write_content(content):
        (tmp_path / "sheet.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "sheet.csv"

    return write_content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("delimiter", "mark", "newline"), [(",", ".", "\n"), (";", ",", "\r\n"), ("\t", ".", "\r")]
)
def test_encoding_and_dialect_do_not_change_cells(encoding, delimiter, mark, newline, write_sheet):
    rows = [
        ["My study", "", ""],
        [],
        ["Image", " CASE ", "Size (mm)"],
        [*ROWS[1][:2], f"3{mark}5"],
        [],
        ROWS[2],
    ]
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=newline).writerows(rows)
    frame = read_sheet(write_sheet(text.getvalue().encode(encoding)), required=["image"], known=ROWS[0])
    assert frame[["image", "case"]].to_numpy().tolist() == [row[:2] for row in ROWS[1:]]
    assert frame.index.tolist() == [4, 6]
    np.testing.assert_array_equal(parse_number_column(frame, "size_mm"), [3.5, np.nan])


@pytest.mark.parametrize(
    ("note", "encoding"),
    [
        *((note, "utf-8") for note in ("昂觉扒符" * 3, "Зова Лигуму", "細諦表ォカェグ", "✅ é")),
        *((note, "cp1252") for note in ("€ 5 “ok”", "µm", "Ångström ÿ")),
        ("Зова", "utf-16"),
    ],
)
def test_non_ascii_text_is_preserved(note, encoding, write_sheet):
    frame = read_sheet(write_sheet(f"reviewer,note\nZoë,{note}\nAl,\n".encode(encoding)), required=["note"])
    assert frame.to_numpy().tolist() == [["Zoë", note], ["Al", ""]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "no column size"),
        ("size,Size\n1,2\n", "more than one column size"),
        ("case,size\n1,3,5\n", "line 2: more cells than headings"),
        ('case,size\n1,"1,234"\n2,0.5\n', "line 2: size is '1,234'"),
        ('depth,size\n3.5,"1,200"\n', "line 2: size is '1,200'"),
        ("depth;size\n3,5;1.200\n", "line 2: size is '1.200'"),
        ("case,size\n1,inf\n", "not a number"),
        (b"PK\x03\x04 no workbook", "not a readable workbook"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
    ],
)
def test_invalid_sheet_error_names_cause(content, message, write_sheet):
    with pytest.raises(TableError, match=message):
        parse_number_column(read_sheet(write_sheet(content), required=["size"]), "size")


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('case,size,note\n1,2,"blurred\n2,3,\n3,4,\n', 2),
        ('case,size,note\n1,2,\n2,"3,last', 3),
        ('case,size,note\n1,2,"blurred\n2,3,"quoted"\n', 2),
        ('case,size,note\n1,2,"blurred\n2,3,\n3,4,tilted"\n', 2),
        ('"Title\ncase,size,note\n1,2,\n', 1),
        ('case,"size,note\n1,2,\n', 1),
        pytest.param("case,size,note\n" + "1,2,\n" * 50 + '1,2,"x\n' + "3,4,\n" * 30_000, 52, id="long"),
    ],
)
def test_unclosed_quote_error_names_line(text, line, delimiter, write_sheet):
    with pytest.raises(TableError, match=f"line {line}: a quote"):
        read_cells(write_sheet(text.replace(",", delimiter)), required=["size"])


def test_line_breaks_and_inner_quotes_are_cell_content(write_sheet):
    sheet = read_cells(write_sheet('case,size,note\n1,2,"two, or\nthree lines"\n2,5" wide,\n'))
    assert sheet.rows == {2: ["1", "2", "two, or\nthree lines"], 4: ["2", '5" wide', ""]}


@pytest.mark.parametrize(
    "content", ["depth;size\n3,5;3,872\n", "depth,size\n3.5,3.872\n", "case;size\n1;3,872\n"]
)
def test_three_decimals_are_not_thousands_with_one_decimal_mark(content, write_sheet):
    assert parse_number_column(read_sheet(write_sheet(content)), "size").tolist() == [3.872]


def test_dataframe_is_read_like_its_csv():
    frame = pd.DataFrame(
        {
            "File": ["a", "b"],
            "case": [7, None],
            "day": pd.to_datetime(["2024-02-01", None]),
            "size": [0.1 + 0.2, 2],
        }
    )
    sheet = read_cells(frame.set_index("File"), required=["path"], aliases={"file": "path"})
    assert sheet.columns == ("path", "case", "day", "size")
    assert sheet.rows == {2: ["a", "7", "2024-02-01", "0.3"], 3: ["b", "", "", "2"]}
    with pytest.raises(TableError, match="a path or a DataFrame, got dict"):
        read_cells({"path": ["a"]})


def test_writer_escapes_formulas_but_not_numbers():
    line = encode_csv_rows(
        [["=1+1", "@SUM(A1)", "\t-cmd", "+x", "-1.5", -1.5, np.float32(0.1), np.nan, None, True]]
    )
    assert line == b"'=1+1,'@SUM(A1),'\t-cmd,'+x,-1.5,-1.5,0.1,,,1\r\n"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("=+-@'\",;\n<>aé1漢 ", max_size=8).map(str.strip), min_size=1, max_size=5))
def test_written_table_round_trips(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    path.write_bytes(encode_dataframe(pd.DataFrame({"scan_id": "s1", "note": cells})))
    assert read_sheet(path, required=["scan_id", "note"]).note.tolist() == cells
