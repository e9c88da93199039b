import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.evaluation.metrics.boundaries import compute_region_dice, get_outcome_names, score_boundaries

NAMES = ("ILM", "OPL", "OBRPE")
HEIGHT = 12


def compute_outcomes(predicted, reference):
    return dict(
        zip(
            get_outcome_names(NAMES),
            score_boundaries(np.array(predicted), np.array(reference), NAMES, HEIGHT),
            strict=True,
        )
    )


def generate_boundaries(seed):
    """Two sets of ordered boundaries in half rows, so that many fall on a pixel's centre or off the image."""
    return np.sort(np.random.default_rng(seed).integers(-3, 2 * HEIGHT + 4, (2, 3, 4)) / 2, axis=1)


@given(st.integers(0, 10**6))
def test_dice_is_that_of_the_pixels_counted_one_by_one(seed):
    centres = np.arange(HEIGHT)[:, None, None] + 0.5
    predicted, reference = (
        (boundaries[:-1] <= centres) & (centres < boundaries[1:]) for boundaries in generate_boundaries(seed)
    )
    with np.errstate(invalid="ignore"):
        expected = (
            2
            * (predicted & reference).sum(axis=(0, 2))
            / (predicted.sum(axis=(0, 2)) + reference.sum(axis=(0, 2)))
        )
    np.testing.assert_allclose(compute_region_dice(*generate_boundaries(seed), HEIGHT), expected)


@given(st.integers(0, 10**6), st.integers(0, 2), st.integers(0, 3))
def test_abstaining_never_improves_a_score(seed, boundary, column):
    predicted, reference = generate_boundaries(seed)
    answered = compute_outcomes(predicted, reference)
    predicted[boundary, column] = np.nan
    abstained = compute_outcomes(predicted, reference)
    assert abstained["macro_mae"] >= answered["macro_mae"]
    assert not abstained["macro_dice"] > answered["macro_dice"]
    assert abstained["missing_share"] == 0.25


def test_a_region_empty_on_both_sides_is_left_out_and_on_one_side_scores_zero():
    assert compute_outcomes([[2], [2], [6]], [[2], [2], [6]])["macro_dice"] == 1
    assert compute_outcomes([[2], [2], [6]], [[1], [2], [6]])["macro_dice"] == 0.5


def test_errors_and_thickness_bias_count_valid_columns_only():
    outcomes = compute_outcomes([[1, 2, 9], [5, 5, 9], [9, 7, 9]], [[2, 2, 0], [4, 4, np.nan], [8, 8, 1]])
    assert (outcomes["mae_ILM"], outcomes["macro_mae"]) == pytest.approx((0.5, 2.5 / 3))
    assert (outcomes["bias_retina"], outcomes["bias_ILM_to_OPL"], outcomes["bias_OPL_to_OBRPE"]) == (
        0.5,
        1.5,
        -1,
    )
