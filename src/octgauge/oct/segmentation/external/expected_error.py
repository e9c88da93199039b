"""An expected error for any user's layer model, from its class scores and the shipped model's opinion."""

from dataclasses import dataclass, replace

import numpy as np

from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import OctSegmentation, Segmenter
from octgauge.oct.segmentation.external.user_model import ModelOutputError, UserModel, call_model

# Where the reference model finds no retina, nothing supports a boundary. In rows of NOMINAL_AXIAL_UM.
UNSUPPORTED_ERROR_PX = 20.0
# Softmax tails put a little probability on every row, which would add up to pixels over a whole column.
_SCORE_WINDOW_ROWS = 16
_MAX_CHOROID_DEPTH = 2.0  # in retinal thicknesses; boundaries may lie this far below Bruch's membrane


@dataclass(frozen=True)
class CrossCheckedModel:
    """A `Segmenter` that returns the boundaries of `model` unchanged, with an expected error.

    The error is the larger of the model's own uncertainty, if it returns class scores, and the distance to
    expect from the truth, if that is distributed around the boundaries of `reference` as `reference` claims.
    """

    model: UserModel
    reference: Segmenter

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.names

    def segment(self, bscans: np.ndarray, spacing: Spacing, *, is_circle: bool = False) -> OctSegmentation:
        boundaries, score_errors = [], []
        for bscan in bscans:
            output = call_model(self.model.predict, bscan)
            boundaries.append(self.model.decode_output(output, bscan.shape))
            if self.model.ignore_label is not None and output.shape == boundaries[-1].shape != bscan.shape:
                raise ModelOutputError(
                    f"ignore_label={self.model.ignore_label} does not apply: the model returns boundaries."
                )
            score_errors.append(compute_score_error(output, boundaries[-1], self.model.ignore_label))
        segmentation = self.model.stack_boundaries(boundaries)
        reference = self.reference.segment(bscans, spacing, is_circle=is_circle)
        errors = np.fmax(compute_disagreement_error(segmentation, reference), score_errors)
        errors[np.isnan(segmentation.boundaries)] = np.nan
        return replace(
            segmentation, expected_error=errors.astype(np.float32), axial_scale=reference.axial_scale
        )


def compute_score_error(output: np.ndarray, boundaries: np.ndarray, ignore_label: int | None) -> np.ndarray:
    """Return the expected number of rows on the wrong side of each boundary, by the model's class scores.

    Parameters
    ----------
    output
        Classes x rows x columns of probabilities or logits. Any other output gives zeros.
    boundaries
        Boundaries x columns, as decoded from `output`.
    """
    errors = np.zeros_like(boundaries)
    if output.ndim != 3 or np.isnan(boundaries).all():
        return errors
    offsets = np.arange(-_SCORE_WINDOW_ROWS, _SCORE_WINDOW_ROWS)[:, None]
    is_layer = np.arange(len(output)) != ignore_label
    is_probability = not (output < 0).any() and not (np.abs(output[:, 0].sum(axis=0) - 1) > 0.01).any()
    for index, boundary in enumerate(np.nan_to_num(boundaries).astype(int)):
        rows = boundary + offsets
        scores = output[:, rows.clip(0, output.shape[1] - 1), np.arange(len(boundary))].astype(np.float32)
        with np.errstate(invalid="ignore"):
            probabilities = scores if is_probability else np.exp(scores - scores.max(axis=0))
            layers = probabilities[is_layer] / probabilities.sum(axis=0)
        is_wrong_side = np.where(
            offsets < 0, layers[index + 1 :].sum(axis=0), layers[: index + 1].sum(axis=0)
        )
        errors[index] = (is_wrong_side * ((rows >= 0) & (rows < output.shape[1]))).sum(axis=0)
    return errors


def compute_disagreement_error(segmentation: OctSegmentation, reference: OctSegmentation) -> np.ndarray:
    """Return each boundary's mean distance from a truth that is Laplace-distributed around `reference`."""
    assert reference.expected_error is not None
    errors = np.empty_like(segmentation.boundaries)
    for index, name in enumerate(segmentation.names):
        boundary = segmentation.boundaries[:, index]
        if name in reference.names:
            position = reference.get_boundary(name)
            scale = reference.expected_error[:, reference.names.index(name)]
        else:
            position = _predict_unknown_boundary(boundary, reference.boundaries)
            scale = reference.expected_error.mean(axis=1)
        distance = np.abs(boundary - position)
        errors[:, index] = distance + scale * np.exp(-distance / np.maximum(scale, 1e-6))
    return np.where(np.isnan(errors), np.float32(UNSUPPORTED_ERROR_PX * reference.axial_scale), errors)


def _predict_unknown_boundary(boundary: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """A boundary that the reference lacks is expected at a constant fraction of one reference layer."""
    choroid = reference[:, -1:] + _MAX_CHOROID_DEPTH * (reference[:, -1:] - reference[:, :1])
    knots = np.concatenate([reference, choroid], axis=1)
    thickness = np.diff(knots, axis=1)
    depth = ((boundary[:, None] - knots[:, :-1]) / np.maximum(thickness, 1e-3)).clip(0, 1).sum(axis=1)
    if np.isnan(depth).all():
        return depth
    fractions = (np.nanmedian(depth) - np.arange(thickness.shape[1])).clip(0, 1)
    return knots[:, 0] + (thickness * fractions[:, None]).sum(axis=1)
