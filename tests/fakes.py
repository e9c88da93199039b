"""Segmentations and segmenters without a network, for tests whose subject is not the model."""

from dataclasses import dataclass

import numpy as np

from octgauge.core.segmentation import BOUNDARY_NAMES, ColumnStatus, OctSegmentation


def build_segmentation(boundaries, error_px=1.0, names=BOUNDARY_NAMES, **fields):
    """Wrap boundaries (B-scans x boundaries x columns) such as a phantom's. NaN columns are cut off."""
    boundaries = np.array(boundaries, np.float32)
    expected_error = None if error_px is None else (boundaries * 0 + error_px).astype(np.float32)
    status = np.where(np.isnan(boundaries).all(axis=1), ColumnStatus.CUT_OFF, ColumnStatus.NONE)
    return OctSegmentation(
        names,
        boundaries,
        **{"expected_error": expected_error, "column_status": status.astype(np.uint8), **fields},
    )


def build_layered_segmentation(thickness_px, error_px=1.0, bruch_row=120.0, **fields):
    """Divide a retina of `thickness_px` (B-scans x columns) into seven equal layers on a flat OBRPE."""
    heights = np.linspace(1, 0, len(BOUNDARY_NAMES))[:, None] * np.asarray(thickness_px)[:, None]
    return build_segmentation(bruch_row - heights, error_px, **fields)


@dataclass(frozen=True)
class FakeSegmenter:
    """Returns `segmentation`, or else flat layers from 30% to 60% of the height of any scan."""

    segmentation: OctSegmentation | None = None
    error_px: float | None = 1.0

    @property
    def names(self):
        return self.segmentation.names if self.segmentation else BOUNDARY_NAMES

    def segment(self, bscans, spacing, *, is_circle=False):
        bscan_count, row_count, column_count = bscans.shape
        return self.segmentation or build_layered_segmentation(
            np.full((bscan_count, column_count), 0.3 * row_count), self.error_px, 0.6 * row_count
        )
