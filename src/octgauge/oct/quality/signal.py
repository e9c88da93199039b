"""The standard quality indices of each B-scan, and the image statistics from which reasons are named.

All are taken from the displayed (not linear) pixels, on a scale of 0 to 255.
"""

import cv2
import numpy as np

from octgauge.core.pixels import to_uint8
from octgauge.core.scan import OctScan
from octgauge.core.segmentation import OctSegmentation, SignalStatistics
from octgauge.oct.segmentation.padding import find_frame

LEVELS = 256
SAMPLED_COLUMNS = 128
VITREOUS_ROWS = (8, 48)  # above the retina, in nominal rows
BAND_ROWS = 9  # about the RPE's thickness
SHADOW_WINDOWS = 25  # per B-scan
QUANTIZATION_SD = 0.29  # a vitreous that is clipped to black is not free of noise


def compute_signal_statistics(scan: OctScan, segmentation: OctSegmentation) -> SignalStatistics:
    """Compute the statistics of every B-scan, between the outermost boundaries."""
    bscan_count, row_count, column_count = scan.pixels.shape
    columns = slice(0, column_count - 1, max(column_count // SAMPLED_COLUMNS, 1))
    top, bottom = (
        np.fmax(segmentation.get_boundary(name)[:, columns], -1).clip(max=row_count).astype(np.int32)
        for name in segmentation.get_outer_names()
    )
    has_retina = (top >= 0) & (bottom > top)
    histograms, statistics = np.zeros((2, bscan_count, LEVELS)), np.full((4, bscan_count), np.nan)
    for index in np.flatnonzero(has_retina.any(axis=1)):
        histograms[:, index], statistics[:, index] = _sample_bscan(
            scan.pixels[index],
            columns,
            top[index],
            bottom[index],
            has_retina[index],
            segmentation.axial_scale,
        )
    histograms[:, ~histograms.any(axis=2).all(axis=0)] = np.nan
    vitreous, retina = histograms / histograms.sum(axis=2, keepdims=True)
    (noise, noise_sd), (tissue, tissue_sd) = _compute_moments(vitreous), _compute_moments(retina)
    noise_sd, mode = np.maximum(noise_sd, QUANTIZATION_SD), vitreous.argmax(axis=1)
    mtci = (_compute_quantile(retina, 0.999) - mode) / np.maximum(_compute_quantile(vitreous, 0.99) - mode, 1)
    grain, sharpness, darkest_band, typical_band = statistics
    return SignalStatistics(
        snr_db=20 * np.log10(np.maximum(tissue, QUANTIZATION_SD) / noise_sd),
        cnr=(tissue - noise) / np.hypot(tissue_sd, noise_sd),
        mtci=np.where(np.isnan(noise), np.nan, mtci),
        contrast=tissue - noise,
        grain=grain,
        sharpness=sharpness,
        darkest_band=darkest_band - noise,
        typical_band=typical_band - noise,
        device_quality=np.full(
            bscan_count, np.nan if scan.device_quality is None else scan.device_quality, float
        ),
    )


def _sample_bscan(
    bscan: np.ndarray,
    columns: slice,
    top: np.ndarray,
    bottom: np.ndarray,
    has_retina: np.ndarray,
    axial_scale: float,
) -> tuple[list[np.ndarray], tuple[float, ...]]:
    """Return the histograms of the vitreous and the retina, and the grain, sharpness and band intensities."""
    step = max(round(axial_scale), 1)
    nearest, farthest = (int(row_count * axial_scale) for row_count in VITREOUS_ROWS)
    first_row, end_row = max(int(top[has_retina].min()) - farthest, 0), int(bottom.max())
    # Every `step`-th row is used, so that the cost does not grow with the axial resolution.
    rows = np.arange(first_row, end_row, step, dtype=np.int32)[:, None]
    image = np.ascontiguousarray(to_uint8(bscan[first_row:end_row:step, columns]))
    adjacent = np.ascontiguousarray(to_uint8(bscan[first_row:end_row:step, 1 :: columns.step]))
    vitreous_top = top - farthest
    if to_uint8(bscan[0]).max() >= 0.9 * image.max():  # white padding may reach down from the top edge
        vitreous_top = np.maximum(vitreous_top, find_frame(np.ascontiguousarray(bscan[:, columns])).top)
    top = np.where(has_retina, top, -LEVELS)
    in_vitreous = ((rows >= vitreous_top) & (rows < top - nearest)).view(np.uint8)
    in_retina = ((rows >= top) & (rows < bottom * has_retina)).view(np.uint8)
    histograms = [
        cv2.calcHist([image], [0], mask, [LEVELS], [0, LEVELS]).ravel() for mask in (in_vitreous, in_retina)
    ]
    if len(image) <= 4:
        return histograms, (np.nan,) * 4

    grain = cv2.norm(image, adjacent[:, : image.shape[1]], cv2.NORM_L1, in_retina) / max(
        histograms[1].sum(), 1
    )
    near, far = (
        cv2.norm(image[:-4], image[lag : len(image) - 4 + lag], cv2.NORM_L1, in_retina[:-4]) for lag in (1, 4)
    )
    bands = cv2.blur(image * in_retina, (1, BAND_ROWS)).max(axis=0)[has_retina]
    window = max(len(bands) // SHADOW_WINDOWS, 1)
    darkest_band = np.convolve(bands, np.full(window, 1 / window), "valid").min()
    return histograms, (grain, near / far if far else 0.0, darkest_band, np.sort(bands)[len(bands) * 3 // 4])


def _compute_moments(frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = frequencies @ np.arange(LEVELS)
    return mean, np.sqrt(np.maximum(frequencies @ np.arange(LEVELS) ** 2 - mean**2, 0))


def _compute_quantile(frequencies: np.ndarray, fraction: float) -> np.ndarray:
    return (frequencies.cumsum(axis=1) < fraction).sum(axis=1)
