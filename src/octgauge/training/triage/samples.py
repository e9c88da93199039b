"""Training samples of the triage network: degraded scans, and generated images that are not scans."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import to_float32
from octgauge.simulation.degradations import bscan
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact
from octgauge.simulation.degradations.angiogram.dropout import simulate_capillary_dropout
from octgauge.simulation.degradations.ladders import HARSH, STANDARD
from octgauge.simulation.phantoms import non_scans
from octgauge.triage.classifier import ImageClass

SOURCE_SIZE = 256  # about half a B-scan's own, so a ladder's noise and blur count double
ANGIOGRAM_ARTIFACTS = ("motion", "defocus", "tilt", "decentration", "shadow", "refractive_shift")
# At most one family of each group, in this order: two of a group could leave nothing of the scan.
DEGRADATION_GROUPS = (
    ("tilt", "jitter", "cutoff", "shadow"),
    ("defocus", "axial", "speckle", "gaussian", "gaussian"),
    ("contrast", "attenuation"),
)


@dataclass(frozen=True, eq=False)
class SourceImages:
    """uint8 images of `SOURCE_SIZE` a side."""

    bscans: list[np.ndarray]
    angiograms: list[np.ndarray]
    vessel_masks: list[np.ndarray]


def draw_sample(sources: SourceImages, rng: np.random.Generator) -> tuple[np.ndarray, ImageClass | None]:
    """Return a float32 image and its class. B-scans are upright; class None is one not to be rotated."""
    draw = rng.random()
    if draw < 0.42:
        return _degrade_bscan(_draw_bscan(sources, rng), rng), ImageClass.BSCAN
    if draw < 0.46:
        return _draw_layer_pattern(rng), None
    if draw < 0.68:
        return _draw_angiogram(sources, rng), ImageClass.ANGIOGRAM
    if draw < 0.78:
        return _randomize_tone(
            _crop_randomly(_draw_fundus(sources, rng), rng, 0.6, 0.25), rng
        ), ImageClass.FUNDUS
    if draw < 0.80:
        return _draw_report_page(sources, rng), ImageClass.OTHER
    if draw < 0.815:
        return 1 - _randomize_tone(
            to_float32(_choose_image(sources.bscans, rng)), rng
        ), ImageClass.OTHER  # black on white
    generate = (
        non_scans.generate_document,
        non_scans.generate_noise_image,
        non_scans.generate_texture_image,
        *[non_scans.generate_photograph] * 2,
    )
    return _randomize_tone(
        _crop_randomly(generate[rng.integers(5)](rng), rng, 0.3, 0.3), rng
    ), ImageClass.OTHER


def _choose_image(images: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    return images[rng.integers(len(images))]


def _crop_randomly(image: np.ndarray, rng: np.random.Generator, height: float, width: float) -> np.ndarray:
    """Half of the time, a part with at least these fractions of the height and width."""
    if rng.random() < 0.5:
        return image
    rows, columns = (rng.uniform((height, width), 1) * image.shape).astype(int)
    top, left = rng.integers(np.subtract(image.shape, (rows, columns)) + 1)
    return cv2.resize(image[top : top + rows, left : left + columns], (SOURCE_SIZE, SOURCE_SIZE))


def _randomize_tone(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another device's display: a gamma, and sometimes a hard stretch."""
    image = cv2.pow(np.maximum(image, 1e-6), float(np.exp(rng.normal(0, 0.3))))
    if rng.random() < 0.25:
        low, high = np.quantile(image[::4, ::4], (rng.uniform(0, 0.5), rng.uniform(0.85, 1)))
        if high - low > 0.05:
            image = np.clip((image - float(low)) / float(high - low), 0, 1)
    return image


