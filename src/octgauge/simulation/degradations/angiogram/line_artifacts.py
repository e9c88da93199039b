"""Artifacts that lie along the scan lines of an angiogram: motion and refractive shift.

Each function takes a float32 image whose rows are the scan lines, and a grade from 1 to 3. It returns the
degraded image and a mask of the artifact. The centre is the middle half of the lines, so a tenth of it is 5%
of the image.
"""

import cv2
import numpy as np

_MOTION_LINE_FRACTION = {1: (0.006, 0.01), 2: (0.03, 0.08), 3: (0.13, 0.25)}  # of all lines
_TRACKING_PROBABILITY = {2: 0.35, 3: 0.2}
_DISCONTINUITY_COUNT = {2: (2, 6), 3: (18, 30)}  # each affects the lines on both sides
_TYPICAL_LINE_COUNT = 320  # a larger export has been enlarged, and each of its scan lines covers several rows


def simulate_motion(image: np.ndarray, grade: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A saccade decorrelates whole lines, which turn white, and displaces what follows; a blink is black."""
    height = image.shape[0]
    degraded, is_affected = image.copy(), np.zeros(height, bool)
    if grade > 1 and rng.random() < _TRACKING_PROBABILITY[grade]:
        return _simulate_vessel_discontinuities(image, grade, rng)
    if grade == 3 and rng.random() < 0.5:
        bands = [_build_band(height, rng.uniform(0.08, 0.18), rng.uniform(0.35, 0.65))]
        blink_probability = 0.45
    else:
        bands = _sample_bands(height, rng.uniform(*_MOTION_LINE_FRACTION[grade]), grade, rng)
        blink_probability = 0.2
    blink, white = rng.random() < blink_probability, float(np.quantile(image[::4, ::4], 0.97))
    displacements = 0 if grade == 1 else rng.integers(0, 2 * grade - 1)
    for number, rows in enumerate(bands):
        is_affected[rows] = True
        if number < displacements:
            degraded[rows.start :] = _displace_lines(
                degraded[rows.start :], (-1) ** number * rng.uniform(0.01, 0.035)
            )
        lines = degraded[rows]
        speckle = rng.normal(1, rng.uniform(0.03, 0.25), lines.shape)
        if blink:
            lines *= rng.uniform(0, 0.12) * speckle
        else:
            glare = rng.uniform(0.45, 0.9) * rng.uniform(0.8, 1.1, (len(lines), 1))
            lines += glare * (max(white, 0.6) * speckle - lines)
    return degraded, np.broadcast_to(is_affected[:, None], image.shape)


def simulate_refractive_shift(
    image: np.ndarray, grade: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A blink renews the tear film, so the signal steps between two lines while the vessels run on."""
    height = image.shape[0]
    step = rng.random() < 0.3
    if grade == 1:
        ratio = rng.uniform(1.2, 1.33)
        thin = _build_band(height, rng.uniform(0.015, 0.04), rng.uniform(0.1, 0.9))
        rows = slice(0, round(height * rng.uniform(0.1, 0.5))) if step else thin
    elif grade == 2:
        ratio = rng.uniform(1.5, 1.9)
        edge = rng.uniform(0.2, 0.29)  # at most a tenth of the centre's lines
        outer = slice(0 if step else round(height * (edge - rng.uniform(0.07, 0.15))), round(height * edge))
        rows = outer if step or rng.random() < 0.5 else _build_band(height, 0.05, rng.uniform(0.28, 0.72))
    else:
        ratio = rng.uniform(1.6, 2.4)
        wide = _build_band(height, rng.uniform(0.14, 0.35), rng.uniform(0.35, 0.65))
        rows = slice(0, round(height * rng.uniform(0.36, 0.5))) if step else wide
    is_affected = np.zeros(height, bool)
    is_affected[rows] = True
    if rng.random() < 0.5:
        is_affected = is_affected[::-1]
    gain = np.where(is_affected, ratio if rng.random() < 0.35 else 1 / ratio, 1).astype(np.float32)
    return image * gain[:, None], np.broadcast_to(is_affected[:, None], image.shape)


def _simulate_vessel_discontinuities(
    image: np.ndarray, grade: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Eye tracking drops the white lines, but the strips between them no longer meet."""
    height = image.shape[0]
    degraded, is_affected = image.copy(), np.zeros(height, bool)
    candidate_rows = np.arange(height // 8, height - height // 8, max(2, height // 100))
    breaks = np.sort(rng.permutation(candidate_rows)[: rng.integers(*_DISCONTINUITY_COUNT[grade])])
    side, extent_px = rng.choice((-1, 1)), max(1, round(height / _TYPICAL_LINE_COUNT))
    for number, row in enumerate(breaks):  # alternating signs keep the fovea centred
        degraded[row:] = _displace_lines(image[row:], side * (-1) ** number * rng.uniform(0.012, 0.028))
        is_affected[row - extent_px : row + extent_px] = True
    return degraded, np.broadcast_to(is_affected[:, None], image.shape)


def _build_band(height: int, fraction: float, middle: float) -> slice:
    rows = max(1, int(fraction * height))
    start = int(np.clip(round(middle * height - rows / 2), 0, height - rows))
    return slice(start, start + rows)


def _sample_bands(height: int, fraction: float, grade: int, rng: np.random.Generator) -> list[slice]:
    """Bands that never overlap, and together opacity `fraction` of the lines."""
    thickness = max(1, round(height / _TYPICAL_LINE_COUNT)) * int(rng.integers(1, (1, 3, 5)[grade - 1] + 1))
    starts = np.arange(height // 20, height - height // 20 - thickness + 1, thickness)
    lines = fraction * height
    count = int(np.ceil(lines / thickness)) if grade == 3 else max(1, int(lines / thickness))
    chosen = rng.permutation(starts)[:count]
    return [slice(start, start + thickness) for start in chosen]


def _displace_lines(lines: np.ndarray, fraction: float) -> np.ndarray:
    translation = np.array([[1, 0, round(lines.shape[1] * fraction)], [0, 1, 0]], np.float32)
    return cv2.warpAffine(lines, translation, lines.shape[::-1], borderMode=cv2.BORDER_REFLECT)
