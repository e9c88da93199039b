from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from octgauge.octa.quality.grades import is_poor_by_grades
from octgauge.octa.quality.ordinal import compute_poor_probability, decode_grades

SCORES = st.lists(st.floats(-3, 6), min_size=6, max_size=6)


def build_exceedance(scores, slope=4):
    return expit(slope * (np.array(scores)[:, None] - (0.5, 1.5, 2.5)))


@settings(max_examples=5)
@given(SCORES, st.integers(0, 3))
def test_poor_probability_equals_the_sum_over_all_grades(scores, faz_grade):
    exceedance = build_exceedance(scores)
    at_least = np.column_stack([np.ones(6), exceedance, np.zeros(6)])
    expected = sum(
        np.prod([at_least[index, grade] - at_least[index, grade + 1] for index, grade in enumerate(grades)])
        for grades in product(range(4), repeat=6)
        if max(*grades, faz_grade) == 3 or sum(grades) + faz_grade > 5
    )
    assert compute_poor_probability(exceedance, faz_grade) == pytest.approx(expected, abs=1e-9)


@given(SCORES)
def test_grades_give_the_more_probable_outcome(scores):
    exceedance = build_exceedance(scores)
    assert is_poor_by_grades(decode_grades(exceedance)) == (compute_poor_probability(exceedance) >= 0.5)


@given(st.lists(st.integers(0, 3), min_size=6, max_size=6))
def test_certain_grades_are_returned_unchanged(grades):
    assert decode_grades(build_exceedance(grades, slope=30)).tolist() == grades
