"""Closed circle scans, segmented without a seam by a model that knows only open B-scans."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from octgauge.core.geometry import Spacing
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.segmentation.lesions import mask_lesion_zones

TYPICAL_CIRCUMFERENCE_UM = 10_900.0  # of the 3.46 mm circle
OVERLAP_FRACTION = 1 / 8


def segment_closed_circle(
    segment: Callable[[np.ndarray, Spacing], OctSegmentation], bscans: np.ndarray, spacing: Spacing
) -> OctSegmentation:
    """Segment B-scans extended by their own opposite ends, and cross-fade the two copies of the start."""
    height, width = bscans.shape[1:]
    overlap = int(width * OVERLAP_FRACTION)
    spacing = replace(spacing, lateral_um=spacing.lateral_um or TYPICAL_CIRCUMFERENCE_UM / width)
    extended = segment(np.pad(bscans, ((0, 0), (0, 0), (overlap, overlap)), "wrap"), spacing)
    fields = {
        name: values[..., overlap : overlap + width].copy()
        for name in ("boundaries", "expected_error", "column_status", "lesions", "lesion_error")
        if (values := getattr(extended, name)) is not None
    }
    fade_count = overlap // 2
    start = fields["boundaries"][..., :fade_count]
    continuation = extended.boundaries[..., overlap + width :][..., :fade_count]
    start += np.nan_to_num(continuation - start) * np.linspace(1, 0, fade_count, dtype=np.float32)
    for mask, boundaries in zip(fields.get("lesions", ()), fields["boundaries"], strict=False):
        for number, zone in enumerate(mask_lesion_zones(boundaries, height), start=1):
            mask[(mask == number) & ~zone] = 0
    return replace(extended, **fields)
