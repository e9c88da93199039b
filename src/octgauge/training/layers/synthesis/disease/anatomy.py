"""What any eye may show: its own layer thicknesses, vessels, the optic disc and the sclera."""

import numpy as np

from octgauge.training.layers.synthesis.disease.tissue import draw_lesion_site
from octgauge.training.layers.synthesis.drawing import (
    BELOW_IMAGE,
    Random,
    draw_log_uniform,
    generate_bell,
    generate_dome,
    generate_smooth_noise,
)
from octgauge.training.layers.synthesis.retina import GCIPL, INL, ONL, OPL, OS, RNFL, RPE, Canvas, Retina

_PERIPAPILLARY_ROWS = {GCIPL: 11.0, INL: 6.5, OPL: 6.0, ONL: 18.0}  # 1.7 mm from the disc's centre


def vary_anatomy(retina: Retina, rng: Random) -> None:
    """Apply differences between eyes, and the thin or thick nerve fibres of glaucoma and of circle scans."""
    width = retina.width
    for stratum in (RNFL, GCIPL, INL, OPL, ONL, OS, RPE):
        retina.thickness[stratum] *= np.exp(
            rng.normal(0, 0.09) + 0.07 * generate_smooth_noise(rng, width, 70)
        )
    choice = rng.random()
    if choice < 0.12:
        retina.thickness[:INL] *= rng.uniform(0.35, 0.85, (2, 1))
    elif choice < 0.18:
        retina.thickness[RNFL] *= 1 + rng.uniform(0.5, 2) * generate_bell(
            width, draw_lesion_site(retina, rng), 130
        )
        retina.thickness[RNFL] = np.minimum(retina.thickness[RNFL], 65)
        retina.thickness[GCIPL] *= rng.uniform(0.6, 1)
    elif choice < 0.32 and retina.thickness[RNFL].min() > 2.5:  # not through the fovea
        _apply_peripapillary_anatomy(retina, rng)
    if rng.random() < 0.25:  # with age the interdigitation zone merges with the RPE
        retina.thickness[RPE] *= rng.uniform(0.7, 0.95)


def _apply_peripapillary_anatomy(retina: Retina, rng: Random) -> None:
    width = retina.width
    for stratum, rows in _PERIPAPILLARY_ROWS.items():
        retina.thickness[stratum] = rows * np.exp(
            rng.normal(0, 0.12) + 0.1 * generate_smooth_noise(rng, width, 50)
        )
    variation = 0.35 * generate_smooth_noise(rng, width, 90) + 0.08 * generate_smooth_noise(rng, width, 16)
    retina.thickness[RNFL] = np.minimum(rng.uniform(10, 32) * np.exp(variation), 62)

    def paint_peripapillary_layers(canvas: Canvas) -> None:  # stretching has erased the fibres' texture
        edges, level = canvas.edges, canvas.measure_level(RNFL) * rng.uniform(0.85, 1.1)
        bundles = 0.7 * level * (1 + 0.06 * generate_smooth_noise(rng, width, 5))
        pattern = canvas.generate_texture(rng.uniform(0.04, 0.12), level)
        canvas.paint_band(
            edges[RNFL] + 1.5, edges[GCIPL] - 1, gain=0.3, add=bundles, pattern=pattern, softness=3
        )
        canvas.paint_band(
            (edges[RNFL] + edges[GCIPL]) / 2, BELOW_IMAGE, gain=rng.uniform(0.8, 1), softness=25
        )

    retina.painters.append(paint_peripapillary_layers)
    add_vessels(retina, rng, min_radius=3)
    add_vessels(retina, rng)


def add_vessels(retina: Retina, rng: Random, min_radius: float = 1.5) -> None:
    """Add vessels with their shadows. A large one bulges the ILM, and its lumen is no cyst."""
    width = retina.width
    vessels = [
        (rng.uniform(0, width), draw_log_uniform(rng, min_radius, 8)) for _ in range(rng.integers(1, 5))
    ]
    for x, radius in vessels:
        retina.thickness[RNFL] += rng.uniform(0, 0.7) * (radius - 1.5) * generate_bell(width, x, 1.6 * radius)

    def paint_vessels(canvas: Canvas) -> None:
        edges, pattern = canvas.edges, canvas.generate_texture(0.1)
        for x, radius in vessels:
            half = generate_dome(width, x, radius, 0.5) * radius * rng.uniform(1.3, 2.2) * retina.scale
            middle = np.maximum(edges[GCIPL] - rng.uniform(0, 10), edges[RNFL] + half.max() + 1)
            level = canvas.mix_level(GCIPL, rng.uniform(0.8, 1.6))
            canvas.paint_band(
                middle - half, middle + half, gain=0.3, add=0.7 * level, pattern=pattern, softness=3
            )
            canvas.paint_band(middle - half / 3, middle + half / 3, gain=rng.uniform(0.55, 1), softness=4)
            shadow = rng.uniform(0.3, 0.88) * generate_bell(width, x, radius, 4)
            canvas.paint_band(
                middle + half.max(), BELOW_IMAGE, gain=1 - shadow, add=shadow * canvas.background, softness=8
            )

    retina.painters.append(paint_vessels)


