"""What devices, exports and bad acquisitions do to the image of a retina.

Smooth vignetting, ghost images and axial smear are left out, so that they can test the expected error.
"""

from itertools import pairwise

import cv2
import numpy as np

from octgauge.core.pixels import resize_image
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.simulation.degradations.ladders import HARSH, STANDARD
from octgauge.training.layers.synthesis.drawing import (
    BELOW_IMAGE,
    Random,
    draw_log_uniform,
    generate_noise,
    generate_smooth_noise,
    paint_band,
)
from octgauge.training.layers.synthesis.retina import BOUNDARY_EDGES, RPE, Canvas

_FAMILY_NAMES = ("speckle", "gaussian", "defocus", "contrast", "attenuation", "shadow")
TRAINED_FAMILIES = (
    *_FAMILY_NAMES,
    "jitter",
    "tilt",
    "cutoff",
    "saturation",
    "deep_frame",
    "black_band",
    "jpeg",
)
_FAMILY_WEIGHTS = (0.2, 0.24, 0.26, 0.04, 0.08, 0.18)  # normalization undoes most of contrast and attenuation
_HARSH_FRACTION = 0.45
_SPECKLE_SIGMAS = ((0.3, 0.3), (0.6, 0.6), (1.0, 0.5), (0.6, 0.3))
_DETECTOR_SIGMAS = ((0.6, 0.6), (1.0, 0.5), (1.0, 1.0))


def vary_reflectivity(canvas: Canvas, rng: Random) -> None:
    """Change each layer's brightness, as the wavelength and the beam's angle do."""
    edges, width = canvas.edges, canvas.image.shape[1]
    for top, bottom in pairwise(edges[BOUNDARY_EDGES]):
        gain = np.exp(rng.normal(0, 0.09) + 0.06 * generate_smooth_noise(rng, width, 50))
        canvas.paint_band(top, bottom, gain=gain, softness=2.5)
    if rng.random() < 0.35:  # long wavelengths reach the choroid
        blend, level = rng.uniform(0.2, 0.75), canvas.measure_level(RPE) * rng.uniform(0.65, 1)
        depth = np.maximum(np.arange(len(canvas.image))[:, None] - edges[-1], 0).astype(np.float32)
        choroid = np.sqrt(np.maximum(canvas.image, 0.01) * 1.8) * np.exp(-depth / rng.uniform(90, 400))
        canvas.paint_band(edges[-1] + 0.5, BELOW_IMAGE, gain=1 - blend, add=blend * level, pattern=choroid)
    elif rng.random() < 0.3:
        canvas.paint_band(edges[-1], BELOW_IMAGE, gain=rng.uniform(0.55, 1), softness=3)


def simulate_device(image: np.ndarray, rng: Random) -> np.ndarray:
    """Apply another display curve, resolution, noise floor and amount of frame averaging."""
    image = np.maximum(image, 0) / max(float(image[::4, ::4].max()) * rng.uniform(0.85, 1.1), 0.2)
    image = cv2.pow(np.minimum(image, 1), draw_log_uniform(rng, 0.6, 1.7))
    if rng.random() < 0.35:
        sigma = draw_log_uniform(rng, 0.35, 1.3)
        image = cv2.GaussianBlur(image, (0, 0), sigmaX=sigma * rng.uniform(1, 1.5), sigmaY=sigma)
    floor = rng.uniform(0.02, 0.35) if rng.random() < 0.55 else 0.0
    if floor and rng.random() < 0.6:  # weak tissue sinks into the noise floor
        image = np.sqrt(image * image + floor**2)
    else:
        image = image * (1 - floor) + floor
    choice, sigmas = rng.random(), _SPECKLE_SIGMAS[rng.integers(len(_SPECKLE_SIGMAS))]
    if choice < 0.3:
        noise = generate_noise(rng, image.shape, *sigmas) * draw_log_uniform(rng, 0.02, 0.15)
        image = image + noise * (rng.uniform(0.2, 1) + image * rng.uniform(0, 1))
    elif choice < 0.55:
        image = _add_single_frame_speckle(image, sigmas, rng)
    elif choice < 0.75:
        image = _add_detector_noise(image, rng)
    if rng.random() < 0.1:  # few A-scans, as in a 200 x 200 cube
        columns = np.arange(0, image.shape[1], rng.uniform(1.5, 3))
        centres = ((np.arange(len(columns)) + 0.5) * image.shape[1] / len(columns)).astype(int)
        image = resize_image(np.ascontiguousarray(image[:, centres]), image.shape)
    if rng.random() < 0.15:  # the display's black level hides weak signal
        image = image - rng.uniform(0, 0.15) - floor
    return np.clip(image * rng.uniform(0.65, 1.1), 0, 1)


def _add_single_frame_speckle(image: np.ndarray, sigmas: tuple[float, float], rng: Random) -> np.ndarray:
    """Exponentially distributed power, displayed as its logarithm or as its fourth root."""
    real, imaginary = (generate_noise(rng, image.shape, *sigmas) for _ in range(2))
    log_power = np.log(real * real + imaginary * imaginary + 0.05) - 0.2
    if rng.random() < 0.6:
        return image + log_power * rng.uniform(0.03, 0.11)
    return image * np.exp(log_power * rng.uniform(0.1, 0.27))


