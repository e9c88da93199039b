"""A retina under construction: thicknesses change first, then a real B-scan is warped to them and painted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from octgauge.oct.segmentation.band import mask_rows
from octgauge.training.layers.synthesis.drawing import (
    Random,
    generate_noise,
    map_rows,
    paint_band,
)

# Strata from the top. FLUID, MATERIAL (both subretinal) and DEPOSIT (under the RPE) are empty in a source.
RNFL, GCIPL, INL, OPL, ONL, OS, FLUID, MATERIAL, RPE, DEPOSIT = range(10)
STRATUM_COUNT = 10
BOUNDARY_EDGES = [RNFL, GCIPL, INL, OPL, ONL, OS, RPE, STRATUM_COUNT]  # the edges that are the boundaries
# A swelling layer stretches only this part of itself, so that its edges (and the ELM) stay sharp.
_STRETCHED_PARTS = {RNFL: (0.25, 0.75), GCIPL: (0.15, 0.8), INL: (0.3, 0.7), ONL: (0.15, 0.5)}
_FAR_ROWS = 3000.0
_TEXTURE_SIGMAS = ((1.5, 2.0), (2.0, 7.0), (4.0, 5.0), (1.0, 1.0))


class Canvas:
    """A warped B-scan (float32 in [0, 1]), the rows of its strata, and the cysts painted so far."""

    def __init__(self, image: np.ndarray, edges: np.ndarray, rng: Random) -> None:
        self.image, self.edges, self._rng = image, edges, rng
        self.paint_band = partial(paint_band, image)
        self.cysts = np.zeros(image.shape, bool)
        self.background = float(np.quantile(self._sample_curve(edges[RNFL] - 9), 0.4))
        ganglion_cells = self._sample_curve((edges[GCIPL] + edges[INL]) / 2)
        self._noise_deviation = float(np.median(np.abs(np.diff(ganglion_cells)))) + 0.004

    def _sample_curve(self, rows: np.ndarray) -> np.ndarray:
        return self.image[rows.astype(int).clip(0, len(self.image) - 1), np.arange(len(rows))]

    def measure_level(self, stratum: int) -> float:
        """Return the mean intensity along the middle of a stratum."""
        return float(self._sample_curve((self.edges[stratum] + self.edges[stratum + 1]) / 2).mean())

    def mix_level(self, stratum: int, fraction: float) -> float:
        """Return the intensity `fraction` of the way from the vitreous's to a stratum's."""
        return self.background + fraction * max(self.measure_level(stratum) - self.background, 0.05)

    def generate_texture(self, mottling: float, level: float = 0.45) -> np.ndarray:
        """Return a multiplicative pattern that has about the B-scan's own noise at the intensity `level`."""
        rng, shape = self._rng, self.image.shape
        coarse = generate_noise(rng, shape, *_TEXTURE_SIGMAS[rng.integers(len(_TEXTURE_SIGMAS))])
        deviation = self._noise_deviation * rng.uniform(0.6, 1.5) / max(level, 0.05)
        return 1 + float(mottling) * coarse + float(deviation) * generate_noise(rng, shape, 0.6, 0.6)

    def paint_cysts(self, top: np.ndarray, bottom: np.ndarray, turbidity: float) -> None:
        """Paint and label intraretinal fluid, which keeps the fraction `turbidity` of the tissue's signal."""
        level = max(self.background, 0.03)
        pattern = self.generate_texture(0.03, level * self._rng.uniform(1, 2.5))
        softness = self._rng.uniform(1.2, 3)
        self.paint_band(
            top, bottom, gain=turbidity, add=(1 - turbidity) * level, pattern=pattern, softness=softness
        )
        self.cysts |= mask_rows(len(self.image), top, bottom)

    def paint_exudate(self, top: np.ndarray, bottom: np.ndarray, brightness: float) -> None:
        """Paint a bright deposit, which displaces any fluid."""
        self.paint_band(top, bottom, gain=0.3, add=brightness, pattern=self.generate_texture(0.12))
        self.cysts &= ~mask_rows(len(self.image), top, bottom)


@dataclass
class Retina:
    """`thickness` is strata x columns in native rows, and `scale` the sample's rows per native row."""

    thickness: np.ndarray
    scale: float
    has_layers: np.ndarray
    painters: list[Callable[[Canvas], None]] = field(default_factory=list)
    choroid_stretch: float = 1.0

    @property
    def width(self) -> int:
        return self.thickness.shape[1]

    def compute_edges(self, bruch: np.ndarray) -> np.ndarray:
        """Return the row of each stratum's top, and last of Bruch's membrane."""
        return _stack_edges(self.thickness * self.scale, bruch)

    def map_rows(
        self, boundaries: np.ndarray, source_scale: float, edges: np.ndarray, height: int
    ) -> np.ndarray:
        """Return the row map that moves a source's `boundaries` to `edges`."""
        before, zoom = compute_strata(boundaries), self.scale / source_scale
        source_knots = _compute_knots(_stack_edges(before, boundaries[-1]), before, 1, 1)
        target_knots = _compute_knots(edges, before * zoom, zoom, zoom * self.choroid_stretch)
        return map_rows(source_knots, target_knots, height)


def compute_strata(boundaries: np.ndarray) -> np.ndarray:
    """Return the thickness of each stratum (strata x columns) of a retina without lesions."""
    thickness = np.zeros((STRATUM_COUNT, boundaries.shape[1]))
    thickness[BOUNDARY_EDGES[:-1]] = np.diff(boundaries, axis=0).clip(0)
    return thickness


def _stack_edges(thickness: np.ndarray, bruch: np.ndarray) -> np.ndarray:
    return np.vstack([bruch - np.cumsum(thickness[::-1], axis=0)[::-1], bruch])


def _compute_knots(
    edges: np.ndarray, unswollen: np.ndarray, zoom_above: float, zoom_below: float
) -> np.ndarray:
    knots = [edges[0] - _FAR_ROWS * zoom_above]
    for stratum in range(STRATUM_COUNT):
        knots.append(edges[stratum])
        if stratum in _STRETCHED_PARTS:
            start, end = _STRETCHED_PARTS[stratum]
            size = np.minimum(unswollen[stratum], edges[stratum + 1] - edges[stratum])
            knots += [edges[stratum] + start * size, edges[stratum + 1] - (1 - end) * size]
    return np.stack([*knots, edges[-1], edges[-1] + _FAR_ROWS * zoom_below])
