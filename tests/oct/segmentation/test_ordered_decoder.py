from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.oct.segmentation.external.ordered_decoder import compute_argmax_labels, decode_ordered


def decode_by_brute_force(labels, class_count):
    """Every admissible column is tried. Lowest predecessors, from the last row up, settle a tie."""
    middles = combinations_with_replacement(range(class_count), len(labels) - 2)
    candidates = np.array(
        sorted(((0, *middle, class_count - 1) for middle in middles), key=lambda c: c[::-1])
    )
    best = candidates[(candidates[:, :, None] != labels).sum(axis=1).argmin(axis=0)]
    return np.stack([(best <= k).sum(axis=1) for k in range(class_count - 1)])


def test_decoder_reproduces_the_papers_example():
    labels = np.array([[1, 2, 3, 3, 2, 3, 4, 5, 6]]).T - 1
    assert decode_ordered(labels, 6)[:, 0].tolist() == [1, 2, 6, 7, 8]


def test_a_tie_goes_to_the_lowest_predecessor():
    # 0 0 0 1 and 0 1 1 1 both change one label.
    assert decode_ordered(np.array([[0, 1, 0, 1]]).T, 2).item() == 3


@pytest.mark.parametrize(("height", "class_count"), [(2, 3), (7, 2), (6, 3), (6, 4)])
def test_every_possible_short_column_agrees_with_brute_force(height, class_count):
    labels = np.array(list(product(range(-1, class_count), repeat=height))).T  # -1 belongs to no layer
    np.testing.assert_array_equal(
        decode_ordered(labels, class_count), decode_by_brute_force(labels, class_count)
    )


@given(st.integers(0, 10**6), st.integers(2, 11), st.integers(2, 6))
def test_random_columns_agree_with_brute_force(seed, height, class_count):
    labels = np.random.default_rng(seed).integers(class_count, size=(height, 37))
    np.testing.assert_array_equal(
        decode_ordered(labels, class_count), decode_by_brute_force(labels, class_count)
    )


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_columns_of_long_runs_agree_with_brute_force(seed, class_count):
    rng = np.random.default_rng(seed)
    labels = np.where(
        np.arange(40)[:, None] < rng.integers(40, size=9), *rng.integers(class_count, size=(2, 9))
    )
    labels[rng.integers(40) :, 0] = rng.integers(-1, class_count)
    np.testing.assert_array_equal(
        decode_ordered(labels, class_count), decode_by_brute_force(labels, class_count)
    )


def test_argmax_agrees_with_numpy_including_ties():
    scores = np.random.default_rng(0).integers(-2, 2, (6, 30, 37)).astype(np.float32)
    np.testing.assert_array_equal(compute_argmax_labels(scores)[0], scores.argmax(axis=0))