def add_optic_disc(retina: Retina, rng: Random) -> None:
    """End every layer but the nerve fibres at a margin, inside which there is nothing to measure."""
    width, radius = retina.width, rng.uniform(35, 85)
    site = rng.uniform(-0.6 * radius, width + 0.6 * radius)
    distance = np.abs(np.arange(width) - site) - radius
    taper = np.clip(distance / rng.uniform(8, 35), 0, 1) ** 0.6
    inside = np.clip(0.5 - distance / 4, 0, 1)
    replaced = retina.thickness[GCIPL:OS].sum(axis=0) * (1 - taper)
    retina.thickness[GCIPL:OS] *= taper
    retina.thickness[OS:] *= 1 - inside
    rim = rng.uniform(5, 55) * np.exp(-((np.maximum(distance, 0) / rng.uniform(30, 95)) ** 1.5))
    cup = generate_bell(width, site + rng.normal(0, 8), radius * rng.uniform(0.35, 0.9), rng.uniform(2, 4))
    cup *= rng.uniform(0, 190)
    nerve_fibres = retina.thickness[RNFL] + replaced + rim
    retina.thickness[RNFL] = np.maximum(nerve_fibres - cup, 8)
    cup = (cup - nerve_fibres + 8).clip(0) * (distance < 0)  # the part below the fibres
    retina.has_layers &= distance > 0

    def paint_optic_disc(canvas: Canvas) -> None:
        edges, floor = canvas.edges, max(canvas.background, 0.02)
        surface = edges[RNFL] + cup * retina.scale
        depth = np.maximum(np.arange(len(canvas.image))[:, None] - surface, 0) / retina.scale
        decay = np.exp(-depth / rng.uniform(35, 130))
        head = floor + (canvas.mix_level(RPE, rng.uniform(0.6, 1.1)) - floor) * decay
        head = (head * canvas.generate_texture(rng.uniform(0.05, 0.2))).astype(np.float32)
        blend = np.clip(0.3 - distance / rng.uniform(15, 40), 0, 1)
        canvas.paint_band(edges[RNFL] + 2, edges[OS], gain=1 - blend, add=blend, pattern=head, softness=4)
        canvas.paint_band(edges[OS], BELOW_IMAGE, gain=1 - inside, add=inside, pattern=head, softness=4)
        vitreous = canvas.generate_texture(0.03, 2 * floor)
        canvas.paint_band(edges[RNFL] - 2 * (cup > 0), surface, gain=0, add=floor, pattern=vitreous)
        for _ in range(rng.integers(4)):
            shadow = 0.8 * generate_bell(width, rng.normal(site, radius * 0.7), rng.uniform(3, 9), 4)
            canvas.paint_band(
                surface + rng.uniform(8, 30), BELOW_IMAGE, gain=1 - shadow, add=shadow * floor, softness=8
            )

    retina.painters.append(paint_optic_disc)


def add_thin_choroid(retina: Retina, rng: Random) -> None:
    """Move the sclera, which can be brighter than the RPE, right below it, as in myopia and old age."""

    def paint_thin_choroid(canvas: Canvas) -> None:
        width, scale = retina.width, retina.scale
        choroid = draw_log_uniform(rng, 3, 45) * np.exp(0.25 * generate_smooth_noise(rng, width, 45)) * scale
        top = canvas.edges[-1] + choroid + np.abs(generate_smooth_noise(rng, width, 7))
        depth = np.maximum(np.arange(len(canvas.image))[:, None] - top, 0) / (rng.uniform(30, 140) * scale)
        decay = np.exp(-(depth.astype(np.float32) ** rng.uniform(1, 2)))
        sclera = decay * canvas.generate_texture(rng.uniform(0.03, 0.14))
        level = canvas.measure_level(RPE) * (
            rng.uniform(0.55, 1.05) + 0.07 * generate_smooth_noise(rng, width, 20)
        )
        canvas.paint_band(top, BELOW_IMAGE, gain=0.15, add=level, pattern=sclera, softness=4)

    retina.painters.insert(0, paint_thin_choroid)
