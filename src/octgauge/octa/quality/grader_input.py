"""The artifact network's input, in training and in inference."""

import numpy as np

from octgauge.core.pixels import resize_image, to_float32
from octgauge.core.scan import AngioScan
from octgauge.octa.slabs import NON_PLEXUS_SLABS

SIZE = 320  # about as many lines as devices record, so that a single bad line survives
CELLS = 20  # the network's maps are CELLS x CELLS
REGION_ARTIFACTS = ("tilt", "decentration", "shadow", "defocus")
LINE_ARTIFACTS = ("motion", "refractive_shift")
# Mostly black at a healthy macula, or of any tissue: graded only if the scan has nothing better.
_FALLBACK_SLABS = ("nerve_fibre", "custom")


def resize_for_grader(image: np.ndarray, size: int = SIZE) -> np.ndarray:
    """`size` x `size` float32 in [0, 1]. Shrinking averages, so no line is skipped."""
    return np.clip(resize_image(to_float32(image), (size, size), cubic=True), 0, 1)


def standardize_intensity(image: np.ndarray) -> np.ndarray:
    """Zero mean and unit variance: an export's brightness and contrast say nothing about its quality."""
    return (image - image.mean()) / max(float(image.std()), 1e-6)


def select_gradable_slabs(scan: AngioScan) -> dict[str, np.ndarray]:
    """Return the slabs with a capillary plexus, to which the grading rubric applies."""
    retinal = {slab: image for slab, image in scan.slabs.items() if slab not in NON_PLEXUS_SLABS}
    return {slab: image for slab, image in retinal.items() if slab not in _FALLBACK_SLABS} or retinal
