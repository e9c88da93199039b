"""AROMA's seven artifacts, simulated on an angiogram at any grade."""

import numpy as np

from octgauge.core.errors import SettingsError
from octgauge.core.pixels import to_float32
from octgauge.octa.quality.grades import ARTIFACTS, MAX_GRADE
from octgauge.simulation.degradations.angiogram import line_artifacts, region_artifacts

FAMILIES = ARTIFACTS
MIN_SIZE_PX = 32  # below it, one line is already more than grade 1 or 2 allows
_LINE_SIMULATORS = {
    "motion": line_artifacts.simulate_motion,
    "refractive_shift": line_artifacts.simulate_refractive_shift,
}
_REGION_SIMULATORS = {
    "defocus": region_artifacts.simulate_defocus,
    "tilt": region_artifacts.simulate_tilt,
    "decentration": region_artifacts.simulate_decentration,
    "shadow": region_artifacts.simulate_shadow,
}


def simulate_artifact(image: np.ndarray, family: str, grade: int, rng: np.random.Generator) -> np.ndarray:
    """Return a copy of `image` with one artifact, as float32 in [0, 1]. Grade 0 adds nothing.

    `faz_segmentation` is a fault of the device's outline and not of the angiogram, so it returns a FAZ area
    map (1 inside) that is wrong in `grade` quarter-circles. Its `image` is an angiogram or a FAZ area map.
    """
    return simulate_artifact_with_mask(image, family, grade, rng)[0]


def simulate_artifact_with_mask(
    image: np.ndarray, family: str, grade: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `simulate_artifact`, with a mask of where the artifact lies."""
    if family not in FAMILIES:
        raise SettingsError(f"family must be one of {', '.join(FAMILIES)}, got {family!r}.")
    if grade not in range(MAX_GRADE + 1):
        raise SettingsError(f"grade must be from 0 to {MAX_GRADE}, got {grade}.")
    if image.ndim != 2 or min(image.shape) < MIN_SIZE_PX:
        raise SettingsError(
            f"image must be 2-D and at least {MIN_SIZE_PX} pixels a side, got shape {image.shape}."
        )
    clean = to_float32(image)
    if family == "faz_segmentation":
        from octgauge.simulation.degradations.angiogram.device_faz import simulate_faz_segmentation

        degraded, artifact_mask = simulate_faz_segmentation(clean, grade, rng)
    elif grade == 0:
        degraded, artifact_mask = clean, np.zeros(clean.shape, bool)
    else:
        degraded, artifact_mask = (_LINE_SIMULATORS | _REGION_SIMULATORS)[family](clean, grade, rng)
    return np.clip(degraded, 0, 1).astype(np.float32, copy=False), artifact_mask
