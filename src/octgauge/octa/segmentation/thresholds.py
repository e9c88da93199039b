"""The plain thresholds that older studies cite, applied to the image's own pixels."""

import cv2
import numpy as np

from octgauge.core.pixels import to_float32

LOCAL_WINDOW_FRACTION = 0.1  # of the width: 31 pixels of 304, which is the radius of 15 that ImageJ proposes


def threshold_otsu(image: np.ndarray) -> np.ndarray:
    """Perfused where brighter than Otsu's (1979) threshold for the whole image."""
    if np.ptp(image) == 0:
        return np.zeros(image.shape, bool)
    if image.dtype != np.uint8:
        image = cv2.convertScaleAbs(to_float32(image), alpha=255 / float(to_float32(image).max()))
    return cv2.threshold(image, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1].view(bool)


def threshold_local_mean(image: np.ndarray) -> np.ndarray:
    """Perfused where brighter than the mean of the square around it."""
    values = to_float32(image)
    window = max(3, 2 * int(LOCAL_WINDOW_FRACTION * image.shape[1] / 2) + 1)
    tolerance = 1e-6  # or a flat region would be split by the last bit of its mean
    return values > cv2.blur(values, (window, window), borderType=cv2.BORDER_REFLECT) + tolerance


def find_central_gap(perfused: np.ndarray, min_width_fraction: float = 0.03) -> np.ndarray:
    """The widest gap near the middle of a vessel mask: how thresholding finds the FAZ.

    Openings narrower than `min_width_fraction` of the image's width are closed, so that it does not leak out.
    """
    height, width = perfused.shape
    radius = min_width_fraction * width / 2
    clearance = cv2.distanceTransform((~perfused).view(np.uint8), cv2.DIST_L2, 5)
    middle = np.s_[height // 4 : height - height // 4, width // 4 : width - width // 4]
    labels = cv2.connectedComponents((clearance > radius).view(np.uint8))[1]
    widest = labels[middle].flat[clearance[middle].argmax()]
    if widest == 0:
        return np.zeros(perfused.shape, bool)
    return cv2.distanceTransform((labels != widest).view(np.uint8), cv2.DIST_L2, 5) <= radius
