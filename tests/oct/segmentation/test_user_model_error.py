"""The expected error of a user's model, beside a reference model that knows the truth."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from octgauge.core.errors import ModelError
from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.segmentation.external.expected_error import UNSUPPORTED_ERROR_PX, CrossCheckedModel
from octgauge.oct.segmentation.external.user_model import UserModel
from tests.evaluation import replicas

IMAGE = replicas.create_image()
TRUTH = replicas.predict_constant(IMAGE)
REFERENCE_ERROR_PX = 0.5


@dataclass
class ReferenceModel:
    boundaries: np.ndarray

    def segment(self, bscans, spacing, *, is_circle=False):
        boundaries = self.boundaries[None].astype(np.float32)
        return OctSegmentation(replicas.NAMES, boundaries, 0 * boundaries + REFERENCE_ERROR_PX)


def estimate_error(output, names=None, reference=TRUTH, ignore_label=None):
    model = CrossCheckedModel(UserModel(lambda image: output, names, ignore_label), ReferenceModel(reference))
    return model.segment(IMAGE[None], Spacing()).expected_error[0]


@pytest.mark.parametrize("offset", [0, 0.7, 6])
def test_error_is_the_mean_distance_from_a_laplace_distributed_truth(offset):
    expected = stats.laplace(scale=REFERENCE_ERROR_PX).expect(lambda x: abs(x - offset), lb=-20, ub=20)
    np.testing.assert_allclose(estimate_error(TRUTH + offset), expected, atol=1e-3)


@pytest.mark.parametrize(
    "convert", [np.log, lambda probabilities: probabilities], ids=["logits", "probabilities"]
)
def test_diffuse_class_scores_raise_the_error_where_the_models_agree(convert):
    rows = np.arange(replicas.HEIGHT)[:, None] + 0.5
    spread = np.array([3, 0.1, 0.1, 0.1, 0.1])[:, None, None]
    is_below = stats.norm.cdf((rows - TRUTH[:, None]) / spread)
    probabilities = -np.diff(is_below, axis=0, prepend=1, append=0)
    errors = estimate_error(convert(probabilities.clip(1e-9)))[:, 0]
    assert errors == pytest.approx([3 * np.sqrt(2 / np.pi), *[REFERENCE_ERROR_PX] * 4], abs=0.03)


def test_boundary_where_the_reference_finds_no_retina_is_unsupported():
    reference = np.where(np.arange(replicas.WIDTH) < 5, np.nan, TRUTH)
    assert estimate_error(TRUTH, reference=reference)[0, [0, 5]].tolist() == [UNSUPPORTED_ERROR_PX, 0.5]


def test_boundary_unknown_to_the_reference_is_held_to_its_usual_depth():
    boundaries = np.repeat([[25.0], [70.0], [2.0]], replicas.WIDTH, axis=1)
    boundaries[:, 3] += 5
    errors = estimate_error(boundaries, names=("ELM", "choroid", "vitreous"))
    np.testing.assert_allclose(errors[:2, [0, 3]], [[0.5, 5]] * 2, atol=0.01)
    assert errors[2, 0] == pytest.approx(8, abs=0.01)


def test_ignore_label_is_refused_for_a_model_that_returns_boundaries():
    with pytest.raises(ModelError, match="ignore_label=2 does not apply"):
        estimate_error(TRUTH, ignore_label=2)
