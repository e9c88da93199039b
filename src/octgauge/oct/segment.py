"""The one step of the OCT pipeline that needs pixels and a model."""

from dataclasses import replace

import numpy as np

from octgauge.core.geometry import Pattern
from octgauge.core.pixels import to_uint8
from octgauge.core.scan import OctScan
from octgauge.core.segmentation import OctSegmentation, Segmenter, round_to_stored_precision
from octgauge.oct.quality.signal import compute_signal_statistics

EN_FACE_DEPTHS_UM = (8, 16, 24, 32, 44, 56)  # above Bruch's membrane: the RPE and the photoreceptors


def segment_scan(scan: OctScan, segmenter: Segmenter) -> OctSegmentation:
    """Segment a scan, and attach what later steps need in place of its pixels.

    Positions and errors are rounded to the stored precision, so that a stored segmentation gives exactly the
    numbers of a fresh one.
    """
    segmentation = segmenter.segment(scan.pixels, scan.spacing, is_circle=scan.pattern is Pattern.CIRCLE)
    rounded = {
        name: round_to_stored_precision(values)
        for name in ("boundaries", "expected_error", "lesion_error")
        if (values := getattr(segmentation, name)) is not None
    }
    segmentation = replace(segmentation, **rounded)  # type: ignore[arg-type]
    return replace(
        segmentation,
        signal=compute_signal_statistics(scan, segmentation),
        en_face=project_outer_retina(scan.pixels, segmentation) if len(scan.pixels) > 1 else None,
    )


def project_outer_retina(pixels: np.ndarray, segmentation: OctSegmentation) -> np.ndarray:
    """Compute `OctSegmentation.en_face`, which is 0 where a column has no boundaries."""
    bscan_count, row_count, column_count = pixels.shape
    bruch = segmentation.get_boundary(segmentation.get_outer_names()[1])
    depths = np.array([round(segmentation.convert_to_rows(depth)) for depth in EN_FACE_DEPTHS_UM])[:, None]
    rows, columns = np.fmax(bruch, 0).clip(max=row_count).astype(np.intp), np.arange(column_count)
    en_face = np.empty((bscan_count, column_count), np.uint8)
    for bscan, bscan_rows, result in zip(pixels, rows, en_face, strict=True):
        band = bscan.take((bscan_rows - depths) * column_count + columns, mode="clip")
        result[:] = to_uint8(band).sum(axis=0, dtype=np.uint16) // len(depths)
    return en_face * np.isfinite(bruch)
