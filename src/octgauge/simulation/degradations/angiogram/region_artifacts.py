"""Artifacts that opacity a region of an angiogram: defocus, tilt, decentration and shadow.

Each function takes a float32 image and a grade from 1 to 3. It returns the degraded image and a mask of the
artifact. Lengths are fractions of the width. The grid is the inscribed circle; the centre, its middle half.
"""

import cv2
import numpy as np

CENTRE_RADIUS = 0.25
_BLUR_SIGMA = {1: (0.0023, 0.003), 2: (0.0037, 0.0048), 3: (0.006, 0.011)}
_TILT_LOST_AREA = {2: (0.05, 0.095), 3: (0.17, 0.4)}
_FOVEA_OFFSET = {1: (0.062, 0.09), 2: (0.12, 0.18), 3: (0.23, 0.36)}
_CUT_DISTANCE = {1: (0.53, 0.66), 2: (0.33, 0.48), 3: (0.05, 0.21)}  # the cut's distance from the middle
_SHADED_CENTRE_FRACTION = {2: (0.06, 0.095), 3: (0.22, 0.6)}
_SEARCH_SIZE = 80


def build_coordinate_grid(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """x (1 x columns) and y (rows x 1) of each pixel, from -0.5 to 0.5."""
    y, x = ((np.arange(size, dtype=np.float32) + 0.5) / size - 0.5 for size in shape)
    return x[None, :], y[:, None]


def generate_smooth_noise(shape: tuple[int, ...], cells: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random field of about unit variance, interpolated from `cells` x `cells` samples."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def estimate_fovea_position(image: np.ndarray) -> tuple[float, float]:
    """The (x, y) of the fovea in a roughly centred angiogram: the deepest dark spot near the middle."""
    small = cv2.resize(image, (_SEARCH_SIZE, _SEARCH_SIZE), interpolation=cv2.INTER_AREA)
    depth = cv2.GaussianBlur(small, (0, 0), 3) - 0.6 * cv2.GaussianBlur(small, (0, 0), 9)
    x, y = build_coordinate_grid(small.shape)
    row, column = np.unravel_index(np.argmin(depth + 8 * depth.std() * (x**2 + y**2)), small.shape)
    return float(x[0, column]), float(y[row, 0])


def simulate_defocus(
    image: np.ndarray, grade: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A wider beam blurs the capillaries, and speckle replaces the lost detail."""
    width = image.shape[1]
    blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(*_BLUR_SIGMA[grade]) * width)
    grain = max(1.0, width / rng.uniform(260, 400))
    coarse = rng.standard_normal([max(1, round(size / grain)) for size in image.shape], np.float32)
    speckle = cv2.resize(coarse, image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    lost = float(np.abs(image - blurred).mean()) / max(float(image.mean()), 1e-6)
    strength = lost * max(0.0, rng.uniform(-0.5, 1.3))
    degraded = blurred + strength * speckle * np.sqrt(np.abs(blurred * blurred.mean()))
    if rng.random() < 0.5:  # large vessels saturate the flow signal, so they can keep their edges
        degraded += rng.uniform(0.4, 1) * _weight_bright_pixels(image) * (image - degraded)
    return degraded, np.ones(image.shape, bool)


def simulate_tilt(image: np.ndarray, grade: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An oblique beam takes one side out of focus: its capillaries fade first, its large vessels last."""
    outward = _compute_directional_distance(image.shape, rng.uniform(0, 2 * np.pi), rng.uniform(0, 0.5))
    outward += 0.02 * generate_smooth_noise(image.shape, 5, rng)
    ramp = rng.uniform(0.3, 0.55)
    if grade == 1:
        edge, depth = float(np.quantile(outward[::4, ::4], 0.93)), rng.uniform(0.33, 0.48)
    else:
        lost_area = rng.uniform(*_TILT_LOST_AREA[grade])
        edge, depth = float(np.quantile(outward[::4, ::4], 1 - lost_area)), rng.uniform(0.7, 0.82)
    fade = np.clip(depth * np.clip(1 + (outward - edge) / ramp, 0, 1.2) ** 1.5, 0, 0.97)
    width = image.shape[1]
    softened = image + fade * rng.uniform(0, 1) * (cv2.GaussianBlur(image, (0, 0), width / 250) - image)
    preserved = rng.uniform(0, 0.8) * _weight_bright_pixels(image)
    return softened * (1 - fade * (1 - preserved)), outward > edge


def simulate_decentration(
    image: np.ndarray, grade: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Poor fixation puts the fovea off centre; a head too near or too far cuts the retina off."""
    if rng.random() < 0.5:
        return simulate_z_offset(image, grade, rng)
    return shift_fovea(image, estimate_fovea_position(image), sample_fovea_offset(grade, rng)), np.zeros(
        image.shape, bool
    )


def sample_fovea_offset(grade: int, rng: np.random.Generator) -> tuple[float, float]:
    """An (x, y) at which the fovea has this grade."""
    distance, angle = rng.uniform(*_FOVEA_OFFSET[grade]), rng.uniform(0, 2 * np.pi)
    return distance * np.cos(angle), distance * np.sin(angle)


def shift_fovea(image: np.ndarray, start: tuple[float, float], end: tuple[float, float]) -> np.ndarray:
    """Shift by whole pixels, so that nothing blurs. The exposed border is filled by reflection."""
    right, down = np.rint(np.subtract(end, start) * image.shape[::-1])
    translation = np.array([[1, 0, right], [0, 1, down]], np.float32)
    return cv2.warpAffine(image, translation, image.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def simulate_z_offset(
    image: np.ndarray, grade: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Z-offset: beyond a sharp edge the retina has left the window, and only black or noise is recorded."""
    side = rng.integers(4) * np.pi / 2
    straight = rng.random() < 0.3
    if grade == 1:
        angle = float(side + np.pi / 4 + rng.uniform(-0.2, 0.2))
    else:
        angle = side if straight else rng.uniform(0, 2 * np.pi)
    outward = _compute_directional_distance(image.shape, angle, 0 if straight else rng.uniform(-0.8, 0.4))
    if not straight:
        outward += rng.uniform(0, 0.01) * generate_smooth_noise(image.shape, 14, rng)
        outward += max(0.0, rng.uniform(-0.01, 0.012)) * rng.standard_normal((len(image), 1), np.float32)
    x, y = build_coordinate_grid(image.shape)
    inside = np.hypot(x, y) <= rng.uniform(*_CUT_DISTANCE[grade])
    beyond = outward - outward.max(where=inside, initial=0)
    level = np.full(image.shape, max(0.0, rng.uniform(-0.5, 0.8)))
    if not straight and rng.random() < 0.45:  # past a dark rim the retina folds back in, as bright streaks
        streaks = rng.uniform(0.7, 2.2) * rng.uniform(0.6, 1.4, (len(image), 1))
        level = np.where(beyond > rng.uniform(0.015, 0.06), streaks, 0.3 * level)
    noise = level * image.mean() * np.abs(rng.normal(1, 0.5, image.shape))
    return np.where(beyond > 0, noise, image), beyond > 0


def simulate_shadow(image: np.ndarray, grade: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A floater or an opacity blocks the beam, and so dims large vessels and capillaries alike."""
    x, y = build_coordinate_grid(image.shape)
    central = grade == 3 or (grade == 2 and rng.random() < 0.6)
    centre_distance = rng.uniform(0.17, 0.24) if grade == 2 else rng.uniform(0.08, 0.22)
    if not central:
        centre_distance = rng.uniform(0.35, 0.43) if grade == 1 else rng.uniform(0.45, 0.5)
    bearing, axis = rng.uniform(0, 2 * np.pi, 2).tolist()
    dx, dy = x - centre_distance * float(np.cos(bearing)), y - centre_distance * float(np.sin(bearing))
    cos, sin, stretch = float(np.cos(axis)), float(np.sin(axis)), rng.uniform(1, 1.45)
    distance = np.hypot((dx * cos + dy * sin) / stretch, (dy * cos - dx * sin) * stretch)
    distance *= np.exp(rng.uniform(0, 0.18) * generate_smooth_noise(image.shape, 8, rng))
    in_centre = distance[np.hypot(x, y) < CENTRE_RADIUS]
    if central:
        radius = float(np.quantile(in_centre, rng.uniform(*_SHADED_CENTRE_FRACTION[grade])))
    else:
        size = rng.uniform(0.045, 0.075) if grade == 1 else rng.uniform(0.14, 0.19)
        radius = min(size, float(np.quantile(in_centre, 0.02 * (grade - 1))))
    opacity = 0.5 - 0.5 * np.tanh((distance / max(radius, 1e-3) - 1) / rng.uniform(0.12, 0.45))
    return image * (1 - rng.uniform(0.62, 0.97) * opacity), distance < radius


def detect_large_vessels(image: np.ndarray) -> np.ndarray:
    """Return each pixel's membership, 0 to 1, of a vessel that is wider and brighter than a capillary."""
    smooth = cv2.GaussianBlur(image, (0, 0), image.shape[1] / 280)
    width = image.shape[1]
    ridges = smooth - 0.7 * cv2.blur(smooth, (width // 12, width // 12))
    bright = (ridges > np.quantile(ridges[::3, ::3], 0.85)).astype(np.uint8)
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(bright)
    long = np.maximum(sizes[:, cv2.CC_STAT_WIDTH], sizes[:, cv2.CC_STAT_HEIGHT]) > width / 16
    kept = (long[pieces] & (bright > 0)).astype(np.float32)
    return np.minimum(1.4 * cv2.GaussianBlur(kept, (0, 0), width / 400), 1)


def _weight_bright_pixels(image: np.ndarray) -> np.ndarray:
    """0 to 1, rising smoothly over the brightest fifth of the image, which is mostly its large vessels."""
    smooth = cv2.GaussianBlur(image, (0, 0), image.shape[1] / 400)
    low, high = np.quantile(smooth[::4, ::4], (0.8, 0.96)).tolist()
    return np.clip((smooth - low) / max(high - low, 1e-3), 0, 1)


def _compute_directional_distance(shape: tuple[int, ...], angle: float, bend: float) -> np.ndarray:
    """Distance from the middle towards `angle`, with level lines that curve by `bend`."""
    x, y = build_coordinate_grid(shape)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin + bend * (y * cos - x * sin) ** 2
