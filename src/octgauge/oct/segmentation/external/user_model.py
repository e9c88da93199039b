"""A user's layer model, a Python function or an ONNX file, as a `Segmenter` without uncertainty."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from octgauge.core.errors import ModelError
from octgauge.core.geometry import Spacing
from octgauge.core.pixels import to_float32
from octgauge.core.segmentation import BOUNDARY_NAMES, OctSegmentation
from octgauge.oct.segmentation.external.ordered_decoder import compute_argmax_labels, decode_ordered

PAPER_BOUNDARIES = ("ILM", "OPL", "IS-OS", "IBRPE", "OBRPE")
NO_LAYER = -1
NAMES_BY_COUNT = {len(names): names for names in (BOUNDARY_NAMES, PAPER_BOUNDARIES)}
_ADVICE = "Name its boundaries with --boundaries NAME,... and any class that is no layer with --ignore-label."

ModelFunction = Callable[[np.ndarray], Any]


class ModelOutputError(ModelError):
    """The output does not fit the boundaries: a configuration error, unlike a failure on one image."""


def call_model(predict: ModelFunction, image: np.ndarray) -> np.ndarray:
    """Call a user's function on a float32 copy of `image`, which it may modify. Failures raise ModelError."""
    try:
        output = predict(to_float32(image).copy())
        return np.asarray(output.detach().cpu() if hasattr(output, "detach") else output)
    except ModelError:
        raise
    except (Exception, SystemExit) as error:  # a user's code may raise anything
        raise ModelError(f"The model raised {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class UserModel:
    """Without `stated_names`, eight boundaries get octgauge's names and five the paper's."""

    predict: ModelFunction
    stated_names: tuple[str, ...] | None = None
    ignore_label: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.stated_names or BOUNDARY_NAMES

    def segment(self, bscans: np.ndarray, spacing: Spacing, *, is_circle: bool = False) -> OctSegmentation:
        return self.stack_boundaries(
            [self.decode_output(call_model(self.predict, bscan), bscan.shape) for bscan in bscans]
        )

    def stack_boundaries(self, boundaries: list[np.ndarray]) -> OctSegmentation:
        """Join the results of `decode_output` for the B-scans of one scan."""
        if len(set(map(len, boundaries))) > 1:
            raise ModelOutputError(f"The model's number of regions changes between B-scans. {_ADVICE}")
        return OctSegmentation(self.stated_names or NAMES_BY_COUNT[len(boundaries[0])], np.stack(boundaries))

    def count_boundaries(self, bscan: np.ndarray) -> int:
        """Count the boundaries in the output for `bscan`. A label map may lack its last classes."""
        output = call_model(self.predict, bscan)
        if output.dtype.kind not in "biuf" or output.ndim not in (2, 3) or np.isnan(output).all():
            return 0
        if output.shape == bscan.shape:
            return int(self._to_layer_labels(output).max())
        return len(output) if output.ndim == 2 else self._count_class_boundaries(len(output))

    def decode_output(self, output: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Convert labels, class scores or boundaries for an image of `shape` to boundaries x columns."""
        if output.dtype.kind not in "biuf":
            raise ModelOutputError("The model must return one array of labels, class scores or boundaries.")
        if output.size and np.isnan(output.flat[0]) and np.isnan(output).all():
            return np.full((len(self.names), shape[1]), np.nan, np.float32)
        if output.shape == shape:
            labels, is_undefined = self._to_layer_labels(output), np.isnan(output)
            count = len(self.stated_names) if self.stated_names else int(labels.max())
            if labels.max() > count or not self._accepts_count(count):
                raise build_output_error(f"labels up to {np.nanmax(output):g}", self.names)
        elif output.ndim == 3 and output.shape[1:] == shape:
            count = self._count_class_boundaries(len(output))
            if not self._accepts_count(count):
                raise build_output_error(f"scores for {len(output)} classes", self.names)
            classes, max_scores = compute_argmax_labels(output.astype(np.float32, copy=False))
            labels, is_undefined = self._to_layer_labels(classes), np.isnan(max_scores)
        elif output.ndim == 2 and output.shape[1] == shape[1] and self._accepts_count(len(output)):
            return np.where(np.isfinite(output), output, np.nan).astype(np.float32)
        else:
            raise build_output_error(f"shape {output.shape} for an image of shape {shape}", self.names)
        boundaries = decode_ordered(labels, count + 1)
        boundaries[:, is_undefined.any(axis=0)] = np.nan
        return boundaries

    def _count_class_boundaries(self, class_count: int) -> int:
        return class_count - 1 - (self.ignore_label in range(class_count))

    def _to_layer_labels(self, output: np.ndarray) -> np.ndarray:
        """Labels counted without the ignored class, whose pixels become NO_LAYER."""
        if output.dtype.kind == "f":
            output = np.nan_to_num(output, posinf=0, neginf=0)
            if (output != np.rint(output)).any():
                raise build_output_error("a label map whose values are not whole numbers", self.names)
        if output.dtype.kind != "u" and ((output < 0) & (output != self.ignore_label)).any():
            raise build_output_error(f"the label {output.min():g}", self.names)
        if self.ignore_label is None:
            return output
        labels = output.astype(np.int32)
        is_later = labels > self.ignore_label if self.ignore_label >= 0 else 0
        return np.where(labels == self.ignore_label, NO_LAYER, labels - is_later)

    def _accepts_count(self, count: int) -> bool:
        return count == len(self.stated_names) if self.stated_names else count in NAMES_BY_COUNT


def build_output_error(description: str, names: tuple[str, ...]) -> ModelOutputError:
    """Return the error for an output, given its `description`, that does not fit the boundaries `names`."""
    count = len(names)
    return ModelOutputError(
        f"The model returned {description}. For the boundaries {', '.join(names)} it must return labels 0 to "
        f"{count} (height x width), scores ({count + 1} x height x width) or boundaries ({count} x width). "
        + _ADVICE
    )
