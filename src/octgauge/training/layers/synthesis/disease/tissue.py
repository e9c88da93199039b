"""What several diseases share: their site, cystoid spaces and the loss of photoreceptors."""

import numpy as np

from octgauge.training.layers.synthesis.drawing import Random, generate_dome, generate_smooth_noise
from octgauge.training.layers.synthesis.retina import DEPOSIT, FLUID, ONL, OS, RPE, Canvas, Retina

_MIN_CYST_ROWS = 2.0


def draw_lesion_site(retina: Retina, rng: Random) -> float:
    """Return a column, most often at the fovea, where the inner layers are thinnest."""
    inner = retina.thickness[:ONL].sum(axis=0)
    if inner.min() < 16 and rng.random() < 0.7:
        return float(inner.argmin() + rng.normal(0, 8))
    return rng.uniform(0, retina.width)


def draw_turbidity(rng: Random) -> float:
    """Return the fraction of the tissue's signal that intraretinal fluid keeps."""
    return rng.uniform(0.02, 0.45) if rng.random() < 0.65 else rng.uniform(0.4, 0.72)


def paint_cystoid_spaces(
    canvas: Canvas, top: np.ndarray, bottom: np.ndarray, swelling: np.ndarray, rng: Random
) -> None:
    """Paint one or two rows of cysts with thin walls between two curves, sized by `swelling` (rows)."""
    width, turbidity = len(top), draw_turbidity(rng)
    is_stacked = swelling.max() > 25 and rng.random() < 0.35
    divide = top + (bottom - top) * np.clip(0.5 + 0.2 * generate_smooth_noise(rng, width, 14), 0.1, 0.9)
    growth, density, wall = rng.uniform(0.08, 0.45), rng.uniform(0.5, 1), rng.uniform(1.5, 7)
    for upper, lower in ((top, divide - 1), (divide + 1, bottom)) if is_stacked else ((top, bottom),):
        room = np.maximum(lower - upper, 0) / 2
        middle, half, x = (upper + lower) / 2, np.zeros(width), rng.uniform(0, 6)
        while x < width:
            radius = rng.uniform(1.3, 3 + growth * swelling[int(x)])
            if swelling[int(x)] > 4 and rng.random() < density:
                shape = generate_dome(width, x + radius, radius, rng.uniform(0.2, 0.6))
                size = rng.uniform(0.35, 1)
                half += shape * size * room
                slant = rng.normal(0, 0.3) * (np.arange(width) - x - radius) / radius * (1 - shape)
                middle += (shape > 0) * (rng.uniform(-1, 1) * (1 - size) + slant * size) * room
            x += 2 * radius + rng.uniform(0.6, wall)
        half *= np.clip(1 + 0.08 * generate_smooth_noise(rng, width, 3), 0, 1.05) * (
            2 * half > _MIN_CYST_ROWS
        )
        canvas.paint_cysts(np.maximum(middle - half, upper), np.minimum(middle + half, lower), turbidity)


def fade_photoreceptors(retina: Retina, extent: np.ndarray, rng: Random) -> None:
    """Blend the ELM, the ellipsoid zone and the outer segments into the ONL, by `extent` (0 to 1)."""
    loss = np.clip(
        extent * (rng.uniform(0.4, 1) + 0.3 * generate_smooth_noise(rng, retina.width, 14)), 0, 0.9
    )

    def paint_photoreceptors(canvas: Canvas) -> None:
        edges, level = canvas.edges, canvas.measure_level(ONL) * rng.uniform(1, 1.5)
        into_rpe = rng.uniform(0, 0.35) * (edges[DEPOSIT] - edges[RPE]) * (edges[RPE] - edges[FLUID] < 1)
        top, pattern = edges[OS] - 7 * retina.scale, canvas.generate_texture(0.1, level)
        canvas.paint_band(top, edges[FLUID] + into_rpe, gain=1 - loss, add=loss * level, pattern=pattern)

    retina.painters.append(paint_photoreceptors)