def _draw_bscan(sources: SourceImages, rng: np.random.Generator) -> np.ndarray:
    image = to_float32(_choose_image(sources.bscans, rng))
    size = SOURCE_SIZE
    tissue = np.where(image < 0.95, image, 0).mean(axis=1)
    floor = float(np.quantile(image[::4, ::4], 0.15))
    if rng.random() < 0.25:  # a longer wavelength, or enhanced depth imaging, brightens the choroid
        below = np.clip((np.arange(size, dtype=np.float32)[:, None] - int(tissue.argmax())) / 15, 0, 1)
        image = np.clip(image + rng.uniform(0.3, 1.5) * below * np.maximum(image - floor, 0), 0, 1)
    if rng.random() < 0.3:
        image = _bend_retina(image, floor, rng)
    if rng.random() < 0.6:  # another depth range, with the retina anywhere in it
        zoom, stretch = np.exp(rng.uniform(-0.8, 0.6)), np.exp(rng.uniform(0, 0.9) * rng.integers(2))
        across = -rng.uniform(0, stretch - 1) * size
        down = rng.uniform(0.2, 0.8) * size - zoom * tissue.argmax()
        fill = (floor, floor, floor, 0.0, 1.0)[rng.integers(5)]
        move = np.array([[stretch, 0, across], [0, zoom, down]])
        image = cv2.warpAffine(image, move, (size, size), borderValue=fill)
    if rng.random() < 0.25:  # the raised, grainy floor of a single frame
        image = np.maximum(
            image, rng.uniform(0.05, 0.3) * (1 + 0.3 * rng.standard_normal(image.shape, np.float32))
        )
    image = _randomize_tone(np.clip(image, 0, 1), rng)
    if rng.random() < 0.12:  # a blink, vignetting or padding takes some columns
        start = rng.choice([0, int(rng.integers(size))])
        image[:, start : start + rng.integers(int(size * 0.55))] = (floor, floor, 0, 1)[rng.integers(4)]
    if rng.random() < 0.06:  # folded over the top edge
        fold = int(tissue.argmax())
        image = bscan.tilt(image, rng.uniform(5, 25), rng)
        image = np.maximum(np.roll(image, -fold, axis=0), np.roll(image[::-1], fold, axis=0))
        image[max(size - fold, 40) :] = floor
    if rng.random() < 0.08:
        image = np.pad(image, rng.integers(0, size // 6, (2, 2)), constant_values=rng.integers(2))
    if rng.random() < 0.1:  # a scale bar or a label
        cv2.rectangle(image, (6, size - 8), (int(rng.integers(8, 30)), size - int(rng.integers(10, 40))), 1.0)
    return image


def _bend_retina(image: np.ndarray, floor: float, rng: np.random.Generator) -> np.ndarray:
    """The curve of a myopic eye or of a dome, and often the cup of an optic disc."""
    columns, rows = np.meshgrid(*[np.arange(SOURCE_SIZE, dtype=np.float32)] * 2)
    x = np.linspace(-1, 1, SOURCE_SIZE)
    cup = rng.integers(2) * np.exp(-(((x - rng.uniform(-1, 1)) / rng.uniform(0.08, 0.3)) ** 4))
    shift = rng.normal(20, 35) * (x**2 - 0.4) - rng.uniform(10, 70) * cup
    warped = cv2.remap(image, columns, rows + shift.astype(np.float32), cv2.INTER_LINEAR, borderValue=floor)
    layerless = cv2.blur(warped, (3, 25)) * rng.uniform(0.5, 1)
    return warped + cup.astype(np.float32) * (layerless - warped)


def _degrade_bscan(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for group in DEGRADATION_GROUPS:
        if rng.random() < 0.3:
            family = group[rng.integers(len(group))]
            parameter = rng.choice(STANDARD.steps[family] + HARSH.steps[family])
            if family in ("defocus", "axial", "jitter", "gaussian"):
                parameter = max(parameter * rng.uniform(0.5, 0.7), float(family == "axial"))
            image = bscan.FAMILIES[family].apply(image, float(parameter), rng)
    return np.rint(image * 255) / 255


def _draw_layer_pattern(rng: np.random.Generator) -> np.ndarray:
    """Plain bands on black, as people draw to test a pipeline. Nothing in them says which way is up."""
    size = SOURCE_SIZE
    x = np.linspace(-1, 1, size)
    sag = rng.integers(2) * (
        rng.normal(0, 12) * x + rng.normal(0, 12) * x**2 + rng.normal(0, 3) * np.sin(5 * x)
    )
    count = rng.integers(2, 9)
    edges = np.cumsum(np.append(0, rng.dirichlet(np.full(count, 2)) * rng.uniform(20, 110)))
    shades = np.concatenate([[rng.uniform(0, 0.12)], rng.uniform(0.15, 1, count), [rng.uniform(0, 0.3)]])
    depth = np.arange(size)[:, None] - rng.uniform(40, 130) - sag
    pit = rng.integers(2) * rng.uniform(0, 0.5) * np.exp(-((x / 0.2) ** 2))
    image = shades[np.searchsorted(edges, (depth - pit * edges[-1]) / (1 - pit))].astype(np.float32)
    return bscan.gaussian(bscan.speckle(image, rng.uniform(0, 0.2), rng), rng.choice([0, 0.03]), rng)


def _draw_angiogram(sources: SourceImages, rng: np.random.Generator) -> np.ndarray:
    image = _crop_randomly(to_float32(_choose_image(sources.angiograms, rng)), rng, 0.45, 0.45)
    if rng.random() < 0.1:
        image = simulate_capillary_dropout(image, rng.uniform(0.05, 0.6), rng).astype(np.float32)
    for family in rng.choice(ANGIOGRAM_ARTIFACTS, rng.choice([0, 0, 1, 1, 2]), replace=False):
        image = simulate_artifact(image, str(family), int(rng.choice([2, 3, 3])), rng)
    image = _randomize_tone(image, rng)
    if rng.random() < 0.15:
        image = bscan.defocus(image, rng.uniform(0.5, 3.5))
    if rng.random() < 0.15:
        image = bscan.gaussian(image, rng.uniform(0.02, 0.2), rng)
    if rng.random() < 0.12:  # a wide black band, or a margin
        start = rng.choice([0, int(rng.integers(SOURCE_SIZE))])
        image[start : start + rng.integers(SOURCE_SIZE // 2)] *= rng.choice([0, 0.1])
    if rng.random() < 0.05:
        image = np.pad(image, int(rng.integers(30)), constant_values=rng.random())
    return image


def _draw_fundus(sources: SourceImages, rng: np.random.Generator) -> np.ndarray:
    if not sources.vessel_masks or rng.random() < 0.5:
        return non_scans.generate_fundus_image(rng, 192)
    return non_scans.generate_fundus_image(rng, 192, to_float32(_choose_image(sources.vessel_masks, rng)))


def _draw_report_page(sources: SourceImages, rng: np.random.Generator) -> np.ndarray:
    """A printed report, or a screen that was not cut apart: it must not be measured whole."""
    size = SOURCE_SIZE
    scans = [
        to_float32(_choose_image(pool, rng)) for pool in (sources.bscans, sources.bscans, sources.angiograms)
    ]
    if rng.random() < 0.3:
        return np.hstack(
            [_draw_fundus(sources, rng), cv2.resize(scans[0], (int(rng.integers(190, 400)), 192))]
        )
    page = non_scans.generate_document(rng, size)
    for panel in [_draw_fundus(sources, rng), *scans[rng.integers(3) :]]:
        rows, columns = rng.integers(size // 5, size // 2, 2)
        top, left = rng.integers((size - rows, size - columns))
        page[top : top + rows, left : left + columns] = cv2.resize(panel, (columns, rows))
    return page
