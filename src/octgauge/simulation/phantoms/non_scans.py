"""Generated images that occur among scans but are not scans: fundus images, documents, noise, photographs.

Each generator returns a square float32 image in [0, 1].
"""

import string
from functools import lru_cache

import cv2
import numpy as np

from octgauge.simulation.phantoms.angiogram import generate_smooth_field, generate_vessel_trees

TREE_FIELD_MM = 12.0
TREE_SIZE = 800
DISC_MM = 4.5  # from the fovea to the optic disc
EYE_COUNT = 24


@lru_cache(maxsize=EYE_COUNT)
def _generate_vessel_calibres(seed: int) -> np.ndarray:
    """Vessel widths in micrometres, with the optic disc on the right."""
    trees = generate_vessel_trees(np.random.default_rng(seed), TREE_SIZE, TREE_FIELD_MM)
    edge = TREE_SIZE // 6
    return trees if trees[:, -edge:].max() > trees[:, :edge].max() else trees[:, ::-1].copy()


def generate_fundus_image(
    rng: np.random.Generator, size: int = 256, vessel_mask: np.ndarray | None = None
) -> np.ndarray:
    """A localizer or a gray fundus photograph, with generated vessels or those of `vessel_mask`."""
    calibre_um = _generate_vessel_calibres(int(rng.integers(EYE_COUNT)))
    photograph = rng.random() < 0.4
    field_mm = rng.uniform(10, 20) if photograph else rng.uniform(3, 12)
    centre_mm = rng.normal(0, 0.6, 2) + np.array([DISC_MM * rng.choice([0, 0, 0.4, 1]), 0])
    axis = np.linspace(-field_mm / 2, field_mm / 2, 2 * size, dtype=np.float32)
    x_mm, y_mm = np.meshgrid(axis + np.float32(centre_mm[0]), axis + np.float32(centre_mm[1]))
    columns, rows = ((mm / TREE_FIELD_MM + 0.5) * TREE_SIZE for mm in (x_mm, y_mm))
    calibre_in_view = cv2.remap(calibre_um, columns, rows, cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT)
    vessels = np.minimum(calibre_in_view / rng.uniform(20, 80), 1) if vessel_mask is None else vessel_mask
    vessels = cv2.resize(vessels, (size, size), interpolation=cv2.INTER_AREA)
    x_mm, y_mm = x_mm[::2, ::2], y_mm[::2, ::2]
    image = 1 + rng.uniform(0.02, 0.14) * _generate_fractal_noise(rng, size)
    image *= 1 - rng.uniform(0, 0.55) * np.exp(-(x_mm**2 + y_mm**2) / rng.uniform(0.2, 4))
    disc = np.clip((0.9 - np.hypot(x_mm - DISC_MM, y_mm)) / rng.uniform(0.1, 0.5), 0, 1)
    image *= 1 + disc * (rng.uniform(0.3, 1) if photograph else rng.uniform(-0.7, 0.6))
    for _ in range(rng.choice([0, 0, 4, 40])):  # drusen, exudates and haemorrhages
        spot = np.clip(rng.normal(size / 2, size / 7, 2), 0, size).astype(int).tolist()
        cv2.circle(image, spot, int(1 + rng.exponential(size / 90)), rng.uniform(0.5, 1.6), -1)
    with_dye = photograph and rng.random() < 0.3  # fluorescein makes the vessels bright
    contrast = rng.uniform(0.5, 1.5) if with_dye else -rng.uniform(0.15, 0.75)
    image = cv2.GaussianBlur(image * (1 + contrast * vessels), (0, 0), rng.uniform(0.4, 1.4))
    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, size)] * 2))
    image = image * rng.uniform(0.3, 0.75) * (1 - rng.uniform(0, 0.4) * radius**2)
    image += rng.uniform(0, 0.06) * rng.standard_normal(image.shape)
    if photograph:
        image *= radius < rng.uniform(0.85, 1.25)
    elif rng.random() < 0.4:  # where the B-scans lie
        inset = int(size * rng.uniform(0.02, 0.25))
        image[inset : size - inset : rng.integers(size // 40 + 2, size // 3), inset:-inset] = rng.uniform(
            0.3, 1
        )
    return np.clip(image, 0, 1).astype(np.float32)


def generate_document(rng: np.random.Generator, size: int = 384) -> np.ndarray:
    """Lines of text, with or without a table or a chart, dark on light or light on dark."""
    ink = np.zeros((size, size), np.uint8)
    height = int(np.exp(rng.uniform(np.log(5), np.log(40))))
    margin, last = int(rng.uniform(0, 0.2) * size), size * min(1, rng.uniform(0.15, 1.6))
    for baseline in range(margin + height, int(last), int(height * rng.uniform(1.2, 2.8))):
        if rng.random() < 0.88:
            letters = rng.choice(list(string.ascii_letters + string.digits + " " * 12), 2 * size // height)
            line = "".join(letters[: int(len(letters) * rng.uniform(0.3, 1))])
            font, bold = int(rng.integers(5)), 1 + int(height > 16 and rng.random() < 0.5)
            cv2.putText(ink, line, (margin, baseline), font, height / 28, 255, bold, cv2.LINE_AA)
    if rng.random() < 0.25:
        ink[:: rng.integers(12, 80)] = ink[:, :: rng.integers(30, 150)] = 200
    if rng.random() < 0.25:
        ink[size // 5 :] = 0
        ink[size // 5 : -20, 20] = ink[-20, 20:] = 255
        for _ in range(rng.integers(1, 4)):
            heights = size * (0.6 + 0.03 * np.cumsum(rng.standard_normal(30)))
            curve = np.column_stack([np.linspace(20, size, 30), heights]).astype(np.int32)
            cv2.polylines(ink, [curve], False, 255, int(rng.integers(1, 4)))
    page = ink / np.float32(255)
    if rng.random() < 0.7:
        page = (1 - rng.uniform(0.5, 1) * page) * (
            0.85 + rng.choice([0, 0.08]) * generate_smooth_field(rng, size, 2)
        )
    return np.clip(page, 0, 1).astype(np.float32)


def generate_noise_image(rng: np.random.Generator, size: int = 256) -> np.ndarray:
    """Grain of any scale, fractal noise, a ramp or a test pattern."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, size, dtype=np.float32)] * 2)
    match rng.integers(8):
        case 0:
            image = _generate_fractal_noise(rng, size)
        case 1:
            image = 2 * (x, y, x + y, np.hypot(x, y) - 1)[rng.integers(4)]
        case 2:
            waves = np.sin(y * rng.uniform(8, 50)) * np.sin(x * rng.choice([0, rng.uniform(8, 50)]) + 1)
            image = 2 * (np.sign(waves) if rng.random() < 0.5 else waves)
        case 3:
            image = generate_smooth_field(rng, size, rng.uniform(3, size / 2))
        case 4:
            image = rng.exponential(1, (size, size)) ** rng.uniform(0.5, 3) - 2.5
        case 5:
            image = generate_smooth_field(rng, size, rng.uniform(size / 4, size))
        case _:
            image = np.zeros((size, size))
    grain = rng.standard_normal((size, size)) * (rng.choice([0, 0.1, 1]) if image.any() else 1)
    return np.clip(0.5 + 0.2 * (image + grain), 0, 1).astype(np.float32)


def generate_photograph(rng: np.random.Generator, size: int = 256) -> np.ndarray:
    """Shapes that hide one another. Such "dead leaves" have the edges and statistics of everyday scenes."""
    image = np.full((size, size), rng.random() ** 2, np.float32)
    count = int(np.exp(rng.uniform(0.5, 7)))
    smallest = size / np.sqrt(count) * rng.uniform(0.1, 0.6)
    stretch, corners = rng.choice([1, 1, 2, 8]), rng.random()
    for radius in np.minimum(smallest / np.sqrt(rng.random(count)), size / 2):
        centre, shade = rng.integers(size, size=2), rng.random()
        if rng.random() < corners:
            cv2.fillPoly(image, [(centre + rng.normal(0, radius, (4, 2))).astype(np.int32)], shade)
        else:
            axes = (int(radius) + 1, int(radius / stretch) + 1)
            cv2.ellipse(
                image,
                centre.tolist(),
                axes,
                rng.uniform(0, 180),
                0,
                360,
                shade,
                rng.choice([-1, -1, -1, 4]),
            )
    cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 2), image)
    image = image * (0.8 + rng.uniform(0, 0.25) * _generate_fractal_noise(rng, size))
    return np.clip(image + rng.uniform(0, 0.05) * rng.standard_normal((size, size)), 0, 1).astype(np.float32)


def generate_texture_image(rng: np.random.Generator, size: int = 256) -> np.ndarray:
    """Tiles, a grid or straw: fine lines that are no vessels."""
    lines = np.zeros((size, size), np.float32)
    if rng.random() < 0.5:
        down, across, joint = *rng.integers(8, 60, 2), rng.integers(1, 4)
        rows, columns = np.indices(lines.shape)
        columns += rng.integers(2) * (rows // down) * (across // 2)
        lines[(rows % down < joint) | (columns % across < joint)] = 1
        corners = np.array([[0, 0], [size, 0], [size, size], [0, size]], np.float32)
        slant = cv2.getPerspectiveTransform(
            corners, corners + rng.normal(0, size / 12, (4, 2)).astype(np.float32)
        )
        lines = np.asarray(cv2.warpPerspective(lines, slant, (size, size), borderMode=cv2.BORDER_WRAP))
    else:
        reach, width = rng.uniform(3, 30), int(rng.integers(1, 4))
        for start in rng.integers(size, size=(int(rng.uniform(2000, 12000) / reach), 2)):
            end = (start + rng.normal(0, reach, 2)).astype(int)
            cv2.line(lines, start.tolist(), end.tolist(), rng.uniform(-1, 1), width)
    image = 0.45 + rng.choice([-0.3, 0.3, 0.3]) * cv2.GaussianBlur(lines, (0, 0), rng.uniform(0.4, 1.2))
    image += rng.uniform(0, 0.05) * _generate_fractal_noise(rng, size) + rng.uniform(
        0, 0.04
    ) * rng.standard_normal(lines.shape)
    return np.clip(image, 0, 1).astype(np.float32)


def _generate_fractal_noise(rng: np.random.Generator, size: int) -> np.ndarray:
    decay = rng.uniform(0.4, 0.9)
    return 0.7 * np.sum(
        [decay**octave * generate_smooth_field(rng, size, 2 * 2**octave) for octave in range(6)], axis=0
    )
