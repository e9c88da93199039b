from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import octgauge
from octgauge.core.errors import ModelError
from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import BOUNDARY_NAMES
from octgauge.oct.segmentation.legacy.decoding import PROBABILITY_FLOOR, decode_posterior, smooth_boundaries
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.training.common.export import export_onnx


def decode_by_brute_force(scores):
    regions, height = scores.shape
    probabilities = softmax(scores.astype(float), axis=0) + PROBABILITY_FLOOR
    sequences = np.array(list(combinations_with_replacement(range(regions), height)))
    weights = probabilities[sequences, np.arange(height)].prod(axis=1)
    return [np.average((sequences <= k).sum(axis=1), weights=weights) for k in range(regions - 1)]


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 7), st.sampled_from([0.5, 3, 10]))
def test_boundaries_are_the_mean_over_every_ordered_sequence(seed, regions, height, logit_deviation):
    scores = np.random.default_rng(seed).normal(0, logit_deviation, (regions, height, 3)).astype(np.float32)
    expected = np.transpose([decode_by_brute_force(scores[..., x]) for x in range(3)])
    np.testing.assert_allclose(decode_posterior(scores.copy())[0], expected, atol=0.01)


@given(st.integers(0, 10**6))
def test_boundaries_are_ordered_and_inside_the_frame_whatever_the_scores(seed):
    scores = np.random.default_rng(seed).uniform(-40, 40, (9, 300, 4)).astype(np.float32)
    boundaries, uncertainty = decode_posterior(scores)
    assert (np.diff(boundaries, axis=0, prepend=0, append=300.1) >= 0).all()
    assert np.isfinite(uncertainty).all()


def test_partial_pixel_gives_fractional_boundary():
    above = np.clip(10.25 - np.arange(30), 1e-9, 1 - 1e-9)
    boundaries, uncertainty = decode_posterior(np.log([above, 1 - above]).astype(np.float32)[..., None])
    np.testing.assert_allclose([boundaries.item(), uncertainty.item()], [10.25, 0], atol=0.01)


@given(st.integers(0, 10**6), st.integers(4, 40))
def test_smoothing_solves_penalized_least_squares(seed, width):
    rng = np.random.default_rng(seed)
    boundaries, weights = rng.normal(100, 20, (2, width)), rng.uniform(1e-3, 10, (2, width))
    second_difference = np.diff(np.eye(width), 2, axis=0)
    expected = [
        np.linalg.solve(np.diag(w) + second_difference.T @ second_difference, w * y)
        for y, w in zip(boundaries, weights, strict=True)
    ]
    np.testing.assert_allclose(smooth_boundaries(boundaries, weights), expected, atol=1e-6)


def test_point_without_weight_is_interpolated():
    straight = np.arange(20.0)[None]
    spiked = np.where(straight == 7, 300, straight)
    np.testing.assert_allclose(smooth_boundaries(spiked, (straight != 7) * 1.0), straight, atol=1e-6)


class ThresholdNetwork(torch.nn.Module):
    """The outputs of a 0.1.0 network, for an image whose gray level rises with the region's index."""

    def forward(self, image):
        levels = torch.linspace(0.1, 0.8, 9)[:, None, None]
        scores = (-2000 * (image[..., ::4] - levels) ** 2).clamp(-40, 40)
        return scores, image[:, :, 0, ::8] * 0 + torch.tensor([[5.0], [-5.0], [0.0], [0.0]])


def test_model_file_of_version_one_runs_with_its_shift_and_gives_no_lesions(tmp_path):
    metadata = {
        "format_version": 1,
        "task": "layers",
        "decoder": "posterior",
        "boundary_names": BOUNDARY_NAMES,
    }
    path = tmp_path / "old.onnx"
    export_onnx(
        ThresholdNetwork(),
        torch.zeros(1, 1, 64, 64),
        path,
        metadata | {"bruch_shift_rows": -0.5},
        output_names=("scores", "cues"),
    )
    expected = np.arange(48, 112, 8)
    image = np.repeat(
        20 * (np.arange(128)[:, None] >= expected).sum(axis=1, keepdims=True), 512, axis=1
    ).astype(np.uint8)
    image[0, 0] = 255  # so that the brightest region is not taken for white padding
    result = load_segmenter(path).segment(image[None], Spacing())
    expected = expected - 0.5 * (np.arange(8) == 7)
    np.testing.assert_allclose(np.median(result.boundaries[0], axis=1), expected, atol=0.05)
    assert result.lesions is None and result.lesion_names == ()
    with pytest.raises(ModelError, match="not made by this recipe"):
        octgauge.train("layers", tmp_path, tmp_path / "new.onnx", start_from=path)
