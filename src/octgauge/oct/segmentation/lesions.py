"""Lesion masks from the network's logits, confined to the layers in which each lesion can lie."""

import cv2
import numpy as np

from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_BOUNDS, LESION_NAMES
from octgauge.oct.segmentation.band import mask_rows
from octgauge.oct.segmentation.prediction import interpolate_columns

MIN_LOGIT = -3.0  # a probability of 5%; lower ones add nothing to the expected error
_ZONE_INDICES = [list(map(BOUNDARY_NAMES.index, LESION_BOUNDS[name])) for name in LESION_NAMES]


def mask_lesion_zones(boundaries: np.ndarray, row_count: int) -> np.ndarray:
    """Return lesions x rows x columns: where each lesion can lie, given boundaries x columns."""
    return np.stack([mask_rows(row_count, *boundaries[indices]) for indices in _ZONE_INDICES])


def decode_lesions(
    logits: np.ndarray, band_top: np.ndarray, row_scale: float, boundaries: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    """Write a B-scan's lesions into `mask`, and return the uncertainty of their heights.

    Parameters
    ----------
    logits
        (4 x lesions) x rows/2 x columns of the band: each position holds 2 x 2 pixels of each lesion.
    band_top
        The band's first row in each of the B-scan's columns, at the network's sampling.
    row_scale
        The network's rows per row of the B-scan.
    boundaries
        Boundaries x columns in the B-scan's rows. A column of NaN gets no lesion.
    mask
        The B-scan's rows x columns of zeros, as uint8.

    Returns
    -------
    np.ndarray
        Lesions x columns: the probability mass on the wrong side of the threshold, in the B-scan's rows.
    """
    height, width = mask.shape
    uncertainty = np.zeros((len(LESION_NAMES), width), np.float32)
    if logits.max() <= MIN_LOGIT:
        return uncertainty
    blocks = logits.reshape(len(LESION_NAMES), 2, 2, *logits.shape[1:])
    column_maxima = blocks.max(axis=(1, 3)).transpose(0, 2, 1).reshape(len(blocks), -1)
    is_candidate = (interpolate_columns(column_maxima, width) > MIN_LOGIT) & np.isfinite(boundaries[0])
    best_logit = np.zeros(mask.shape, np.float32)
    for index in np.flatnonzero(is_candidate.any(axis=1)):
        plane = blocks[index].transpose(2, 0, 3, 1).reshape(2 * logits.shape[1], -1)
        columns = np.flatnonzero(is_candidate[index])
        top, bottom = boundaries[_ZONE_INDICES[index]][:, columns]
        first_row = min(int(top.min()), height - 1)
        box = np.s_[first_row : min(int(bottom.max()) + 1, height), columns]
        rows = (np.arange(box[0].start, box[0].stop)[:, None] + 0.5) * row_scale - band_top[columns] - 0.5
        band_columns = np.broadcast_to((columns + 0.5) * plane.shape[1] / width - 0.5, rows.shape)
        map_x, map_y = (np.ascontiguousarray(values, np.float32) for values in (band_columns, rows))
        logit = cv2.remap(plane, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        logit[~mask_rows(len(rows), top - first_row, bottom - first_row)] = MIN_LOGIT
        uncertainty[index, columns] = ((logit > MIN_LOGIT) / (1 + np.exp(np.abs(logit).clip(max=20)))).sum(
            axis=0
        )
        mask[box] = np.where(logit > best_logit[box], index + 1, mask[box])
        best_logit[box] = np.maximum(best_logit[box], logit)
    return uncertainty
