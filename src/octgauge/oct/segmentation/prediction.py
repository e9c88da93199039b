"""The network's two passes: locating the retina in a thumbnail, and segmenting the band around it."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import resize_image
from octgauge.core.segmentation import ColumnStatus
from octgauge.inference.session import Network
from octgauge.oct.segmentation.band import (
    COLUMN_MULTIPLE,
    MAX_BAND_ROWS,
    ROW_MULTIPLE,
    Band,
    extract_band,
    fit_band,
    measure_extent,
)
from octgauge.oct.segmentation.preprocessing import create_thumbnail

Extent = tuple[np.ndarray, np.ndarray]  # from `measure_extent`

EXTENSION_ROWS, MAX_EXTENSIONS = 64, 3
MIN_CLEARANCE_ROWS = (4, 8)  # between the retina and the band's top and bottom
_THUMBNAIL_BATCH_SIZE = 8
# One graph holds both branches, so the unused one gets its smallest input.
_EMPTY_BAND = np.zeros((1, 1, ROW_MULTIPLE, COLUMN_MULTIPLE), np.float32)
_EMPTY_THUMBNAIL = np.zeros((1, 1, 8, 8), np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class BandPrediction:
    """The network's outputs for one band, in its rows and at a fraction of its columns.

    `boundaries` and `log_error` are boundaries x columns, `status` holds the logits of each `ColumnStatus`,
    `log_scale` is the log of the rows per native row, and `lesions` is the input of `decode_lesions`.
    """

    band: Band
    boundaries: np.ndarray
    log_error: np.ndarray
    status: np.ndarray
    log_scale: np.ndarray
    lesions: np.ndarray


def interpolate_columns(values: np.ndarray, width: int) -> np.ndarray:
    """Interpolate curves x columns to `width` columns over the same span."""
    return cv2.resize(values, (width, len(values)), interpolation=cv2.INTER_LINEAR)


def locate_retinas(network: Network, bscans: np.ndarray) -> list[Extent]:
    """Return the retina's extent in each of B-scans x rows x columns."""
    extents: list[Extent] = []
    for start in range(0, len(bscans), _THUMBNAIL_BATCH_SIZE):
        thumbnails = np.stack(
            [create_thumbnail(bscan) for bscan in bscans[start : start + _THUMBNAIL_BATCH_SIZE]]
        )
        extents += map(measure_extent, network.predict(_EMPTY_BAND, thumbnail=thumbnails[:, None])["retina"])
    return extents


def predict_band(
    network: Network, bscan: np.ndarray, extent: Extent, shape: tuple[int, int]
) -> BandPrediction:
    """Segment a B-scan resized to `shape`, extending the band while the retina reaches its edge."""
    image, band = resize_image(np.ascontiguousarray(bscan), shape), fit_band(*extent, shape)
    for _ in range(MAX_EXTENSIONS + 1):
        outputs = network.predict(extract_band(image, band)[None, None], thumbnail=_EMPTY_THUMBNAIL)
        del outputs["retina"]
        prediction = BandPrediction(band=band, **{name: values[0] for name, values in outputs.items()})
        band = band.extend_rows(*_compute_extension(prediction, shape[0]))
        if not prediction.band.row_count < band.row_count <= MAX_BAND_ROWS:
            break
    return prediction


def _compute_extension(prediction: BandPrediction, height: int) -> tuple[int, int]:
    """Return the rows to add above and below, where the band and not the frame cuts the retina off."""
    band, status = prediction.band, prediction.status.argmax(axis=0)
    top, is_cut_off = band.top[:: len(band.top) // len(status)], status == ColumnStatus.CUT_OFF
    has_retina = is_cut_off | (status == ColumnStatus.NONE)
    above, below = prediction.boundaries[0], band.row_count - prediction.boundaries[-1]
    needs_above = (above < MIN_CLEARANCE_ROWS[0]) | (is_cut_off & (above < below))
    needs_below = (below < MIN_CLEARANCE_ROWS[1]) | (is_cut_off & (above >= below))
    return (
        EXTENSION_ROWS * bool((has_retina & needs_above & (top > 1)).any()),
        EXTENSION_ROWS * bool((has_retina & needs_below & (top + band.row_count < height - 1)).any()),
    )
