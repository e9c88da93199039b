from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.errors import TableError
from octgauge.longitudinal.visits.order import Visit, count_days, is_date_label, sort_visits


@pytest.mark.parametrize(
    "labels",
    [
        ["V1", "V2", "V10"],
        ["Baseline", "v2", "Visit 3", "4", "V10"],
        ["screening", "BL", "Day 7", "Week 4", "M3", "month 12", "2 years", "Final"],
        ["Day -14", "Day 0", "W1"],
        ["baseline", "follow-up"],
        ["pre-op", "post-op"],
        ["V1", "V1.5", "V2"],
        ["Baseline (V1)", "FU1", "FU2", "end of study"],
    ],
)
@given(random=st.randoms())
def test_labels_sort_in_natural_order(labels, random):
    shuffled = random.sample([Visit(label) for label in labels], len(labels))
    assert [visit.label for visit in sort_visits(shuffled)] == labels


@pytest.mark.parametrize(
    "labels", [["spring", "autumn"], ["V2", "Month 3"], ["V1", "visit 1"], ["BL", "V2", "follow-up"]]
)
def test_labels_without_an_order_are_named_in_the_error(labels):
    with pytest.raises(TableError, match=repr(labels[-1])):
        sort_visits([Visit(label) for label in labels])


def test_sheet_dates_precede_labels_which_precede_acquisition_dates():
    early, late = date(2024, 1, 5), date(2024, 3, 1)
    assert sort_visits([Visit("V1", late), Visit("V2", early)])[0].label == "V2"
    assert sort_visits([Visit("V1", None, late), Visit("V2", None, early)])[0].label == "V1"
    assert sort_visits([Visit("spring", None, late), Visit("winter", None, early)])[0].label == "winter"
    assert sort_visits([Visit("post", early), Visit("pre", early)])[0].label == "pre"


def test_days_come_from_one_source_of_dates_where_possible():
    first = Visit("V1", date(2024, 1, 1), date(2024, 1, 3))
    assert count_days(first, Visit("V2", None, date(2024, 1, 13))) == 10
    assert count_days(first, Visit("V2")) is None


@pytest.mark.parametrize(
    "label", ["2024-03-01", "1.3.2024", "01/03/24", "1 March 2024", "01-Mar-24", "20240301"]
)
def test_dates_are_recognized_as_labels(label):
    assert is_date_label(label)
    assert not any(map(is_date_label, ["V1", "Month 12", "baseline", "V1.5", "3"]))
