"""The thickness of each layer in each column, and which columns enter a mean."""

from dataclasses import dataclass

import numpy as np

from octgauge.core.segmentation import ColumnStatus, OctSegmentation, get_measured_layers

MAX_DISC_FRACTION = 0.45  # of a B-scan's columns; if more have no layers, the retina is lost


@dataclass(frozen=True, eq=False)
class LayerSamples:
    """Per-column values of all layers.

    Attributes
    ----------
    layers
        The upper and lower boundary index of each layer.
    thickness_px
        Float32, layers x B-scans x columns. NaN where a boundary is missing or excluded.
    has_retina
        B-scans x columns: where a missing thickness is a loss, unlike in padding and at the optic disc.
    """

    layers: dict[str, tuple[int, int]]
    thickness_px: np.ndarray
    has_retina: np.ndarray

    def get_thickness(self, layer: str) -> np.ndarray:
        """Return one layer's thickness as B-scans x columns."""
        return self.thickness_px[list(self.layers).index(layer)]


def compute_layer_samples(segmentation: OctSegmentation) -> LayerSamples:
    """Subtract each layer's upper boundary from its lower one."""
    boundaries = segmentation.boundaries
    if segmentation.excluded is not None and segmentation.excluded.any():
        is_excluded = segmentation.excluded[..., None]
        if segmentation.corrected is not None:
            is_excluded = is_excluded & ~segmentation.corrected
        boundaries = np.where(is_excluded, np.nan, boundaries)
    layers = get_measured_layers(segmentation.names)
    thickness_px = np.empty((len(layers), *boundaries[:, 0].shape), np.float32)
    for result, (upper, lower) in zip(thickness_px, layers.values(), strict=True):
        np.subtract(boundaries[:, lower], boundaries[:, upper], out=result)
    return LayerSamples(layers, thickness_px, find_retina_columns(segmentation))


def find_retina_columns(segmentation: OctSegmentation) -> np.ndarray:
    """Return where (B-scans x columns) a retina should have been segmented, whether or not it was."""
    status = segmentation.column_status
    if status is None:
        return np.ones(segmentation.boundaries[:, 0].shape, bool)
    is_padding, is_disc = status == ColumnStatus.PADDING, status == ColumnStatus.NO_LAYERS
    is_disc &= is_disc.sum(axis=1, keepdims=True) <= MAX_DISC_FRACTION * (~is_padding).sum(axis=1)[:, None]
    return ~(is_padding | is_disc) | is_padding.all(axis=1, keepdims=True)
