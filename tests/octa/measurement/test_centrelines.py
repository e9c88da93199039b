import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from octgauge.octa.measurement.centrelines import compute_centreline_lengths_px, skeletonize_mask

EIGHT_CONNECTED = np.ones((3, 3))


@given(st.integers(0, 10_000), st.floats(0.5, 3))
def test_thinning_preserves_topology(seed, grain):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), grain) > 0
    skeleton = skeletonize_mask(mask)
    assert not (skeleton & ~mask).any()
    assert ndimage.label(skeleton, EIGHT_CONNECTED)[1] == ndimage.label(mask, EIGHT_CONNECTED)[1]
    assert ndimage.label(~np.pad(skeleton, 1))[1] == ndimage.label(~np.pad(mask, 1))[1]
    assert (
        ndimage.binary_erosion(skeleton, EIGHT_CONNECTED).mean() < 0.002
    )  # a crossing of loops may stay thick


@pytest.mark.parametrize("width", [1, 4, 9])
def test_ring_length_is_its_circumference_at_any_width(width):
    ring = cv2.circle(np.zeros((200, 200), np.uint8), (100, 100), 80, 1, width)
    assert compute_centreline_lengths_px(skeletonize_mask(ring)).sum() == pytest.approx(
        2 * np.pi * 80, rel=0.015
    )
