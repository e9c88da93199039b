import io
import json
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.core.results.columns import Wide
from octgauge.results.schemas import get_sheet_column_names
from octgauge.tabular.schema import TableSchema
from octgauge.tabular.writer import TableWriter


@dataclass(frozen=True)
class ExampleRow:
    sector: str
    value_um: Annotated[float, Wide("{sector}_um")]
    verdict: Verdict | None
    reasons: tuple[Reason, ...]
    count: int | None


SCHEMA = TableSchema("example", ExampleRow, ("sector",))


def test_columns_follow_the_fields():
    assert SCHEMA.column_names == ("scan_id", "sector", "value_um", "verdict", "reasons", "count")
    assert [column.name for column in SCHEMA.columns if column.is_number] == ["value_um", "count"]
    assert SCHEMA.columns[2].wide == Wide("{sector}_um")


def test_writer_rounds_joins_blanks_and_escapes():
    stream = io.BytesIO()
    rows = [
        ExampleRow("C0", np.float32(1.23456), Verdict.GOOD, (Reason.BLUR, Reason.SHADOW), np.int64(3)),
        ExampleRow("=1", math.nan, None, (), None),
        ExampleRow("a,b", -0.00001, None, (), 0),
    ]
    TableWriter(stream, SCHEMA, ["site"]).write_rows("s1", rows, ["@x"])
    assert stream.getvalue().decode().splitlines()[1:] == [
        "s1,C0,1.2346,good,blur;shadow,3,'@x",
        "s1,'=1,,,,,'@x",
        's1,"a,b",0,,,0,\'@x',
    ]


@settings(derandomize=True, max_examples=30)
@given(
    st.text("a,=é"),
    st.floats(allow_nan=False),
    st.none() | st.sampled_from(Verdict),
    st.lists(st.sampled_from(Reason)),
)
def test_row_survives_json_with_its_types(sector, value_um, verdict, reasons):
    row = ExampleRow(sector, value_um, verdict, tuple(reasons), None)
    assert repr(SCHEMA.from_values(json.loads(json.dumps(SCHEMA.to_values(row))))) == repr(row)


def test_sheet_columns_get_distinct_names():
    assert get_sheet_column_names(["Verdict", "sheet_verdict", "site"]) == [
        "sheet_sheet_Verdict",
        "sheet_verdict",
        "site",
    ]
