"""Training samples for perfusion: exact masks imaged as many devices would, and real image pairs."""

from dataclasses import dataclass

import cv2
import numpy as np

from octgauge.core.pixels import to_float32
from octgauge.octa.segmentation.preprocessing import INPUT_SIZE, normalize_tone, resample_angiogram
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact_with_mask
from octgauge.simulation.degradations.angiogram.noise import simulate_avascular_slab, simulate_weak_signal
from octgauge.simulation.degradations.angiogram.overlays import draw_viewer_overlay
from octgauge.simulation.degradations.angiogram.region_artifacts import simulate_z_offset
from octgauge.simulation.phantoms.angiogram import (
    SinusoidalVessels,
    generate_angiogram_phantom,
    generate_smooth_field,
)
from octgauge.training.vessels.augmentation import (
    add_flow_speckle,
    apply_dihedral_transform,
    attenuate_capillaries,
    build_disc_kernel,
    close_capillaries,
    simulate_export,
    vary_illumination,
)

MASK_SIZE = 2 * INPUT_SIZE
WIDE_FIELD_SIZE = 0.7 * INPUT_SIZE  # a 3 mm simulation below this size has the scale of a wide field
LARGE_VESSEL_PX = 4  # at `MASK_SIZE`: 19 micrometres in a 3 mm field
SEGMENT_LENGTH_PX = 15  # odd; a large vessel is about straight over this length
MIN_LARGE_VESSEL_EXTENT_PX = 40  # shorter components are junctions of capillaries
# Lower bounds of the error target. An estimate made where no capillary is visible must not be usable, however
# near the truth it falls.
INVISIBLE_ERROR, AVASCULAR_ERROR = 0.12, 0.4
_FAMILY_PROBABILITIES = {
    "defocus": 0.32,
    "weak_signal": 0.16,
    "shadow": 0.14,
    "tilt": 0.12,
    "motion": 0.11,
    "refractive_shift": 0.08,
    "z_offset": 0.07,
}
_NOISE_FRACTIONS = {1: (0.1, 0.25), 2: (0.25, 0.42), 3: (0.55, 0.75)}


@dataclass(frozen=True, eq=False)
class ExactCase:
    """An image with the fraction of each pixel in capillaries and in large vessels: uint8, `MASK_SIZE`."""

    image: np.ndarray
    capillaries: np.ndarray
    large_vessels: np.ndarray


@dataclass(frozen=True, eq=False)
class RealCase:
    """An image with its coarse masks, all uint8 and `INPUT_SIZE` a side, and its mean artifact grades.

    `pseudo_label` is the perfused fraction that an earlier model predicted.
    """

    image: np.ndarray
    large_vessels: np.ndarray | None = None
    faz: np.ndarray | None = None
    grades: np.ndarray | None = None
    pseudo_label: np.ndarray | None = None


def resample_to_uint8(image: np.ndarray, size: int) -> np.ndarray:
    return cv2.convertScaleAbs(resample_angiogram(image, (size, size)), alpha=255)


def extract_large_vessels(perfused: np.ndarray) -> np.ndarray:
    """Return the part of an exact uint8 map, `MASK_SIZE` a side, that lies in arterioles and venules."""
    # An opening by a square would keep the stub of each capillary that joins, and so widen the vessel.
    opened = np.zeros_like(perfused)
    offsets = np.arange(SEGMENT_LENGTH_PX) - (SEGMENT_LENGTH_PX - 1) / 2
    for angle in np.linspace(0, np.pi, 16, endpoint=False):
        rotated = (offsets + 1j * offsets[:, None] + 0.3 + 0.3j) * np.exp(1j * angle)
        kernel = (np.abs(rotated.imag) < LARGE_VESSEL_PX / 2) & (np.abs(rotated.real) < SEGMENT_LENGTH_PX / 2)
        cores = cv2.erode(perfused, kernel.view(np.uint8))
        opened = np.maximum(opened, cv2.dilate(cores, np.ascontiguousarray(kernel[::-1, ::-1], np.uint8)))
    _, labels, stats, _ = cv2.connectedComponentsWithStats((opened > 127).view(np.uint8))
    is_long = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) >= MIN_LARGE_VESSEL_EXTENT_PX
    is_long[0] = False
    return opened * cv2.dilate(is_long[np.asarray(labels, np.int32)].view(np.uint8), build_disc_kernel(3))


def build_exact_case(image: np.ndarray, mask: np.ndarray, large_mask: np.ndarray | None = None) -> ExactCase:
    perfused = resample_to_uint8(mask, MASK_SIZE)
    large_vessels = (
        extract_large_vessels(perfused) if large_mask is None else resample_to_uint8(large_mask, MASK_SIZE)
    )
    return ExactCase(resample_to_uint8(image, MASK_SIZE), perfused - large_vessels, large_vessels)


