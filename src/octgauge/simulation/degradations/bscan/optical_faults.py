"""Optical faults that the shipped model's training never uses, so that they can test its uncertainty."""

import numpy as np

from octgauge.core.pixels import to_float32
from octgauge.simulation.degradations.bscan.background import sample_background
from octgauge.simulation.degradations.bscan.displacement import shift_columns

_VIGNETTED_FRACTION = (0.45, 0.8)  # of the width
_GHOST_OFFSET = (0.03, 0.12)  # of the height


def add_vignetting(image: np.ndarray, loss: float, rng: np.random.Generator) -> np.ndarray:
    """The pupil clips the beam: the signal fades smoothly into the noise floor towards a random side.

    The display is logarithmic, so the edge column loses `loss` of the gray range by subtraction.
    """
    image = to_float32(image)
    distance = np.linspace(0, 1, image.shape[1], dtype=np.float32)[:: rng.choice([-1, 1])]
    profile = np.cos(np.pi / 2 * np.minimum(distance / rng.uniform(*_VIGNETTED_FRACTION), 1)) ** 2
    noise_floor = np.minimum(image, sample_background(image, len(image), rng))
    return np.maximum(image - np.float32(loss) * profile, noise_floor)


def add_ghost(image: np.ndarray, brightness: float, rng: np.random.Generator) -> np.ndarray:
    """A stray reflection or a misregistered frame: a fainter copy of the retina, above or below it."""
    image = to_float32(image)
    offset = rng.choice([-1, 1]) * round(rng.uniform(*_GHOST_OFFSET) * len(image))
    return np.maximum(image, np.float32(brightness) * shift_columns(image, np.full(image.shape[1], offset)))
