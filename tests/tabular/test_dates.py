from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.errors import TableError
from octgauge.tabular.dates import parse_datetimes


def parse_column(*cells):
    return list(parse_datetimes(dict(enumerate(cells, 2)), "date", "sheet.csv").values())


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-04",
        "2024/3/4",
        "2024.03.04",
        "20240304",
        "4 March 2024",
        "Mar 4th, 2024",
        "04-Mar-24",
        "04MAR2024",
        "45355",
    ],
)
def test_unambiguous_spellings_give_same_date(text):
    assert parse_column(text, "NA", "") == [datetime(2024, 3, 4, tzinfo=UTC), None, None]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25T13:05:00Z",
        "2024-03-25 14:05+01:00",
        "3/25/2024 1:05 PM",
        "25.03.24, 13:05:00",
        "13:05 25/03/2024",
        "Mon Mar 25 2024 14:05:00 GMT+0100 (Central European Standard Time)",
    ],
)
def test_time_and_offset_are_kept(text):
    assert parse_column(text) == [datetime(2024, 3, 25, 13, 5, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["2024-01-05", "03/04/2024"],
            "line 3: date is '03/04/2024', which is ambiguous: 4 March 2024 or 3 April",
        ),
        (["25/03/2024", "03/25/2024"], "line 3: .* earlier lines"),
        (["24-03-15"], "ambiguous"),
        (["March 2024"], "not a complete date"),
        (["31/02/2024"], "not a complete date"),
        (["2024-25-03"], "not a complete date"),
        (["030424"], "not a complete date"),
        (["V2"], "not a complete date"),
        (["2024-03-04 10:00 CST"], "not a complete date"),
    ],
)
def test_ambiguous_or_invalid_date_error_names_line(cells, message):
    with pytest.raises(TableError, match=message):
        parse_column(*cells)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.dates(date(2000, 1, 1), date(2040, 1, 1)), max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%Y", "%d %b %Y"]),
)
def test_one_unambiguous_cell_decides_column(dates, date_format):
    dates = [*dates, date(2024, 3, 25)]
    assert [value.date() for value in parse_column(*(day.strftime(date_format) for day in dates))] == dates