def build_phantom_case(seed: int) -> ExactCase:
    """Return a superficial or deep phantom. Half of them have sinusoidal vessels of a random diameter."""
    rng = np.random.default_rng(seed)
    trunks = SinusoidalVessels(*rng.uniform((20, 0, 0.5, 0.3), (65, 0.15, 1.2, 0.7))) if seed % 2 else None
    slab = "deep" if seed % 6 == 2 else "superficial"
    phantom = generate_angiogram_phantom(seed, slab=slab, trunks=trunks)
    fine = generate_angiogram_phantom(seed, size=MASK_SIZE, slab=slab, trunks=trunks)
    return build_exact_case(phantom.image, fine.vessels, fine.large_vessels)


def draw_exact_sample(cases: list[ExactCase], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return an image at the scale of a 2.4 to 7 mm field, with its exact targets."""
    case = cases[rng.integers(len(cases))]
    size = round(INPUT_SIZE * np.exp(rng.uniform(-0.85, 0.22))) if rng.random() < 0.7 else INPUT_SIZE
    capillaries, large = case.capillaries, case.large_vessels
    if rng.random() < 0.55:
        image = resample_angiogram(case.image, (size, size))
    else:
        capillaries, large = _vary_vasculature(case, cases[rng.integers(len(cases))], rng)
        image = _render_flow(to_float32(capillaries), to_float32(large), size, rng)
    masks = (resample_angiogram(mask, (size, size)) for mask in (cv2.add(capillaries, large), large))
    padding = max(INPUT_SIZE - size, 0)
    planes = np.pad(np.stack([image, *masks]), ((0, 0), (0, padding), (0, padding)), "symmetric")
    image, perfused, large = apply_dihedral_transform(
        planes[:, :INPUT_SIZE, :INPUT_SIZE], int(rng.integers(8))
    )
    if rng.random() < 0.35:
        image, closed = close_capillaries(image, large, rng)
        perfused = np.maximum(perfused * (1 - closed), large)
    visible, is_aligned = np.ones_like(image), True
    if rng.random() < 0.4:  # dim capillaries are still perfused
        field = generate_smooth_field(rng, INPUT_SIZE, rng.uniform(2, 7))
        image = attenuate_capillaries(image, rng.uniform(0.4, 0.75) * np.clip(0.4 + 0.5 * field, 0, 1))
    # Reducing an image averages its speckle away, whereas a real wide field has as much as a narrow one.
    if rng.random() < (0.7 if size < WIDE_FIELD_SIZE else 0.2):
        image = add_flow_speckle(image, rng)
    if rng.random() < 0.7:
        image = vary_illumination(image, rng)
    if rng.random() < 0.35:
        image, visible, is_aligned = _add_artifact(image, rng)
    return {
        "image": normalize_tone(simulate_export(image, rng, 0.25)),
        "perfused": perfused,
        "large_vessels": large,
        "visible": visible,
        "is_aligned": np.array(is_aligned),
    }


def draw_real_pair(case: RealCase, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return a real image and a changed copy. `label` is the copy's perfusion, and is NaN where unknown."""
    masks = (
        np.zeros_like(case.image) if mask is None else mask
        for mask in (case.large_vessels, case.faz, case.pseudo_label)
    )
    symmetry = int(rng.integers(8))
    image, large, faz, pseudo_label = to_float32(
        apply_dihedral_transform(np.stack([case.image, *masks]), symmetry)
    )
    label = np.full(image.shape, np.nan, np.float32)
    label[cv2.erode(faz, build_disc_kernel(7)) > 0.5] = 0
    changed, closed, visible, is_aligned = image, np.zeros_like(image), np.ones_like(image), True
    min_error = 0.0
    if rng.random() < 0.3:
        changed, closed = close_capillaries(image, large, rng)
        label[cv2.erode(closed, build_disc_kernel(5)) > 0.9] = 0
    core = cv2.erode(large, build_disc_kernel(3))
    label[core > 0.5] = 1
    if rng.random() < 0.08:
        changed, visible, min_error = simulate_avascular_slab(image, rng), 0 * visible, AVASCULAR_ERROR
    elif rng.random() < 0.7:
        changed, visible, is_aligned = _add_artifact(changed, rng)
    elif rng.random() < 0.4:
        changed = vary_illumination(changed, rng)
    if rng.random() < 0.08:
        changed = draw_viewer_overlay(changed, rng)
    # A traced mask shows which vessels are large, but not their width: its outermost pixels are no labels.
    large_label = np.full_like(image, np.nan) if case.large_vessels is None else large.copy()
    large_label[cv2.dilate(core, build_disc_kernel(3)) - core > 0.5] = np.nan
    return {
        "reference": normalize_tone(image),
        "pseudo_label": pseudo_label,
        "image": normalize_tone(simulate_export(changed, rng, 0.3)),
        "label": label,
        "large_vessels": large_label,
        "closed": closed,
        "visible": visible,
        "is_aligned": np.array(is_aligned),
        "min_error": np.array(min_error),
        "max_grade": np.array(np.nan if case.grades is None else case.grades.max()),
    }


def _add_artifact(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the image, where its capillaries are still visible (0 to 1), and whether it is undisplaced."""
    family = str(rng.choice(list(_FAMILY_PROBABILITIES), p=list(_FAMILY_PROBABILITIES.values())))
    grade = 1 + int(rng.choice(3, p=(0.25, 0.47, 0.28)))
    is_transposed = rng.random() < 0.4
    image = np.ascontiguousarray(image.T) if is_transposed else image
    if family == "weak_signal":
        degraded = simulate_weak_signal(image, rng.uniform(*_NOISE_FRACTIONS[grade]), rng)
    elif family == "z_offset":
        degraded, artifact_mask = simulate_z_offset(image, grade, rng)
    else:
        degraded, artifact_mask = simulate_artifact_with_mask(image, family, grade, rng)
    degraded = np.clip(degraded, 0, 1).astype(np.float32)
    if family in ("defocus", "weak_signal"):
        visible = np.full_like(image, 0.25 if grade == 3 else 1)
    elif family in ("motion", "z_offset"):
        visible = (~artifact_mask).astype(np.float32)
    else:
        transmission = (cv2.blur(degraded, (7, 7)) + 1e-3) / (cv2.blur(image, (7, 7)) + 1e-3)
        visible = np.clip((transmission - 0.25) / 0.2, 0, 1)
    if is_transposed:
        degraded, visible = np.ascontiguousarray(degraded.T), visible.T
    return degraded, visible, family != "motion"


def _vary_vasculature(
    case: ExactCase, other: ExactCase, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Published masks all have nearly one density, so a network trained on them alone predicts a constant."""
    capillaries, large = case.capillaries, case.large_vessels
    if rng.random() < 0.3:
        is_doubled = generate_smooth_field(rng, MASK_SIZE, 30) > rng.uniform(-1, 1)
        second = apply_dihedral_transform(other.capillaries, int(rng.integers(1, 8)))
        capillaries = np.maximum(capillaries, second * is_doubled)
    elif rng.random() < 0.7:
        is_open = generate_smooth_field(rng, MASK_SIZE, rng.uniform(15, 60)) > rng.uniform(-1.5, 0.3)
        capillaries = capillaries * is_open
    if rng.random() < 0.18:  # a deep slab
        large = np.zeros_like(large)
    elif rng.random() < 0.4:
        large = _draw_tortuous_vessels(rng)
        if rng.random() < 0.25:  # complete capillary non-perfusion
            capillaries = np.zeros_like(capillaries)
    return capillaries, large


def _draw_tortuous_vessels(rng: np.random.Generator) -> np.ndarray:
    """Return large vessels with a wider range of diameter and tortuosity than the simulated trees have."""
    mask = np.zeros((MASK_SIZE, MASK_SIZE), np.uint8)
    along = np.linspace(-0.75, 0.75, 160) * MASK_SIZE
    for _ in range(rng.integers(4, 12)):
        wavelength = np.exp(rng.uniform(4.2, 6.2))
        across = max(0.0, rng.uniform(-0.05, 0.25)) * wavelength * np.sin(2 * np.pi * along / wavelength)
        angle = rng.uniform(0, np.pi) if rng.random() < 0.7 else rng.integers(2) * np.pi / 2
        curve = (along + 1j * (across + rng.uniform(-0.5, 0.5) * MASK_SIZE)) * np.exp(1j * angle)
        points = np.rint(8 * (np.column_stack([curve.real, curve.imag]) + MASK_SIZE / 2)).astype(np.int32)
        cv2.polylines(mask, [points], False, 255, round(np.exp(rng.uniform(1.3, 3.1))), cv2.LINE_AA, shift=3)
    return mask


def _render_flow(
    capillaries: np.ndarray, large: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Image the flow with a random beam width, sampling density, speckle and noise floor."""
    log_gain = rng.uniform(0.1, 0.35) * generate_smooth_field(rng, MASK_SIZE, rng.uniform(50, 160))
    flow = np.maximum(capillaries * np.exp(log_gain) * rng.uniform(0.35, 1), large)
    flow = cv2.GaussianBlur(flow, (0, 0), rng.uniform(0.5, 2.2))
    sample_count = round(size * rng.uniform(0.75, 1.5))
    signal = resample_angiogram(flow, (sample_count, sample_count)) ** np.float32(rng.uniform(0.7, 1.3))
    haze = rng.uniform(0, 0.4) * cv2.blur(signal, (sample_count // 20, sample_count // 20))
    grain = cv2.GaussianBlur(rng.standard_normal(signal.shape, np.float32), (3, 3), rng.uniform(0.3, 0.8))
    noise_floor = rng.uniform(0.01, 0.09) if capillaries.any() else rng.uniform(0, 0.04)
    noise = grain * (noise_floor + rng.uniform(0.03, 0.25) * np.sqrt(signal) * (1.1 - signal))
    return resample_angiogram(np.clip(0.8 * signal + haze + rng.uniform(0, 0.1) + noise, 0, 1), (size, size))
