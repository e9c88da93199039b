import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from octgauge.octa.segmentation.thresholds import find_central_gap, threshold_local_mean, threshold_otsu


def generate_speckle(seed, shape=(60, 100)):
    return (255 * np.random.default_rng(seed).beta(1.5, 3, shape)).astype(np.uint8)


@given(st.integers(0, 10_000))
def test_otsu_minimizes_within_class_variance(seed):
    image = generate_speckle(seed, (20, 20))

    def compute_within_class_variance(bright):
        return sum(image[part].var() * part.sum() for part in (bright, ~bright))

    minimum = min(compute_within_class_variance(image > level) for level in np.unique(image)[:-1])
    assert compute_within_class_variance(threshold_otsu(image)) == pytest.approx(minimum)


def test_otsu_is_independent_of_bit_depth():
    image = generate_speckle(0)
    assert threshold_otsu(image.astype(np.uint16) * 16).mean() == pytest.approx(
        threshold_otsu(image).mean(), abs=0.01
    )


def test_local_mean_window_is_a_tenth_of_the_width():
    image = generate_speckle(1)
    above = image - ndimage.uniform_filter(image.astype(float), 11, mode="reflect")
    assert np.array_equal(threshold_local_mean(image), above > 1e-3)


@pytest.mark.parametrize("threshold", [threshold_otsu, threshold_local_mean])
def test_a_flat_image_has_no_vessels(threshold):
    assert not threshold(np.full((50, 50), 77, np.uint8)).any()


def test_the_central_gap_does_not_leak_through_a_narrow_opening():
    disc = np.hypot(*np.indices((300, 300)) - 150) < 30
    perfused = ~disc
    perfused[149:152, 150:] = False
    gap = find_central_gap(perfused)
    assert (gap ^ disc).sum() < 0.05 * disc.sum()
    assert not find_central_gap(np.ones((100, 100), bool)).any()
