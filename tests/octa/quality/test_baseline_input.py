import numpy as np
from sklearn.decomposition import PCA

from octgauge.core.scan import EnFaceContent
from octgauge.octa.quality.baseline_input import (
    PAPER_IMAGES,
    Channel,
    choose_channels,
    compute_principal_components,
)


def test_components_are_scikit_learns_scaled_to_the_unit_range():
    rng = np.random.default_rng(0)
    pixels = rng.random((400, 6)) @ rng.random((6, 6))
    scores = PCA(3).fit_transform(pixels)  # it, too, makes the largest loading positive
    expected = (scores - scores.min(0)) / np.ptp(scores, axis=0)
    np.testing.assert_allclose(
        compute_principal_components(pixels.T.reshape(6, 20, 20)).reshape(3, -1).T, expected, atol=1e-5
    )


def test_identical_images_leave_the_later_components_black():
    stack = np.repeat(np.random.default_rng(0).random((1, 16, 16), np.float32), 3, 0)
    assert compute_principal_components(stack)[1:].max() < 1e-6


def test_the_channels_are_the_papers_six_or_else_derived_from_the_angiogram():
    fourteen = {*PAPER_IMAGES, ("retina", EnFaceContent.ANGIO)}
    assert choose_channels([fourteen, fourteen]) == [Channel(*key) for key in PAPER_IMAGES]
    one = choose_channels([fourteen, {("unknown", EnFaceContent.ANGIO)}])
    assert [(channel.content, channel.derived) for channel in one] == [
        ("angio", False),
        ("vessel_trace", True),
        ("density_map", True),
    ]