def _add_detector_noise(image: np.ndarray, rng: Random) -> np.ndarray:
    """Noise that adds to the power, displayed as its fourth root: fluid looks as grainy as weak tissue."""
    noise = generate_noise(rng, image.shape, *_DETECTOR_SIGMAS[rng.integers(len(_DETECTOR_SIGMAS))])
    level = float(np.quantile(image[::4, ::4], 0.98)) * rng.uniform(0.18, 0.44)
    power = np.square(np.square(image)) + level**4 * (noise + rng.uniform(-0.2, 0.8))
    return cv2.GaussianBlur(np.sqrt(np.sqrt(power.clip(0))), (0, 0), rng.uniform(0.3, 0.8))


def clip_highlights(image: np.ndarray, rng: Random) -> np.ndarray:
    """Raise the gain until the RPE and the nerve fibres saturate."""
    inner_layers, brightest = np.quantile(image[::4, ::4], (0.72, 0.99)).clip(0.1)
    return np.minimum(image * float(min(rng.uniform(1.3, 2.3) / brightest, 1.15 / inner_layers)), 1)


def pad_edges(image: np.ndarray, rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """Blank wedges and strips at the edges, as registration does. Return each column's first and end row."""
    height, width = image.shape
    x = np.linspace(-1, 1, width)
    top, bottom = np.full(width, -BELOW_IMAGE), np.full(width, BELOW_IMAGE)
    curve = rng.normal(0, 14) * x + rng.normal(0, 8) * x**2
    if rng.random() < 0.55:
        top = rng.uniform(-10, 0.15 * height) + curve
    if rng.random() < 0.55:
        bottom = height - rng.uniform(-10, 0.2 * height) + curve
    if rng.random() < 0.45:  # a side strip, whose edge is slanted in a rotated frame
        strip = (draw_log_uniform(rng, 2, 70) - np.arange(width)) * draw_log_uniform(rng, 8, 500)
        top = np.maximum(top, strip[:: rng.choice([-1, 1])]).clip(max=BELOW_IMAGE)
    level = rng.choice([1.0, 0.0, rng.random()], p=[0.5, 0.4, 0.1])
    paint_band(image, -BELOW_IMAGE, top, gain=0, add=level, softness=1)
    paint_band(image, bottom, BELOW_IMAGE, gain=0, add=level, softness=1)
    return top, bottom


def degrade_image(image: np.ndarray, rng: Random) -> tuple[np.ndarray, np.ndarray]:
    """Apply one crash-test family at any severity. Also return the fraction of each column's signal left."""
    family = str(rng.choice(_FAMILY_NAMES, p=_FAMILY_WEIGHTS))
    steps = (HARSH if rng.random() < _HARSH_FRACTION else STANDARD).steps[family]
    parameter = float(np.interp(rng.uniform(0, len(steps) - 0.5), range(len(steps)), steps))
    degraded = FAMILIES[family].apply(image, parameter, rng)
    if family != "shadow":
        return degraded, np.ones(image.shape[1])
    return degraded, (degraded.mean(axis=0) + 1e-6) / (image.clip(0, 1).mean(axis=0) + 1e-6)


def add_interference(image: np.ndarray, rng: Random) -> np.ndarray:
    """Add one fault of the electronics or of an export, so that no image property is taken for granted."""
    height, width = image.shape
    image, choice = image.copy(), rng.integers(6)
    if choice == 0:  # fixed-pattern lines, which are curved in a flattened band
        x = np.linspace(-1, 1, width)
        curve = rng.normal(0, 15) * x + rng.normal(0, 8) * x**2
        for top in rng.uniform(0, height, (rng.integers(1, 5), 1)):
            paint_band(image, curve + top, curve + top + rng.uniform(1, 4), add=rng.uniform(0.05, 0.5))
    elif choice == 1:  # saturated A-scans, as under a specular reflection
        for left in rng.integers(width, size=rng.integers(1, 8)):
            image[:, left : left + rng.integers(1, 6)] += rng.uniform(0.08, 0.5)
    elif choice == 2:  # a caption or a redaction
        for top, left in rng.integers((height, width), size=(rng.integers(1, 4), 2)):
            box = image[top : top + rng.integers(6, 40), left : left + rng.integers(6, 90)]
            is_covered = generate_noise(rng, box.shape, 1.0, 1.0) > rng.choice([-5, 0.3])
            box[is_covered] = rng.choice([0, 1, rng.random()])
    elif choice == 3:  # sharpening
        image += rng.uniform(0.5, 3) * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 4)))
    elif choice == 4:  # few grey levels
        level_count = int(draw_log_uniform(rng, 3, 16))
        image = np.round(image * level_count) / level_count
    else:  # impulse noise
        is_hit = rng.random(image.shape, np.float32) < draw_log_uniform(rng, 0.005, 0.3)
        image[is_hit] = rng.integers(2, size=is_hit.sum())
    return image.clip(0, 1)


def export_image(image: np.ndarray, rng: Random) -> np.ndarray:
    """Quantize to uint8, and sometimes compress as JPEG."""
    stored = cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
    if rng.random() < 0.15:
        encoded = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))])[1]
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return stored
